package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"
	"sync"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/sandboxd/internal/baseline"
)

// tryDir holds the changes that are being tried out, laid out as package baseline says.
const tryDir = layersDir + "/try"

// How long a sandbox that is trying out changes is given to end.
const (
	endTimeout    = 20 * time.Second       // the worker has closed it
	reviewTimeout = 2 * time.Second        // it may well go on
	startTimeout  = 200 * time.Millisecond // the same, and a command waits
)

// tries holds the run of each overlay that is mounted, by its directory. It is locked while
// anything in tryDir is written, but for what commands write to the overlays.
var tries = struct {
	sync.Mutex
	runs map[string]*baseline.Run
}{runs: map[string]*baseline.Run{}}

// tryPath is the directory of a place's overlay. A mount that now has another source gets another.
func tryPath(p place) string { return tryDir + "/" + digest(p.Source+"\x00"+p.Target) }

// prepareTry puts an overlay on each place that is tried, or makes the changes ready for review.
func (l *layout) prepareTry(s *sandbox, overlays *overlays) error {
	// A try's sandbox outlasts its command by a moment. If the next try shared its run, what was
	// changed outside in between would count as a conflict.
	if at := slices.IndexFunc(l.places, func(p place) bool { return p.tried }); at >= 0 {
		overlays.awaitUnmount(tryPath(l.places[at]), startTimeout)
	}
	tries.Lock()
	defer tries.Unlock()
	if err := makeTryDir(); err != nil {
		return err
	}
	if s.shape.Try != toinit.TryRun {
		return l.prepareReview(s.shape.Try, overlays)
	}
	go func() {
		<-s.ended
		tries.Lock()
		defer tries.Unlock()
		endRuns(overlays)
	}()
	for i, p := range l.places {
		if !p.tried {
			continue
		}
		err := beginRun(p, overlays)
		if err == nil {
			l.places[i].from, err = overlays.acquire(s, p.from, tryPath(p))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", p.Target, err)
		}
	}
	return nil
}

func makeTryDir() error {
	keep := tryDir + "/" + baseline.KeepDir
	if _, err := os.Stat(keep); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(keep+".new", 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(keep+".new/"+baseline.Unstarted, nil, 0o644); err != nil {
		return err
	}
	if err := os.Chown(keep+".new", userID, userID); err != nil {
		return err
	}
	return os.Rename(keep+".new", keep)
}

// beginRun is called before a place's overlay is acquired. Tries that share a mount share its run,
// since the mount may go on showing a file that has been replaced below it.
func beginRun(p place, overlays *overlays) error {
	dir := tryPath(p)
	endRuns(overlays)
	if tries.runs[dir] != nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if !baseline.HasChanges(dir) {
		if err := os.WriteFile(dir+"/"+baseline.Target, []byte(p.Target), 0o644); err != nil {
			return err
		}
	}
	if err := recordTried(p); err != nil {
		return err
	}
	if err := baseline.RestoreModes(dir); err != nil {
		return err
	}
	run, err := baseline.Begin(dir, p.from)
	if err != nil {
		return err
	}
	tries.runs[dir] = run
	return nil
}

// endRuns ends the runs whose overlays are no longer mounted.
func endRuns(overlays *overlays) {
	for dir, run := range tries.runs {
		if overlays.mounted(dir) {
			continue
		}
		delete(tries.runs, dir)
		if err := run.End(); err != nil {
			log.Printf("cannot record a try yet: %v", err)
		}
	}
}

// recordTried brings a place's baseline up to date.
func recordTried(p place) error {
	if run := tries.runs[tryPath(p)]; run != nil {
		return run.Record()
	}
	var began time.Time
	if info, err := os.Stat(tryDir + "/" + tosandboxd.TryBegan); err == nil {
		began = info.ModTime()
	}
	return baseline.Recover(tryPath(p), p.from, began)
}

// prepareReview checks that every change still has its place, and records what it was made to.
func (l *layout) prepareReview(try toinit.Try, overlays *overlays) error {
	endRuns(overlays)
	entries, err := os.ReadDir(tryDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		dir := tryDir + "/" + entry.Name()
		if !baseline.HasChanges(dir) {
			continue
		}
		at := slices.IndexFunc(l.places, func(p place) bool { return tryPath(p) == dir })
		if at < 0 || try == toinit.TryKeep && !l.places[at].Writable {
			target, _ := os.ReadFile(dir + "/" + baseline.Target)
			return proto.Conflict.Errorf("changes were tried in %s, which is no longer that mount, or is read-only; "+
				"put it back in terminal.mounts, or run try discard", target)
		}
		if err := recordTried(l.places[at]); err != nil {
			return err
		}
		if err := makeReadable(dir, try, overlays); err != nil {
			return err
		}
	}
	if try == toinit.TryKeep {
		keep := tosandboxd.Mount{Target: tosandboxd.TryDir + "/" + baseline.KeepDir, Kind: "profile", Writable: true}
		l.places = append(l.places, place{Mount: keep, from: tryDir + "/" + baseline.KeepDir})
	}
	return nil
}

// makeReadable lets a review read every tried file, unless a try is still running.
func makeReadable(dir string, try toinit.Try, overlays *overlays) error {
	if !baseline.HasUnreadable(dir, userID) {
		return nil
	}
	timeout := reviewTimeout
	if try == toinit.TryKeep {
		timeout = endTimeout
	}
	if !overlays.awaitUnmount(dir, timeout) {
		return nil
	}
	return baseline.MakeReadable(dir, userID)
}

// discardTry waits for the sandboxes that the worker has closed to go, and drops the changes.
func (b *builder) discardTry(tosandboxd.DiscardTry) (proto.OK, error) {
	timeout := time.After(endTimeout)
	for _, s := range b.live() {
		if s.shape.Try == "" {
			continue
		}
		select {
		case <-s.ended:
		case <-timeout:
			return proto.OK{}, proto.Conflict.Errorf("a sandbox is still trying out changes")
		}
	}
	tries.Lock()
	defer tries.Unlock()
	endRuns(&b.overlays)
	return proto.OK{}, discard(tryDir)
}
