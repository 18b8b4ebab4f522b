// Package history is state.db: a profile's sessions, their messages, and an index of their words.
//
// It runs in the worker, as the profile's uid.
package history

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"hermesd/privsep/lib/database"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

var migrations = []string{`
CREATE TABLE sessions (
	id TEXT PRIMARY KEY,
	source TEXT NOT NULL,
	key TEXT UNIQUE,
	parent TEXT NOT NULL,
	title TEXT NOT NULL DEFAULT '',
	dir TEXT NOT NULL,
	cwd TEXT NOT NULL,
	agent_session TEXT NOT NULL DEFAULT '',
	started INTEGER NOT NULL,
	updated INTEGER NOT NULL,
	messages INTEGER NOT NULL DEFAULT 0,
	calls INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX sessions_by_use ON sessions (updated);
CREATE TABLE messages (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
	time INTEGER NOT NULL,
	role TEXT NOT NULL,
	text TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_session ON messages (session, id);
CREATE VIRTUAL TABLE words USING fts5 (
	terms, content='', contentless_delete=1, tokenize="unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);
CREATE TRIGGER forget_words AFTER DELETE ON messages BEGIN DELETE FROM words WHERE rowid = old.id; END;
`, `
ALTER TABLE sessions ADD COLUMN scope TEXT; -- NULL until assignScopes has run
ALTER TABLE sessions ADD COLUMN shared_home INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET shared_home = 1 WHERE agent_session != '';
CREATE INDEX sessions_by_scope ON sessions (scope);
CREATE INDEX sessions_in_shared_home ON sessions (id) WHERE shared_home;
`}

// A Store is an open state.db.
type Store struct{ db *sql.DB }

// Open opens or makes a store.
func Open(path string) (*Store, error) {
	db, err := database.Open(path, migrations...)
	if err != nil {
		return nil, err
	}
	s := &Store{db}
	if err := s.exec("PRAGMA secure_delete = ON"); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.assignScopes(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the store.
func (s *Store) Close() error { return s.db.Close() }

// A Session is a conversation, and what it takes to resume it.
type Session struct {
	toworker.SessionInfo
	Cwd          string // where its tools work now; Dir is where its agent starts
	AgentSession string // the agent's own name for it
}

// Begin returns the session that has the key of like, or else a new one like it.
func (s *Store) Begin(like toworker.SessionInfo) (Session, error) {
	now := time.Now()
	id := now.UTC().Format("20060102_150405_") + strings.ToLower(rand.Text()[:8])
	_, err := s.db.Exec(`INSERT INTO sessions (id, source, key, parent, dir, cwd, started, updated, scope)
		VALUES (?1, ?2, nullif(?3, ''), ?4, ?5, ?5, ?6, ?6, ?7) ON CONFLICT (key) DO NOTHING`,
		id, like.Source, like.Key, like.Parent, like.Dir, now.UnixMicro(), like.Scope)
	if err != nil {
		return Session{}, err
	}
	return s.one("WHERE (id = ? OR key = ?) AND sees(?, scope)", id, like.Key, like.Scope)
}

// ErrNone says that there is no such session.
var ErrNone = proto.NotFound.Errorf("there is no such session")

// ErrSeveral says that a part of an id is not enough to name one session.
var ErrSeveral = proto.Invalid.Errorf("several sessions have that in their id")

// Find returns the one session, of those that viewer sees, whose id begins or ends with id.
func (s *Store) Find(viewer privacy.Scope, id string) (Session, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	found, err := s.one("WHERE id = ? AND sees(?, scope)", id, viewer)
	if errors.Is(err, ErrNone) && id != "" {
		found, err = s.one("WHERE (instr(id, ?1) = 1 OR substr(id, -length(?1)) = ?1) AND sees(?2, scope) LIMIT 2",
			id, viewer)
	}
	if err != nil {
		err = fmt.Errorf("%.40q: %w", id, err)
	}
	return found, err
}

// Keyed returns the session that has a key.
func (s *Store) Keyed(key string) (Session, error) { return s.one("WHERE key = ?", key) }

// Latest returns the session of a source that was used last.
func (s *Store) Latest(source string) (Session, error) {
	return s.one("WHERE source = ? AND messages > 0 ORDER BY updated DESC LIMIT 1", source)
}

// List returns the sessions that viewer sees and that were used last, newest first.
func (s *Store) List(viewer privacy.Scope, limit int) ([]Session, error) {
	return s.sessions("WHERE sees(?, scope) ORDER BY updated DESC LIMIT ?", viewer, limit)
}

func (s *Store) one(clause string, args ...any) (Session, error) {
	found, err := s.sessions(clause, args...)
	switch {
	case err != nil:
		return Session{}, err
	case len(found) == 0:
		return Session{}, ErrNone
	case len(found) > 1:
		return Session{}, ErrSeveral
	default:
		return found[0], nil
	}
}

func stamp(at *time.Time) sql.Scanner { return database.Time(at, time.Microsecond) }

func (s *Store) sessions(clause string, args ...any) ([]Session, error) {
	return database.Select(s.db, func(n *Session) []any {
		return []any{
			&n.ID, &n.Source, &n.Key, &n.Scope, &n.Parent, &n.Title, &n.Dir, &n.Cwd, &n.AgentSession,
			stamp(&n.Started), stamp(&n.Updated), &n.Messages, &n.Calls,
		}
	}, `SELECT id, source, coalesce(key, ''), scope, parent, title, dir, cwd, agent_session,
		started, updated, messages, calls FROM sessions `+clause, args...)
}

func (s *Store) exec(statement string, args ...any) error {
	_, err := s.db.Exec(statement, args...)
	return err
}

// Link notes the agent's own name for a session.
func (s *Store) Link(id, agentSession string) error {
	return s.exec("UPDATE sessions SET agent_session = ? WHERE id = ?", agentSession, id)
}

// Chdir notes where a session's tools work.
func (s *Store) Chdir(id, cwd string) error {
	return s.exec("UPDATE sessions SET cwd = ? WHERE id = ?", cwd, id)
}

// Spend adds to a session's calls to the model.
func (s *Store) Spend(id string, calls int) error {
	return s.exec("UPDATE sessions SET calls = calls + ? WHERE id = ?", calls, id)
}

// Unkey frees a session's key for a new one.
func (s *Store) Unkey(id string) error {
	return s.exec("UPDATE sessions SET key = NULL WHERE id = ?", id)
}

// Delete removes a session and its messages.
func (s *Store) Delete(id string) error {
	// The index only marks rows as deleted. Their words leave the file when it is written afresh.
	deleted := s.exec("DELETE FROM sessions WHERE id = ?", id)
	rewritten := s.exec("INSERT INTO words (words) VALUES ('optimize')")
	truncated := s.exec("PRAGMA wal_checkpoint(TRUNCATE)")
	return errors.Join(deleted, rewritten, truncated)
}

// DeleteUnused removes a session if nothing was said in it.
func (s *Store) DeleteUnused(id string) error {
	return s.exec("DELETE FROM sessions WHERE id = ? AND messages = 0", id)
}
