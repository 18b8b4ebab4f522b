// Package auditlog lets administrators read, rotate and verify the audit logs, and runs under control's uid.
// Only the audit process writes them.
package auditlog

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosandboxd"
)

// Logs are the daemon's audit log and each profile's.
type Logs struct {
	profiles *profile.Set
	rebased  chan struct{} // tells Tend of a new base
	spans    spans
}

// New subscribes the logs to the profiles.
func New(profiles *profile.Set) *Logs {
	l := &Logs{profiles: profiles, rebased: make(chan struct{}, 1)}
	profiles.Subscribe(profile.Hooks{Rebased: func() {
		select {
		case l.rebased <- struct{}{}:
		default:
		}
	}})
	return l
}

// NextPart opens the next file of a log for a reader.
func (l *Logs) NextPart(m tocontrol.NextPart) (tocontrol.OpenPart, error) {
	open := func(file proto.Stored) (proto.File, error) {
		return privsep.Call(l.profiles.Proc.Parent, toparent.Open{Profile: m.Profile, File: file})
	}
	if m.After == 0 {
		l.flushLog(m.Profile)
	}
	// The current file first: if it is rotated meanwhile, it is then among the parts.
	current, err := open(proto.AuditLog)
	if err != nil {
		return tocontrol.OpenPart{}, err
	}
	reply := tocontrol.OpenPart{Current: true, File: current.File}
	parts, err := l.listParts(m.Profile)
	if len(parts) > 0 {
		reply.Last = parts[len(parts)-1].Last
	}
	for _, part := range wantedParts(parts, m) {
		var f *os.File
		f, err = l.spans.openIfWanted(m, part, func() (proto.File, error) { return open(proto.PartFile(part.Last)) })
		if err != nil || f != nil {
			current.File.Close()
			return tocontrol.OpenPart{Last: part.Last, File: f}, err
		}
	}
	if err != nil {
		current.File.Close()
		return tocontrol.OpenPart{}, err
	}
	return reply, nil
}

// wantedParts drops the parts that cannot hold what m asks for.
func wantedParts(parts []proto.Part, m tocontrol.NextPart) []proto.Part {
	if m.Newest != nil && len(parts) > 0 {
		m.After = max(m.After, parts[len(parts)-1].Last-*m.Newest)
	}
	// A file's time comes from a coarser clock than a record's.
	since := m.Since.Add(-time.Minute)
	return slices.DeleteFunc(parts, func(p proto.Part) bool { return p.Last <= m.After || p.Modified.Before(since) })
}

// listParts returns the rotated parts of a log, oldest first.
func (l *Logs) listParts(profile string) (parts []proto.Part, err error) {
	index, err := privsep.Call(l.profiles.Proc.Parent, toparent.Open{Profile: profile, File: proto.AuditParts})
	if index.File == nil {
		return nil, err
	}
	defer index.File.Close()
	err = json.NewDecoder(index.File).Decode(&parts)
	return parts, err
}

// flushLog has the counts of repeated refusals written, for a reader who is about to begin.
// A log can be read without audit, so it waits only briefly.
func (l *Logs) flushLog(profile string) {
	brief, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = privsep.CallContext(brief, l.profiles.Proc.Peer("audit"), toaudit.FlushLog{Profile: profile})
}

// Usage returns the room that a log and the usage ledger take.
func (l *Logs) Usage(profile string, since time.Time) (w tosandboxd.Weight, err error) {
	// In this order, a file that is rotated meanwhile is missed for once, and not counted twice.
	parts, err := l.listParts(profile)
	size, modified := l.profiles.Stat(profile, proto.AuditLog)
	parts = append(parts, proto.Part{Size: size, Modified: modified})
	size, modified = l.profiles.Stat(profile, proto.UsageLedger)
	for _, part := range append(parts, proto.Part{Size: size, Modified: modified}) {
		w.Total += part.Size
		if part.Modified.After(since) {
			w.Changed += part.Size
		}
	}
	return w, err
}
