package drain

import (
	"encoding/json"
	"log"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

const orderVersion = 1

// An order is the file [proto.DrainOrder]. The file is empty once the drain is called off.
type order struct {
	Version  int       `json:"version"`
	Started  time.Time `json:"started"` // the daemon's start, since a drain ends with the daemon
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"`
}

// Recall puts back the drain that an earlier control of this daemon was given. Call it before any worker
// gets its policy, and call resume once they all have.
func (d *Drainer) Recall() (resume func()) {
	var o order
	if err := d.profiles.ReadJSON("", proto.DrainOrder, orderVersion, &o); err != nil {
		log.Printf("warning: %v; if hermesd was draining, run hermesctl drain again", err)
		return func() {}
	}
	if o.Version == 0 || !o.Started.Equal(d.daemonStart()) {
		return func() {}
	}
	recalled := &drain{Drain: toparent.Drain{Since: o.Since, Deadline: o.Deadline}, done: make(chan struct{})}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.current = recalled
	d.profiles.Draining.Store(true)
	return func() { go d.watch(recalled) }
}

func (d *Drainer) daemonStart() time.Time {
	daemon, _ := privsep.Call(d.profiles.Proc.Parent, toparent.Status{}) // without the parent, control ends
	return daemon.Started
}

// beginByHand stores an administrator's drain, and puts it in force.
func (d *Drainer) beginByHand(timeout time.Duration) *drain {
	d.ordering.Lock()
	defer d.ordering.Unlock()
	now := time.Now()
	o := order{Version: orderVersion, Started: d.daemonStart(), Since: now, Deadline: now.Add(timeout)}
	if old := d.inForce(); old != nil {
		o.Since = old.Since
	}
	data, _ := json.Marshal(o) // its times are of this century
	d.storeOrder(append(data, '\n'))
	return d.begin(timeout, false)
}

// callOff ends the drain, and empties its file.
func (d *Drainer) callOff() error {
	d.ordering.Lock()
	defer d.ordering.Unlock()
	if err := d.forget(); err != nil {
		return err
	}
	d.storeOrder(nil)
	return nil
}

// storeOrder only logs a failure, since a full disk may be the reason for the drain.
func (d *Drainer) storeOrder(data []byte) {
	if err := d.profiles.Commit("", proto.DrainOrder, data); err != nil {
		log.Printf("warning: %v; if control restarts, check the drain with hermesctl status", err)
	}
}
