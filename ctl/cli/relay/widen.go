package relay

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
)

// What a command's pipe holds at first, and once a large stream has filled it.
const (
	usualPipe = 64 << 10
	widePipe  = 256 << 10
)

// relayBuffer is half of what a pipe may hold, so that the command can go on meanwhile.
const relayBuffer = widePipe / 2

// A widener enlarges a command's pipe when the first full load passes, so that its two ends wake each other
// less often. Most pipes stay small, since the kernel limits what those of one user may hold together.
type widener struct {
	io.Writer
	pipe *os.File // nil once that has been tried
}

// widen returns to, for a stream that passes through pipe.
func widen(pipe *os.File, to io.Writer) io.Writer { return &widener{Writer: to, pipe: pipe} }

func (w *widener) Write(p []byte) (int, error) {
	if w.pipe != nil && len(p) >= usualPipe {
		_, _ = unix.FcntlInt(uintptr(privsep.Fd(w.pipe)), unix.F_SETPIPE_SZ, widePipe) // a narrow one works too
		w.pipe = nil
	}
	return w.Writer.Write(p)
}
