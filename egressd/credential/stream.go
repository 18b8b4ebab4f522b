package credential

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

// A stream scrubs a body as it passes. It holds back only bytes that may be the start of a
// secret, so an event, which ends with a line, is never delayed.
type stream struct {
	io.Closer
	forms *forms
	from  io.Reader
	whole func() bool // whether what has been read ends a message; nil if only the body's end does
	ended func()

	held, ready, out []byte
	err              error
}

func (s *stream) Read(p []byte) (int, error) {
	for len(s.ready) == 0 && s.err == nil && len(p) > 0 {
		inPlace := 2*len(s.held) <= len(p)
		text := p
		if !inPlace {
			text = slices.Grow(s.held, len(p))[:len(s.held)+len(p)]
		}
		held := copy(text, s.held)
		var n int
		n, s.err = s.from.Read(text[held:])
		text = text[:held+n]
		// What is held when a body breaks off is dropped, for it may be most of a secret.
		end := errors.Is(s.err, io.EOF)
		whole := end || s.whole != nil && s.whole()
		if judged := s.forms.tailOf(text, whole); inPlace && judged > 0 && s.err == nil && !s.forms.Contains(text) {
			s.held = append(s.held[:0], text[judged:]...)
			return judged, nil // as most reads do, with next to nothing copied
		}
		s.out, text = s.forms.replace(s.out[:0], text, whole)
		s.ready = s.out
		s.held = append(s.held[:0], text...)
		if end {
			s.ended()
		}
	}
	n := copy(p, s.ready)
	s.ready = s.ready[n:]
	if len(s.ready) > 0 {
		return n, nil
	}
	return n, s.err
}

// inFrames is for protocols whose messages carry their length, and whose peer may wait
// for an answer to each: no length changes, and nothing is held past a message's end.
func (s *stream) inFrames(size func(*bufio.Reader) (uint64, error)) {
	f := &frames{r: bufio.NewReader(s.from), size: size}
	s.forms = s.forms.sameLength()
	s.from = f
	s.whole = func() bool { return f.left == 0 }
}

// frames reads no further than the end of a frame at a time.
type frames struct {
	r    *bufio.Reader
	size func(*bufio.Reader) (uint64, error) // of the next frame, with its header
	left uint64
}

func (f *frames) Read(p []byte) (n int, err error) {
	if f.left == 0 {
		f.left, err = f.size(f.r)
		if errors.Is(err, io.EOF) && f.r.Buffered() > 0 {
			return 0, io.ErrUnexpectedEOF
		}
		if err != nil {
			return 0, err
		}
	}
	n, err = f.r.Read(p[:min(uint64(len(p)), f.left)])
	f.left -= uint64(n)
	return n, err
}

func grpcFrame(r *bufio.Reader) (uint64, error) {
	header, err := r.Peek(5)
	if err != nil {
		return 0, err
	}
	return 5 + uint64(binary.BigEndian.Uint32(header[1:])), nil
}

// websocketFrame sizes a server's frame, which has no mask.
func websocketFrame(r *bufio.Reader) (uint64, error) {
	header, err := r.Peek(2)
	if err != nil {
		return 0, err
	}
	length := uint64(header[1] & 0x7f)
	size := 2          // of the header
	if length >= 126 { // the true length follows, in 2 bytes or in 8
		size = 4
		if length == 127 {
			size = 10
		}
		if header, err = r.Peek(size); err != nil {
			return 0, err
		}
		length = 0
		for _, b := range header[2:] {
			length = length<<8 | uint64(b)
		}
	}
	return uint64(size) + min(length, math.MaxInt64), nil
}
