// Package approval shows administrators what waits for them in a profile, passes on their answers, and
// explains egress verdicts. It runs under control's uid.
package approval

import (
	"errors"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/lib/allowlist"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

// List returns the connections and the commands that wait, the oldest first.
func List(a profile.Admin, m toegressd.ListApprovals) ([]toegressd.Approval, error) {
	p, err := a.Acquire(m.Profile)
	if err != nil {
		return nil, err
	}
	p.Unlock()
	list := []toegressd.Approval{}
	for _, role := range []string{"egressd", "worker"} {
		part, err := privsep.Call(p.Peer(role), m)
		if err != nil && !errors.Is(err, privsep.ErrGone) {
			return nil, err
		}
		list = append(list, part...)
	}
	slices.SortStableFunc(list, func(a, b toegressd.Approval) int { return a.Since.Compare(b.Since) })
	return list, nil
}

// Answer settles one of them.
func Answer(a profile.Admin, m toegressd.Answer) (proto.OK, error) {
	if !slices.Contains([]string{toegressd.Once, toegressd.Session, toegressd.Always, proto.Deny}, m.Choice) {
		return proto.OK{}, proto.Invalid.Errorf("%.20q is not once, session or always", m.Choice)
	}
	list, err := List(a, toegressd.ListApprovals{Profile: m.Profile})
	if err != nil {
		return proto.OK{}, err
	}
	i := slices.IndexFunc(list, func(q toegressd.Approval) bool { return strings.EqualFold(q.ID, m.ID) })
	if i < 0 {
		return proto.OK{}, proto.NotFound.Hinted("hermesctl -p "+m.Profile+" approvals",
			"%s: no approval %.20q waits", m.Profile, m.ID)
	}
	m.ID = list[i].ID
	if list[i].Host == "" {
		return proto.OK{}, answerCommand(a, m, list[i])
	}
	e := toaudit.Event{Kind: "approval", Host: list[i].Host, Port: list[i].Port, Reason: m.ID + ": " + m.Choice}
	switch m.Choice {
	case toegressd.Always: // the new policy settles the question
		return proto.OK{}, allowHost(a, m.Profile, e)
	case proto.Deny:
		e.UID = &a.UID
		e.Verdict = proto.Deny
		_ = a.Record(m.Profile, e) // the refusal stands either way
	default:
		if err := a.Audit(m.Profile, e, nil); err != nil {
			return proto.OK{}, err
		}
	}
	return privsep.Call(a.Proc.PeerOf(m.Profile, "egressd"), m)
}

// allowHost adds the host and port of e to the profile's egress.allow.
func allowHost(a profile.Admin, name string, e toaudit.Event) error {
	e.Key = "egress.allow"
	e.Value = hostpattern.Pattern{Host: e.Host, Port: e.Port}.String()
	_, _, err := a.Change(name, e, func(b profile.Base, f *store.Files) error {
		return a.AddToList(b, name, f, e.Key, e.Value)
	})
	return err
}

// answerCommand passes on an administrator's answer, which the worker records.
func answerCommand(a profile.Admin, m toegressd.Answer, q toegressd.Approval) error {
	if m.Choice == toegressd.Always {
		return allowCommand(a, m.Profile, q) // the new policy settles the question
	}
	answer := toworker.AnswerCommand{ID: m.ID, Choice: m.Choice, UID: a.UID}
	_, err := privsep.Call(a.Proc.PeerOf(m.Profile, "worker"), answer)
	return err
}

// allowCommand adds to command_allowlist the very text that the administrator was shown.
func allowCommand(a profile.Admin, name string, q toegressd.Approval) error {
	const key = "command_allowlist"
	entry := allowlist.Entry(q.Command)
	e := toaudit.Event{
		Kind:     "approval",
		Reason:   q.ID + ": " + toegressd.Always,
		Key:      key,
		Value:    entry,
		Session:  q.Session,
		Turn:     q.Turn,
		ToolCall: q.ToolCall,
	}
	_, _, err := a.Change(name, e, func(b profile.Base, f *store.Files) error {
		if !q.Listable {
			return errors.New("it cannot go in command_allowlist, as it holds a secret, " +
				"is no command or was flagged by tirith; approve it once or for the session")
		}
		return a.AddToList(b, name, f, key, entry)
	})
	return err
}

// Why asks the process that enforces the policy, so that the answer cannot differ from it.
func Why(a profile.Admin, m toegressd.Why) (toegressd.Explained, error) {
	egressd, done, err := a.Child(m.Profile, "egressd")
	if err != nil {
		return toegressd.Explained{}, err
	}
	defer done()
	return privsep.Call(egressd, m)
}
