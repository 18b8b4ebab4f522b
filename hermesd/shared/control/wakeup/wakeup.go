// Package wakeup starts a profile when its next cron job is due, and runs under control's uid.
// The jobs themselves are the worker's; control knows only one time for each profile.
package wakeup

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"sync"
	"time"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

const (
	wakeupsVersion = 1
	// maxWaking caps the profiles that cron starts at once, as at the top of an hour.
	maxWaking = 8
)

type wakeupsFile struct {
	Version  int              `json:"version"`
	Profiles map[string]int64 `json:"profiles,omitempty"` // milliseconds since 1970
}

// A Clock knows when each profile's next cron job is due. One file in the state directory holds them all,
// so that a start reads nothing for each profile. A time that is too early does no harm:
// the worker finds nothing due, and leaves the right one.
type Clock struct {
	profiles *profile.Set
	loaded   sync.Once
	slots    chan struct{} // holds one for each profile that is being woken

	mu     sync.Mutex
	at     map[string]int64
	stored map[string]int64 // as it is on the disk
	alarms map[string]*time.Timer
	saving bool // a later save is arranged
}

// New subscribes the clock to the profiles.
func New(profiles *profile.Set) *Clock {
	w := &Clock{
		profiles: profiles,
		slots:    make(chan struct{}, maxWaking),
		at:       map[string]int64{},
		alarms:   map[string]*time.Timer{},
	}
	profiles.Subscribe(profile.Hooks{
		Returned: func(p *profile.Profile) { w.Resume(p.Name) },
		Deleted:  func(p *profile.Profile) { _ = w.wakeAt(p.Name, time.Time{}) }, // removing a time cannot fail
	})
	return w
}

// Load sets the alarms, the first time that it is called.
func (w *Clock) Load() { w.loaded.Do(w.readFile) }

// readFile sets the alarms. If the file is damaged, each profile is asked for its own time.
func (w *Clock) readFile() {
	w.mu.Lock()
	defer w.mu.Unlock()

	stored := wakeupsFile{Version: wakeupsVersion, Profiles: map[string]int64{}}
	if err := w.profiles.ReadJSON("", proto.Wakeups, wakeupsVersion, &stored); err == nil {
		w.stored = stored.Profiles
	} else {
		log.Printf("warning: %v; asking each profile that has had cron jobs", err)
		stored.Profiles = map[string]int64{}
		daemon, _ := privsep.Call(w.profiles.Proc.Parent, toparent.Status{})
		for _, p := range daemon.Profiles {
			if w.hadCron(p.Name) {
				stored.Profiles[p.Name] = time.Now().UnixMilli()
			}
		}
	}
	for name, at := range stored.Profiles {
		w.at[name] = at
		w.setAlarm(name, 0, noFailure)
	}
}

func (w *Clock) hadCron(name string) bool {
	mark, _ := w.profiles.Read(name, proto.Wakeups)
	return len(mark) > 0
}

// noFailure is the back-off before any failure. It is slow, since each try starts a profile and may take long.
var noFailure = privsep.Backoff{Least: time.Second, Most: 256 * time.Second, Healthy: privsep.UntilReset}

// setAlarm arranges to wake a profile, no sooner than least from now. The caller holds the lock.
func (w *Clock) setAlarm(name string, least time.Duration, retry privsep.Backoff) {
	if old := w.alarms[name]; old != nil {
		old.Stop()
		delete(w.alarms, name)
	}
	if at, ok := w.at[name]; ok {
		// A timer knows nothing of a clock that is set, or of a suspended host.
		wait := max(min(time.Until(time.UnixMilli(at)), 10*time.Minute), least)
		w.alarms[name] = time.AfterFunc(wait, func() { w.ring(name, retry) })
	}
}

// ring tells a profile's worker that its time has come, until the worker has left another.
func (w *Clock) ring(name string, retry privsep.Backoff) {
	w.mu.Lock()
	at, ok := w.at[name]
	w.mu.Unlock()
	var err error
	if ok && time.Now().UnixMilli() >= at {
		err = w.tellDue(name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		w.setAlarm(name, 100*time.Millisecond, noFailure)
	case errors.Is(err, profile.ErrBusy):
		w.setAlarm(name, time.Second, retry)
	case errors.Is(err, profile.ErrBarred):
		w.setAlarm(name, time.Minute, noFailure)
	case w.profiles.Find(name) == nil:
		delete(w.at, name)
		w.setAlarm(name, 0, noFailure)
	default:
		log.Printf("%s: cron: %v", name, err)
		wait := retry.Next()
		w.setAlarm(name, wait, retry)
	}
}

func (w *Clock) tellDue(name string) error {
	w.slots <- struct{}{}
	defer func() { <-w.slots }()
	worker, err := w.profiles.Rouse(name)
	if err == nil {
		_, err = privsep.Call(worker, toworker.CronDue{})
	}
	return err
}

// SetWakeup takes the time of a worker's next job.
func (w *Clock) SetWakeup(worker *privsep.Chan, m tocontrol.SetWakeup) (proto.OK, error) {
	return proto.OK{}, w.wakeAt(worker.Profile, m.At)
}

// wakeAt sets a profile's time, or with zero removes it. When it returns nil, that time or a
// sooner one is on the disk.
func (w *Clock) wakeAt(name string, when time.Time) error {
	w.Load()

	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.at[name]
	stored := w.stored[name]
	at := max(when.UnixMilli(), 0)
	w.at[name] = at
	if at == 0 {
		delete(w.at, name)
	}
	if at != old {
		w.setAlarm(name, 100*time.Millisecond, noFailure)
	}
	if at != 0 && (old == 0 || stored == 0) && !w.hadCron(name) {
		if err := w.write(name, nil); err != nil {
			return err
		}
	}
	if at != 0 && (stored == 0 || at < stored) {
		return w.save()
	}
	if at != stored && !w.saving {
		w.saving = true
		time.AfterFunc(time.Second, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.saving = false
			if err := w.save(); err != nil {
				log.Print(err)
			}
		})
	}
	return nil
}

// save writes every profile's time. The caller holds the lock.
func (w *Clock) save() error {

	w.stored = nil // after a failure, the disk may have either
	err := w.write("", w.at)
	if err == nil {
		w.stored = maps.Clone(w.at)
	}
	return err
}

// write writes the server-wide file, or the mark in a profile that has had cron jobs.
func (w *Clock) write(profile string, at map[string]int64) error {
	data, err := json.Marshal(wakeupsFile{wakeupsVersion, at})
	if err != nil {
		return err
	}
	return w.profiles.Commit(profile, proto.Wakeups, append(data, '\n'))
}

// Resume lets the jobs of a profile that has come back run.
func (w *Clock) Resume(name string) (warnings []string) {
	if !w.hadCron(name) {
		return nil
	}
	if err := w.wakeAt(name, time.Now()); err != nil {
		warnings = append(warnings, err.Error())
	}
	return append(warnings, fmt.Sprintf("any cron jobs of %s run from now on; see hermesctl -p %[1]s cron list", name))
}
