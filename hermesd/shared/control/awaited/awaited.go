// Package awaited puts a profile to work once the credential files that it lacks have come, since no
// client may come to start its bots. It runs under control's uid.
package awaited

import (
	"maps"
	"slices"
	"sync"
	"time"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// interval is the time between two looks. A file counts once two agree, so that it is not read while it is copied.
const interval = time.Second

type watcher struct {
	profiles *profile.Set

	mu       sync.Mutex
	waits    map[string]*wait // by profile
	watching bool
}

// A wait is for the files that one profile lacks.
type wait struct {
	paths       []string // on the host
	seen, tried []uint64 // their stamps at the last look, and at the last reconcile
}

// Subscribe has the profiles watched. While none lacks a file, nothing runs.
func Subscribe(profiles *profile.Set) {
	w := &watcher{profiles: profiles, waits: map[string]*wait{}}
	profiles.Subscribe(profile.Hooks{
		Prepare: w.prepare,
		Deleted: func(p *profile.Profile) { w.await(p.Name, nil) },
	})
}

func (w *watcher) prepare(p *profile.Profile, pol *profile.Policy) error {
	var paths []string
	for _, absent := range pol.Terminal.Absent {
		if slices.Contains(pol.Terminal.CredentialFiles, absent.What) {
			paths = append(paths, w.profiles.Path(p.Name, proto.Stored(absent.What)))
		}
	}
	w.await(p.Name, paths)
	return nil
}

func (w *watcher) await(name string, paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if paths == nil {
		delete(w.waits, name)
		return
	}
	if old := w.waits[name]; old == nil || !slices.Equal(old.paths, paths) {
		w.waits[name] = &wait{paths: paths}
	}
	if !w.watching {
		w.watching = true
		go w.watch()
	}
}

// pending returns the waits. If there are none, the caller must stop watching.
func (w *watcher) pending() map[string]*wait {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watching = len(w.waits) > 0
	return maps.Clone(w.waits)
}

func (w *watcher) watch() {
	for range time.Tick(interval) {
		waits := w.pending()
		if len(waits) == 0 {
			return
		}
		for name, files := range waits {
			now, err := privsep.Call(w.profiles.Proc.Parent, toparent.StampFiles{Paths: files.paths})
			if err == nil && files.haveCome(now) {
				go w.profiles.Refresh(name) // a profile that is stuck must not hold up the others
			}
		}
	}
}

// haveCome is true once for each state in which all the files are there.
func (f *wait) haveCome(stamps []uint64) bool {
	steady := slices.Equal(stamps, f.seen)
	f.seen = stamps
	if !steady || slices.Contains(stamps, 0) || slices.Equal(stamps, f.tried) {
		return false
	}
	f.tried = stamps
	return true
}
