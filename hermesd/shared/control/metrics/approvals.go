package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toparent"
)

// approvals is what waits for an answer in one profile.
type approvals struct {
	Profile  string    `json:"profile"`
	Stuck    bool      `json:"stuck"` // it runs and does not answer, so the rest is unknown
	Commands int       `json:"commands"`
	Hosts    int       `json:"hosts"`
	Oldest   time.Time `json:"oldest,omitzero"`
}

// An inquiry is one question to a profile. Its answer may be read once it has ended.
type inquiry struct {
	*task
	answer approvals
}

// lastInquiry keeps a profile that is stuck from being asked, and waited for, again.
type lastInquiry struct {
	sync.Mutex
	*inquiry
}

// askApprovals asks the running profiles side by side. wait returns a row for every profile.
func (g *Gatherer) askApprovals(profiles []toparent.Profile) (wait func() []approvals) {
	inquiries := make([]*inquiry, len(profiles))
	for i, state := range profiles {
		if p := g.profiles.Find(state.Name); p != nil && state.State == toparent.Running {
			inquiries[i] = inquire(p)
		}
	}
	return func() []approvals {
		all := make([]approvals, len(profiles))
		for i, q := range inquiries {
			if q != nil && q.await() {
				all[i] = q.answer
			} else {
				all[i].Stuck = q != nil
			}
			all[i].Profile = profiles[i].Name
		}
		return all
	}
}

func inquire(p *profile.Profile) *inquiry {
	last := profile.Local[lastInquiry](p)
	last.Lock()
	defer last.Unlock()
	if last.inquiry == nil || last.ended() {
		q := &inquiry{}
		q.task = startTask(func() { q.answer = countApprovals(p) })
		last.inquiry = q
	}
	return last.inquiry
}

// countApprovals takes no lock, and waits until the profile answers or stops.
func countApprovals(p *profile.Profile) (a approvals) {
	count := func(role string) int {
		list, err := privsep.CallContext(context.Background(), p.Peer(role), toegressd.ListApprovals{})
		a.Stuck = a.Stuck || err != nil && !errors.Is(err, privsep.ErrGone)
		for _, waiting := range list {
			if a.Oldest.IsZero() || waiting.Since.Before(a.Oldest) {
				a.Oldest = waiting.Since
			}
		}
		return len(list)
	}
	a.Commands = count("worker")
	a.Hosts = count("egressd")
	return a
}

func printApprovals(out io.Writer, all []approvals) {
	printFamily(out, "profile_stuck", "gauge", "Whether it runs and does not answer.")
	for _, a := range all {
		printSample(out, "profile_stuck", a.Profile, oneIf(a.Stuck))
	}
	printFamily(out, "approvals_waiting", "gauge", "Commands and hosts that wait for an approval.")
	for _, a := range all {
		if !a.Stuck {
			fmt.Fprintf(out, "hermesd_approvals_waiting{profile=%q,kind=\"command\"} %d\n", a.Profile, a.Commands)
			fmt.Fprintf(out, "hermesd_approvals_waiting{profile=%q,kind=\"host\"} %d\n", a.Profile, a.Hosts)
		}
	}
	const oldest = "approvals_oldest_timestamp_seconds"
	printFamily(out, oldest, "gauge", "When the oldest of them began to wait.")
	for _, a := range all {
		if !a.Stuck && !a.Oldest.IsZero() {
			printSample(out, oldest, a.Profile, float64(a.Oldest.Unix()))
		}
	}
}
