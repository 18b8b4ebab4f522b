package profile

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/proto/toparent"
)

// Run makes sure that the profile runs and has a policy. The caller holds the lock.
func (p *Profile) Run() error {
	if p.serving() {
		return nil
	}
	err := p.ReconcileAndRun()
	if err != nil && p.serving() {
		return nil // it runs on its last sound files
	}
	return err
}

// Reconcile puts the profile's files in force. A stopped profile stays so, unless a feature demands
// it. The caller holds the lock.
func (p *Profile) Reconcile(report *diag.Report) error { return p.reconcile(report, false) }

// ReconcileAndRun is Reconcile for a profile that must run afterwards.
func (p *Profile) ReconcileAndRun() error { return p.reconcile(&diag.Report{}, true) }

// Refresh is Reconcile for a caller who has nobody to tell of a fault: status shows it.
func (p *Profile) Refresh() { _ = p.Reconcile(&diag.Report{}) }

// Refresh refreshes a profile by its name, if it is available. The caller must not hold its lock.
func (s *Set) Refresh(name string) {
	if p, err := s.Acquire(name); err == nil {
		defer p.Unlock()
		p.Refresh()
	}
}

// reconcile reads the profile's files, and puts them in force. If they have a fault, it returns that,
// and a profile that runs goes on with its last sound files over the present base, or else stops.
func (p *Profile) reconcile(report *diag.Report, start bool) error {
	b := p.set.Base()
	disk, err := p.set.RecoverFiles(p.Name)
	report.AddError(err)
	if err != nil && slices.Contains(p.set.Missing(), p.Name) {
		// All else that would be reported has the same cause, and status shows whether it has stopped.
		_ = p.fallBack(b, disk)
		p.setFault(err)
		p.markMissing()
		return err
	}
	pol := p.set.Compile(b, p.Name, disk, report)
	fault := report.Err()
	if fault == nil {
		return p.apply(pol, start)
	}
	if err := p.fallBack(b, disk); err != nil {
		report.AddError(fmt.Errorf("%s: %w", p.Name, err))
	}
	p.setFault(fault)
	return fault
}

// apply puts a policy in force. A stopped profile stays so unless start is set, or a feature demands it.
func (p *Profile) apply(pol *Policy, start bool) error {
	p.notices = nil
	p.sound = &store.Files{Config: pol.Files.Config, Env: pol.Files.Env}
	demanded, err := p.prepare(pol)
	if err != nil {
		p.stopUnconfigured() // the policy that runs may grant what this one takes away
		p.setFault(err)
		return err
	}
	strays := p.mayHaveStrays(pol)
	if start || demanded || p.Alive() {
		return p.start(pol, demanded)
	}
	if strays {
		go p.startForStrays()
	}
	p.setFault(nil)
	return nil
}

// Notify is for a hook to tell whoever changed the policy what came of it. The profile must be locked.
func (p *Profile) Notify(notice string) { p.notices = append(p.notices, notice) }

// prepare does the part of apply that holds for a stopped profile too. It reports whether the profile must run.
func (p *Profile) prepare(pol *Policy) (demanded bool, err error) {
	if err := p.share(pol.AccessGroup); err != nil {
		return false, err
	}
	for _, h := range p.set.subscribers {
		if h.Prepare == nil {
			continue
		}
		if err := h.Prepare(p, pol); err != nil {
			return false, err
		}
	}
	if missing := pol.Terminal.Missing(config.Terminal{}); missing != nil {
		return false, errors.New(missing[0])
	}
	for _, h := range p.set.subscribers {
		if h.Demand == nil {
			continue
		}
		run, err := h.Demand(p, pol)
		if err != nil {
			return false, err
		}
		demanded = demanded || run
	}
	// One that is reserved for a copy of its files is started when it is released.
	return demanded && p.Available(), nil
}

// share opens the profile's socket to a group, and to no other.
func (p *Profile) share(group int) error {
	if p.group != nil && *p.group == group {
		return nil
	}
	if _, err := privsep.Call(p.set.Proc.Parent, toparent.Share{Profile: p.Name, Group: group}); err != nil {
		return err
	}
	if p.waiting != nil && p.group != nil { // they came in by the old group, and a worker would take them
		turnAway(p.waiting, p.Name, "access.group has changed; try again")
	}
	p.group = &group
	return nil
}

// start has the parent start whichever processes the profile lacks, and gives each its share of the policy.
func (p *Profile) start(pol *Policy, demanded bool) error {
	inherited := p.Alive() && p.provision.to != p.Peer("sandboxd") // it has its policy from an earlier control
	p.transition(evStart)
	if _, err := privsep.Call(p.set.Proc.Parent, toparent.Start{Profile: p.Name, Limits: pol.Limits}); err != nil {
		p.setFault(nil) // the parent remembers this one
		return err
	}
	for _, h := range p.set.subscribers {
		if h.Started != nil {
			h.Started()
		}
	}
	worker := p.Peer("worker")
	began := time.Now()
	err := p.configure(pol, worker)
	away := errors.Is(err, privsep.ErrGone)
	switch {
	case err == nil:
		p.worker = worker
		p.transition(evConfigure)
	case away && p.children() < len(childRoles): // one of its own has died, and the parent is on it
	case away && inherited: // audit will be back, and the commands go on meanwhile
		p.retryIn(time.Second)
	default: // half a policy is worse than none
		_ = p.stopFor(evFail, "the profile's new settings could not be put in force")
		if demanded {
			p.retryIn(max(p.retry.Next(), time.Since(began))) // slow tries must leave the lock to others
		}
	}
	p.setFault(err)
	return err
}

// configure gives each child its share of the policy. The worker is last, since it then
// takes clients.
func (p *Profile) configure(pol *Policy, worker *privsep.Chan) error {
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

// A retry is the next try at a policy that could not be put in force.
type retry struct {
	privsep.Backoff
	timer *time.Timer
}

// retryIn puts the profile's files in force again, for when no client will: it runs, or is demanded.
// The cause of a failure may pass, as a full disk does. The caller holds the lock.
func (p *Profile) retryIn(delay time.Duration) {
	if p.retry.timer != nil {
		p.retry.timer.Stop()
	}
	p.retry.timer = time.AfterFunc(delay, func() {
		p.Lock()
		defer p.Unlock()
		switch {
		case p.atRest():
		case p.status.reserved:
			p.retryIn(time.Second)
		default:
			p.Refresh()
		}
	})
}
