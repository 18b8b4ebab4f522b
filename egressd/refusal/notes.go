package refusal

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"hermesd/egressd/policy"
	"hermesd/privsep/proto"
)

const (
	maxNotes  = 64  // distinct refusals that a sandbox remembers
	maxShown  = 5   // of those, that a command is told
	maxServed = 512 // visits that a sandbox remembers
)

// Notes is a sandbox's latest refusals, oldest first, for the worker to show when a command fails.
type Notes struct {
	mu     sync.Mutex
	list   []note
	served map[visit]time.Time // when each last had a request
}

// A visit is the requests of one command to a host. Command 0 stands for every command.
type visit struct {
	target  policy.Target
	command int
}

type note struct {
	Refusal
	last time.Time
}

// Add remembers r, in place of an earlier refusal for the same reason.
func (n *Notes) Add(r *Refusal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.list = slices.DeleteFunc(n.list, func(old note) bool {
		return cmp.Or(old.Subject, old.Reason) == cmp.Or(r.Subject, r.Reason)
	})
	if len(n.list) == maxNotes {
		n.list = slices.Delete(n.list, 0, 1)
	}
	n.list = append(n.list, note{*r, time.Now()})
}

// Recent returns what a command that began at since is told. If it has succeeded, that is only the warnings.
func (n *Notes) Recent(since time.Time, succeeded bool) (recent []proto.Error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range n.list {
		if !r.last.Before(since) && (r.Unfilled || r.Spending || !succeeded) {
			recent = append(recent, proto.Error{Text: r.Reason, Code: proto.Denied, Hint: cmp.Or(r.Hint, r.Fix)})
		}
	}
	return recent[max(0, len(recent)-maxShown):]
}

// NoteServed remembers that a request to t has been read. Its command is 0 if that is not known.
func (n *Notes) NoteServed(t policy.Target, command int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.served == nil || len(n.served) > maxServed {
		n.served = map[visit]time.Time{}
	}
	now := time.Now()
	n.served[visit{t, 0}] = now
	n.served[visit{t, command}] = now
}

// ServedSince reports whether a request to t has been read after that time.
func (n *Notes) ServedSince(t policy.Target, since time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.served[visit{t, 0}].After(since)
}

// HasServed reports whether a command's request to t has been read. If the command is not known,
// any request of the last minute counts.
func (n *Notes) HasServed(t policy.Target, command int) bool {
	if command == 0 {
		return n.ServedSince(t, time.Now().Add(-time.Minute))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return !n.served[visit{t, command}].IsZero()
}
