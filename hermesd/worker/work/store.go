package work

import (
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"sync"
	"time"

	"hermesd/privsep/lib/database"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// Limits on the results that are kept. The oldest go first.
const (
	maxKept      = 200
	maxKeptBytes = 32 << 20
	maxKeptAge   = 7 * 24 * time.Hour
)

var migrations = []string{`
CREATE TABLE work (
	id INTEGER PRIMARY KEY AUTOINCREMENT, -- so that the highest is remembered once its row has gone
	session TEXT NOT NULL,
	stored INTEGER NOT NULL,
	size INTEGER NOT NULL,
	cut INTEGER NOT NULL,
	info TEXT NOT NULL,
	outcome TEXT NOT NULL
) STRICT;
CREATE TABLE pieces (
	work INTEGER NOT NULL REFERENCES work ON DELETE CASCADE,
	role TEXT NOT NULL,
	call INTEGER NOT NULL,
	status TEXT NOT NULL,
	detail TEXT NOT NULL,
	text BLOB NOT NULL
) STRICT;
CREATE INDEX pieces_by_work ON pieces (work);
`}

// A store is work.db. The file is made when the first work is left.
type store struct {
	path string

	mu sync.Mutex
	db *sql.DB
}

// open returns nil if there is no file and create is not set.
func (s *store) open(create bool) (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		return s.db, nil
	}
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) && !create {
		return nil, nil
	}
	db, err := database.Open(s.path, migrations...)
	if err != nil {
		return nil, err
	}
	if _, err := db.Exec("PRAGMA secure_delete = ON"); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.db = db
	return db, nil
}

// read is open for a reader, who must find nothing that is too old.
func (s *store) read() (*sql.DB, error) {
	db, err := s.open(false)
	if db != nil {
		_ = database.Transact(db, prune) // a full disk must not hide the rest
	}
	return db, err
}

func prune(tx *sql.Tx) error {
	_, err := tx.Exec(`DELETE FROM work WHERE id IN (
		SELECT id FROM (
			SELECT id, stored, count(*) OVER newer AS rank, sum(size) OVER newer AS bytes
			FROM work WINDOW newer AS (ORDER BY stored DESC, id DESC)
		) WHERE rank > ? OR bytes > ? OR stored < ?)`,
		maxKept, maxKeptBytes, time.Now().Add(-maxKeptAge).UnixMicro())
	return err
}

// lastID returns the highest id that was ever stored.
func (s *store) lastID() (last int, err error) {
	db, err := s.read()
	if db == nil {
		return 0, err
	}
	err = db.QueryRow("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").Scan(&last)
	return min(last, math.MaxInt/2), err // a restored archive may say anything
}

// put stores a record, in place of any with its id.
func (s *store) put(rec record) error {
	db, err := s.open(true)
	if err != nil {
		return err
	}
	rec.Info.State = toworker.WorkEnded // which it has, if it is ever read from here
	rec.Info.Watchers = 0
	if rec.Outcome == nil {
		const why = "its end was not seen, because the profile failed or hermesd was killed"
		cause := proto.Error{Text: why, Code: proto.Unavailable}
		rec.Outcome = &toworker.Outcome{Status: proto.StatusFailed, Notes: []proto.Error{cause}, Cause: &cause}
		rec.Info.Status = &rec.Outcome.Status
	}
	return database.Transact(db, func(tx *sql.Tx) error {
		if _, err := tx.Exec("DELETE FROM work WHERE id = ?", rec.Info.ID); err != nil {
			return err
		}
		if err := insert(tx, rec); err != nil {
			return err
		}
		return prune(tx)
	})
}

func insert(tx *sql.Tx, rec record) error {
	info, infoErr := json.Marshal(rec.Info)
	outcome, outcomeErr := json.Marshal(rec.Outcome)
	if err := errors.Join(infoErr, outcomeErr); err != nil {
		return err
	}
	size := len(info) + len(outcome)
	for _, p := range rec.Pieces {
		size += cost(p)
	}
	_, err := tx.Exec("INSERT INTO work (id, session, stored, size, cut, info, outcome) VALUES (?, ?, ?, ?, ?, ?, ?)",
		rec.Info.ID, rec.Info.Session, time.Now().UnixMicro(), size, rec.Cut, string(info), string(outcome))
	if err != nil {
		return err
	}
	for _, p := range rec.Pieces {
		const query = "INSERT INTO pieces (work, role, call, status, detail, text) VALUES (?, ?, ?, ?, ?, ?)"
		if _, err := tx.Exec(query, rec.Info.ID, p.Role, p.Call, p.Status, p.Detail, p.Text); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) list() ([]toworker.WorkInfo, error) {
	db, err := s.read()
	if db == nil {
		return nil, err
	}
	columns := func(info *toworker.WorkInfo) []any { return []any{jsonColumn[toworker.WorkInfo]{info}} }
	return database.Select(db, columns, "SELECT info FROM work ORDER BY id")
}

// find returns nil if no record has the id.
func (s *store) find(id int) (*record, error) {
	db, err := s.read()
	if db == nil {
		return nil, err
	}
	rec := &record{Outcome: new(toworker.Outcome)}
	err = database.Transact(db, func(tx *sql.Tx) error {
		err := tx.QueryRow("SELECT cut, info, outcome FROM work WHERE id = ?", id).
			Scan(&rec.Cut, jsonColumn[toworker.WorkInfo]{&rec.Info}, jsonColumn[toworker.Outcome]{rec.Outcome})
		if err != nil {
			return err
		}
		columns := func(p *toworker.Piece) []any { return []any{&p.Role, &p.Call, &p.Status, &p.Detail, &p.Text} }
		const query = "SELECT role, call, status, detail, text FROM pieces WHERE work = ? ORDER BY rowid"
		rec.Pieces, err = database.Collect(tx, columns, query, id)
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return rec, err
}

// A jsonColumn scans text into a value.
type jsonColumn[T any] struct{ value *T }

func (c jsonColumn[T]) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), c.value)
}

// forgetSession removes a session's records, from the write-ahead log too.
func (s *store) forgetSession(session string) error {
	db, err := s.open(false)
	if db == nil {
		return err
	}
	if _, err := db.Exec("DELETE FROM work WHERE session = ?", session); err != nil {
		return err
	}
	_, err = db.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}
