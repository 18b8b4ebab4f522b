package auditscan

import (
	"bufio"
	"errors"
	"io"
)

// Lines reads the whole lines of a file that may still grow.
type Lines struct {
	r       *bufio.Reader
	partial []byte
}

// NewLines reads from r.
func NewLines(r io.Reader) *Lines { return &Lines{r: bufio.NewReaderSize(r, 64<<10)} }

// Next returns a line that is good until the next call, or nil if no more has been finished.
func (l *Lines) Next() ([]byte, error) {
	for {
		more, err := l.r.ReadSlice('\n')
		if err == nil && l.partial == nil {
			return more, nil
		}
		l.partial = append(l.partial, more...)
		switch {
		case err == nil:
			line := l.partial
			l.partial = nil
			return line, nil
		case errors.Is(err, io.EOF):
			return nil, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}
