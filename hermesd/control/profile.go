package main

import (
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/control/config"
	"hermesd/privsep"
	"hermesd/privsep/msg"
)

// A profile is locked while it is started, stopped or changed.
type profile struct {
	sync.Mutex
	c             *control
	name          string
	worker        *privsep.Chan // the worker whose unit has a policy
	stopped       bool          // on purpose, and not started since
	asked         atomic.Int32  // control's own calls to its children, of which the worker does not know
	group         *int          // to which its socket is open; nil if unknown
	fault         error         // why its files are not in force; guarded by c.mu
	absent        error         // why it can be neither started nor changed: it is held, or deleted
	bots          profileBots
	backend       profileBackend
	plugins       profilePlugins
	furnished     furnished
	retry         profileRetry
	readingSkills sync.Mutex // take it before the profile

	fetches []config.Job // declared for as long as each runs
}

func (c *control) track(name string) *profile {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.profiles[name] == nil {
		c.profiles[name] = &profile{c: c, name: name}
	}
	return c.profiles[name]
}

// tracked returns a profile, or nil if there is none of that name.
func (c *control) tracked(name string) *profile {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.profiles[name]
}

// lock returns a profile, locked.
func (c *control) lock(name string) (*profile, error) {
	p := c.tracked(name)
	if p == nil {
		return nil, msg.NoProfile(name)
	}
	p.Lock()
	if err := p.absent; err != nil {
		p.Unlock()
		return nil, err
	}
	return p, nil
}

// hold records an action, and keeps a profile from being started, changed or deleted until
// release is called. The profile is not locked meanwhile, so nothing else waits on a slow
// copy. Tenants who connect are served afterwards.
func (a admin) hold(name string, e msg.Event, stop bool) (p *profile, release func(), err error) {
	if p, err = a.lock(name); err != nil {
		return nil, nil, err
	}
	defer p.Unlock()
	if err = a.decide(name, e, nil); err == nil && stop {
		was := p.running()
		if err = p.rest(); err != nil && was {
			go a.resumeBots(name)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	p.absent = fmt.Errorf("%s is busy with %s; try again when that has ended", name, e.Reason)
	return p, func() {
		p.Lock()
		defer p.Unlock()
		p.absent = nil
		go a.resumeBots(name)
	}, nil
}

// rest stops the profile, and has its audit log put on the disk and closed.
func (p *profile) rest() error {
	err := p.stop()
	if err == nil {
		_, err = privsep.Call(p.c.proc.Peer("audit"), msg.Forget{Profile: p.name})
	}
	return err
}

func (p *profile) peer(role string) *privsep.Chan { return p.c.proc.PeerOf(p.name, role) }

var childRoles = []string{"worker", "egressd", "secretd", "sandboxd"}

// children counts those that are connected.
func (p *profile) children() (n int) {
	for _, role := range childRoles {
		if !p.peer(role).Gone() {
			n++
		}
	}
	return n
}

// running asks each child, since one that hangs up must not keep the others on an old policy.
func (p *profile) running() bool { return p.children() > 0 }

// run makes sure that the profile runs and has a policy.
func (p *profile) run() error {
	if p.worker != nil && !p.worker.Gone() {
		return nil
	}
	err := p.refresh(&config.Report{}, true)
	if err != nil && p.worker != nil && !p.worker.Gone() {
		return nil // a bad file leaves the running policy in force
	}
	return err
}

// refresh puts the profile's files in force.
func (p *profile) refresh(report *config.Report, start bool) error {
	pol := p.c.readPolicy(p.c.currentBase(), p.name, report)
	if err := report.Err(); err != nil {
		// After control restarts, a running profile has a policy that control does not know.
		if worker := p.peer("worker"); !worker.Gone() {
			p.worker = worker
		}
		return p.note(err)
	}
	return p.apply(pol, start)
}

// note remembers the outcome of the last attempt to put files in force, for status.
func (p *profile) note(fault error) error {
	p.c.mu.Lock()
	defer p.c.mu.Unlock()
	p.fault = fault
	return fault
}

// apply puts a policy in force. A stopped profile stays so unless start is set.
func (p *profile) apply(pol *policy, start bool) error {
	parent := p.c.proc.Parent
	if p.group == nil || *p.group != pol.AccessGroup {
		if _, err := privsep.Call(parent, msg.Share{Profile: p.name, Group: pol.AccessGroup}); err != nil {
			return p.note(err)
		}
		p.group = &pol.AccessGroup
	}
	if err := p.setQuota(pol.Terminal.DiskMB); err != nil {
		return p.note(err)
	}
	if missing := pol.Terminal.Missing(config.Terminal{}); missing != nil {
		// The policy that runs may grant what this one takes away, so it cannot stay.
		if p.running() {
			_ = p.stop()
		}
		return p.note(errors.New(missing[0]))
	}
	hasBots, err := p.enlist(pol)
	if err != nil {
		return p.note(err)
	}
	if strays := p.mayHaveStrays(pol); !start && !hasBots && !p.running() {
		if strays {
			go p.startForStrays()
		}
		return p.note(nil)
	}
	inherited := p.running() && p.furnished.to != p.peer("sandboxd") // it has its policy from an earlier control
	p.stopped = false
	if _, err := privsep.Call(parent, msg.Start{Profile: p.name, Limits: pol.Limits}); err != nil {
		_ = p.note(nil) // the parent remembers this one
		return err
	}
	p.c.disk.rouse()
	worker := p.peer("worker")
	if err := p.configure(pol, worker); err != nil {
		switch away := errors.Is(err, privsep.ErrGone); {
		case away && p.children() < len(childRoles): // one of its own has died, and the parent is on it
		case away && inherited: // audit will be back, and the commands go on meanwhile
			p.retryIn(time.Second)
		default: // half a policy is worse than none
			_ = p.stop()
			if p.stopped = false; hasBots {
				p.retryIn(p.retry.Next())
			}
		}
		return p.note(err)
	}
	p.worker = worker
	return p.note(nil)
}

// configure gives each child its share of the policy. The worker is last, since it then
// takes clients.
func (p *profile) configure(pol *policy, worker *privsep.Chan) error {
	p.changeBackend(pol)
	needs, err := p.configureSecrets(pol)
	if err != nil {
		return err
	}
	if err := p.configureEgress(pol, needs); err != nil {
		return err
	}
	return p.configureTerminal(pol, needs, worker)
}

func (p *profile) stop() error {
	p.endRemotes()
	p.worker, p.stopped = nil, true
	_, err := privsep.Call(p.c.proc.Parent, msg.Stop{Profile: p.name})
	return err
}

func (a admin) attach(m msg.Attach) (msg.OK, error) {
	defer m.Channel.Close()
	p, err := a.lock(m.Profile)
	if err != nil {
		return msg.OK{}, err
	}
	defer p.Unlock()
	if err := p.run(); err != nil {
		return msg.OK{}, a.decide(p.name, msg.Event{Kind: "profile", Reason: "start"}, err)
	}
	return msg.OK{}, privsep.Send(p.worker, msg.Admit{UID: a.uid, Channel: m.Channel})
}

// wake starts a profile for a tenant, or after a crash.
func (c *control) wake(m msg.Wake) (msg.OK, error) {
	defer m.Listener.Close()
	p, err := c.lock(m.Profile)
	if err != nil {
		return msg.OK{}, err
	}
	defer p.Unlock()
	if m.Resume && p.stopped {
		return msg.OK{}, nil
	}
	p.worker = nil
	fault := p.run()
	if fault == nil {
		return msg.OK{}, nil
	}
	log.Printf("%s: %v", p.name, fault)
	// No worker will come for those who wait. Nothing that they send is read.
	for {
		conn, err := privsep.Accept(m.Listener)
		if err != nil {
			return msg.OK{}, nil
		}
		tenant := privsep.NewChan(conn, "tenant", p.name)
		_ = privsep.Send(tenant, msg.Error{Text: "the profile cannot start: " + fault.Error()})
		time.AfterFunc(time.Second, tenant.Close) // after it has had time to send and then read
	}
}

func (c *control) idle(worker *privsep.Chan, _ msg.Idle) {
	go func() {
		p, err := c.lock(worker.Profile)
		if err != nil {
			return
		}
		defer p.Unlock()
		if p.asked.Load() > 0 { // the worker will say so again
			return
		}
		// Under the lock no client is admitted, so the worker's answer holds.
		if retired, err := privsep.Call(worker, msg.Retire{}); err == nil && retired {
			_ = c.record(p.name, msg.Event{Kind: "profile", Reason: "stopped when idle"})
			if err := p.stop(); err != nil {
				log.Printf("%s: %v", p.name, err)
			}
		}
	}()
}

func (a admin) stopProfile(m msg.Stop) (msg.OK, error) {
	p, err := a.lock(m.Profile)
	if err != nil {
		return msg.OK{}, err
	}
	defer p.Unlock()
	// Stopping takes power away, so it does not wait on a working audit log.
	if err := a.decide(p.name, msg.Event{Kind: "profile", Reason: "stop"}, nil); err != nil {
		log.Printf("%s: stopping unrecorded: %v", p.name, err)
	}
	return msg.OK{}, p.stop()
}
