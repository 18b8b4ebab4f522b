package pool

import (
	"context"
	"errors"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
)

// A Process is the first process of a command.
type Process struct {
	command int
	box     *Sandbox
	init    *privsep.Chan // the one of box's that started it
	exit    chan toinit.Exited
}

// Start starts a command. It is the one place in the worker that has an init run anything.
func (s *Sandbox) Start(command int, exec toinit.Exec, env []string) (toinit.Streams, Process, error) {
	process := Process{command: command, box: s, init: s.init, exit: make(chan toinit.Exited, 1)}
	s.mu.Lock()
	if len(s.later) > 0 {
		process.init = s.later[len(s.later)-1]
	}
	s.exits[command] = process
	s.mu.Unlock()
	streams, err := privsep.Call(process.init, toinit.Run{Command: command, Exec: exec, Env: env})
	if errors.Is(err, context.DeadlineExceeded) {
		// One command can stop another between its fork and its exec, and init with it.
		// Nothing could then be timed out or killed.
		s.abort()
		err = errors.New("the sandbox no longer started commands, and was ended")
	}
	if err != nil {
		s.exited(nil, toinit.Exited{Command: command})
		return streams, process, typed(err)
	}
	return streams, process, nil
}

// A DirError says that a command was not run, because its directory could not be entered.
type DirError struct{ error }

func (e DirError) Unwrap() error { return e.error }

// typed makes a DirError of what an init says of a directory.
func typed(err error) error {
	if proto.ErrorFrom(err).Status == toinit.StatusBadDir {
		return DirError{&proto.Error{Text: err.Error(), Code: proto.Invalid}}
	}
	return err
}

func (s *Sandbox) exited(_ *privsep.Chan, m toinit.Exited) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if process, ok := s.exits[m.Command]; ok {
		delete(s.exits, m.Command)
		process.exit <- m
	}
}

func (s *Sandbox) limitMet(_ *privsep.Chan, m toinit.LimitMet) { s.Limits.Met(m) }

// LookAtLimits brings Limits up to date, in a sandbox on this host.
func (s *Sandbox) LookAtLimits() {
	for _, init := range s.inits() {
		_, _ = privsep.Call(init, toinit.LookAtLimits{}) // one that has gone has no more to say
	}
}

// Signal signals the process's group.
func (p Process) Signal(number int) {
	_ = privsep.Send(p.init, toinit.Signal{Command: p.command, Number: number})
}

// Wait waits until the process has ended, or its sandbox has.
func (p Process) Wait() toinit.Exited {
	select {
	case end := <-p.exit:
		return end
	case <-p.box.Context().Done():
	}
	select {
	case end := <-p.exit: // it was told just before
		return end
	default:
		return toinit.Exited{Command: p.command, Status: proto.StatusFailed, Failure: p.box.whyEnded()}
	}
}

// whyEnded is for a command whose sandbox has gone from under it.
func (s *Sandbox) whyEnded() string {
	if s.Remote != nil {
		return "the remote sandbox was stopped or lost while the command ran"
	}
	return "the sandbox ended while the command ran: a mount was taken away, its image was reset, or its init failed"
}
