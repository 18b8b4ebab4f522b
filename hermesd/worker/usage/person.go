package usage

import (
	"fmt"
	"strings"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/lib/usagelog"
	"hermesd/privsep/lib/zone"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toegressd"
)

// Describe tells a bot's user what they have spent, and what is left of their own caps.
// It says nothing of the profile's, since they may be a stranger, unless the profile is their own.
func (r *Reports) Describe(person string, ownProfile bool) (string, error) {
	settings, err := privsep.Call(r.host.Control(), tocontrol.OpenOwnLedger{})
	if err != nil {
		return "", err
	}
	settings.File.Close() // audit has the totals
	location, err := zone.Load(settings.Zone)
	if err != nil {
		return "", err
	}
	now := toaudit.PeriodsAt(time.Now().In(location))
	totals, err := r.host.ReadTotals(r.host.Context(), toaudit.ReadTotals{Periods: now, Person: person})
	if err != nil {
		return "", err
	}
	spent := totals.Person
	lines := []string{
		fmt.Sprintf("Today: %s, for %d tokens", spent.Day.Cost(), spent.Day.Sum()),
		fmt.Sprintf("This month: %s, for %d tokens", spent.Month.Cost(), spent.Month.Sum()),
	}
	for _, c := range settings.Caps {
		if c.PerPerson {
			lines = append(lines, describeCap(c, spent, now))
		} else if ownProfile {
			lines = append(lines, describeCap(c, totals.Profile, now))
		}
	}
	return strings.Join(lines, "\n"), nil
}

func describeCap(c toegressd.Cap, spent toaudit.Spending, now toaudit.Periods) string {
	if c.Period == toegressd.PerTurn {
		limit, _, _ := usagelog.CapState{Cap: c}.InWords()
		return c.Key() + ": " + limit
	}
	state := usagelog.NewCapState(c, spent, now)
	limit, _, left := state.InWords()
	resets := state.Resets.Format("2006-01-02 15:04 MST")
	return fmt.Sprintf("%s: %s of %s is left, until %s", c.Key(), left, limit, resets)
}
