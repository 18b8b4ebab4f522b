package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"hermesd/privsep"
	"hermesd/privsep/msg"
)

// sandboxes decides which sandbox a command gets, builds it on first use, and closes it
// when it is neither used nor kept for later commands.
type sandboxes struct {
	proc    *privsep.Proc
	remotes *remotes

	mu         sync.Mutex
	policy     msg.ConfigureWorker
	all        map[*sandbox]bool
	shared     map[slot]*sandbox // those that are kept
	spare      spare
	discarding bool
}

// choose returns the shape that a command gets and, if its sandbox is kept, under which task.
func choose(policy msg.ConfigureWorker, where msg.Where) (shape msg.Shape, task string, kept bool) {
	shape = msg.Shape{Image: policy.Image, Layer: "profile", Scratch: !policy.Persistent, Try: where.Try}
	if at := slices.IndexFunc(policy.Tasks, func(t msg.Task) bool { return t.ID == where.Task }); at >= 0 {
		shape.Image, shape.Layer, task = policy.Tasks[at].Image, "task."+where.Task, where.Task
	} else if !policy.Persistent {
		task = where.Task
	}
	if where.Fresh || shape.Scratch || shape.Image == "" {
		shape.Layer = ""
	}
	if where.Try == msg.TryReview || where.Try == msg.TryKeep {
		shape = msg.Shape{Try: where.Try}
	}
	shape.RemoveOnly = policy.RemoveOnly
	return shape, task, !where.Fresh && where.Try == "" && (policy.Persistent || task != "")
}

// configure stops keeping the sandboxes that the policy would now build otherwise.
func (ss *sandboxes) configure(policy msg.ConfigureWorker) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for at, s := range ss.shared {
		now, sameSlot, kept := draw(policy, wish{Where: msg.Where{Task: at.task}, use: at.use, beside: at.beside})
		if now != s.blueprint || sameSlot != at || !kept || s.remote == nil && !slices.Equal(policy.Grants, ss.policy.Grants) {
			delete(ss.shared, at)
		}
	}
	ss.policy = policy
	ss.spare.drop()
	ss.sweep()
}

// sweep closes what is neither used nor kept, and forgets what has ended. The caller holds ss.mu.
func (ss *sandboxes) sweep() {
	maps.DeleteFunc(ss.shared, func(at slot, s *sandbox) bool { return s.ended() || at.beside != nil && at.beside.users == 0 })
	kept := slices.Collect(maps.Values(ss.shared))
	for s := range ss.all {
		if s.users == 0 && !slices.Contains(kept, s) {
			s.end()
			delete(ss.all, s)
		}
	}
}

// acquire returns one of the profile's own sandboxes, whatever terminal.backend says.
func (ss *sandboxes) acquire(where msg.Where) (*sandbox, error) { return ss.grant(wish{Where: where}) }

// grant returns a sandbox for a command, until release or finish.
func (ss *sandboxes) grant(want wish) (*sandbox, error) {
	s, isNew, err := ss.reserve(want)
	if err != nil {
		return nil, err
	}
	if isNew && s.remote != nil {
		ss.remotes.build(s)
	} else if isNew {
		s.build(ss.proc)
	}
	if <-s.built; s.failure != nil {
		ss.release(s)
		return nil, fmt.Errorf("%s: %w", cmp.Or(s.machine.Backend, "cannot build the sandbox"), s.failure)
	}
	return s, nil
}

func (ss *sandboxes) reserve(want wish) (s *sandbox, isNew bool, err error) {
	where := want.Where
	if err := checkWhere(where); err != nil {
		return nil, false, err
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.sweep()
	plan, at, kept := draw(ss.policy, want)
	if err := want.refusal(ss.policy.Backend, plan); err != nil {
		return nil, false, err
	} else if want.beside != nil && plan.machine.Backend == "" {
		s = want.beside
	} else if kept {
		s = ss.shared[at]
	}
	if s != nil {
		s.users++
		return s, false, nil
	}
	if plan.shape.Scratch && (where.Try != "" || where.Lasting && !kept) {
		return nil, false, errors.New("terminal.container_persistent is off, so no file or server lasts, but in a --task")
	}
	if ss.room() <= 0 && want.use != forPacking {
		return nil, false, fmt.Errorf("the profile has as many sandboxes as terminal.max_sandboxes allows: %d", len(ss.all)-ss.packers())
	}
	if err := ss.checkTry(where.Try); err != nil {
		return nil, false, err
	}
	if !kept && where.Try == "" && !plan.isRemote() {
		s = ss.takeSpare(plan)
	} else if ss.room() <= 1 {
		ss.spare.drop()
	}
	if isNew = s == nil; isNew {
		s = newSandbox(plan)
	}
	if ss.all[s] = true; kept {
		ss.shared[at] = s
	}
	return s, isNew, nil
}

// room is how many more sandboxes the policy allows. The caller holds ss.mu.
func (ss *sandboxes) room() int { return ss.policy.MaxSandboxes - len(ss.all) + ss.packers() }

// packers counts the kept sandbox that serves only the remote ones. The caller holds ss.mu.
func (ss *sandboxes) packers() int {
	if ss.shared[slot{use: forPacking}] != nil {
		return 1
	}
	return 0
}

func checkWhere(where msg.Where) error {
	if !slices.Contains([]msg.Try{"", msg.TryRun, msg.TryReview, msg.TryKeep}, where.Try) {
		return errors.New("no such way to try")
	}
	return msg.CheckTask(cmp.Or(where.Task, "default"))
}

// checkTry lets changes be kept or discarded only while nothing else uses them. The caller holds ss.mu.
func (ss *sandboxes) checkTry(try msg.Try) error {
	busy := try != "" && ss.discarding
	for s := range ss.all {
		busy = busy || try != "" && s.shape.Try != "" && (try == msg.TryKeep || s.shape.Try == msg.TryKeep)
	}
	if busy {
		return errors.New("another command is using the tried changes; wait for it to end")
	}
	return nil
}

// share adds a user to a sandbox that the caller holds.
func (ss *sandboxes) share(s *sandbox) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s.users++
}

func (ss *sandboxes) release(s *sandbox) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s.users--
	ss.sweep()
}

// finish releases the sandbox of a command that has ended. Changes that it kept are done with.
func (ss *sandboxes) finish(s *sandbox, succeeded bool) error {
	defer ss.release(s) // after the discarding, so that no new try comes between
	if s.shape.Try != msg.TryKeep || !succeeded {
		return nil
	}
	s.Close()
	_, err := privsep.CallContext(ss.proc.Parent.Context(), ss.proc.Peer("sandboxd"), msg.DiscardTry{})
	return err
}

// holdTry keeps commands from the tried changes until release is called.
func (ss *sandboxes) holdTry() (release func(), err error) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if err := ss.checkTry(msg.TryKeep); err != nil {
		return func() {}, err
	}
	ss.discarding = true
	return func() {
		ss.mu.Lock()
		defer ss.mu.Unlock()
		ss.discarding = false
	}, nil
}

// busy reports whether a process that some command left behind still runs.
func (ss *sandboxes) busy() bool {
	ss.mu.Lock()
	all := slices.Collect(maps.Keys(ss.all))
	ss.mu.Unlock()
	return slices.ContainsFunc(all, func(s *sandbox) bool {
		select {
		case <-s.built:
		default: // which may take minutes, and may wait for control
			return true
		}
		busy, _ := privsep.Call(s.Chan, msg.Busy{})
		return busy
	})
}
