package profile

import (
	"log"
	"slices"
	"time"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// A profile whose directory is away is missing. The parent refuses all of its files, so it cannot
// start or change. It keeps its name, its uids, its boards and the time of its next cron job.

// Lookup returns what the parent knows of a profile.
func (s *Set) Lookup(name string) (toparent.Profile, error) {
	daemon, err := privsep.Call(s.Proc.Parent, toparent.Status{})
	if err != nil {
		return toparent.Profile{}, err
	}
	at := slices.IndexFunc(daemon.Profiles, func(p toparent.Profile) bool { return p.Name == name })
	if at < 0 {
		return toparent.Profile{}, proto.NoProfile(name)
	}
	return daemon.Profiles[at], nil
}

// LookupPresent is Lookup, with an error for a profile that is missing.
func (s *Set) LookupPresent(name string) (toparent.Profile, error) {
	state, err := s.Lookup(name)
	if state.State == toparent.Missing {
		return state, proto.Unavailable.Errorf("%s", state.Error)
	}
	return state, err
}

// Missing lists the names of those that are missing.
func (s *Set) Missing() (names []string) {
	daemon, _ := privsep.Call(s.Proc.Parent, toparent.Status{}) // without the parent, control ends
	for _, p := range daemon.Profiles {
		if p.State == toparent.Missing {
			names = append(names, p.Name)
		}
	}
	return names
}

// markMissing notes that the profile's fault ends when its directory is back.
func (p *Profile) markMissing() {
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	p.wasMissing = true
}

// lastFoundMissing lists the profiles that were missing when they were last reconciled. Call it before
// asking the parent, or one that has only just gone would seem to be back.
func (s *Set) lastFoundMissing() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, p := range s.profiles {
		if p.wasMissing {
			names = append(names, name)
		}
	}
	return names
}

// WatchMissing puts each profile that comes back to work, since no client may come to start its
// bots and its cron jobs. It is given those that were missing before their files were first read.
func (s *Set) WatchMissing(before []string) {
	for {
		if before == nil {
			time.Sleep(10 * time.Second)
		} else {
			time.Sleep(time.Second)
		}
		awaited := slices.Concat(before, s.lastFoundMissing()) // one may have gone and come between two looks
		slices.Sort(awaited)
		now := s.Missing()
		for _, name := range now {
			if !slices.Contains(before, name) {
				log.Printf("%s is missing: %s has gone", name, s.Path(name, ""))
			}
		}
		for _, name := range slices.Compact(awaited) {
			if !slices.Contains(now, name) {
				s.resumeReturned(name)
			}
		}
		before = now
	}
}

func (s *Set) resumeReturned(name string) {
	p, err := s.Acquire(name)
	if err != nil {
		return // it has been forgotten, or is in use already
	}
	defer p.Unlock()
	log.Printf("%s is back", name)
	if err := p.Reconcile(&diag.Report{}); err != nil {
		log.Printf("%s: %v", name, err)
	}
	for _, h := range s.subscribers {
		if h.Returned != nil {
			h.Returned(p)
		}
	}
}
