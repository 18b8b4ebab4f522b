package main

import (
	"errors"
	"sync"
	"time"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// maxTenants caps the connections on the profile's socket.
const maxTenants = 512

var (
	errRetired      = errors.New("whoever waits will wake the next worker")
	errGroupChanged = proto.Denied.Errorf("access.group has changed")
)

// clients keeps count of a profile's clients and of the work that has none, and so knows when the
// profile is idle.
type clients struct {
	busy     func() bool   // asks the sandboxes whether anything runs there
	recalled chan struct{} // tells listen that retired no longer holds

	mu      sync.Mutex
	policy  toworker.ConfigureWorker
	all     map[*gate.Client]bool
	holds   int // work that goes on with no client
	changes int // counts what makes an earlier look at the sandboxes stale
	retired bool
	idle    *time.Timer
}

// newClients calls reportIdle each time that nothing has been done for the policy's time.
func newClients(busy func() bool, reportIdle func()) *clients {
	cs := &clients{busy: busy, recalled: make(chan struct{}, 1), all: map[*gate.Client]bool{}}
	cs.idle = time.AfterFunc(time.Hour, func() {
		if !busy() {
			reportIdle()
		}
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.rearm()
	})
	cs.idle.Stop()
	return cs
}

// configure dismisses those who came in by a group that has changed.
func (cs *clients) configure(policy toworker.ConfigureWorker) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.all {
		if c.Tenant && policy.Group != cs.policy.Group {
			dismiss(c, errGroupChanged)
		} else if c.Admitted() && *c.UID != 0 && policy.AdminGroup != cs.policy.AdminGroup {
			dismiss(c, proto.Denied.Errorf("daemon.admin_group has changed"))
		}
	}
	cs.policy = policy
	cs.changes++
	cs.setRetired(false) // the control that would have stopped it has gone
	cs.rearm()
}

func (cs *clients) tenantGroup() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.policy.Group
}

// add counts a client that connected while group had the socket, or says why it may not stay.
func (cs *clients) add(c *gate.Client, group int) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.Tenant && group != cs.policy.Group {
		return errGroupChanged
	}
	if c.Tenant && len(cs.all) >= maxTenants {
		return proto.Limit.Errorf("the profile has %d clients, which is the limit", maxTenants)
	}
	cs.all[c] = true
	cs.changes++
	cs.rearm()
	return nil
}

func (cs *clients) remove(c *gate.Client) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.all, c)
	cs.rearm()
}

// awaitNone returns once every client has left, or patience has passed.
func (cs *clients) awaitNone(patience time.Duration) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		cs.mu.Lock()
		left := len(cs.all)
		cs.mu.Unlock()
		if left == 0 {
			return
		}
	}
}

// hold keeps the profile from being stopped as idle until release is called. It fails if
// that is already under way.
func (cs *clients) hold() (release func(), err error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.retired {
		return nil, errRetired
	}
	cs.holds++
	cs.changes++
	cs.rearm()
	return sync.OnceFunc(func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.holds--
		cs.rearm()
	}), nil
}

// rearm starts the idle timer afresh, if there is nothing to do. The caller holds cs.mu.
func (cs *clients) rearm() {
	cs.idle.Stop()
	if len(cs.all)+cs.holds == 0 && cs.policy.IdleTimeout > 0 {
		cs.idle.Reset(cs.policy.IdleTimeout)
	}
}

// retireIfIdle stops the taking of work if there is none, and reports whether it did. Whatever comes
// while the sandboxes are asked may leave a process there, so that counts as work even if it is over.
func (cs *clients) retireIfIdle() bool {
	cs.mu.Lock()
	unused := len(cs.all)+cs.holds == 0
	seen := cs.changes
	cs.mu.Unlock()
	if !unused || cs.busy() {
		return false
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.changes != seen {
		return false
	}
	cs.setRetired(true)
	return true
}

// retire stops the taking of work, until the next policy.
func (cs *clients) retire() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.setRetired(true)
}

// setRetired stops the taking of clients, or lets it go on. The caller holds cs.mu.
func (cs *clients) setRetired(retired bool) {
	if cs.retired && !retired && len(cs.recalled) == 0 {
		cs.recalled <- struct{}{}
	}
	cs.retired = retired
}
