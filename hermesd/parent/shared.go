package main

import (
	"cmp"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/parent/internal/jail"
	"hermesd/privsep"
	"hermesd/privsep/proto/tochild"
)

func (d *daemon) sharedChild(role string) *jail.Process {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.shared[role]
}

// peer returns the channel to a shared child. While it is away, calls fail.
func (d *daemon) peer(role string) *privsep.Chan {
	if c := d.sharedChild(role); c != nil {
		return c.Chan
	}
	return privsep.NewChan(nil, role, "")
}

// startShared starts a shared child and connects it to all that runs.
func (d *daemon) startShared(r role) (*jail.Process, error) {
	c, err := d.launch(r, task{}, d.cgroup.Child(r.name))
	if err != nil {
		return nil, err
	}
	first, err := d.join(c)
	if err == nil && !first {
		err = d.ctx.Err() // stopAll may have missed it
	}
	d.reconnectAll(c)
	if err == nil {
		err = d.setToWork(c, first)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// join connects a shared child to the other shared children, and reports whether it is its role's first.
// They join one at a time. Otherwise two that restart together would be given two channels, and each
// could keep the one that the other has closed.
func (d *daemon) join(c *jail.Process) (first bool, err error) {
	d.joining.Lock()
	defer d.joining.Unlock()
	d.mu.Lock()
	first = d.shared[c.Role] == nil
	d.shared[c.Role] = c
	d.mu.Unlock()
	return first, d.wire(nil, func(a, b *jail.Process) bool { return a == c || b == c })
}

// setToWork tells a shared child that it has all its channels, if it waits to hear that.
func (d *daemon) setToWork(c *jail.Process, first bool) error {
	switch c.Role {
	case "control":
		d.reloadManaged() // even if control never asks for it
		listener, err := privsep.Dup(d.socket)
		if err != nil {
			return err
		}
		_, err = privsep.Call(c.Chan, tochild.Begin{Setup: d.setup(), First: first, Listener: listener})
		return err
	case "board":
		return privsep.Send(c.Chan, tochild.Dispatch{})
	}
	return nil
}

// reconnectAll gives each profile a channel to a shared child. control does not wait long for one
// that is stuck: that one is woken when it is connected, so that it gets its policy.
func (d *daemon) reconnectAll(c *jail.Process) {
	var late atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.eachUnit(func(u *unit) {
			u.reconnect(c)
			if late.Load() && u.running() != nil {
				go u.wake(true)
			}
		})
	}()
	var impatient <-chan time.Time
	if c.Role == "control" {
		impatient = time.After(2 * time.Second)
	}
	select {
	case <-done:
	case <-impatient:
		late.Store(true)
	}
}

// superviseShared restarts a shared child whenever it ends.
func (d *daemon) superviseShared(r role, c *jail.Process) {
	var retry privsep.Backoff
	failure := c.Wait()
	for d.ctx.Err() == nil {
		delay := retry.Next()
		log.Printf("%v; restarting it in %v", failure, delay)
		if !d.pause(delay) {
			return
		}
		c, failure = d.startShared(r)
		if failure == nil {
			failure = c.Wait()
		}
	}
}

// wire makes the wanted links among the shared children and those of one profile.
// A shared child that is away is left out: it is connected when it returns.
func (d *daemon) wire(own map[string]*jail.Process, wanted func(a, b *jail.Process) bool) error {
	find := func(role string) *jail.Process { return cmp.Or(own[role], d.sharedChild(role)) }
	var pairs [][2]*jail.Process
	for _, r := range roles {
		for _, peer := range r.links {
			a, b := find(r.name), find(peer)
			if a != nil && b != nil && wanted(a, b) {
				pairs = append(pairs, [2]*jail.Process{a, b})
			}
		}
	}
	var wg sync.WaitGroup
	failures := make([]error, len(pairs))
	for i, pair := range pairs {
		wg.Go(func() {
			err := jail.Connect(pair[0], pair[1])
			if !pair[0].Gone() && !pair[1].Gone() { // otherwise its supervisor says why
				failures[i] = err
			}
		})
	}
	wg.Wait()
	return cmp.Or(failures...)
}
