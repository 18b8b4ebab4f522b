package main

import (
	"errors"
	"log"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/usagelog"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toparent"
)

const (
	// ledgerOpenFor is how long a ledger's file stays open.
	ledgerOpenFor = time.Minute
	// maxModels caps the models that are counted by name for a profile, since its sandboxes name them.
	maxModels = 32
)

// A ledger is one profile's usage ledger, open while it is in use.
type ledger struct {
	profile string
	open    func(toparent.OpenUsage) (proto.File, error)

	mu        sync.Mutex
	file      *os.File
	calls     usagelog.Ledger
	models    []toaudit.ModelCount
	presence  presence
	dirty     bool
	forgotten bool // a call that comes late must not open a successor's file
}

// presence is whether a ledger has a file.
type presence int

const (
	unknown presence = iota
	absent
	present
)

// ensureOpen opens the file if it is closed or unlinked. Unless create is set, there may be none.
// The caller holds l.mu.
func (l *ledger) ensureOpen(create bool) error {
	var st unix.Stat_t
	if l.file != nil && unix.Fstat(privsep.Fd(l.file), &st) == nil && st.Nlink > 0 {
		return nil
	}
	l.file.Close()
	l.file = nil
	if l.forgotten {
		return errors.New("the usage ledger has been closed")
	}
	opened, err := l.open(toparent.OpenUsage{Profile: l.profile, Create: create})
	if err != nil {
		return err
	}
	if opened.File == nil {
		l.presence = absent
		l.calls = usagelog.Ledger{}
		return nil
	}
	l.presence = present
	if err := l.calls.Use(opened.File); err != nil {
		opened.File.Close()
		return err
	}
	l.file = opened.File
	time.AfterFunc(ledgerOpenFor, l.release)
	return nil
}

// written has the file synced soon, so that no call waits for the disk. The caller holds l.mu.
func (l *ledger) written() {
	if !l.dirty {
		l.dirty = true
		time.AfterFunc(syncDelay, func() { l.sync(false) })
	}
}

// release syncs the file and closes it.
func (l *ledger) release() { l.sync(true) }

func (l *ledger) sync(release bool) {
	l.mu.Lock()
	file := l.file
	l.dirty = false
	if release {
		l.file = nil
		defer file.Close()
	}
	l.mu.Unlock()
	if file == nil {
		return
	}
	if err := file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) { // whoever closed it has synced it
		log.Printf("%s: the usage ledger: %v", l.profile, withoutPath(err))
	}
}

func (l *ledger) openCall(m toaudit.OpenCall) (toaudit.CallID, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.ensureOpen(true); err != nil {
		return 0, err
	}
	defer l.written()
	return l.calls.Open(time.Now(), m)
}

func (l *ledger) settleCall(m toaudit.SettleCall) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.ensureOpen(true); err != nil {
		return err
	}
	defer l.written()
	charged, err := l.calls.Settle(m)
	if charged.Calls > 0 {
		l.countOf(m.Usage.Model).Add(charged)
	}
	return err
}

// countOf returns a model's counter. The caller holds l.mu.
func (l *ledger) countOf(model string) *toaudit.ModelCount {
	for i := range l.models {
		if l.models[i].Model == model {
			return &l.models[i]
		}
	}
	if len(l.models) >= maxModels && model != toaudit.OtherModels { // a name that a sandbox may have used too
		return l.countOf(toaudit.OtherModels)
	}
	l.models = append(l.models, toaudit.ModelCount{Model: model})
	return &l.models[len(l.models)-1]
}

func (l *ledger) totals(p toaudit.Periods, person string) (toaudit.Totals, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.presence != absent && !l.calls.Knows(p) {
		if err := l.ensureOpen(false); err != nil {
			return toaudit.Totals{}, err
		}
	}
	if l.presence == absent {
		return toaudit.Totals{}, nil
	}
	return l.calls.Totals(p, person)
}

func (l *ledger) exists() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.presence == unknown {
		_ = l.ensureOpen(false) // whoever reads it meets the error again
	}
	return l.presence == present
}

func (l *ledger) forget() {
	l.mu.Lock()
	l.forgotten = true
	l.mu.Unlock()
	l.release()
}
