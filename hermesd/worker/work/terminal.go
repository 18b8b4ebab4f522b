package work

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep"
	"hermesd/privsep/lib/pipes"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toworker"
)

// followTerminal is Command.Follow for a pty. The end of the command hangs up on what it leaves running.
func (it *Item) followTerminal(cmd *gate.Command, pty *os.File) toclient.Exit {
	defer pty.Close()
	follower := pipes.NewFollower()
	follower.Copy(screen{it}, pty, 8<<10)
	exit := cmd.Wait()
	_, _ = follower.Finish(pipes.TerminalLinger) // an item takes every write
	return exit
}

// A screen writes a terminal's output to its item.
type screen struct{ item *Item }

func (s screen) Write(p []byte) (int, error) {
	s.item.Tell(toworker.Piece{Role: toworker.RoleStdout, Text: p})
	s.item.pace()
	return len(p), nil
}

// A shell's own terminal may be maxLag bytes behind, and is stuck once it has read nothing for stuckAfter.
const (
	maxLag     = 2 * readAtOnce
	stuckAfter = 2 * time.Second
)

// pace gives a shell the flow control of any terminal, so that nothing is cut and Ctrl-C shows at once. It
// waits only for the client that started the shell, while that is the one watcher and is not stuck.
func (it *Item) pace() {
	for w := it.lagging(); w != nil; w = it.lagging() {
		select {
		case <-w.moved:
		case <-time.After(stuckAfter):
			it.mu.Lock()
			w.stuck = true
			it.mu.Unlock()
		}
	}
}

func (it *Item) lagging() *watch {
	it.mu.Lock()
	defer it.mu.Unlock()
	if w := it.own; w != nil && it.info.Watchers == 1 && !w.stuck && it.output.end-w.position > maxLag {
		return w
	}
	return nil
}

// terminal returns the pty of the watched work, if the client may use it.
func (c *Client) terminal() (*os.File, error) {
	w := c.watching.Load()
	if w == nil {
		return nil, errNoWatch
	}
	if !w.controls {
		return nil, proto.Denied.Errorf("only whoever started it, or an administrator, may type at a terminal")
	}
	w.item.mu.Lock()
	defer w.item.mu.Unlock()
	if w.item.pty == nil {
		return nil, errors.New("the work has no terminal now")
	}
	return w.item.pty, nil
}

// TerminalInput waits for as long as the command does not read and the client stays.
func (c *Client) TerminalInput(m toworker.TerminalInput) (proto.OK, error) {
	if len(m.Keys) > toworker.MaxInput {
		return proto.OK{}, fmt.Errorf("the input is longer than the limit of %d KB", toworker.MaxInput>>10)
	}
	pty, err := c.terminal()
	if err != nil {
		return proto.OK{}, err
	}
	for keys := m.Keys; len(keys) > 0 && !c.Gone(); {
		_ = pty.SetWriteDeadline(time.Now().Add(time.Second)) // if it is closed, the write says so
		n, err := pty.Write(keys)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return proto.OK{}, err
		}
		keys = keys[n:]
	}
	return proto.OK{}, nil
}

// ResizeTerminal gives the terminal the size of the client that told of one last.
func (c *Client) ResizeTerminal(_ *privsep.Chan, m toworker.ResizeTerminal) {
	pty, err := c.terminal()
	if err != nil {
		return
	}
	if raw, err := pty.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails only once the command has ended
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: m.Rows, Col: m.Cols})
		})
	}
}
