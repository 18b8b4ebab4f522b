package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"hermesd/privsep"
	"hermesd/privsep/msg"
	"hermesd/privsep/pipes"
)

// lingerTime is how long output is awaited after a command has ended, if something that
// it left running keeps its streams open.
const lingerTime = 250 * time.Millisecond

// relay copies between our standard streams and a command's. Call finish when the command
// has ended: it returns once all that the command wrote has been passed on.
func relay(s msg.Streams) (finish func() error) {
	if s.Pty != nil {
		return relayTerminal(s.Pty)
	}
	go func() {
		_, _ = io.Copy(s.Stdin, onlyReader{os.Stdin})
		s.Stdin.Close()
	}()
	return relayOutput(s)
}

func relayOutput(s msg.Streams) (finish func() error) {
	stdout, stderr := pass(os.Stdout, s.Stdout), pass(os.Stderr, s.Stderr)
	return func() error {
		deadline := time.Now().Add(lingerTime)
		_, _ = s.Stdout.SetReadDeadline(deadline), s.Stderr.SetReadDeadline(deadline)
		return cmp.Or(<-stdout, <-stderr)
	}
}

// These hide the methods with which io.Copy would splice. A spliced page stays shared
// with the sandbox, which could change it afterwards.
type (
	onlyReader struct{ io.Reader }
	onlyWriter struct{ io.Writer }
)

// pass copies a command's output until it ends, or until its read deadline and then what
// was already waiting.
func pass(to, from *os.File) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(onlyWriter{to}, onlyReader{from})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = pipes.Drain(to, from)
		}
		if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Op == "write" {
			from.Close() // so the command finds out, as in a pipeline
			done <- fmt.Errorf("output was lost: %w", err)
		}
		close(done) // a pty ends with EIO
	}()
	return done
}

func isTerminal() bool { return term.IsTerminal(0) }

func describeTerminal() *msg.Terminal {
	t := &msg.Terminal{Type: cmp.Or(os.Getenv("TERM"), "xterm"), Rows: 24, Cols: 80}
	if size, err := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ); err == nil {
		t.Rows, t.Cols = size.Row, size.Col
	}
	return t
}

// relayTerminal puts our terminal in raw mode, so that the command's pty does the editing
// and the job control, and keeps their sizes the same.
func relayTerminal(pty *os.File) (finish func() error) {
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
	output := pass(os.Stdout, pty)
	return func() error {
		if saved != nil {
			defer func() { _ = term.Restore(0, saved) }()
		}
		_ = pty.SetReadDeadline(time.Now().Add(lingerTime))
		return <-output
	}
}
