// Package usage lets administrators and workers read the usage ledgers, and runs under control's uid.
// Only the audit process writes them. Nothing here starts a profile or takes its lock.
package usage

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/zone"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// Ledgers are the profiles' usage ledgers.
type Ledgers struct{ profiles *profile.Set }

// inForce has the zone and the caps of a profile's latest sound policy.
type inForce struct {
	atomic.Pointer[tocontrol.Ledger]
}

// New subscribes the ledgers to the profiles.
func New(profiles *profile.Set) *Ledgers {
	profiles.Subscribe(profile.Hooks{Prepare: func(p *profile.Profile, pol *profile.Policy) error {
		profile.Local[inForce](p).Store(new(settingsOf(pol)))
		return nil
	}})
	return &Ledgers{profiles}
}

func settingsOf(pol *profile.Policy) tocontrol.Ledger {
	return tocontrol.Ledger{Zone: pol.Cron.Zone, Caps: pol.Budget.Caps}
}

// settings returns a Ledger with no file. Spending is shown even if the profile's files have a fault.
func (l *Ledgers) settings(name string) tocontrol.Ledger {
	if p := l.profiles.Find(name); p != nil {
		if known := profile.Local[inForce](p).Load(); known != nil {
			return *known
		}
	}
	pol, err := l.profiles.View(name)
	if err != nil {
		return tocontrol.Ledger{Zone: l.profiles.Base().Config.Cron.Zone}
	}
	return settingsOf(pol)
}

// Open opens a ledger for reading.
func (l *Ledgers) Open(m tocontrol.OpenLedger) (tocontrol.Ledger, error) {
	if err := proto.CheckName(m.Profile); err != nil {
		return tocontrol.Ledger{}, err
	}
	opened, err := privsep.Call(l.profiles.Proc.Parent, toparent.Open{Profile: m.Profile, File: proto.UsageLedger})
	if err != nil {
		return tocontrol.Ledger{}, err
	}
	ledger := l.settings(m.Profile)
	ledger.File = opened.File
	return ledger, nil
}

// OpenOwn opens the ledger of the worker's profile, which the channel names.
func (l *Ledgers) OpenOwn(worker *privsep.Chan, _ tocontrol.OpenOwnLedger) (tocontrol.Ledger, error) {
	return l.Open(tocontrol.OpenLedger{Profile: worker.Profile})
}

// GetZone lets a reader of the audit log count days as a report of the ledger does.
func (l *Ledgers) GetZone(m tocontrol.GetZone) (string, error) {
	if m.Profile == "" {
		return l.profiles.Base().Config.Cron.Zone, nil
	}
	if err := proto.CheckName(m.Profile); err != nil {
		return "", err
	}
	return l.settings(m.Profile).Zone, nil
}

// ListSpending leaves out a profile whose ledger cannot be read, which Open explains.
func (l *Ledgers) ListSpending(tocontrol.ListSpending) ([]tocontrol.ProfileSpending, error) {
	audit := l.profiles.Proc.Peer("audit")
	names, err := privsep.Call(audit, toaudit.FindLedgers{Profiles: l.profiles.Names()})
	list := []tocontrol.ProfileSpending{}
	for _, name := range names {
		settings := l.settings(name)
		location, err := zone.Load(settings.Zone)
		if err != nil {
			continue
		}
		ask := toaudit.ReadSpending{Profile: name, Periods: toaudit.PeriodsAt(time.Now().In(location))}
		if spent, err := privsep.Call(audit, ask); err == nil {
			list = append(list, tocontrol.ProfileSpending{Profile: name, Spending: spent, Caps: settings.Caps})
		}
	}
	slices.SortFunc(list, func(a, b tocontrol.ProfileSpending) int { return strings.Compare(a.Profile, b.Profile) })
	return list, err
}
