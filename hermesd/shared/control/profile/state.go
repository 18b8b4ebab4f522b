package profile

import (
	"log"
	"slices"

	"hermesd/privsep/proto"
)

// A state is what control last made of a profile's processes.
//
//	           start            configure
//	dormant ----------> starting ---------> running
//	                    ^  ^   ^               |
//	              start |  |   +---------------+
//	         +----------+  | start     wake
//	         |             |
//	      failed        stopped ----------> deleted
//	         ^             ^       delete
//	    fail |             | stop, stopByHand, halt, suspend
//	         +-- any but deleted
//
// Processes can die in any state; it is the parent that sees it, and sends the wake.
type state uint8

const (
	dormant  state = iota // this control has neither started nor stopped it; an earlier one may have left it running
	starting              // the parent has been asked for its processes, and they lack some of the policy
	running               // each process has its share of the policy
	failed                // stopped since its processes would not take the policy, and still wanted
	stopped               // on purpose; only a new demand starts it
	deleted               // it has left the set
)

// An event is something that changes a profile's status.
type event uint8

const (
	evStart      event = iota // the parent is about to be asked for its processes
	evConfigure               // the worker, which is last, has taken its share
	evWake                    // the parent asks for a policy, so the worker may be a new one
	evFail                    // a process would not take its share
	evStop                    // it is idle, or its policy cannot be had
	evStopByHand              // an administrator ran profile stop
	evHalt                    // its commands did harm; its bots did not
	evSuspend                 // its files must be at rest, for a copy or a delete
	evReserve                 // a copy of its files begins
	evRelease                 // that copy has ended
	evAdmitBot                // a bot has been let through to it
	evDelete                  // its directory has gone to the trash
)

// A status is a state, and the two marks that last through changes of state.
type status struct {
	state    state
	reserved bool // its files are being copied, so it cannot be started, changed or deleted; it may run on
	byHand   bool // an administrator has stopped it, and no bot has reached it since
}

// after returns the status that an event leads to, and whether the profile's bots must then be resumed.
func (s status) after(e event) (next status, resume bool) {
	if s.state == deleted {
		return s, false
	}
	switch e {
	case evStart:
		if s.state != running { // one that runs goes on serving while it is given a new policy
			s.state = starting
		}
	case evConfigure:
		s.state = running
	case evWake:
		if s.state == running {
			s.state = starting
		}
	case evFail:
		s.state = failed
	case evStop:
		s.state = stopped
	case evStopByHand:
		s.state = stopped
		s.byHand = true
	case evHalt:
		s.state = stopped
		resume = true
	case evSuspend:
		resume = s.state != stopped // in case the copy or the delete comes to nothing
		s.state = stopped
	case evReserve:
		s.reserved = true
	case evRelease:
		s.reserved = false
		resume = true
	case evAdmitBot:
		s.byHand = false
	case evDelete:
		s.state = deleted
	}
	return s, resume
}

// transition is the only function that changes a profile's status. The caller holds the lock.
func (p *Profile) transition(e event) {
	next, resume := p.status.after(e)
	p.status = next
	if next.state != running {
		p.worker = nil
	}
	if resume {
		go p.Resume() // which waits until the caller has done with the profile
	}
}

// Resume starts a profile if a feature has standing work in it, as a bot is. No client would.
// The caller must not hold the lock.
func (p *Profile) Resume() {
	wants := func(h Hooks) bool { return h.Wanted != nil && h.Wanted(p) }
	if !slices.ContainsFunc(p.set.subscribers, wants) {
		return
	}
	p.Lock()
	defer p.Unlock()
	if !p.Available() { // one that is reserved is resumed at its release
		return
	}
	if err := p.Run(); err != nil {
		log.Printf("%s: %v", p.Name, err)
	}
}

// The caller of each of the following holds the lock.

// Available reports whether the profile may be started and changed.
func (p *Profile) Available() bool { return p.unavailable() == nil }

func (p *Profile) unavailable() error {
	switch {
	case p.status.state == deleted:
		return proto.NoProfile(p.Name)
	case p.status.reserved:
		return proto.Conflict.Errorf("%s is busy with %s; try again when that has ended", p.Name, p.reservedFor)
	}
	return nil
}

// Deleted reports whether the profile has left the set.
func (p *Profile) Deleted() bool { return p.status.state == deleted }

// atRest reports whether the profile was stopped on purpose, and has not been started since.
func (p *Profile) atRest() bool { return p.status.state == stopped || p.status.state == deleted }

// serving reports whether the worker has a policy, and is still there.
func (p *Profile) serving() bool { return p.status.state == running && !p.worker.Gone() }

// AdmitBot reports whether a bot may start the profile. After a stop by hand it needs a message to deliver.
func (p *Profile) AdmitBot(hasMessage bool) bool {
	if p.atRest() && p.status.byHand && !hasMessage {
		return false
	}
	p.transition(evAdmitBot)
	return true
}
