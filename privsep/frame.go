package privsep

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/bits"
	"os"
	"reflect"
)

// MaxFrame caps the encoded size of one message. It leaves room for the longest
// argument list that the kernel accepts; larger data travels as a descriptor.
const MaxFrame = 4 << 20

// maxFiles caps the descriptors in one message: one for each bit of header.Files.
const maxFiles = 64

type kind uint8

const (
	kindCall    kind = iota + 1 // wants a kindReply or kindFailure with the same id
	kindNote                    // wants no answer
	kindReply                   // carries the reply that the call declares
	kindFailure                 // carries a proto.Error
)

// On the wire a frame is this header in little-endian order, the name of the message's
// Go type, and the message as JSON. Its descriptors ride on the first byte.
// A message that has the methods Tail and SetTail is followed by the bytes that they pass.
const headerSize = 4 + 4 + 8 + 1 + 1 // body size, id, present, kind, name size

type frame struct {
	kind    kind
	id      uint32
	name    string
	body    []byte
	tail    []byte // is sent after body, and read as a part of it
	present uint64 // bit n is set if the message's nth *os.File field is not nil
	files   []*os.File
}

// A Violation is a frame that the sender had no right to send.
type Violation string

func (v Violation) Error() string { return string(v) }

func violation(format string, args ...any) error { return Violation(fmt.Sprintf(format, args...)) }

// encode turns a message into a frame, which takes over its descriptors even if it fails.
// It and decode are not generic, since a copy for each message would swell every program.
func encode(k kind, id uint32, v reflect.Value) (frame, error) {
	f := frame{kind: k, id: id, name: v.Type().Name()}
	slots := fileSlots(v, nil)
	for i, slot := range slots {
		if !slot.IsNil() {
			f.present |= 1 << i
			f.files = append(f.files, slot.Interface().(*os.File))
		}
	}
	message := v.Interface()
	var err error
	f.body, err = json.Marshal(message)
	if m, ok := message.(interface{ Tail() []byte }); ok {
		f.tail = m.Tail()
	}
	switch {
	case err != nil:
	case len(slots) > maxFiles:
		err = fmt.Errorf("%s has %d descriptors; the limit is %d", f.name, len(slots), maxFiles)
	case f.size() > MaxFrame:
		err = fmt.Errorf("%s takes %d bytes; the limit is %d", f.name, f.size(), MaxFrame)
	}
	if err != nil {
		CloseAll(f.files)
	}
	return f, err
}

// decode fills the message that to points at. If it fails, it closes the frame's descriptors.
func decode(f frame, to reflect.Value) error {
	dec := json.NewDecoder(bytes.NewReader(f.body))
	dec.DisallowUnknownFields()
	if err := dec.Decode(to.Interface()); err != nil {
		CloseAll(f.files)
		to.Elem().SetZero()
		// The decoder's own words may quote the body, which may be a secret.
		return violation("malformed %q", f.name)
	}
	if m, ok := to.Interface().(interface{ SetTail([]byte) }); ok {
		m.SetTail(f.body[dec.InputOffset():])
	}
	slots := fileSlots(to.Elem(), nil)
	if bits.Len64(f.present) > len(slots) {
		CloseAll(f.files)
		to.Elem().SetZero()
		return violation("stray descriptor in %q", f.name)
	}
	files := f.files
	for i, slot := range slots {
		slot.SetZero() // JSON must not conjure a File
		if f.present&(1<<i) != 0 {
			slot.Set(reflect.ValueOf(files[0]))
			files = files[1:]
		}
	}
	return nil
}

// fileSlots lists the *os.File fields of a message, through structs and slices of structs.
func fileSlots(v reflect.Value, slots []reflect.Value) []reflect.Value {
	t := v.Type()
	switch {
	case t == reflect.TypeFor[*os.File]():
		slots = append(slots, v)
	case t.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				slots = fileSlots(field, slots)
			}
		}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			slots = fileSlots(v.Index(i), slots)
		}
	}
	return slots
}

func (f frame) size() int { return len(f.body) + len(f.tail) }

func (f frame) bytes() []byte {
	b := make([]byte, 0, headerSize+len(f.name)+f.size())
	b = binary.LittleEndian.AppendUint32(b, uint32(f.size()))
	b = binary.LittleEndian.AppendUint32(b, f.id)
	b = binary.LittleEndian.AppendUint64(b, f.present)
	b = append(b, byte(f.kind), byte(len(f.name)))
	b = append(b, f.name...)
	b = append(b, f.body...)
	return append(b, f.tail...)
}

// readFrame reads one frame from r, which buffers sock.
func readFrame(r *bufio.Reader, sock *socket) (frame, error) {
	var h [headerSize]byte
	if _, err := io.ReadFull(r, h[:]); err != nil {
		return frame{}, err
	}
	size := binary.LittleEndian.Uint32(h[0:])
	nameSize := int(h[17])
	if size > MaxFrame {
		return frame{}, violation("frame of %d bytes; the limit is %d", size, MaxFrame)
	}
	rest := make([]byte, nameSize+int(size))
	if _, err := io.ReadFull(r, rest); err != nil {
		return frame{}, err
	}
	f := frame{
		id:      binary.LittleEndian.Uint32(h[4:]),
		present: binary.LittleEndian.Uint64(h[8:]),
		kind:    kind(h[16]),
		name:    string(rest[:nameSize]),
		body:    rest[nameSize:],
	}
	// Descriptors that remain may belong to a later frame only if part of one was read.
	n := bits.OnesCount64(f.present)
	if n > len(sock.received) || n < len(sock.received) && r.Buffered() == 0 {
		return frame{}, violation("%q declares %d descriptors and came with %d", f.name, n, len(sock.received))
	}
	f.files = sock.received[:n:n]
	sock.received = sock.received[n:]
	return f, nil
}
