package profile

import (
	"os"
	"sync"
	"sync/atomic"

	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
)

// A Profile is one tenant. It is locked while it is started, stopped or changed.
type Profile struct {
	sync.Mutex
	Name string
	set  *Set

	// The lock guards these.
	status      status        // changed only by transition
	worker      *privsep.Chan // the worker that has the policy; nil unless the state is running
	reservedFor string        // the action for which it was last reserved
	group       *int          // to which its socket is open; nil if unknown
	waiting     *os.File      // its socket, while it is started for those who wait there
	sound       *store.Files  // those last put in force; nil if this control has found none sound
	provision   provision
	retry       retry
	notices     []string      // what the last policy that was applied did to running work
	fetches     []jobspec.Job // declared for as long as each runs

	// set.mu guards these.
	fault      error // why its files are not in force
	wasMissing bool  // the fault is that its directory was away

	backend   backend
	asked     atomic.Int32 // control's own calls to its children, of which the worker does not know
	oauth     atomic.Bool  // its secretd may be renewing a token
	stopGrace atomic.Int64 // the worker's terminal.stop_grace, in nanoseconds
	watched   atomic.Pointer[watchedPolicy]
	mounted   atomic.Pointer[mountedPolicy]
	looking   sync.Mutex // held for a look at the sources, so that no worker fills the channel to the parent
	locals    sync.Map   // see Local
}

// Worker returns the worker that has the policy. The caller holds the lock, and has called Run.
func (p *Profile) Worker() *privsep.Chan { return p.worker }

// Group returns the group to which the profile's socket is open, or 0. The caller holds the lock.
func (p *Profile) Group() int {
	if p.group == nil {
		return 0
	}
	return *p.group
}

// Fault returns why the profile's files are not in force, or nil. It does not need the lock.
func (p *Profile) Fault() error {
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	return p.fault
}

// setFault remembers the outcome of the last attempt to put files in force, for status.
func (p *Profile) setFault(fault error) {
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	p.fault = fault
	p.wasMissing = false
}

// Peer returns the channel to one of the profile's processes, which may be gone.
func (p *Profile) Peer(role string) *privsep.Chan { return p.set.Proc.PeerOf(p.Name, role) }

var childRoles = []string{"worker", "egressd", "secretd", "sandboxd"}

// children counts those that are connected.
func (p *Profile) children() (n int) {
	for _, role := range childRoles {
		if !p.Peer(role).Gone() {
			n++
		}
	}
	return n
}

// Alive reports whether the profile has any process. It asks each, since one that hangs up must not
// keep the others on an old policy.
func (p *Profile) Alive() bool { return p.children() > 0 }
