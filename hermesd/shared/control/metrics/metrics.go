// Package metrics gathers the figures of the daemon and its profiles, for hermesctl metrics and for the metrics
// listener, which it keeps running. It runs under control's uid; the HTTP is in hermesd/helper/metrics.
//
// Gathering starts no profile, is no work for one that runs, and waits for none longer than patience.
package metrics

import (
	"bytes"
	"time"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/diskspace"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// patience is how long a profile's answer, or a measurement of the disk, is waited for.
const patience = time.Second

// Disk is what the package needs of the disk's guard.
type Disk interface {
	Room() (diskspace.Room, error)
	Stored(p *profile.Profile) (bytes int64, err error)
	Limit(profile string) (bytes int64)
}

// Ledgers is what it needs of the usage ledgers.
type Ledgers interface {
	ListSpending(tocontrol.ListSpending) ([]tocontrol.ProfileSpending, error)
}

// A Gatherer reads the figures from wherever they are kept.
type Gatherer struct {
	profiles *profile.Set
	ledgers  Ledgers
	disk     *diskSurvey

	unapplied func() []string // the faults of the files that apply watches
}

// NewGatherer subscribes a gatherer to the profiles. It does nothing until it is asked.
func NewGatherer(profiles *profile.Set, disk Disk, ledgers Ledgers, unapplied func() []string) *Gatherer {
	return &Gatherer{profiles: profiles, ledgers: ledgers, disk: newDiskSurvey(profiles, disk), unapplied: unapplied}
}

// figures are the metrics at one moment, as hermesctl -j prints them.
type figures struct {
	started   time.Time
	faulty    bool
	Profiles  []toparent.Profile    `json:"profiles"`
	Records   []toaudit.RecordCount `json:"records"`
	Spending  []spending            `json:"spending"`
	Approvals []approvals           `json:"approvals"`
	Disk      diskFigures           `json:"disk"`
}

// gather fails if a counter cannot be read: Prometheus would take a zero in its place for a reset.
func (g *Gatherer) gather() (f figures, err error) {
	measured := g.disk.refresh()
	daemon, err := g.profiles.Status(toparent.Status{Usage: true})
	if err != nil {
		return f, err
	}
	f.started = daemon.Started
	f.faulty = daemon.Error != "" || g.unapplied() != nil
	f.Profiles = daemon.Profiles
	answers := g.askApprovals(f.Profiles)
	if f.Records, err = privsep.Call(g.profiles.Proc.Peer("audit"), toaudit.CountRecords{}); err != nil {
		return f, err
	}
	if f.Spending, err = g.askSpending(); err != nil {
		return f, err
	}
	f.Approvals = answers()
	measured.await()
	f.Disk, err = g.disk.figures(f.Profiles)
	return f, err
}

// Read returns the figures in a sealed file, since they may not fit in a frame.
func (g *Gatherer) Read(m tocontrol.ReadMetrics) (proto.File, error) {
	f, err := g.gather()
	if err != nil {
		return proto.File{}, err
	}
	text, err := f.encode(m.JSON)
	if err != nil {
		return proto.File{}, err
	}
	sealed, err := privsep.Seal(text)
	return proto.File{File: sealed}, err
}

func (f figures) encode(asJSON bool) ([]byte, error) {
	if asJSON {
		return display.EncodeJSON(f.known())
	}
	var text bytes.Buffer
	f.print(&text)
	return text.Bytes(), nil
}

// A task is work in the background, which all who ask while it lasts share.
type task struct {
	deadline time.Time // after which nobody waits for it
	done     chan struct{}
}

func startTask(work func()) *task {
	t := &task{deadline: time.Now().Add(patience), done: make(chan struct{})}
	go func() {
		defer close(t.done)
		work()
	}()
	return t
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// await reports whether the task has ended, as soon as it has or its time is up.
func (t *task) await() bool {
	select {
	case <-t.done:
	case <-time.After(time.Until(t.deadline)):
	}
	return t.ended()
}
