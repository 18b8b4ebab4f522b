package disk

import (
	"fmt"
	"log"
	"sync"
	"time"

	"hermesd/hermesd/shared/control/disk/floor"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/diskspace"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosandboxd"
)

const (
	// maxMeasurements is how many profiles are measured at once.
	maxMeasurements = 8
	// reservePatience is how long the reserve waits for a measurement. A large tree can take minutes.
	reservePatience = 5 * time.Second
	// fileClockLag allows for a file's time, which comes from a coarser clock than control's.
	fileClockLag = 50 * time.Millisecond
)

// readGrowing leaves out the keys, which take no room to speak of.
var readGrowing = toparent.TreeAccess{AllBut: true, Dirs: []string{"secretd"}}

// A growthWatch has each running profile measured as the disk loses room. Each is measured
// apart, so that a large tree delays no verdict but its own.
type growthWatch struct {
	slots chan struct{} // holds one for each measurement

	mu       sync.Mutex
	accounts map[*profile.Profile]*account
	hadFloor time.Time // when the disk was last seen with its floor
}

type account struct {
	floor.Account
	firstDue  time.Time // when it is measured, though no room has been lost
	measuring time.Time // when the measurement in progress began; zero if there is none
}

// begin is for a disk that is short already: nothing is known of what happened earlier.
func (w *growthWatch) begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hadFloor = time.Now().Add(-fileClockLag)
}

func (w *growthWatch) forget(p *profile.Profile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.accounts, p)
}

// aboutToJudge reports whether a measurement has lately begun.
func (w *growthWatch) aboutToJudge() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.accounts {
		if time.Since(a.measuring) < reservePatience {
			return true
		}
	}
	return false
}

// followGrowth begins the measurements that are due. The disk had this room at the given time.
func (g *Guard) followGrowth(running []*profile.Profile, room diskspace.Room, at time.Time) {
	w := &g.growth
	w.mu.Lock()
	defer w.mu.Unlock()
	if !room.Short() {
		w.hadFloor = at.Add(-fileClockLag)
	}
	for _, p := range running {
		a := w.accounts[p]
		if a == nil {
			// Not at once, so that the profile's start pays nothing for it.
			a = &account{Account: floor.Open(room), firstDue: at.Add(floor.Reach(room))}
			w.accounts[p] = a
		}
		due := a.Look(room) || !a.Weighed() && at.After(a.firstDue)
		if due && a.measuring.IsZero() {
			a.measuring = at
			go g.judgeGrowth(p, a, room, w.hadFloor)
		}
	}
}

// judgeGrowth measures a profile, and stops it if it has grown too much since the disk had its floor.
func (g *Guard) judgeGrowth(p *profile.Profile, a *account, before diskspace.Room, hadFloor time.Time) {
	w := &g.growth
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		a.measuring = time.Time{}
	}()
	w.slots <- struct{}{}
	weight, logSize, err := g.usage(p, tohelper.Weigh{Since: hadFloor, PerFile: before.PerFile})
	<-w.slots
	var after diskspace.Room
	if err == nil {
		after, err = g.Room()
	}
	if err != nil {
		if p.Alive() {
			log.Printf("%s: cannot be weighed: %v", p.Name, err)
			time.Sleep(time.Second) // it is still due
		}
		return
	}
	w.mu.Lock()
	growth := a.Enter(weight, before, after)
	tooMuch := growth > floor.Allowance(after)
	if tooMuch {
		a.Stopped()
	}
	w.mu.Unlock()
	if tooMuch {
		g.stopForRoom(p.Name, fmt.Sprintf("stopped, because the disk has %d MB free, less than daemon.min_free, "+
			"and it grew by %d MB; it takes %d MB, of which its audit log is %d MB; "+
			"remove files with hermesctl -p %s exec -- rm -r PATH",
			after.Free>>20, growth>>20, weight.Total>>20, logSize>>20, p.Name))
	}
}

// usage adds up all that is on the disk because of a running profile.
func (g *Guard) usage(p *profile.Profile, m tohelper.Weigh) (sum tosandboxd.Weight, logSize int64, err error) {
	tree, err := helper.StartTree(g.profiles.Proc.Parent, p.Name, readGrowing)
	if err != nil {
		return sum, 0, err
	}
	defer tree.Close()
	files, err := helper.Await(tree, m)
	if err != nil {
		return sum, 0, err
	}
	outside, err := helper.Await(p.Peer("sandboxd"), tosandboxd.WeighOutside{Since: m.Since, PerFile: m.PerFile})
	if err != nil {
		return sum, 0, err
	}
	logs, err := g.logs.Usage(p.Name, m.Since)
	if err != nil {
		return sum, 0, err
	}
	// While audit is away nothing is stored, and the files must be judged all the same.
	stored, _ := privsep.Call(g.profiles.Proc.Peer("audit"), toaudit.CountStored{Profile: p.Name})
	boards := tosandboxd.Weight{Total: stored, Changed: stored}
	if logs.Changed == 0 && !g.runsCommands(p) { // so it is another program that writes in its mounts
		outside.Mounts.Changed = 0
	}
	for _, part := range []tosandboxd.Weight{files, outside.Unlinked, outside.Mounts, logs, boards} {
		sum.Total += part.Total
		sum.Changed += part.Changed
	}
	return sum, logs.Total, nil
}

// runsCommands reports whether any process is in the profile's sandboxes, or may be.
func (g *Guard) runsCommands(p *profile.Profile) bool {
	daemon, _ := privsep.Call(g.profiles.Proc.Parent, toparent.Status{Usage: true})
	for _, status := range daemon.Profiles {
		if status.Name == p.Name && status.Usage != nil {
			return status.Usage.Tasks > 0
		}
	}
	return true
}

// stopForRoom stops a profile, and holds it. It starts again when it is wanted, but cannot write.
func (g *Guard) stopForRoom(name, reason string) {
	g.setHold(name, true) // first, so that it holds even if control ends during the stop
	log.Printf("%s: %s", name, reason)
	p := g.profiles.Find(name)
	if p == nil {
		return
	}
	// Not Acquire, which refuses a profile that is being cloned, though that one runs on.
	p.Lock()
	defer p.Unlock()
	if p.Deleted() {
		return
	}
	if err := p.Halt("the profile kept growing while the disk had less room than daemon.min_free"); err != nil {
		log.Printf("%s: %v", name, err)
	}
	g.tendReserve(true)
	// The hold and the records may each have needed the reserve. If they fail even so, Watch tries again.
	g.PublishHolds()
	g.unwritten.add(name, toaudit.Event{Kind: "profile", Reason: reason}, toaudit.Event{
		Kind: toaudit.LimitKind, Key: string(toaudit.DiskLimit),
		Reason: "out of disk space: the profile was stopped at the limit of daemon.min_free",
	})
	g.writeRecords()
}
