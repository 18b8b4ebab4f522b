// Package drain lets the turns that run come to their end, and has no new one begin, as before a
// stop or an upgrade. It runs under control's uid.
//
//	taking turns -> waiting -> ending those that are left -> drained
//
// From each of the last three, an administrator can go back to the first, unless the daemon is stopping.
package drain

import (
	"context"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

const (
	// pollInterval is how often the workers are asked how many turns they have.
	pollInterval = 200 * time.Millisecond
	// endPatience is how long a turn that has been told to end is waited for.
	endPatience = 30 * time.Second
	// answerWithin is how long the parent is left without a sign of life.
	answerWithin = 5 * time.Second
)

var errStopping = proto.Conflict.Hinted("a second SIGTERM ends the wait",
	"hermesd is stopping, and that cannot be called off")

// A Drainer holds the drain that is in force, if any.
type Drainer struct {
	profiles *profile.Set
	ordering sync.Mutex // held while a drain and its file change; take it before mu

	mu      sync.Mutex
	current *drain // nil while turns are taken
	serial  int64  // of the last rule
}

// A drain is one order to drain. A later one takes its place.
type drain struct {
	toparent.Drain
	counted bool // every worker has the rule, and Turns holds
	outcome tocontrol.Drained
	done    chan struct{} // closed once it is no longer watched
}

// New subscribes the drainer to the profiles.
func New(profiles *profile.Set) *Drainer {
	// Workers outlast a control, and remember its last serial.
	d := &Drainer{profiles: profiles, serial: time.Now().UnixNano()}
	profiles.Subscribe(profile.Hooks{
		Worker: func(_ *profile.Profile, _ *profile.Policy, m *toworker.ConfigureWorker) { m.Turns = d.rule() },
	})
	return d
}

// BeforeStop drains for the parent, which asks until the answer is true.
func (d *Drainer) BeforeStop(tochild.Drain) (drained bool, err error) {
	if !d.profiles.Ready() {
		return true, nil
	}
	select {
	case <-d.begin(d.profiles.Base().Config.DrainTimeout, true).done:
		return true, nil
	case <-time.After(answerWithin):
		return false, nil
	}
}

// Drain drains for an administrator. It goes on if that one hangs up.
func (d *Drainer) Drain(a profile.Admin, m tocontrol.Drain) (tocontrol.Drained, error) {
	timeout := d.profiles.Base().Config.DrainTimeout
	if m.Timeout != nil {
		timeout = *m.Timeout
	}
	var refusal error
	if timeout < 0 || timeout > tochild.MaxDrain {
		refusal = proto.Invalid.Errorf("a drain may wait for at most %.0f minutes", tochild.MaxDrain.Minutes())
	}
	event := toaudit.Event{Kind: "daemon", Reason: "drain", Value: timeout.String()}
	if err := a.Audit("", event, refusal); err != nil {
		return tocontrol.Drained{}, err
	}
	return d.await(a.Client.Context(), d.beginByHand(timeout))
}

// await waits for the end of a drain, or of whichever has taken its place.
func (d *Drainer) await(ctx context.Context, awaited *drain) (tocontrol.Drained, error) {
	for {
		select {
		case <-awaited.done:
		case <-ctx.Done():
			return tocontrol.Drained{}, context.Cause(ctx)
		}
		switch current := d.inForce(); {
		case current == nil:
			return tocontrol.Drained{}, proto.Cancelled.Errorf("the drain was called off")
		case current != awaited:
			awaited = current
		case current.Turns > 0:
			return current.outcome, proto.Timeout.Hinted("hermesctl top shows them, and profile stop ends them",
				"%d turns go on, though they were told to end", current.Turns)
		default:
			return current.outcome, nil
		}
	}
}

// Cancel has turns taken again.
func (d *Drainer) Cancel(a profile.Admin, _ tocontrol.CancelDrain) (proto.OK, error) {
	if err := a.Audit("", toaudit.Event{Kind: "daemon", Reason: "drain --cancel"}, nil); err != nil {
		return proto.OK{}, err
	}
	if err := d.callOff(); err != nil {
		return proto.OK{}, err
	}
	d.tellWorkers(d.rule())
	return proto.OK{}, nil
}

func (d *Drainer) forget() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current != nil && d.current.Stopping {
		return errStopping
	}
	d.current = nil
	d.profiles.Draining.Store(false)
	return nil
}

// Status is the set's, with the drain.
func (d *Drainer) Status(m toparent.Status) (toparent.Daemon, error) {
	daemon, err := d.profiles.Status(m)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current != nil && d.current.counted {
		daemon.Drain = new(d.current.Drain)
	}
	return daemon, err
}

func (d *Drainer) inForce() *drain {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.current
}

// begin puts a drain in force. Once the daemon is stopping, the deadline can only come nearer.
func (d *Drainer) begin(timeout time.Duration, stopping bool) *drain {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	next := &drain{done: make(chan struct{})}
	next.Drain = toparent.Drain{Since: now, Deadline: now.Add(timeout), Stopping: stopping}
	if old := d.current; old != nil {
		if old.Stopping && old.Deadline.Before(next.Deadline) {
			return old
		}
		if stopping && old.Deadline.Before(next.Deadline) {
			next.Deadline = old.Deadline
		}
		next.Since = old.Since
		next.Stopping = stopping || old.Stopping
		next.Turns = old.Turns
		next.counted = old.counted
	}
	d.current = next
	d.profiles.Draining.Store(true)
	go d.watch(next)
	return next
}

// watch keeps the workers told until they have no turn, or another drain or none is in force.
func (d *Drainer) watch(dr *drain) {
	defer close(dr.done)
	found := 0
	for {
		rule := d.rule()
		if d.inForce() != dr { // in this order, so that the rule is never a later drain's
			return
		}
		turns := d.tellWorkers(rule)
		if found == 0 && turns > 0 {
			found = turns
			left := max(time.Until(dr.Deadline), 0).Round(time.Second)
			log.Printf("draining: waiting up to %v for %d running turns", left, turns)
		}
		d.mu.Lock()
		dr.Turns = turns
		dr.counted = true
		if rule.Ending != "" {
			dr.outcome.Ended = max(dr.outcome.Ended, turns)
		}
		dr.outcome.Finished = max(found-dr.outcome.Ended, 0)
		d.mu.Unlock()
		if turns == 0 || rule.Ending != "" && time.Since(dr.Deadline) > endPatience {
			return
		}
		time.Sleep(pollInterval)
	}
}

// rule returns what workers are to do from now on.
func (d *Drainer) rule() toworker.TurnRule {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.serial++
	rule := toworker.TurnRule{Serial: d.serial}
	if d.current == nil {
		return rule
	}
	cause := "an administrator is draining hermesd for maintenance"
	rule.Refusal = cause + ", so it takes no new turns until that is over"
	if d.current.Stopping {
		cause = "hermesd is stopping"
		rule.Refusal = cause + ", so it takes no new turns until it is back"
	}
	if !time.Now().Before(d.current.Deadline) {
		waited := d.current.Deadline.Sub(d.current.Since).Round(time.Second)
		rule.Ending = fmt.Sprintf("%s, and has ended this turn after waiting %v for it", cause, waited)
	}
	return rule
}

// tellWorkers gives each worker a rule, and counts their turns. One that does not answer has none to finish.
func (d *Drainer) tellWorkers(rule toworker.TurnRule) int {
	var total atomic.Int64
	var wg sync.WaitGroup
	for _, p := range d.profiles.Running() {
		wg.Go(func() {
			turns, _ := privsep.Call(p.Peer("worker"), toworker.RuleTurns{Rule: rule})
			total.Add(int64(min(max(turns, 0), 1<<20)))
		})
	}
	wg.Wait()
	return int(total.Load())
}
