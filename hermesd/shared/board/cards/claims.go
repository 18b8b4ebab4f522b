package cards

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
)

// How long a claim lasts unless it is renewed.
const (
	DefaultLease = 15 * time.Minute
	MaxLease     = 24 * time.Hour
)

const (
	// dispatcher is the author of what nobody asked for. No profile can have the name.
	dispatcher = "(dispatcher)"
	// maxInterruptions stops a card that brings down whoever takes it.
	maxInterruptions = 5
)

// ErrStale is the answer to whoever has lost a claim.
var ErrStale = errors.New("the claim on the task has expired or been taken back")

// A Claim is the sole right to work on a card.
type Claim struct{ Card, Lock, Profile string }

// An Ending is what came of a claim.
type Ending struct {
	toboard.CardOutcome
	FailureLimit int       // unless the card has its own
	At           time.Time // when the turn ended, if it has had to wait for the disk since
}

// Interrupted is the ending of a turn that did not get its chance.
func Interrupted(why string) Ending {
	return Ending{CardOutcome: toboard.CardOutcome{Failure: why, Interrupted: true}}
}

func (e *edit) holds(lock string) bool { return e.held(lock, e.now) }

func (e *edit) held(lock string, at int64) bool {
	const query = "SELECT count(*) FROM tasks WHERE claim_lock = ? AND claim_lock != '' AND claim_expires > ?"
	return e.number(query, lock, at) == 1
}

func (e *edit) owns(lock, id string) bool {
	return e.number("SELECT count(*) FROM tasks WHERE id = ? AND claim_lock = ? AND claim_lock != ''", id, lock) == 1
}

// renew rounds up, so that a claim never lasts less than its lease.
func (e *edit) renew(id string, lease time.Duration) {
	e.exec("UPDATE tasks SET claim_expires = ? WHERE id = ?", e.now+int64(lease.Seconds())+1, id)
}

// revoke makes a claim stale. The card stays claimed until it is released.
func (e *edit) revoke(id string) { e.exec("UPDATE tasks SET claim_expires = 0 WHERE id = ?", id) }

func (e *edit) claim(c toboard.Card, profile string, lease time.Duration) Claim {
	claim := Claim{Card: c.ID, Lock: strings.ToLower(rand.Text()), Profile: profile}
	e.requireOr(proto.Conflict, c.Status == toboard.CardReady, "cannot claim %s: its status is %s", c.ID, c.Status)
	claimed := e.ids(`UPDATE tasks
		SET status = 'running', claim_lock = ?, claim_profile = ?, current_run_id = current_run_id + 1,
			started_at = iif(started_at, started_at, ?)
		WHERE id = ? AND claim_lock = '' RETURNING id`, claim.Lock, profile, e.now, c.ID)
	e.requireOr(proto.Conflict, claimed != nil, "cannot claim %s: its last turn is still ending", c.ID)
	e.renew(c.ID, lease)
	e.event(c.ID, "claimed", profile)
	return claim
}

// Dispatch claims a card for a turn of profile's.
func (s *Store) Dispatch(id, profile string) (claim Claim, err error) {
	err = s.edit(dispatcher, func(e *edit) { claim = e.claim(e.card(id), profile, DefaultLease) })
	return claim, err
}

// Brief renews a claim, and returns all that its turn is told.
func (s *Store) Brief(claim Claim, lease time.Duration) (c toboard.Card, err error) {
	err = s.edit(dispatcher, func(e *edit) {
		e.requireOr(proto.Conflict, e.holds(claim.Lock), "%w", ErrStale)
		e.renew(claim.Card, lease)
		c = e.withDetails(claim.Card)
	})
	c.Claim = claim.Lock
	return c, err
}

// Holds returns an error unless a claim is good.
func (s *Store) Holds(claim Claim) error {
	return s.edit(dispatcher, func(e *edit) { e.requireOr(proto.Conflict, e.holds(claim.Lock), "%w", ErrStale) })
}

// Release ends a claim, whose turn must be over. A card that is still running is then done,
// blocked, or waits for another try.
func (s *Store) Release(claim Claim, end Ending) error {
	return s.edit(dispatcher, func(e *edit) {
		e.release(claim, end)
		e.updateWaiting()
	})
}

func (e *edit) release(claim Claim, end Ending) {
	if !e.owns(claim.Lock, claim.Card) {
		return
	}
	if !e.held(claim.Lock, cmp.Or(end.At, time.Unix(e.now, 0)).Unix()) && !end.Interrupted {
		end = Interrupted(ErrStale.Error())
	}
	c := e.card(claim.Card)
	e.exec("UPDATE tasks SET claim_lock = '', claim_profile = '', claim_expires = 0 WHERE id = ?", c.ID)
	if c.Status != toboard.CardRunning {
		return
	}
	if end.Failure == "" {
		e.finish(c.ID, moves["complete"], display.Clip(end.Answer, toboard.MaxCardText))
		return
	}
	kind := "failed"
	column := "consecutive_failures"
	limit := cmp.Or(c.MaxRetries, end.FailureLimit)
	if end.Interrupted {
		kind = "interrupted"
		column = "interruptions"
		limit = maxInterruptions
	}
	count := e.number(fmt.Sprintf("UPDATE tasks SET %[1]s = %[1]s + 1 WHERE id = ? RETURNING %[1]s", column), c.ID)
	if e.err != nil { // there is no count to reckon a wait from
		return
	}
	if count >= int64(limit) {
		reason := fmt.Sprintf("%s, on try %d of %d: %s", kind, count, limit, end.Failure)
		e.finish(c.ID, move{to: toboard.CardBlocked, event: "gave_up"}, reason)
		return
	}
	e.finish(c.ID, move{to: toboard.CardReady, event: kind}, end.Failure)
	wait := int64(1) << min(count-1, 8) // seconds; the card keeps its count, so that a restart does not reset this
	e.exec("UPDATE tasks SET scheduled_at = ? WHERE id = ?", e.now+wait, c.ID)
}

func (e *edit) claims(where string, args ...any) []Claim {
	return rows(e, func(c *Claim) []any { return []any{&c.Card, &c.Lock, &c.Profile} },
		"SELECT id, claim_lock, claim_profile FROM tasks WHERE "+where, args...)
}

// Survey does what the time calls for. It returns the claims that may have a turn, and by
// assignee the card that should run next.
func (s *Store) Survey(now time.Time) (turns []Claim, next map[string]string, err error) {
	next = map[string]string{}
	err = s.edit(dispatcher, func(e *edit) {
		e.now = now.Unix()
		for _, claim := range e.claims("claim_lock != '' AND claim_profile = '' AND claim_expires <= ?", e.now) {
			e.release(claim, Interrupted(ErrStale.Error()))
		}
		e.updateWaiting()
		turns = e.claims("claim_lock != '' AND claim_profile != ''")
		ready := rows(e, func(c *toboard.Card) []any { return []any{&c.ID, &c.Assignee} },
			`SELECT id, assignee FROM tasks WHERE status = 'ready' AND assignee != '' AND claim_lock = ''
			ORDER BY -priority, rowid`)
		for _, c := range ready {
			next[c.Assignee] = cmp.Or(next[c.Assignee], c.ID)
		}
	})
	return turns, next, err
}

// Due returns the first time after a survey at which a claim expires or a card's wait is
// over. It is zero if there is none.
func (s *Store) Due(surveyed time.Time) (due time.Time, err error) {
	var at *int64
	const query = `SELECT min(at) FROM (SELECT scheduled_at AS at FROM tasks WHERE status = 'scheduled'
		UNION ALL SELECT claim_expires FROM tasks WHERE claim_lock != '' AND claim_expires > ?)`
	err = s.db.QueryRow(query, surveyed.Unix()).Scan(&at)
	if at != nil {
		due = time.Unix(*at, 0)
	}
	return due, err
}
