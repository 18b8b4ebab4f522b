package profile

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

// drainPatience is how long a worker has, beyond the grace, to record the ends of its commands.
const drainPatience = 3 * time.Second

// Stop stops a profile until something asks for it. Its commands first get SIGTERM and terminal.stop_grace.
// Their clients and the log are told that they were killed because of reason. The caller holds the
// lock, as for each way to stop.
func (p *Profile) Stop(reason string) error { return p.stopFor(evStop, reason) }

// Halt is Stop with no grace, for a profile whose commands do harm while they run. Its bots start it again.
func (p *Profile) Halt(reason string) error {
	p.drain(toworker.Drain{Reason: reason, AtOnce: true})
	return p.stopDrained(evHalt)
}

// Suspend stops the profile, and has its audit log put on the disk and closed. Unless it is reserved
// or deleted before it is unlocked, its bots start it again.
func (p *Profile) Suspend(reason string) error {
	if err := p.stopFor(evSuspend, reason); err != nil {
		return err
	}
	_, err := privsep.Call(p.set.Proc.Peer("audit"), toaudit.Forget{Profile: p.Name})
	return err
}

// Delete takes out of the set a suspended profile whose directory has gone. The caller also holds Set.Changing.
func (p *Profile) Delete() {
	for _, h := range p.set.subscribers {
		if h.Deleted != nil {
			h.Deleted(p)
		}
	}
	// Again, in case the log was read meanwhile. An audit that is away remembers nothing.
	_, _ = privsep.Call(p.set.Proc.Peer("audit"), toaudit.Forget{Profile: p.Name})
	p.transition(evDelete)
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	delete(p.set.profiles, p.Name)
}

func (p *Profile) stopFor(cause event, reason string) error {
	p.drain(toworker.Drain{Reason: reason})
	return p.stopDrained(cause)
}

// stopDrained stops a profile that has no command left.
func (p *Profile) stopDrained(cause event) error {
	p.awaitTokens()
	p.endRemotes()
	p.transition(cause)
	_, err := privsep.Call(p.set.Proc.Parent, toparent.Stop{Profile: p.Name})
	return err
}

// drain has the worker end its commands. A worker that fails to cannot prevent the stop that follows.
func (p *Profile) drain(m toworker.Drain) {
	m.Patience = drainPatience
	if !m.AtOnce {
		m.Patience += p.grace()
	}
	ctx, cancel := context.WithTimeout(context.Background(), m.Patience)
	defer cancel()
	_, err := privsep.CallContext(ctx, p.Peer("worker"), m)
	if err != nil && !errors.Is(err, privsep.ErrGone) {
		log.Printf("%s: its commands are killed with no more warning: %v", p.Name, err)
	}
}

func (p *Profile) grace() time.Duration { return time.Duration(p.stopGrace.Load()) }

// awaitTokens comes before a stop. A server that has been sent a refresh token may have spent it
// already, so the one that it issues in its place must reach the disk.
func (p *Profile) awaitTokens() {
	secretd := p.Peer("secretd")
	if !p.oauth.Load() || secretd.Gone() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), vendorPatience)
	defer cancel()
	if _, err := privsep.CallContext(ctx, secretd, tosecretd.SaveTokens{}); err != nil {
		log.Printf("%s: an OAuth token that was being renewed may be lost: %v", p.Name, err)
	}
}

// StopProfile stops a profile by hand.
func (a Admin) StopProfile(m toparent.Stop) (proto.OK, error) {
	return a.StopBecause(m, "an administrator stopped the profile")
}

// StopBecause is StopProfile, with the reason that the clients of its commands are given.
func (a Admin) StopBecause(m toparent.Stop, reason string) (proto.OK, error) {
	p, err := a.Acquire(m.Profile)
	if err != nil {
		return proto.OK{}, err
	}
	defer p.Unlock()
	// Stopping takes power away, so it does not wait on a working audit log.
	if err := a.Audit(p.Name, toaudit.Event{Kind: "profile", Reason: "stop"}, nil); err != nil {
		log.Printf("%s: stopping unrecorded: %v", p.Name, err)
	}
	return proto.OK{}, p.stopFor(evStopByHand, reason)
}

// Shutdown ends every profile's commands and remote sandboxes, side by side, as the daemon stops.
// It returns at once, and wait returns when that is done.
func (s *Set) Shutdown() (wait func()) {
	var wg sync.WaitGroup
	for _, p := range s.All() {
		wg.Go(func() {
			p.drain(toworker.Drain{Reason: "hermesd is stopping"})
			wg.Go(p.awaitTokens)
			p.awaitRemotes()
		})
	}
	return wg.Wait
}
