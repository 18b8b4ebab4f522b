package survey

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

// Faults says, by profile, why a list lacks its part.
type Faults map[string]proto.Error

// Report prints them, and returns a failure if there are any.
func (f Faults) Report() error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		cli.Fail(fmt.Errorf("%s is left out: %w", name, new(f[name])))
	}
	if len(f) > 0 {
		return cli.ExitStatus(1)
	}
	return nil
}

// An Approval is one that waits in some profile.
type Approval struct {
	Profile string `json:"profile"`
	toegressd.Approval
}

// Approvals lists what waits for the caller in any profile, oldest first.
func Approvals(c *cli.Client) ([]Approval, Faults, error) {
	profiles, err := New(c, "").Gather()
	faults := Faults{}
	for _, p := range profiles {
		if p.State == toparent.Running && p.Error != "" {
			faults[p.Name] = proto.Error{Text: p.Error}
		}
	}
	return waiting(profiles), faults, err
}

func waiting(profiles []Profile) []Approval {
	list := []Approval{}
	for _, p := range profiles {
		for _, q := range p.Approvals {
			list = append(list, Approval{p.Name, q})
		}
	}
	slices.SortStableFunc(list, func(a, b Approval) int { return a.Since.Compare(b.Since) })
	return list
}

// A Session is a conversation that some profile has stored.
type Session struct {
	Profile string `json:"profile"`
	toworker.SessionInfo
}

// maxStarted caps the profiles that are asked for their sessions at once, since each may have to start.
const maxStarted = 8

// Sessions lists the sessions that were used last in any profile, newest first.
func Sessions(c *cli.Client, limit int) ([]Session, Faults, error) {
	r, err := connect(c)
	if err != nil {
		return nil, nil, err
	}
	profiles, err := r.allProfiles(toparent.Status{Sessions: true})
	if err != nil {
		return nil, nil, err
	}
	list, faults := newestSessions(profiles, limit, r.sessions)
	return list, faults, nil
}

// newestSessions begins with the profiles that were written last, so it need not start most of the others.
func newestSessions(
	profiles []toparent.Profile, limit int, ask func(profile string, limit int) ([]toworker.SessionInfo, error),
) ([]Session, Faults) {
	slices.SortStableFunc(profiles, func(a, b toparent.Profile) int {
		return b.SessionsWritten.Compare(a.SessionsWritten)
	})
	found := &newest{limit: limit, list: []Session{}, faults: Faults{}}
	var asking errgroup.Group
	asking.SetLimit(maxStarted)
	for _, p := range profiles {
		asking.Go(func() error {
			if found.mayGainFrom(p) {
				sessions, err := ask(p.Name, limit)
				found.add(p.Name, sessions, err)
			}
			return nil
		})
	}
	_ = asking.Wait() // none fails
	return found.list, found.faults
}

// newest keeps the newest of the sessions that have been found.
type newest struct {
	limit int

	mu     sync.Mutex
	list   []Session
	faults Faults
}

// fileClockLag is how far a file's time may be behind that of what it holds.
const fileClockLag = time.Second

func (n *newest) mayGainFrom(p toparent.Profile) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case p.State != toparent.Stopped: // it may be writing, or have a fault to tell of
		return true
	case p.SessionsWritten.IsZero():
		return false
	case len(n.list) == 0 || len(n.list) < n.limit:
		return true
	}
	return !p.SessionsWritten.Add(fileClockLag).Before(n.list[len(n.list)-1].Updated)
}

func (n *newest) add(profile string, sessions []toworker.SessionInfo, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil {
		n.faults[profile] = proto.ErrorFrom(err)
	}
	for _, s := range sessions {
		n.list = append(n.list, Session{profile, s})
	}
	slices.SortFunc(n.list, func(a, b Session) int { return b.Updated.Compare(a.Updated) })
	n.list = n.list[:min(n.limit, len(n.list))]
}
