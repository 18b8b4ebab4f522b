// Package approval keeps the questions that wait for a person, and what people have granted.
//
// Whoever needs an answer opens a [Ticket] and waits on it. An answer reaches that ticket alone,
// and there is no state but the book's, so concurrent requests cannot take each other's.
//
// It runs in the worker, as the profile's uid.
package approval

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
)

const (
	// MaxOpen caps the questions that wait, and MaxOpenBytes their text, so that one message lists them all.
	MaxOpen      = 256
	MaxOpenBytes = 512 << 10
	// maxGrants caps what is remembered for sessions. The oldest is asked about again.
	maxGrants = 4096
)

// A Subject stands for exactly what is asked, with nothing masked.
type Subject [sha256.Size]byte

// About returns the Subject that is made of parts.
func About(parts ...string) Subject { return sha256.Sum256(fmt.Appendf(nil, "%q", parts)) }

// An Answer is a person's choice.
type Answer struct {
	Choice string // toegressd.Once, Session, Always or Deny
	UID    *int
	By     string
}

// A Ticket is an open question.
type Ticket struct {
	toegressd.Approval
	// Answered receives the one answer.
	Answered chan Answer
	subject  Subject
}

type grant struct {
	session string
	subject Subject
}

// A Book is ready for use.
type Book struct {
	mu     sync.Mutex
	open   []*Ticket // the oldest first
	grants []grant
}

// Open gives a question its id, and lists it until it is answered or closed.
func (b *Book) Open(a toegressd.Approval, subject Subject) (*Ticket, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := len(a.Command) + len(a.Dir)
	for _, t := range b.open {
		size += len(t.Command) + len(t.Dir)
	}
	if len(b.open) == MaxOpen || size > MaxOpenBytes {
		const format = "no more can wait for approval: the limit is %d commands, or %d KB"
		return nil, proto.Limit.Errorf(format, MaxOpen, MaxOpenBytes>>10)
	}
	// A random id cannot come to mean another command between listing and answering.
	a.ID = strings.ToLower(rand.Text()[:8])
	a.Waiting = 1
	t := &Ticket{a, make(chan Answer, 1), subject}
	b.open = append(b.open, t)
	return t, nil
}

// Close withdraws a question. It reports false if the question has been answered.
func (b *Book) Close(t *Ticket) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.open)
	b.open = slices.DeleteFunc(b.open, func(other *Ticket) bool { return other == t })
	return len(b.open) < before
}

// List returns the open questions that someone may see.
func (b *Book) List(may func(toegressd.Approval) bool) []toegressd.Approval {
	b.mu.Lock()
	defer b.mu.Unlock()
	list := []toegressd.Approval{}
	for _, t := range b.open {
		if may(t.Approval) {
			list = append(list, t.Approval)
		}
	}
	return list
}

// ErrNotWaiting is also the answer to someone who may not see the question.
var ErrNotWaiting = proto.NotFound.Errorf("no such approval waits")

// Answer settles a question.
func (b *Book) Answer(id string, answer Answer, may func(toegressd.Approval) bool) error {
	if !slices.Contains([]string{toegressd.Once, toegressd.Session, toegressd.Always, proto.Deny}, answer.Choice) {
		return proto.Invalid.Errorf("%.20q is not once, session, always or deny", answer.Choice)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.IndexFunc(b.open, func(t *Ticket) bool { return strings.EqualFold(t.ID, id) && may(t.Approval) })
	if at < 0 {
		return fmt.Errorf("%.20q: %w", id, ErrNotWaiting)
	}
	t := b.open[at]
	if answer.Choice == toegressd.Session && t.Session != "" {
		b.grants = append(b.grants[max(len(b.grants)-maxGrants+1, 0):], grant{t.Session, t.subject})
	}
	b.open = slices.Delete(b.open, at, at+1)
	t.Answered <- answer
	return nil
}

// Granted reports whether a session has had the subject approved for as long as it lasts.
func (b *Book) Granted(session string, subject Subject) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Contains(b.grants, grant{session, subject})
}

// Forget drops what a session was granted.
func (b *Book) Forget(session string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.grants = slices.DeleteFunc(b.grants, func(g grant) bool { return g.session == session })
}
