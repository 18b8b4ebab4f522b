// Package agents installs agents for all profiles, and runs under control's uid. It reads none of their files.
// A job runs npm, the pull helper is that job's only way to the registry, and the image helper stores the result.
package agents

import (
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tohelper"
)

// sweepInterval is how often a version that still runs is looked at again.
const sweepInterval = time.Minute

// A Store is the installed agents as control knows them.
type Store struct {
	profiles *profile.Set

	changing  sync.Mutex  // held while a helper may write to the store; take it before a profile
	nextSweep *time.Timer // guarded by changing
	firstUse  sync.Once

	inUse atomic.Bool // some agent is or was installed
	learn sync.Once   // sets inUse from the disk
}

// New returns the store. Sandboxes see the store itself, so a change to it needs no reconcile.
func New(profiles *profile.Set) *Store {
	s := &Store{profiles: profiles}
	profiles.Subscribe(profile.Hooks{Worker: s.extendPath})
	return s
}

// List returns every installed agent.
func (s *Store) List(m tohelper.ListAgents) ([]tohelper.Agent, error) {
	s.firstUse.Do(func() { go s.sweep() }) // the last daemon may have died during an install
	return helper.Ask(s.profiles.Proc.Parent, "image", m)
}

// Remove takes an agent off every sandbox's PATH. Its programs that run go on.
func (s *Store) Remove(a profile.Admin, m tohelper.RemoveAgent) (proto.OK, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	agents, err := s.List(tohelper.ListAgents{})
	if err == nil && !slices.ContainsFunc(agents, func(agent tohelper.Agent) bool { return agent.Name == m.Name }) {
		err = proto.NotFound.Errorf(
			"no agent named %.40q is installed; hermesctl agent list shows those that are", m.Name)
	}
	if err := a.Audit("", event("remove", m.Name), err); err != nil {
		return proto.OK{}, err
	}
	defer s.sweepLocked()
	return helper.Ask(s.profiles.Proc.Parent, "image", m)
}

func event(action, name string) toaudit.Event {
	return toaudit.Event{Kind: "agent", Reason: action, Key: fmt.Sprintf("%.64s", name)}
}

func (s *Store) sweep() {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.sweepLocked()
}

// sweepLocked removes the files that nothing uses, and comes back for those that a program still does.
func (s *Store) sweepLocked() {
	if s.nextSweep != nil {
		s.nextSweep.Stop()
	}
	running, err := helper.Ask(s.profiles.Proc.Parent, "image", tohelper.SweepAgents{})
	if err != nil {
		log.Printf("agents: clearing unused files: %v", err)
	}
	if running > 0 {
		s.nextSweep = time.AfterFunc(sweepInterval, s.sweep)
	}
}
