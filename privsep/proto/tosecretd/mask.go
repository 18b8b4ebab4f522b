package tosecretd

import (
	"os"

	"hermesd/privsep/proto"
)

// Mask, from a worker, asks secretd for one step of masking stored values in a stream.
type Mask struct {
	proto.Returns[Masked]
	Text []byte `json:"-"`
	More bool
}

// Tail has Text travel as it is, since JSON would take longer over it than the masking does.
func (m Mask) Tail() []byte { return m.Text }

// SetTail is the receiver's side of Tail.
func (m *Mask) SetTail(tail []byte) { m.Text = tail }

// Masked is what became of the first Used bytes.
type Masked struct {
	Text []byte `json:"-"`
	Used int
}

// Tail is as for Mask.
func (m Masked) Tail() []byte { return m.Text }

// SetTail is the receiver's side of Tail.
func (m *Masked) SetTail(tail []byte) { m.Text = tail }

// MaskTexts, from a worker, asks for texts with stored values masked, each as a whole.
type MaskTexts struct {
	proto.Returns[[][]byte]
	Texts [][]byte
}

// MaskStream, from a worker, has secretd write back to a socket what it reads there, with
// stored values masked. It is answered at the end.
type MaskStream struct {
	proto.Returns[proto.OK]
	Socket *os.File `json:"-"`
}
