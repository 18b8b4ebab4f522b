package profile

import (
	"fmt"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

// An Admin is an administrator who asks for something. Control itself acts as uid 0.
type Admin struct {
	*Set
	UID    int
	Client *privsep.Chan // nil for control itself
	Tenant bool          // it is a tenant, for whom package tenant has judged the request; UID is the worker's word
}

// Audit records an administrator's action as allowed, or as refused because of refusal.
// It returns nil only if the action may go ahead.
func (a Admin) Audit(profile string, e toaudit.Event, refusal error) error {
	e.UID = &a.UID
	if a.Tenant {
		e.Via = "worker"
	}
	e.Verdict = proto.Allow
	if refusal == nil {
		return a.Record(profile, e)
	}
	e.Verdict = proto.Deny
	e.Reason += ": " + refusal.Error()
	_ = a.Record(profile, e) // the refusal stands either way
	return refusal
}

// Event is for the daemon's log, which outlasts the profile's.
func Event(action, name, source string) toaudit.Event {
	return toaudit.Event{
		Kind:   "profile",
		Reason: action,
		Key:    fmt.Sprintf("%.64s", name),
		Value:  fmt.Sprintf("%.1024s", source),
	}
}

// Reserve records an action, stops a profile, and keeps it from being started, changed or deleted until
// release is called. The profile is not locked meanwhile, so nothing else waits on a slow
// copy. Tenants who connect are served afterwards.
func (a Admin) Reserve(name string, e toaudit.Event) (release func(), err error) {
	p, err := a.Acquire(name)
	if err != nil {
		return nil, err
	}
	defer p.Unlock()
	if err := a.Audit(name, e, nil); err != nil {
		return nil, err
	}
	if err := p.Suspend("the profile was stopped for its " + e.Reason); err != nil {
		return nil, err
	}
	p.reservedFor = e.Reason
	p.transition(evReserve)
	return func() {
		p.Lock()
		defer p.Unlock()
		p.transition(evRelease)
	}, nil
}
