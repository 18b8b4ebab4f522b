// Package pairing keeps one profile's pending requests to be let in, and guards their codes
// against guessing. Who has been approved is not its business: that list is root's.
//
// It runs in the worker, as the profile's uid.
package pairing

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"hermesd/privsep/lib/database"
	"hermesd/privsep/lib/randomid"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// The figures are Hermes Agent's. There a request counts towards maxPending for all its life, which lets
// three strangers keep everybody out.
const (
	Lifetime    = time.Hour
	interval    = 10 * time.Minute // between two codes for one user
	maxPending  = 3                // for each platform
	countsFor   = time.Minute      // how long a request counts towards maxPending
	maxFailures = 5
	lockout     = time.Hour

	codeLength = 8
	alphabet   = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789" // 32, so a byte picks one evenly
	idLength   = 16
)

const schema = `
CREATE TABLE requests (
	id TEXT PRIMARY KEY, platform TEXT NOT NULL, user TEXT NOT NULL, name TEXT NOT NULL,
	created INTEGER NOT NULL, salt BLOB NOT NULL, hash BLOB NOT NULL
);
CREATE TABLE guard (failures INTEGER NOT NULL, locked_until INTEGER NOT NULL);
INSERT INTO guard VALUES (0, 0);`

// A Store answers from memory, so that turning a stranger away touches no disk.
type Store struct {
	db *sql.DB

	mu sync.Mutex
	state
}

type state struct {
	requests    []request
	failures    int
	lockedUntil time.Time
}

type request struct {
	toworker.PairingRequest
	salt, hash []byte
}

// Open opens or makes the store at path.
func Open(path string) (*Store, error) {
	db, err := database.Open(path, schema, addAddresses)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db}
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return s, nil
}

func (s *Store) load() error {
	var nanos int64
	err := s.db.QueryRow("SELECT failures, locked_until FROM guard").Scan(&s.failures, &nanos)
	s.lockedUntil = time.Unix(0, nanos)
	if err == nil {
		s.requests, err = database.Select(s.db, func(r *request) []any {
			created := database.Time(&r.Created, time.Nanosecond)
			return []any{&r.ID, &r.Platform, &r.User, &r.Name, created, &r.salt, &r.hash}
		}, "SELECT id, platform, user, name, created, salt, hash FROM requests ORDER BY created")
	}
	return err
}

// save puts next on the disk, and only then in force.
func (s *Store) save(next state) error {
	err := database.Transact(s.db, func(tx *sql.Tx) error {
		const reset = "DELETE FROM requests; UPDATE guard SET failures = ?, locked_until = ?"
		_, err := tx.Exec(reset, next.failures, next.lockedUntil.UnixNano())
		for _, r := range next.requests {
			if err == nil {
				const insert = "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?)"
				_, err = tx.Exec(insert, r.ID, r.Platform, r.User, r.Name, r.Created.UnixNano(), r.salt, r.hash)
			}
		}
		return err
	})
	if err == nil {
		s.state = next
	}
	return err
}

// live returns a copy of the state without what has expired.
func (s *Store) live(now time.Time) state {
	live := s.state
	expired := func(r request) bool { return now.Sub(r.Created) >= Lifetime }
	live.requests = slices.DeleteFunc(slices.Clone(s.requests), expired)
	return live
}

func (st *state) drop(platform, user string) {
	theirs := func(r request) bool { return r.Platform == platform && r.User == user }
	st.requests = slices.DeleteFunc(st.requests, theirs)
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it cannot fail
	return b
}

func digest(salt []byte, code string) []byte {
	sum := sha256.Sum256(append(slices.Clip(salt), code...))
	return sum[:]
}

// Why a stranger gets no code.
var (
	ErrTooSoon = fmt.Errorf("a code was sent less than %v minutes ago", interval.Minutes())
	ErrFull    = fmt.Errorf("%d requests are pending from the last minute, which is the limit", maxPending)
	ErrLocked  = errors.New("pairing is locked")
)

// Issue makes a request, and returns its code. It voids the user's earlier one.
func (s *Store) Issue(platform, user, name string, now time.Time) (id, code string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.live(now)
	others := 0
	for _, r := range next.requests {
		if r.Platform == platform && r.User != user && now.Sub(r.Created) < countsFor {
			others++
		} else if r.Platform == platform && r.User == user && now.Sub(r.Created) < interval {
			return "", "", ErrTooSoon
		}
	}
	if now.Before(next.lockedUntil) {
		return "", "", ErrLocked
	}
	if others >= maxPending {
		return "", "", ErrFull
	}
	for _, b := range random(codeLength) {
		code += string(alphabet[int(b)%len(alphabet)])
	}
	id = randomid.Hex(idLength)
	salt := random(16)
	next.drop(platform, user)
	shown := toworker.PairingRequest{
		ID: id, Platform: platform, User: user, Name: fmt.Sprintf("%.64s", name), Created: now.UTC(),
	}
	next.requests = append(next.requests, request{shown, salt, digest(salt, code)})
	return id, code, s.save(next)
}

// Pending lists the requests that can still be approved, and says until when codes are refused.
func (s *Store) Pending(now time.Time) (requests []toworker.PairingRequest, lockedUntil time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.live(now).requests {
		requests = append(requests, r.PairingRequest)
	}
	if now.Before(s.lockedUntil) {
		lockedUntil = s.lockedUntil.UTC()
	}
	return requests, lockedUntil
}

// Find returns the request that has a code or an id, on any platform if none is named. An id
// is no guess, since only an administrator sees it, so it passes a lockout and counts for none.
func (s *Store) Find(platform, text string, now time.Time) (toworker.PairingRequest, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isPadding := func(r rune) bool { return strings.ContainsRune(" \t\r\n-`\"'", r) }
	text = strings.ToUpper(strings.Join(strings.FieldsFunc(text, isPadding), ""))
	next := s.live(now)
	byID := len(text) == idLength
	if !byID && now.Before(next.lockedUntil) {
		left := next.lockedUntil.Sub(now).Round(time.Second)
		return toworker.PairingRequest{}, proto.Denied.Hinted("approve the request by the id that pairing list shows",
			"%v for another %v, after %d wrong codes", ErrLocked, left, maxFailures)
	}
	at := slices.IndexFunc(next.requests, func(r request) bool {
		if platform != "" && r.Platform != platform {
			return false
		}
		return strings.EqualFold(r.ID, text) || subtle.ConstantTimeCompare(r.hash, digest(r.salt, text)) == 1
	})
	switch {
	case at >= 0 && byID:
		return next.requests[at].PairingRequest, nil
	case at >= 0:
		next.failures = 0
		return next.requests[at].PairingRequest, s.save(next)
	case byID:
		return toworker.PairingRequest{}, fmt.Errorf("%w has that id; it may have expired", ErrNoRequest)
	}
	wrong := fmt.Errorf("%w has that code; it may have expired", ErrNoRequest)
	next.failures++
	if next.failures >= maxFailures {
		next.failures = 0
		next.lockedUntil = now.Add(lockout)
		wrong = fmt.Errorf("%w. After %d wrong codes, %w for an hour", wrong, maxFailures, ErrLocked)
	}
	s.state = next // even if the disk fails
	return toworker.PairingRequest{}, cmp.Or(s.save(next), wrong)
}

// ErrNoRequest is in the error for a code or an id that Find does not know.
var ErrNoRequest = proto.NotFound.Errorf("no pending request")

// Drop voids a user's request, and reports whether there was one.
func (s *Store) Drop(platform, user string, now time.Time) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.live(now)
	before := len(next.requests)
	next.drop(platform, user)
	if len(next.requests) == before {
		return false, nil
	}
	return true, s.save(next)
}
