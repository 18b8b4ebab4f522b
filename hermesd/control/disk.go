package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/control/config"
	"hermesd/hermesd/control/floor"
	"hermesd/privsep"
	"hermesd/privsep/msg"
)

const reserveSize = 4 << 20

// diskLimits is what holds each profile to its share of the disk.
type diskLimits struct {
	started chan struct{} // tells watchDisk that a profile runs

	mu         sync.Mutex
	quotas     map[*profile]quota
	removeOnly map[*profile]bool
}

type quota struct {
	mb       int64
	enforced bool
}

func newDiskLimits() *diskLimits {
	return &diskLimits{started: make(chan struct{}, 1), quotas: map[*profile]quota{}, removeOnly: map[*profile]bool{}}
}

func (d *diskLimits) rouse() {
	select {
	case d.started <- struct{}{}:
	default:
	}
}

func (d *diskLimits) forget(p *profile) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.quotas, p)
	delete(d.removeOnly, p)
}

func (d *diskLimits) held(p *profile) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.removeOnly[p]
}

// setQuota asks the parent only when the limit has changed, so that a start pays nothing for it.
func (p *profile) setQuota(mb int64) error {
	d := p.c.disk
	d.mu.Lock()
	old, known := d.quotas[p]
	d.mu.Unlock()
	if known && old.mb == mb {
		return nil
	}
	enforced, err := privsep.Call(p.c.proc.Parent, msg.SetQuota{Profile: p.name, MB: mb})
	if err == nil {
		d.mu.Lock()
		d.quotas[p] = quota{mb, enforced}
		d.mu.Unlock()
	}
	return err
}

// removeOnly reports whether the profile was stopped for growing, and the disk is still short.
// Were it let write at each new start, it would wear the floor away a step at a time.
func (p *profile) removeOnly() bool {
	d := p.c.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.removeOnly[p] {
		if room, err := p.c.room(); err == nil && !room.Short() {
			delete(d.removeOnly, p)
		}
	}
	return d.removeOnly[p]
}

// room asks about the disk by way of a file on it, since control has no path there.
func (c *control) room() (floor.Room, error) {
	f, err := privsep.Call(c.proc.Parent, msg.Open{File: msg.AuditLog})
	var st unix.Statfs_t
	if err == nil {
		err = unix.Fstatfs(privsep.Fd(f.File), &st)
		f.File.Close()
	}
	if err != nil {
		return floor.Room{}, fmt.Errorf("cannot tell how full the disk is: %w", err)
	}
	return floor.Of(st, c.currentBase().config.MinFreeMB<<20), nil
}

func (c *control) anyRunning() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.profiles {
		if p.running() {
			return true
		}
	}
	return false
}

// watchDisk keeps the floor. It looks only while a profile runs, and seldom while there is much room.
func (c *control) watchDisk() {
	for range c.disk.started {
		for w := (growthWatch{c: c}); c.anyRunning() && c.currentBase().config.MinFreeMB > 0; {
			pause := 10 * time.Second
			if room, err := c.room(); err != nil {
				log.Print(err)
			} else {
				w.follow(room)
				c.tendReserve(room)
				c.letWrite(room)
				pause = room.Pause()
			}
			select {
			case <-c.disk.started:
			case <-time.After(pause):
			}
		}
	}
}

// tendReserve gives the reserve up once the disk is full, and takes it back when there is room.
// Its bytes are random, so that no file system stores them in less.
func (c *control) tendReserve(room floor.Room) {
	var data []byte
	switch size := c.sizeOf("", msg.Reserve); {
	case size == 0 && room.Free >= room.Floor+2*reserveSize:
		data = make([]byte, reserveSize)
		_, _ = rand.Read(data)
	case size == 0 || room.Free >= reserveSize:
		return
	}
	if sealed, err := privsep.Seal(data); err == nil { // on a disk that takes nothing, all else says so
		_, _ = privsep.Call(c.proc.Parent, msg.Commit{File: msg.Reserve, Data: sealed})
	}
}

// sizeOf is 0 for a file that cannot be had.
func (c *control) sizeOf(profile string, file msg.Stored) int64 {
	f, _ := privsep.Call(c.proc.Parent, msg.Open{Profile: profile, File: file})
	defer f.File.Close()
	if info, err := f.File.Stat(); err == nil {
		return info.Size()
	}
	return 0
}

// letWrite gives the profiles that could only remove their usual policy again, if there is room.
func (c *control) letWrite(room floor.Room) {
	if room.Short() {
		return
	}
	c.disk.mu.Lock()
	defer c.disk.mu.Unlock()
	for p := range c.disk.removeOnly {
		go c.refreshNamed(p.name) // the watch must not wait for a profile that is busy
	}
	clear(c.disk.removeOnly) // of the stopped too, or the next shortage would be held against them
}

func (c *control) refreshNamed(name string) {
	if p, err := c.lock(name); err == nil {
		defer p.Unlock()
		_ = p.refresh(&config.Report{}, false) // status shows a fault
	}
}

func (a admin) showDisk(msg.ShowDisk) (limits msg.DiskLimits, err error) {
	room, err := a.room()
	limits.FloorMB = room.Floor >> 20
	a.disk.mu.Lock()
	defer a.disk.mu.Unlock()
	for _, p := range slices.SortedFunc(maps.Keys(a.disk.quotas), func(a, b *profile) int { return cmp.Compare(a.name, b.name) }) {
		if q := a.disk.quotas[p]; q.enforced && q.mb > 0 {
			limits.Quota = append(limits.Quota, p.name)
		} else {
			limits.NoQuota = append(limits.NoQuota, p.name)
		}
		if a.disk.removeOnly[p] && room.Short() {
			limits.RemoveOnly = append(limits.RemoveOnly, p.name)
		}
	}
	return limits, err
}
