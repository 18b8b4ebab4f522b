package main

import (
	"net/http"

	"hermesd/egressd/policy"
	"hermesd/egressd/refusal"
	"hermesd/egressd/why"
	"hermesd/privsep"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

func (b *sandbox) record(e toaudit.Event, v toegressd.Verdict) error {
	e.Kind = "egress"
	e.Job = b.job
	e.Verdict = v.Verdict
	e.Reason = v.Reason
	if v.Verdict != proto.Allow {
		e.Request = 0 // it has no outcome, and its repeats must be alike
	}
	return b.Record(e)
}

// admit records a verdict. The action that e describes may go ahead only if it returns nil.
func (b *sandbox) admit(e toaudit.Event, v toegressd.Verdict) *refusal.Refusal {
	if v.Verdict == proto.Deny {
		return b.refuse(e, v)
	}
	if err := b.record(e, v); err != nil {
		r := refusal.Of(http.StatusServiceUnavailable, err)
		b.notes.Add(r)
		return r
	}
	return nil
}

// refuse records a refusal, which stands whether or not it can be written. Audit counts the repeats.
func (b *sandbox) refuse(e toaudit.Event, v toegressd.Verdict) *refusal.Refusal {
	r := b.newRefusal(e, v)
	b.notes.Add(r)
	v.Verdict = proto.Deny
	_ = b.record(e, v)
	return r
}

// refuseWith is refuse for a refusal that is no verdict of the policy's.
func (b *sandbox) refuseWith(e toaudit.Event, r *refusal.Refusal) *refusal.Refusal {
	b.aim(r)
	b.notes.Add(r)
	e.Limit = r.Limit
	_ = b.record(e, policy.Deny("", "%s", r.ForLog()))
	return r
}

// fail records that something allowed did not work. That is no verdict.
func (b *sandbox) fail(e toaudit.Event, err error) *refusal.Refusal {
	r := refusal.Of(http.StatusBadGateway, err)
	b.aim(r)
	b.notes.Add(r)
	e.Credentials = nil // the record before this one has them
	_ = b.record(e, toegressd.Verdict{Reason: r.ForLog()})
	return r
}

// reportUnfilled returns what tells of a placeholder that the request of e has left unreplaced.
func (b *sandbox) reportUnfilled(e toaudit.Event) func(*refusal.Refusal) {
	return func(r *refusal.Refusal) {
		b.notes.Add(r)
		_ = b.record(e, toegressd.Verdict{Reason: r.ForLog()})
		_, _ = privsep.Call(b.Peer("worker"), toworker.Unfilled{})
	}
}

func (b *sandbox) newRefusal(e toaudit.Event, v toegressd.Verdict) *refusal.Refusal {
	r := &refusal.Refusal{Status: http.StatusForbidden, Reason: proto.Printable(v.Reason), Fix: proto.Printable(v.Fix)}
	b.aim(r)
	if e.Host != "" && e.Method == "" && v.Fix != "" && b.job == "" {
		r.Hint = "hermesctl -p " + b.profile + " why " + why.URL(policy.Target{Host: e.Host, Port: e.Port})
	}
	return r
}

// aim names the profile in the commands that a refusal suggests, which secretd may have worded.
func (b *sandbox) aim(r *refusal.Refusal) {
	r.Reason = hint.Aim(b.profile, r.Reason)
	r.Fix = hint.Aim(b.profile, r.Fix)
	r.Hint = hint.Aim(b.profile, r.Hint)
}

func (s *server) refusals(m toegressd.Refusals) ([]proto.Error, error) {
	b := s.sandboxOf(m.Sandbox)
	if b == nil {
		return nil, nil
	}
	b.awaitHangUps()
	return b.notes.Recent(m.Since, m.Succeeded), nil
}
