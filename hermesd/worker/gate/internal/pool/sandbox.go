package pool

import (
	"context"
	"errors"
	"log"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/worker/gate/internal/limits"
	"hermesd/hermesd/worker/gate/internal/remote"
	"hermesd/hermesd/worker/wait"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// A Sandbox holds the channel to an init, or to the job of a remote backend, which answers as one.
type Sandbox struct {
	Spec
	Remote *remote.Sandbox // nil if it is on this host

	ID       int
	Env      []string
	Defaults []string
	init     *privsep.Chan // the first
	sandboxd *privsep.Chan
	failure  error
	built    chan struct{} // closed once the fields of this group are set

	closed chan struct{} // closed once the worker has let go of it

	unclaimed atomic.Bool // it was built as a standing spare, and has not been given to anybody

	// These are guarded by Pool.mu.
	users    int
	lasting  bool // it is or was kept for later commands
	draining bool // what its commands left running has been told to end
	// standsFor, if set, is the request for which a standing spare is built once this one has ended.
	standsFor *Request

	billing billing
	callers callers
	Limits  *limits.Watch

	extending wait.Token // taken while it is given new mounts

	mu     sync.Mutex
	grants []tosandboxd.Mount           // the host's files that it has
	later  []*privsep.Chan              // the inits that it was given with new mounts; the last starts commands
	exits  map[int]Process              // by command
	left   map[int]toworker.CommandInfo // the commands that may have left a process behind
}

// table lists what a sandbox's init may send.
func (s *Sandbox) table() privsep.Table {
	return privsep.Table{privsep.Note(s.exited), privsep.Note(s.limitMet)}
}

// Context is done once the sandbox has ended.
func (s *Sandbox) Context() context.Context { return s.init.Context() }

// Dial connects to a port on the sandbox's own loopback.
func (s *Sandbox) Dial(m toinit.Dial) (proto.File, error) { return privsep.Call(s.init, m) }

// ListenForTools returns the listener that bridges in the sandbox connect to.
func (s *Sandbox) ListenForTools() (*os.File, error) {
	listener, err := privsep.Call(s.init, toinit.ListenForTools{})
	return listener.File, err
}

// newSandbox returns one that has one user, and is yet to be built.
func newSandbox(spec Spec, ledger *limits.Ledger) *Sandbox {
	s := &Sandbox{
		Spec:   spec,
		Limits: ledger.Watch(),
		users:  1,
		built:  make(chan struct{}),
		closed: make(chan struct{}),
		exits:  map[int]Process{},
		left:   map[int]toworker.CommandInfo{},
	}
	if spec.IsRemote() {
		s.Remote = remote.NewSandbox(spec.Machine)
	}
	return s
}

// build has sandboxd build the sandbox.
func (s *Sandbox) build(proc *child.Proc) {
	defer close(s.built)
	s.sandboxd = proc.Peer("sandboxd")
	var opened tosandboxd.Sandbox
	shape, err := s.unpacked(proc)
	if err == nil {
		opened, err = privsep.Call(s.sandboxd, tosandboxd.OpenSandbox{Shape: shape})
	}
	s.failure = err
	s.ID = opened.ID
	s.Env = opened.Env
	s.Defaults = opened.Defaults
	s.mu.Lock()
	s.grants = opened.Grants
	s.mu.Unlock()
	s.attach(opened.Init, "the sandbox")
}

// buildRemote has a backend's job make the sandbox.
func (s *Sandbox) buildRemote(backends *remote.Backends) {
	defer close(s.built)
	s.init = privsep.NewChan(nil, "the backend", "") // unless the job starts
	s.failure = backends.Open(s.Remote, func(socket *os.File) *privsep.Chan {
		s.attach(socket, "the backend")
		return s.init
	})
}

// unpacked returns the shape as sandboxd takes it, with the ID of an image in place of a SIF file.
func (spec Spec) unpacked(proc *child.Proc) (shape tosandboxd.Shape, err error) {
	if shape = spec.Shape; spec.Machine.Backend == toremote.BackendSIF && shape.Image != "" {
		control := proc.Peer("control")
		shape.Image, err = privsep.CallContext(control.Context(), control, tocontrol.UnpackSIF{Image: shape.Image})
	}
	return shape, err
}

func (s *Sandbox) attach(channel *os.File, role string) {
	s.init = privsep.NewChan(channel, role, "")
	go func() {
		if err := s.init.Serve(s.table()); err != nil {
			log.Printf("sandbox %d: %v", s.ID, err)
			s.abort()
		}
	}()
}

// end ends a sandbox that has been built, or tried. It does not wait.
func (s *Sandbox) end() {
	if s.Remote != nil {
		s.Remote.End()
	} else {
		s.init.Close()
	}
}

// isBuilt reports whether the sandbox was built, or tried.
func (s *Sandbox) isBuilt() bool {
	select {
	case <-s.built:
		return true
	default:
		return false
	}
}

// ended reports whether the sandbox was built, or tried, and is no more.
func (s *Sandbox) ended() bool {
	return s.isBuilt() && (s.init.Gone() || s.failure != nil || s.Remote != nil && s.Remote.Ended())
}

// inits lists the channels to the sandbox's inits, the newest last.
func (s *Sandbox) inits() []*privsep.Chan {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]*privsep.Chan{s.init}, s.later...)
}

// abort ends a sandbox whose init cannot be relied on to hear a hang-up.
func (s *Sandbox) abort() {
	if s.Remote != nil {
		s.Remote.End()
	} else {
		_ = privsep.Send(s.sandboxd, tosandboxd.EndSandbox{ID: s.ID})
	}
}

// killPatience is how long an init has to answer a kill, beyond the grace. A remote one tries three times.
const killPatience = 90 * time.Second

// Kill ends some commands and all that they started, and returns when those have gone.
func (s *Sandbox) Kill(ids []int, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace+killPatience)
	defer cancel()
	inits := s.inits()
	failures := make([]error, len(inits))
	var wg sync.WaitGroup
	for i, init := range inits {
		wg.Go(func() {
			_, err := privsep.CallContext(ctx, init, toinit.Kill{Commands: ids, Grace: grace})
			if !init.Gone() {
				failures[i] = err
			}
		})
	}
	wg.Wait()
	err := errors.Join(failures...)
	if errors.Is(err, context.DeadlineExceeded) {
		s.abort()
	}
	return err
}

// busy reports whether any process that a command started is alive.
func (s *Sandbox) busy() bool { return slices.ContainsFunc(s.inits(), initIsBusy) }

func initIsBusy(init *privsep.Chan) bool {
	busy, _ := privsep.Call(init, toinit.Busy{})
	return busy
}
