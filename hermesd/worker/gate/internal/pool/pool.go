// Package pool decides which sandbox a command gets, builds it on first use, and closes it when it
// is neither used nor kept for later commands. It holds the channels to the inits, and only gate
// can import it. It runs in the worker, as the profile's uid.
package pool

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"time"

	"hermesd/hermesd/worker/gate/internal/limits"
	"hermesd/hermesd/worker/gate/internal/remote"
	"hermesd/hermesd/worker/wait"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// A Pool holds a profile's sandboxes.
type Pool struct {
	proc    *child.Proc
	remotes *remote.Backends
	limits  *limits.Ledger

	mu         sync.Mutex
	policy     toworker.ConfigureWorker
	all        map[*Sandbox]bool
	shared     map[slot]*Sandbox // those that are kept
	spare      spare
	discarding bool
}

// New returns a pool that builds nothing until it is configured.
func New(proc *child.Proc, remotes *remote.Backends, ledger *limits.Ledger) *Pool {
	return &Pool{proc: proc, remotes: remotes, limits: ledger, all: map[*Sandbox]bool{}, shared: map[slot]*Sandbox{}}
}

var errNothingLasts = proto.Invalid.Errorf(
	"terminal.container_persistent is off, so no file or server lasts, but in a --task")

// A FullError says that the profile may have no more sandboxes.
type FullError struct{ Sandboxes int }

func (e FullError) Error() string {
	return fmt.Sprintf("the profile has as many sandboxes as terminal.max_sandboxes allows: %d", e.Sandboxes)
}

// Mounts lists what the sandbox for a request would have, without building it.
func (p *Pool) Mounts(want Request) ([]tosandboxd.Mount, error) {
	if err := checkWhere(want.Where); err != nil {
		return nil, err
	}
	p.mu.Lock()
	policy := p.policy
	p.mu.Unlock()
	spec, _, _ := resolve(policy, want)
	if err := want.refusal(policy.Backend, spec); err != nil {
		return nil, err
	}
	shape, err := spec.unpacked(p.proc)
	if err != nil {
		return nil, err
	}
	return privsep.Call(p.proc.Peer("sandboxd"), tosandboxd.DescribeShape{Shape: shape})
}

// choose returns the shape that a command gets and, if its sandbox is kept, under which task.
func choose(policy toworker.ConfigureWorker, where toinit.Where) (shape tosandboxd.Shape, task string, kept bool) {
	shape = tosandboxd.Shape{Image: policy.Image, Layer: "profile", Scratch: !policy.Persistent, Try: where.Try}
	if at := slices.IndexFunc(policy.Tasks, func(t toremote.Task) bool { return t.ID == where.Task }); at >= 0 {
		shape.Image = policy.Tasks[at].Image
		shape.Layer = "task." + where.Task
		task = where.Task
	} else if !policy.Persistent {
		task = where.Task
	}
	if where.Fresh || shape.Scratch || shape.Image == "" {
		shape.Layer = ""
	}
	if where.Try == toinit.TryReview || where.Try == toinit.TryKeep {
		shape = tosandboxd.Shape{Try: where.Try}
	}
	shape.RemoveOnly = policy.RemoveOnly
	return shape, task, !where.Fresh && where.Try == "" && (policy.Persistent || task != "")
}

// Configure stops keeping the sandboxes that the policy would now build otherwise.
func (p *Pool) Configure(policy toworker.ConfigureWorker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, s := range p.shared {
		want := Request{Where: toinit.Where{Task: at.task}, Use: at.use, Beside: at.beside}
		now, sameSlot, kept := resolve(policy, want)
		_, revoked := tosandboxd.Revoked(s.Mounted(), policy.Grants)
		switch {
		case revoked: // sandboxd has ended it
			delete(p.shared, at)
		case now != s.Spec || sameSlot != at || !kept || tosandboxd.Replaced(s.Mounted(), policy.Grants):
			p.supersede(s)
		}
	}
	p.policy = policy
	p.spare.drop()
	p.closeUnused()
}

// supersede gives a sandbox no more commands, and lets those that it has go on. The caller holds p.mu.
func (p *Pool) supersede(s *Sandbox) {
	maps.DeleteFunc(p.shared, func(_ slot, kept *Sandbox) bool { return kept == s })
	if s.users == 0 && !s.mayHaveLeftovers() {
		return
	}
	interval := time.Second
	if s.Remote != nil {
		interval = 30 * time.Second
	}
	s.users++
	go func() {
		defer p.Release(s)
		<-s.built
		for s.busy() || p.usersOf(s) > 1 {
			if !wait.Sleep(s.Context(), interval) {
				return
			}
		}
	}()
}

func (p *Pool) usersOf(s *Sandbox) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return s.users
}

// closeUnused closes what is neither used nor kept, and forgets what has ended. The caller holds p.mu.
func (p *Pool) closeUnused() {
	maps.DeleteFunc(p.shared, func(at slot, s *Sandbox) bool {
		return s.ended() || at.beside != nil && at.beside.users == 0
	})
	kept := slices.Collect(maps.Values(p.shared))
	for s := range p.all {
		switch {
		case s.users > 0 || slices.Contains(kept, s):
		case !s.draining && !s.ended() && s.mayHaveLeftovers():
			s.draining = true
			s.users++
			go func(grace time.Duration) {
				p.endLeftoversIn(s, EveryCommand, "killed, because its sandbox has ended", grace)
				p.Release(s)
			}(p.policy.StopGrace)
		default:
			s.end()
			delete(p.all, s)
			close(s.closed)
			p.succeed(s)
		}
	}
}

// List returns the sandboxes that have been built.
func (p *Pool) List() (built []*Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.all {
		if s.isBuilt() {
			built = append(built, s)
		}
	}
	return built
}

// Acquire returns a sandbox for a command, until Release or Finish.
func (p *Pool) Acquire(want Request) (*Sandbox, error) {
	followed, err := p.followFor(want)
	if err != nil && !errors.Is(err, privsep.ErrGone) { // commands go on while control is away
		return nil, err
	}
	s, isNew, err := p.reserve(want)
	if err != nil {
		return nil, err
	}
	if isNew && s.Remote != nil {
		s.buildRemote(p.remotes)
	} else if isNew {
		s.build(p.proc)
	}
	<-s.built
	if s.unclaimed.Swap(false) && s.outdated() {
		p.Release(s)
		want.buildNow = true
		return p.Acquire(want)
	}
	if s.failure != nil {
		p.Release(s)
		return p.afterFailure(want, s, followed)
	}
	granted, kept := p.grantsFor(s)
	if isNew || !kept || s.Remote != nil {
		return s, nil
	}
	if err := s.Extend(granted); err != nil {
		log.Printf("sandbox %d cannot be given the new mounts, so later commands get another: %v", s.ID, err)
		p.mu.Lock()
		if p.keeps(s) {
			p.supersede(s)
		}
		p.mu.Unlock()
		p.Release(s)
		return p.Acquire(want)
	}
	return s, nil
}

// afterFailure finds out whether a build failed because the source of a mount went meanwhile. followed is
// the grants from before the build.
func (p *Pool) afterFailure(want Request, s *Sandbox, followed []tosandboxd.Mount) (*Sandbox, error) {
	failure := fmt.Errorf("%s: %w", cmp.Or(s.Machine.Backend, "cannot build the sandbox"), s.failure)
	now, err := p.followFor(want)
	switch {
	case errors.Is(err, privsep.ErrGone):
		return nil, fmt.Errorf("%w; the source of a mount may have been replaced while control is away; try again",
			failure)
	case err != nil:
		return nil, err
	case tosandboxd.Replaced(followed, now):
		return p.Acquire(want)
	}
	return nil, failure
}

// grantsFor returns the host's files that a sandbox should have, and whether it is kept.
func (p *Pool) grantsFor(s *Sandbox) (granted []tosandboxd.Mount, kept bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.policy.Grants, p.keeps(s)
}

// keeps reports whether a sandbox is kept for later commands. The caller holds p.mu.
func (p *Pool) keeps(s *Sandbox) bool {
	for _, kept := range p.shared {
		if kept == s {
			return true
		}
	}
	return false
}

func (p *Pool) reserve(want Request) (s *Sandbox, isNew bool, err error) {
	if err := checkWhere(want.Where); err != nil {
		return nil, false, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeUnused()
	spec, at, kept := resolve(p.policy, want)
	if err := want.refusal(p.policy.Backend, spec); err != nil {
		return nil, false, err
	}
	if want.Beside != nil && spec.Machine.Backend == "" {
		s = want.Beside
	} else if kept {
		s = p.shared[at]
	}
	if s != nil {
		s.users++
		return s, false, nil
	}
	if err := p.checkNew(want, spec, kept); err != nil {
		return nil, false, err
	}
	if !kept && want.Try == "" && !spec.IsRemote() && !want.buildNow {
		s = p.takeSpare(want, spec)
	} else if p.room() <= 1 {
		p.spare.drop()
	}
	isNew = s == nil
	if isNew {
		s = newSandbox(spec, p.limits)
	}
	if want.deservesStanding(spec) {
		s.standsFor = &Request{Where: want.Where, Use: want.Use}
	}
	p.all[s] = true
	if kept {
		p.shared[at] = s
		s.lasting = true
	}
	return s, isNew, nil
}

// checkNew says why a request cannot have a sandbox built for it. The caller holds p.mu.
func (p *Pool) checkNew(want Request, spec Spec, kept bool) error {
	if spec.Shape.Scratch && (want.Try != "" || want.Lasting && !kept) {
		return errNothingLasts
	}
	if p.room() <= 0 && want.Use != ForPacking {
		return FullError{Sandboxes: len(p.all) - p.packers()}
	}
	return p.checkTry(want.Try)
}

// room is how many more sandboxes the policy allows. The caller holds p.mu.
func (p *Pool) room() int { return p.policy.MaxSandboxes - len(p.all) + p.packers() }

// packers counts the kept sandbox that serves only the remote ones. The caller holds p.mu.
func (p *Pool) packers() int {
	if p.shared[slot{use: ForPacking}] != nil {
		return 1
	}
	return 0
}

func checkWhere(where toinit.Where) error {
	if !slices.Contains([]toinit.Try{"", toinit.TryRun, toinit.TryReview, toinit.TryKeep}, where.Try) {
		return errors.New("no such way to try")
	}
	return toworker.CheckTask(cmp.Or(where.Task, "default"))
}

// checkTry lets changes be kept or discarded only while nothing else uses them. The caller holds p.mu.
func (p *Pool) checkTry(try toinit.Try) error {
	busy := try != "" && p.discarding
	for s := range p.all {
		busy = busy || try != "" && s.Shape.Try != "" && (try == toinit.TryKeep || s.Shape.Try == toinit.TryKeep)
	}
	if busy {
		return proto.Conflict.Errorf("another command is using the tried changes; wait for it to end")
	}
	return nil
}

// Share adds a user to a sandbox that the caller holds.
func (p *Pool) Share(s *Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users++
}

// Release takes a user from a sandbox, and closes it unless it is used or kept.
func (p *Pool) Release(s *Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	p.closeUnused()
}

// HoldUnlessLasting is Share, for a sandbox that would end with its last command.
func (p *Pool) HoldUnlessLasting(s *Sandbox) (held bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !s.lasting {
		s.users++
	}
	return !s.lasting
}

// ReleaseAndWait is Release, which returns once the sandbox has ended if nobody else uses it.
func (p *Pool) ReleaseAndWait(s *Sandbox) {
	p.mu.Lock()
	s.users--
	last := s.users == 0
	p.closeUnused()
	p.mu.Unlock()
	if last {
		<-s.closed
	}
}

// Finish releases the sandbox of a command that has ended. Changes that it kept are done with.
func (p *Pool) Finish(s *Sandbox, succeeded bool) error {
	defer p.Release(s) // after the discarding, so that no new try comes between
	if s.Shape.Try != toinit.TryKeep || !succeeded {
		return nil
	}
	s.init.Close()
	_, err := privsep.CallContext(p.proc.Parent.Context(), p.proc.Peer("sandboxd"), tosandboxd.DiscardTry{})
	return err
}

// HoldTry keeps commands from the tried changes until release is called.
func (p *Pool) HoldTry() (release func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkTry(toinit.TryKeep); err != nil {
		return func() {}, err
	}
	p.discarding = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.discarding = false
	}, nil
}

// Busy reports whether a process that some command left behind still runs.
func (p *Pool) Busy() bool {
	p.mu.Lock()
	all := slices.Collect(maps.Keys(p.all))
	p.mu.Unlock()
	// Building may take minutes, and may wait for control.
	return slices.ContainsFunc(all, func(s *Sandbox) bool { return !s.isBuilt() || s.busy() })
}

// Drop stops keeping the sandbox of a task, if it has one of its own.
func (p *Pool) Drop(task string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.shared, slot{task: task})
	p.closeUnused()
}

// Crowded reports whether building the usual sandbox would leave no room for what is starting.
func (p *Pool) Crowded() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shared[slot{}] == nil && len(p.all)+2 > p.policy.MaxSandboxes
}
