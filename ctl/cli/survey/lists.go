package survey

import (
	"fmt"
	"maps"
	"slices"
	"sync"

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
	profiles, err := r.profiles("")
	if err != nil {
		return nil, nil, err
	}
	list := []Session{}
	faults := Faults{}
	var mu sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(maxStarted)
	for _, p := range profiles {
		asking.Go(func() error {
			found, err := r.sessions(p.Name, limit)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				faults[p.Name] = proto.ErrorFrom(err)
			}
			for _, s := range found {
				list = append(list, Session{p.Name, s})
			}
			return nil
		})
	}
	err = asking.Wait()
	slices.SortFunc(list, func(a, b Session) int { return b.Updated.Compare(a.Updated) })
	return list[:min(limit, len(list))], faults, err
}
