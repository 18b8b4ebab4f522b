package apply

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"hermesd/privsep"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto/tocontrol"
)

// refusals holds why the last file of each client is not in force, for as long as the client stays.
// So it has those of apply --watch, which nobody reads, and not those of a command that has told its user.
type refusals struct {
	mu       sync.Mutex
	byClient map[*privsep.Chan]string
}

func (r *refusals) note(client *privsep.Chan, file string, applied tocontrol.Applied) {
	const longest = 1000
	reasons := slices.Clone(applied.Faults)
	for _, p := range applied.Profiles {
		if p.Error != "" {
			reasons = append(reasons, fmt.Sprintf("%s: cannot %s %s: %s", file, p.Action, p.Name, p.Error))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byClient, func(c *privsep.Chan, _ string) bool { return c == client || c.Gone() })
	if len(reasons) == 0 {
		return
	}
	if r.byClient == nil {
		r.byClient = map[*privsep.Chan]string{}
	}
	r.byClient[client] = display.Clip(reasons[0], longest)
}

// Unapplied returns the first fault of each watched file that is not in force.
func (r *Applier) Unapplied() (faults []string) {
	r.refusals.mu.Lock()
	defer r.refusals.mu.Unlock()
	for client, fault := range r.refusals.byClient {
		if !client.Gone() {
			faults = append(faults, fault)
		}
	}
	slices.Sort(faults)
	return faults
}
