package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/parent/internal/jail"
	"hermesd/privsep"
	"hermesd/privsep/cgroup"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// A unit is one profile's children. They start, stop and restart together.
type unit struct {
	d      *daemon
	name   string
	socket *os.File
	cgroup *cgroup.Group
	down   chan struct{} // tells watch that the children have stopped

	change   sync.Mutex // held while children start, stop or are connected
	retry    privsep.Backoff
	disputes atomic.Int64 // how often these children have accused a shared one

	measuring sync.Mutex // so that a worker can keep only one thread busy with it
	freezing  sync.Mutex // held while its commands are frozen

	mu       sync.Mutex
	children map[string]*jail.Process // by role; nil while stopped, and never changed in place
	failure  error                    // why it last ended unasked, until it runs again
	restarts int
	group    int // which may connect to its sockets
}

func (d *daemon) addUnit(name string) error {
	socket, err := privsep.Listen(d.rundir + "/profiles/" + name + ".sock")
	if err != nil {
		return err
	}
	u := &unit{
		d:      d,
		name:   name,
		socket: socket,
		cgroup: d.cgroup.Child("profile." + name),
		down:   make(chan struct{}, 1),
	}
	d.mu.Lock()
	d.units[name] = u
	d.mu.Unlock()
	go u.watch()
	return nil
}

// removeUnit stops a profile and takes its socket away, if the name has been a profile's.
func (d *daemon) removeUnit(name string) error {
	d.mu.Lock()
	u := d.units[name]
	delete(d.units, name)
	d.mu.Unlock()
	if u == nil {
		return nil
	}
	u.socket.Close()
	u.stop()
	return os.Remove(u.socket.Name())
}

func (u *unit) running() map[string]*jail.Process {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.children
}

// commandsCgroup is where the profile's commands run, and its limits are set.
func (u *unit) commandsCgroup() *cgroup.Group { return u.cgroup.Child("sandboxd").Limited() }

// watch wakes the profile when someone connects to its socket while it is stopped.
func (u *unit) watch() {
	for privsep.AwaitClient(u.socket) == nil {
		if u.running() == nil {
			u.wake(false)
		}
		if u.running() != nil {
			<-u.down
		} else if !u.d.pause(50 * time.Millisecond) {
			return
		}
	}
}

// wake leaves the start to control, which knows the limits. It also reports any failure.
func (u *unit) wake(resume bool) {
	socket, err := privsep.Dup(u.socket)
	if err != nil {
		return // the unit has been removed
	}
	_, _ = privsep.Call(u.d.peer("control"), tochild.Wake{Profile: u.name, Listener: socket, Resume: resume})
}

func (d *daemon) start(m toparent.Start) (proto.OK, error) {
	u, err := d.unit(m.Profile)
	if err != nil {
		return proto.OK{}, err
	}
	u.change.Lock()
	defer u.change.Unlock()
	if cause := u.childFailure(); cause != nil { // supervise is about to notice
		u.failLocked(cause)
	}
	if u.running() == nil {
		if err := u.awaitRetryLocked(); err != nil {
			return proto.OK{}, err
		}
		err = u.startLocked()
	}
	if err == nil {
		err = u.commandsCgroup().Limit(m.Limits)
	}
	if err != nil {
		err = cmp.Or(u.childFailure(), err)
		u.failLocked(err)
	}
	return proto.OK{}, err
}

// awaitRetryLocked waits out the back-off after a failure, unless that is too long for a client to wait.
func (u *unit) awaitRetryLocked() error {
	wait := u.retry.Left()
	if wait > 2*time.Second {
		return fmt.Errorf("%s keeps failing, and restarts in %v: %w", u.name, wait.Round(time.Second), u.failure)
	}
	if !u.d.pause(wait) {
		return proto.Unavailable.Errorf("hermesd is stopping")
	}
	return nil
}

// childFailure says why a child has ended, if one has.
func (u *unit) childFailure() error {
	for _, c := range u.running() {
		if c.Gone() {
			return c.Wait()
		}
	}
	return nil
}

// startLocked starts and connects the children. If it fails, the caller stops those that did start.
func (u *unit) startLocked() error {
	u.disputes.Store(0)
	if err := u.d.state.makeDirs(u.name); err != nil {
		return err
	}
	if err := u.cgroup.Create(); err != nil {
		return err
	}
	if err := u.cgroup.Branch(); err != nil {
		return err
	}
	children, err := u.launchAll()
	u.mu.Lock()
	u.children = children
	u.failure = nil
	u.mu.Unlock()
	if err != nil {
		return err
	}
	if err := u.d.wire(children, func(a, _ *jail.Process) bool { return a.Profile != "" }); err != nil {
		return err
	}
	for _, c := range children {
		go u.supervise(c)
	}
	socket, err := privsep.Dup(u.socket)
	if err != nil {
		return err
	}
	activity, err := u.listenForActivity()
	if err != nil {
		socket.Close()
		return err
	}
	listen := tochild.Listen{Listener: socket, Activity: activity}
	if _, err := privsep.Call(children["worker"].Chan, listen); err != nil {
		return err
	}
	_ = os.Link(u.socket.Name(), u.shortcut()) // without it, root goes by way of control
	return nil
}

// launchAll starts the children side by side. It returns those that started, and the first failure.
func (u *unit) launchAll() (children map[string]*jail.Process, first error) {
	children = map[string]*jail.Process{}
	var wg sync.WaitGroup
	var mu sync.Mutex
	for _, r := range rolesOf(profileRole) {
		wg.Go(func() {
			c, err := u.d.launch(r, task{profile: u.name}, u.cgroup.Child(r.name))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				first = cmp.Or(first, err)
				return
			}
			children[r.name] = c
		})
	}
	wg.Wait()
	return children, first
}

// shortcut is a second name for the socket, which is there only while the worker takes clients.
func (u *unit) shortcut() string { return u.d.rundir + "/profiles/" + u.name + proto.WhileRunning }

// supervise restarts the unit if c ends unasked.
func (u *unit) supervise(c *jail.Process) {
	cause := c.Wait()
	u.change.Lock()
	defer u.change.Unlock()
	if u.running()[c.Role] == c {
		u.failLocked(cause)
	}
}

func (u *unit) failLocked(cause error) {
	u.stopLocked(cause)
	delay := u.retry.Next()
	log.Printf("%s: %v; restarting the profile in %v", u.name, cause, delay)
	time.AfterFunc(delay, func() {
		if u.status().State == toparent.Failed { // not if it was stopped meanwhile
			u.wake(true)
		}
	})
}

func (d *daemon) stop(m toparent.Stop) (proto.OK, error) {
	u, err := d.unit(m.Profile)
	if err != nil {
		return proto.OK{}, err
	}
	u.stop()
	return proto.OK{}, nil
}

func (u *unit) stop() {
	u.change.Lock()
	defer u.change.Unlock()
	u.stopLocked(nil)
	u.retry.Reset()
}

// stopLocked ends the children. sandboxd is pid 1 of a namespace that holds every
// sandbox, so the kernel ends them all with it.
func (u *unit) stopLocked(failure error) {
	_ = os.Remove(u.shortcut())
	_ = os.Remove(u.activitySocket())
	children := u.running()
	for _, c := range children {
		c.Close()
	}
	for _, c := range children {
		c.Stop()
	}
	if err := u.cgroup.Remove(); err != nil {
		log.Printf("%s: %v", u.name, err)
	}
	u.mu.Lock()
	u.children = nil
	u.failure = failure
	if failure != nil {
		u.restarts++
	}
	u.mu.Unlock()
	select {
	case u.down <- struct{}{}:
	default:
	}
}

// reconnect gives the children a channel to a shared child that has restarted.
func (u *unit) reconnect(shared *jail.Process) {
	u.change.Lock()
	defer u.change.Unlock()
	toShared := func(a, b *jail.Process) bool { return a.Profile != "" && b == shared }
	if err := u.d.wire(u.running(), toShared); err != nil {
		u.failLocked(err)
	}
}
