package profile

import (
	"errors"
	"log"
	"os"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

// Attach starts a profile for an administrator, and hands the connection to its worker.
func (a Admin) Attach(m tocontrol.Attach) (proto.OK, error) {
	defer m.Channel.Close()
	p, err := a.Acquire(m.Profile)
	if err != nil {
		return proto.OK{}, err
	}
	defer p.Unlock()
	if err := p.Run(); err != nil {
		return proto.OK{}, a.Audit(p.Name, toaudit.Event{Kind: "profile", Reason: "start"}, err)
	}
	return proto.OK{}, privsep.Send(p.worker, toworker.Admit{UID: a.UID, Channel: m.Channel})
}

// Wake starts a profile for a tenant, or after a crash.
func (s *Set) Wake(m tochild.Wake) (proto.OK, error) {
	defer m.Listener.Close()
	p, err := s.Acquire(m.Profile)
	if err != nil {
		return proto.OK{}, err
	}
	defer p.Unlock()
	if m.Resume && p.atRest() {
		return proto.OK{}, nil
	}
	p.transition(evWake)
	p.waiting = m.Listener
	fault := p.Run()
	p.waiting = nil
	if fault == nil {
		return proto.OK{}, nil
	}
	log.Printf("%s: %v", p.Name, fault)
	turnAway(m.Listener, p.Name, "the profile cannot start: "+fault.Error())
	return proto.OK{}, nil
}

// turnAway tells those who wait on a profile's socket why no worker takes them. Nothing that they send is read.
func turnAway(listener *os.File, profile, why string) {
	for {
		conn, err := privsep.Accept(listener)
		if err != nil {
			return
		}
		tenant := privsep.NewChan(conn, "tenant", profile)
		_ = privsep.Send(tenant, proto.Error{Text: why, Code: proto.Unavailable})
		time.AfterFunc(time.Second, tenant.Close) // after it has had time to send and then read
	}
}

// Idle stops a profile whose worker has had nothing to do.
func (s *Set) Idle(worker *privsep.Chan, _ tocontrol.Idle) {
	go s.stopIfIdle(worker) // which calls the worker, whose channel waits for this note
}

// stopIfIdle returns once the worker's profile has stopped, or has shown that it has work.
func (s *Set) stopIfIdle(worker *privsep.Chan) {
	p, err := s.Acquire(worker.Profile)
	if err != nil {
		return
	}
	defer p.Unlock()
	if p.asked.Load() > 0 { // the worker will say so again
		return
	}
	// Under the lock no client is admitted, so the worker's answer holds.
	if retired, err := privsep.Call(worker, toworker.Retire{}); err == nil && retired {
		_ = s.Record(p.Name, toaudit.Event{Kind: "profile", Reason: "stopped when idle"})
		if err := p.stopDrained(evStop); err != nil {
			log.Printf("%s: %v", p.Name, err)
		}
	}
}

// Child starts a profile if need be, and returns the channel to one of its children. It
// leaves the profile unlocked, so that a slow answer holds up nothing else, but until done is
// called the profile is not idle.
func (s *Set) Child(name, role string) (child *privsep.Chan, done func(), err error) {
	p, err := s.Acquire(name)
	if err != nil {
		return nil, nil, err
	}
	defer p.Unlock()
	if err := p.Run(); err != nil {
		return nil, nil, err
	}
	p.asked.Add(1)
	return p.Peer(role), func() { p.asked.Add(-1) }, nil
}

// ErrBusy is why a profile cannot be roused just now.
var ErrBusy = proto.Unavailable.Errorf("it is being imported, control is starting, or hermesd is draining")

// ErrBarred is in the error for a profile that a feature keeps from being roused, until somebody acts.
var ErrBarred = errors.New("it takes no unattended work")

// Rouse starts a profile for work that no client waits for, and returns its worker.
func (s *Set) Rouse(name string) (*privsep.Chan, error) {
	if !s.Ready() || s.Draining.Load() {
		return nil, ErrBusy
	}
	if err := s.barred(name); err != nil {
		return nil, err
	}
	p, err := s.Acquire(name)
	if err != nil && s.Find(name) != nil {
		return nil, ErrBusy
	}
	if err != nil {
		return nil, err
	}
	defer p.Unlock()
	err = p.Run()
	return p.worker, err
}

func (s *Set) barred(name string) error {
	p := s.Find(name)
	for _, h := range s.subscribers {
		if p == nil || h.Barred == nil {
			continue
		}
		if err := h.Barred(p); err != nil {
			return err
		}
	}
	return nil
}

// BorrowWorker returns a profile's worker. If it had to be started, done stops it unless it
// has found other work, so that a look at every profile does not leave them all running.
func (s *Set) BorrowWorker(name string) (worker *privsep.Chan, done func(), err error) {
	p, err := s.Acquire(name)
	if err != nil {
		return nil, nil, err
	}
	defer p.Unlock()
	stopped := p.Peer("worker").Gone()
	if err := p.Run(); err != nil {
		return nil, nil, err
	}
	worker = p.worker
	return worker, func() {
		if stopped {
			s.stopIfIdle(worker)
		}
	}, nil
}
