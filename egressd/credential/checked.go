package credential

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
)

const (
	// maxAhead is the length up to which a compressed body is checked whole, before any of it is sent.
	maxAhead = 1 << 20
	// maxHeld is the most compressed bytes that may wait to be checked.
	maxHeld = 4 << 20
	// stepSize is more than a decoder makes of one block, so a shorter read has left nothing in it.
	stepSize = 129 << 10
)

// ErrCompressedSecret ends a compressed body of which a part has been sent, so that it cannot be scrubbed.
var ErrCompressedSecret = errors.New("its compressed body holds a credential")

var errHeldTooLong = errors.New("too much of the body decodes to nothing")

// A checked is a compressed body that passes unchanged. Each of its bytes is held until all that
// it decodes to has been searched, and is no part of a secret.
type checked struct {
	io.Closer
	ctx     context.Context
	source  *source
	decoded io.Reader // nil once it has ended
	ended   func()

	plain, raw searcher // of what it decodes to, and of the bytes themselves, which may have a comment
	buffer     []byte
	searched   int // how many of source.held raw has seen
	cleared    int // how many may be sent
	done       bool
	err        error
}

func newChecked(resp *http.Response, open decoder, all *secrets) *checked {
	c := &checked{
		Closer: resp.Body,
		ctx:    context.Background(),
		source: &source{from: bufio.NewReaderSize(resp.Body, 32<<10)},
		ended:  func() { all.header(resp.Trailer) },
		plain:  searcher{forms: all.spelled()},
		raw:    searcher{forms: all.spelled()},
		buffer: make([]byte, stepSize),
	}
	c.decoded = &lazyReader{open: func() (io.Reader, error) { return open(c.source) }}
	if resp.Request != nil {
		c.ctx = resp.Request.Context()
	}
	return c
}

// lookAhead checks all of a short body, or the first part of any other, and reports whether it begins as text.
func (c *checked) lookAhead(length int64) (text bool, err error) {
	first, err := c.step()
	text = !slices.ContainsFunc(first, func(b byte) bool { return b < '\t' })
	short := 0 <= length && length <= maxAhead
	for err == nil && !c.done && (short || c.decoded == nil && len(c.source.held) < maxAhead) {
		_, err = c.step()
	}
	return text, err
}

// step decodes and searches a little more, and returns that.
func (c *checked) step() (plain []byte, err error) {
	if err := c.ctx.Err(); err != nil { // a few bytes can decode for hours
		return nil, err
	}
	var n int
	if c.decoded != nil {
		n, err = c.decoded.Read(c.buffer)
		plain = c.buffer[:n]
		if errors.Is(err, io.EOF) {
			c.decoded = nil
			err = nil
		}
	} else if _, err = c.source.Read(c.buffer); errors.Is(err, io.EOF) { // whatever follows the compressed stream
		c.done = true
		c.ended()
		err = nil
	}
	if c.plain.finds(plain) || c.raw.finds(c.source.held[c.searched:]) {
		return nil, ErrCompressedSecret
	}
	c.searched = len(c.source.held)
	decodedAll := c.decoded == nil || n < len(c.buffer) && len(c.plain.tail) == 0
	if c.done {
		c.cleared = c.searched
	} else if err == nil && decodedAll {
		c.cleared = max(c.cleared, c.searched-len(c.raw.tail))
	}
	return plain, err
}

func (c *checked) Read(p []byte) (int, error) {
	for c.cleared == 0 && c.err == nil {
		if c.done {
			return 0, io.EOF
		}
		_, c.err = c.step()
	}
	if c.err != nil {
		return 0, c.err
	}
	n := copy(p, c.source.held[:c.cleared])
	c.source.held = c.source.held[n:]
	c.cleared -= n
	c.searched -= n
	return n, nil
}

// A source keeps the bytes that a decoder has taken. It has ReadByte so that flate takes no more than it uses.
type source struct {
	from *bufio.Reader
	held []byte
}

func (s *source) Read(p []byte) (int, error) {
	if len(s.held) > maxHeld {
		return 0, errHeldTooLong
	}
	n, err := s.from.Read(p)
	s.held = append(s.held, p[:n]...)
	return n, err
}

func (s *source) ReadByte() (byte, error) {
	if len(s.held) > maxHeld {
		return 0, errHeldTooLong
	}
	b, err := s.from.ReadByte()
	if err == nil {
		s.held = append(s.held, b)
	}
	return b, err
}

// A searcher looks for secrets in a text that comes in parts.
type searcher struct {
	forms *forms
	tail  []byte // the end of the text so far, where that may begin a secret
}

func (s *searcher) finds(part []byte) bool {
	if len(s.tail) > 0 {
		part = append(s.tail, part...)
	}
	s.tail = bytes.Clone(part[s.forms.Unfinished(part):])
	return s.forms.Contains(part)
}
