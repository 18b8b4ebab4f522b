package work

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// MaxTitle caps the bytes in the title of work.
const MaxTitle = 200

// DetachCommand starts a command with no watcher. One that is refused or cannot start fails at once,
// and one that needs approval waits for it as work. Its two streams are one pipe, so that they keep their order.
func (c *Client) DetachCommand(m toworker.DetachCommand) (toworker.WorkInfo, error) {
	m.Exec.Merged = true
	title, err := c.title(m.Exec)
	if err != nil {
		return toworker.WorkInfo{}, err
	}
	it, err := c.beginCommand(toworker.WorkCommand, title, m.Exec)
	if err != nil {
		return toworker.WorkInfo{}, err
	}
	// It is stored before it is begun, since its id is a promise.
	if _, err := c.Own(it, true); err != nil {
		it.Fail(err)
		return toworker.WorkInfo{}, err
	}
	underWay := make(chan error, 1)
	answer := func(err error) {
		select {
		case underWay <- err:
		default:
		}
	}
	go c.run(it, gate.ExecRequest{Exec: m.Exec}, answer, func(toegressd.Approval) func() {
		answer(nil)
		return func() {}
	})
	err = <-underWay
	return it.Info(), err
}

func (c *Client) title(e toinit.Exec) (string, error) {
	var words []string
	for _, arg := range e.Argv {
		words = append(words, string(arg))
	}
	masked, err := c.registry.host.MaskCommand(words...)
	return strings.Clone(display.Clip(strings.Join(masked, " "), MaxTitle)), err
}

// StartShell starts a shell that the client watches. It lasts from its start: one that still waits
// for approval is dropped with its client.
func (c *Client) StartShell(m toworker.StartShell) (toworker.Watching, error) {
	if m.Exec.Terminal == nil {
		return toworker.Watching{}, errors.New("a shell that lasts needs a terminal")
	}
	m.Exec.Argv = toinit.Argv("sh", "-c", toworker.Shell)
	it, err := c.beginCommand(toworker.WorkShell, toworker.WorkShell, m.Exec)
	if err != nil {
		return toworker.Watching{}, err
	}
	return c.StartTerminal(it, gate.ExecRequest{Exec: m.Exec})
}

// StartTerminal runs the command of an item that is a shell, and has the client watch it.
func (c *Client) StartTerminal(it *Item, request gate.ExecRequest) (toworker.Watching, error) {
	watching, err := c.Own(it, false)
	if err != nil {
		it.Fail(err)
		return toworker.Watching{}, err
	}
	own := c.watching.Load()
	it.mu.Lock()
	it.own = own
	it.mu.Unlock()
	defer context.AfterFunc(c.Context(), func() { it.cancel(nil) })()
	started := make(chan error, 1)
	go c.run(it, request, func(err error) { started <- err }, c.ShowPrompt)
	if err := <-started; err != nil {
		own.end(true)
		return toworker.Watching{}, err
	}
	return watching, nil
}

func (c *Client) beginCommand(kind, title string, e toinit.Exec) (*Item, error) {
	info := toworker.WorkInfo{Kind: kind, Title: title, Terminal: e.Terminal != nil}
	return c.registry.Begin(c.registry.host.Context(), c.Origin, info)
}

// run takes a command from its request to its end. It calls started once, with whether it did start.
func (c *Client) run(it *Item, request gate.ExecRequest, started func(error), ask Ask) {
	request = c.Request(request)
	request.ID = it.id
	request.Ask = it.Asking(ask)
	cmd, streams, err := c.registry.host.Start(it.ctx, request)
	if err != nil {
		it.Fail(err)
		started(err)
		return
	}
	streams.Stdin.Close()
	it.mu.Lock()
	it.pty = streams.Pty
	it.mu.Unlock()
	it.Started()
	started(nil)

	var exit toclient.Exit
	if streams.Pty != nil {
		exit = it.followTerminal(cmd, streams.Pty)
	} else {
		exit = cmd.Follow(streams, stream{it}, io.Discard)
	}
	it.End(toworker.Outcome{Status: exit.Status, Notes: exit.Notes, Signal: exit.Signal, Cause: exit.Cause})
}

// Fail ends work that never began.
func (it *Item) Fail(err error) {
	why := proto.ErrorFrom(err)
	it.End(toworker.Outcome{Status: cmp.Or(why.Status, proto.StatusFailed), Notes: []proto.Error{why}, Cause: &why})
}

// A stream writes to an item's output.
type stream struct{ item *Item }

func (s stream) Write(p []byte) (int, error) {
	s.item.Tell(toworker.Piece{Role: toworker.RoleStdout, Text: p})
	return len(p), nil
}
