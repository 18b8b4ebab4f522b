package relay

import (
	"cmp"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"hermesd/privsep"
	"hermesd/privsep/lib/pipes"
	"hermesd/privsep/proto/toinit"
)

func describeTerminal() *toinit.Terminal {
	t := &toinit.Terminal{Type: cmp.Or(os.Getenv("TERM"), "xterm"), Rows: 24, Cols: 80}
	if size, err := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ); err == nil {
		t.Rows, t.Cols = size.Row, size.Col
	}
	return t
}

// relayTerminal puts our terminal in raw mode, so that the command's pty does the editing
// and the job control, and keeps their sizes the same.
func relayTerminal(pty *os.File, to io.Writer) (finish func() error) {
	saved, _ := term.MakeRaw(0) // nil if it is no terminal
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	go func() {
		for range resized {
			if size, err := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ); err == nil {
				_ = unix.IoctlSetWinsize(privsep.Fd(pty), unix.TIOCSWINSZ, size)
			}
		}
	}()
	go func() {
		_, _ = io.Copy(onlyWriter{pty}, onlyReader{os.Stdin})
		_, _ = pty.WriteString("\x04\x04") // end of file; the first may only end a line
	}()
	output := Pass(to, pty, pipes.TerminalLinger)
	return func() error {
		if saved != nil {
			defer func() { _ = term.Restore(0, saved) }()
		}
		return output()
	}
}
