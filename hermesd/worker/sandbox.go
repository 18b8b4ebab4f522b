package main

import (
	"context"
	"errors"
	"log"
	"os"
	"sync"

	"hermesd/privsep"
	"hermesd/privsep/msg"
)

// A sandbox is the channel to an init, or to the job of a remote backend, which answers as one.
type sandbox struct {
	*privsep.Chan
	id       int
	env      []string
	sandboxd *privsep.Chan
	blueprint
	remote *remoteSandbox // nil if it is on this host
	built  chan struct{}  // closed once the fields above, or failure, are set

	failure error
	users   int // guarded by sandboxes.mu

	tab tab

	mu    sync.Mutex
	exits map[int]chan msg.Exited // by command
}

// newSandbox returns one that has one user, and is yet to be built.
func newSandbox(plan blueprint) *sandbox {
	s := &sandbox{blueprint: plan, users: 1, built: make(chan struct{}), exits: map[int]chan msg.Exited{}}
	if plan.isRemote() {
		s.remote = newRemoteSandbox()
	}
	return s
}

// build has sandboxd build the sandbox.
func (s *sandbox) build(proc *privsep.Proc) {
	defer close(s.built)
	var opened msg.Sandbox
	var shape msg.Shape
	s.sandboxd = proc.Peer("sandboxd")
	if shape, s.failure = s.unpacked(proc); s.failure == nil {
		opened, s.failure = privsep.Call(s.sandboxd, msg.OpenSandbox{Shape: shape})
	}
	s.id, s.env = opened.ID, opened.Env
	s.attach(opened.Init, "the sandbox")
}

// unpacked returns the shape as sandboxd takes it, with the ID of an image in place of a SIF file.
func (b blueprint) unpacked(proc *privsep.Proc) (shape msg.Shape, err error) {
	if shape = b.shape; b.machine.Backend == msg.BackendSIF && shape.Image != "" {
		control := proc.Peer("control")
		shape.Image, err = privsep.CallContext(control.Context(), control, msg.UnpackSIF{Image: shape.Image})
	}
	return shape, err
}

func (s *sandbox) attach(channel *os.File, role string) {
	s.Chan = privsep.NewChan(channel, role, "")
	go func() {
		if err := s.Serve(s.table()); err != nil {
			if log.Printf("sandbox %d: %v", s.id, err); s.remote == nil { // such an init may ignore the hang-up
				_ = privsep.Send(s.sandboxd, msg.EndSandbox{ID: s.id})
			}
		}
	}()
}

// end ends a sandbox that has been built, or tried. It does not wait.
func (s *sandbox) end() {
	if s.remote != nil {
		s.remote.end()
	} else {
		s.Close()
	}
}

// ended reports whether the sandbox was built, or tried, and is no more.
func (s *sandbox) ended() bool {
	select {
	case <-s.built:
		return s.Gone() || s.failure != nil || s.remote != nil && s.remote.ctx.Err() != nil
	default:
		return false
	}
}

// run starts a command, and returns where its end will be told.
func (s *sandbox) run(m msg.Run) (msg.Streams, <-chan msg.Exited, error) {
	exit := make(chan msg.Exited, 1)
	s.mu.Lock()
	s.exits[m.Command] = exit
	s.mu.Unlock()
	streams, err := privsep.Call(s.Chan, m)
	if errors.Is(err, context.DeadlineExceeded) {
		// One command can stop another between its fork and its exec, and init with it.
		// Nothing could then be timed out or killed.
		if s.remote != nil {
			s.remote.end()
		} else {
			_ = privsep.Send(s.sandboxd, msg.EndSandbox{ID: s.id})
		}
		err = errors.New("the sandbox no longer started commands, and was ended")
	}
	if err != nil {
		s.exited(nil, msg.Exited{Command: m.Command})
	}
	return streams, exit, err
}

func (s *sandbox) exited(_ *privsep.Chan, m msg.Exited) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if exit, ok := s.exits[m.Command]; ok {
		delete(s.exits, m.Command)
		exit <- m
	}
}
