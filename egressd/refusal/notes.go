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
	maxServed = 256 // hosts that a sandbox remembers the latest request to
)

// Notes is a sandbox's latest refusals, oldest first, for the worker to show when a command fails.
type Notes struct {
	mu     sync.Mutex
	list   []note
	served map[policy.Target]time.Time // when each last had a request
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

// NoteServed remembers that a request to t has been read.
func (n *Notes) NoteServed(t policy.Target) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.served == nil || len(n.served) > maxServed {
		n.served = map[policy.Target]time.Time{}
	}
	n.served[t] = time.Now()
}

// ServedSince reports whether a request to t has been read after that time.
func (n *Notes) ServedSince(t policy.Target, since time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.served[t].After(since)
}
