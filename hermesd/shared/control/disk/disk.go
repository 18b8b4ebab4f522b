// Package disk holds each profile to its quota, and keeps daemon.min_free free by stopping the profiles
// that go on growing. It runs under control's uid; the tree helper measures a profile's files.
package disk

import (
	"crypto/rand"
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"time"

	"hermesd/hermesd/shared/control/disk/floor"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/diskspace"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

const (
	reserveSize = 4 << 20
	// The watch looks at the disk seldom while there is much room.
	shortestPause = 200 * time.Millisecond
	longestPause  = 10 * time.Second
)

// Logs is what the guard must know of the audit logs, which count against their profiles.
type Logs interface {
	Usage(profile string, since time.Time) (tosandboxd.Weight, error)
}

// A Guard is what holds each profile to its share of the disk.
type Guard struct {
	profiles *profile.Set
	logs     Logs

	started   chan struct{} // tells Watch that a profile runs
	holds     holds
	growth    growthWatch
	unwritten unwritten
	reserve   sync.Mutex // held while the reserve changes

	mu     sync.Mutex
	quotas map[string]quota
}

type quota struct {
	mb       int64
	enforced bool
}

// New subscribes the guard to the profiles.
func New(profiles *profile.Set, logs Logs) *Guard {
	g := &Guard{
		profiles:  profiles,
		logs:      logs,
		started:   make(chan struct{}, 1),
		holds:     holds{names: map[string]bool{}},
		growth:    growthWatch{accounts: map[*profile.Profile]*account{}, slots: make(chan struct{}, maxMeasurements)},
		unwritten: unwritten{events: map[string][]toaudit.Event{}},
		quotas:    map[string]quota{},
	}
	profiles.Subscribe(profile.Hooks{
		Prepare: g.setQuota,
		Started: g.rouse,
		Worker:  g.configureWorker,
		Status:  g.explainHolds,
		Deleted: g.forget,
	})
	return g
}

func (g *Guard) rouse() {
	select {
	case g.started <- struct{}{}:
	default:
	}
}

func (g *Guard) configureWorker(p *profile.Profile, _ *profile.Policy, m *toworker.ConfigureWorker) {
	m.RemoveOnly = g.removeOnly(p)
}

func (g *Guard) forget(p *profile.Profile) {
	g.growth.forget(p)
	g.unwritten.forget(p.Name)
	g.setHold(p.Name, false)
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.quotas, p.Name)
}

// setQuota asks the parent only when the limit has changed, so that a start pays nothing for it.
func (g *Guard) setQuota(p *profile.Profile, pol *profile.Policy) error {
	mb := pol.Terminal.DiskMB
	g.mu.Lock()
	old, known := g.quotas[p.Name]
	g.mu.Unlock()
	if known && old.mb == mb {
		return nil
	}
	enforced, err := privsep.Call(g.profiles.Proc.Parent, toparent.SetQuota{Profile: p.Name, MB: mb})
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.quotas[p.Name] = quota{mb, enforced}
	g.mu.Unlock()
	if known && mb > 0 && !enforced {
		p.Notify("warning: terminal.container_disk is not enforced, because the profile has no project quota; " +
			"hermesd-disk(7) says how to set up quotas")
	}
	return nil
}

// Room asks about the disk by way of a file on it, since control has no path there.
func (g *Guard) Room() (diskspace.Room, error) {
	f, err := privsep.Call(g.profiles.Proc.Parent, toparent.Open{File: proto.AuditLog})
	if err != nil {
		return diskspace.Room{}, fmt.Errorf("cannot tell how full the disk is: %w", err)
	}
	defer f.File.Close()
	return diskspace.RoomAt(f.File, g.profiles.MinFree())
}

// Admit returns an error unless new files of these sizes would leave the disk daemon.min_free.
func (g *Guard) Admit(sizes []int64) error {
	if len(sizes) == 0 || g.profiles.MinFree() == 0 {
		return nil
	}
	room, err := g.Room()
	if err != nil {
		return err
	}
	const block = 4096
	var total int64
	for _, size := range sizes {
		total += (size + block - 1) / block * block
	}
	return room.Admit(total, int64(len(sizes)))
}

// Watch keeps daemon.min_free free. It looks only while a profile runs or is held.
func (g *Guard) Watch() {
	g.growth.begin()
	for {
		var next <-chan time.Time
		running := g.profiles.Running()
		settled := g.PublishHolds()
		recorded := g.writeRecords()
		if len(running) > 0 || len(g.heldDirs()) > 0 || !settled || !recorded {
			next = time.After(g.lookAtDisk(running))
		}
		select {
		case <-g.started:
		case <-next:
		}
	}
}

// lookAtDisk returns how long the next look can wait.
func (g *Guard) lookAtDisk(running []*profile.Profile) time.Duration {
	began := time.Now()
	room, err := g.Room()
	if err != nil {
		log.Print(err)
		return longestPause
	}
	g.releaseHolds(room)
	if room.Floor == 0 {
		return longestPause
	}
	g.followGrowth(running, room, began)
	if !g.growth.aboutToJudge() { // or the profile that fills the disk would take the reserve too
		g.tendReserve(room.Short())
	}
	return min(max(floor.Reach(room), shortestPause), longestPause)
}

// tendReserve gives the reserve up once the disk is full, and takes it back when there is room.
// Its bytes are random, so that no file system stores them in less. Without judged, nobody has yet
// looked for who fills the disk, and the reserve is kept.
func (g *Guard) tendReserve(judged bool) {
	g.reserve.Lock()
	defer g.reserve.Unlock()
	room, err := g.Room()
	if err != nil {
		return // the watch reports it
	}
	var data []byte
	size, _ := g.profiles.Stat("", proto.Reserve)
	switch {
	case size == 0 && room.Free >= room.Floor+2*reserveSize:
		data = make([]byte, reserveSize)
		_, _ = rand.Read(data)
	case size == 0 || room.Free >= reserveSize || !judged:
		return
	}
	if sealed, err := privsep.Seal(data); err == nil { // on a disk that takes nothing, all else says so
		_, _ = privsep.Call(g.profiles.Proc.Parent, toparent.Commit{File: proto.Reserve, Data: sealed})
	}
}

// Show says which limits hold.
func (g *Guard) Show(tocontrol.ShowDisk) (limits tocontrol.DiskLimits, err error) {
	room, err := g.Room()
	limits.FloorMB = room.Floor >> 20
	if room.Short() {
		limits.RemoveOnly = withoutTrash(g.heldDirs())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(g.quotas)) {
		if q := g.quotas[name]; q.enforced && q.mb > 0 {
			limits.Quota = append(limits.Quota, name)
		} else {
			limits.NoQuota = append(limits.NoQuota, name)
		}
	}
	return limits, err
}
