// Package cards is one kanban board's database: its cards, which users call tasks, and the
// rules by which they move. Each change is one transaction. It runs in board, under that
// program's uid.
package cards

import (
	"database/sql"
	"encoding/json"
	"time"

	"hermesd/privsep/lib/database"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
)

// The tables and their main columns have Hermes Agent's names.
var migrations = []string{`
CREATE TABLE tasks (
	id TEXT PRIMARY KEY, title TEXT NOT NULL, body TEXT NOT NULL, assignee TEXT NOT NULL, status TEXT NOT NULL,
	priority INTEGER NOT NULL, tenant TEXT NOT NULL, created_by TEXT NOT NULL, created_at INTEGER NOT NULL,
	started_at INTEGER NOT NULL DEFAULT 0, completed_at INTEGER NOT NULL DEFAULT 0, scheduled_at INTEGER NOT NULL,
	workspace_kind TEXT NOT NULL, workspace_path TEXT NOT NULL, idempotency_key TEXT NOT NULL,
	max_runtime_seconds INTEGER NOT NULL, max_retries INTEGER NOT NULL,
	result TEXT NOT NULL DEFAULT '', reason TEXT NOT NULL DEFAULT '',
	consecutive_failures INTEGER NOT NULL DEFAULT 0, interruptions INTEGER NOT NULL DEFAULT 0,
	current_run_id INTEGER NOT NULL DEFAULT 0, claim_lock TEXT NOT NULL DEFAULT '',
	claim_expires INTEGER NOT NULL DEFAULT 0, -- 0 once the claim is revoked
	claim_profile TEXT NOT NULL DEFAULT ''    -- whose turn may be running; empty for a claim by hand
);
CREATE INDEX tasks_status ON tasks (status);
CREATE INDEX tasks_claimed ON tasks (claim_lock) WHERE claim_lock != '';
CREATE UNIQUE INDEX tasks_key ON tasks (idempotency_key) WHERE idempotency_key != '' AND status != 'archived';
CREATE TABLE task_links (
	parent_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
	child_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
	PRIMARY KEY (parent_id, child_id)
);
CREATE INDEX task_links_child ON task_links (child_id);
CREATE TABLE task_comments (
	id INTEGER PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
	author TEXT NOT NULL, body TEXT NOT NULL, created_at INTEGER NOT NULL
);
CREATE INDEX task_comments_task ON task_comments (task_id);
CREATE TABLE task_events (
	id INTEGER PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
	kind TEXT NOT NULL, author TEXT NOT NULL, payload TEXT NOT NULL, created_at INTEGER NOT NULL
);
CREATE INDEX task_events_task ON task_events (task_id);`, `
ALTER TABLE tasks ADD COLUMN scope TEXT NOT NULL DEFAULT '';
DROP INDEX tasks_key;
CREATE UNIQUE INDEX tasks_key ON tasks (idempotency_key, scope) WHERE idempotency_key != '' AND status != 'archived';`,
	reportSchema}

// The limits keep a board's size, and that of any answer, within bounds.
const (
	maxCards    = 10000
	maxListed   = 1000
	maxLine     = 300
	maxReason   = 2 << 10
	maxComments = 200
	maxThread   = 256 << 10 // all of a card's comments
	maxParents  = 50
	maxEvents   = 50
)

// A Store is an open board.
type Store struct {
	db   *sql.DB
	slug string
}

// Open opens or makes a board's database.
func Open(path, slug string) (*Store, error) {
	db, err := database.Open(path, migrations...)
	return &Store{db, slug}, err
}

// Close closes it.
func (s *Store) Close() { _ = s.db.Close() }

// Has reports whether a card is on this board.
func (s *Store) Has(id string) bool {
	return s.db.QueryRow("SELECT id FROM tasks WHERE id = ?", id).Scan(&id) == nil
}

// An edit is a transaction. After its first error it does nothing, and is not committed.
type edit struct {
	tx       *sql.Tx
	slug, by string
	viewer   privacy.Scope // to it, the cards of other scopes do not exist
	now      int64
	err      error
}

func (s *Store) edit(by string, change func(*edit)) error {
	return database.Transact(s.db, func(tx *sql.Tx) error {
		e := &edit{tx: tx, slug: s.slug, by: by, viewer: privacy.ScopeAll, now: time.Now().Unix()}
		change(e)
		return e.err
	})
}

// require fails the edit as invalid unless a condition holds.
func (e *edit) require(holds bool, format string, args ...any) {
	e.requireOr(proto.Invalid, holds, format, args...)
}

func (e *edit) requireOr(code proto.Code, holds bool, format string, args ...any) {
	if e.err == nil && !holds {
		e.err = code.Errorf(format, args...)
	}
}

func (e *edit) exec(query string, args ...any) {
	if e.err == nil {
		_, e.err = e.tx.Exec(query, args...)
	}
}

func (e *edit) number(query string, args ...any) (n int64) {
	if e.err == nil {
		e.err = e.tx.QueryRow(query, args...).Scan(&n)
	}
	return n
}

// rows returns what a query finds. fields says where a row's columns go.
func rows[T any](e *edit, fields func(*T) []any, query string, args ...any) (found []T) {
	if e.err == nil {
		found, e.err = database.Collect(e.tx, fields, query, args...)
	}
	return found
}

func (e *edit) ids(query string, args ...any) []string {
	return rows(e, func(id *string) []any { return []any{id} }, query, args...)
}

// cards selects cards, with the first length characters of their long texts.
func (e *edit) cards(length int, where string, args ...any) []toboard.Card {
	const query = `SELECT ?, id, title, substr(body, 1, ?), substr(result, 1, ?), substr(reason, 1, ?),
			assignee, status, priority, tenant, created_by,
			created_at, started_at, completed_at, scheduled_at,
			workspace_kind, workspace_path, idempotency_key,
			max_runtime_seconds, max_retries, consecutive_failures, current_run_id, claim_expires, scope
		FROM tasks WHERE sees(?, scope) AND `
	fields := func(c *toboard.Card) []any {
		return []any{
			&c.Board, &c.ID, &c.Title, &c.Body, &c.Result, &c.Reason,
			&c.Assignee, &c.Status, &c.Priority, &c.Tenant, &c.CreatedBy,
			&c.CreatedAt, &c.StartedAt, &c.CompletedAt, &c.ScheduledAt,
			&c.WorkspaceKind, &c.WorkspacePath, &c.IdempotencyKey,
			&c.MaxRuntime, &c.MaxRetries, &c.Failures, &c.Run, &c.ClaimExpires, &c.Scope,
		}
	}
	return rows(e, fields, query+where, append([]any{e.slug, length, length, length, e.viewer}, args...)...)
}

func (e *edit) card(id string) toboard.Card {
	found := e.cards(toboard.MaxCardText, "id = ?", id)
	e.requireOr(proto.NotFound, len(found) == 1, "no task %.32q", id)
	return append(found, toboard.Card{})[0]
}

// withDetails returns a card with all that hangs on it.
func (e *edit) withDetails(id string) toboard.Card {
	c := e.card(id)
	c.Parents = e.cards(4000, "id IN (SELECT parent_id FROM task_links WHERE child_id = ?) ORDER BY rowid", id)
	for i := range c.Parents {
		c.Parents[i].Body = ""
	}
	c.Children = e.ids("SELECT child_id FROM task_links WHERE parent_id = ? ORDER BY rowid", id)
	c.Comments = rows(e, func(c *toboard.CardComment) []any { return []any{&c.Author, &c.Body, &c.CreatedAt} },
		"SELECT author, body, created_at FROM task_comments WHERE task_id = ? ORDER BY id", id)
	c.Events = rows(e, func(v *toboard.CardEvent) []any { return []any{&v.Kind, &v.By, &v.Detail, &v.CreatedAt} },
		"SELECT kind, author, payload, created_at FROM task_events WHERE task_id = ? ORDER BY id", id)
	return c
}

func (e *edit) event(id, kind, detail string) {
	e.exec("INSERT INTO task_events (task_id, kind, author, payload, created_at) VALUES (?, ?, ?, ?, ?)",
		id, kind, e.by, display.Clip(detail, maxLine), e.now)
	e.exec(`DELETE FROM task_events
		WHERE id IN (SELECT id FROM task_events WHERE task_id = ? ORDER BY id DESC LIMIT -1 OFFSET ?)`, id, maxEvents)
}

// updateWaiting gives each card that waits the status that says what for.
func (e *edit) updateWaiting() {
	const due = `CASE
		WHEN EXISTS (SELECT 1 FROM task_links JOIN tasks p ON p.id = parent_id
			WHERE child_id = tasks.id AND p.status NOT IN ('done', 'archived')) THEN 'todo'
		WHEN scheduled_at > ?1 THEN 'scheduled' ELSE 'ready' END`
	e.exec("UPDATE tasks SET status = "+due+" WHERE status IN ('todo', 'scheduled', 'ready') AND status != "+due, e.now)
}

// KeepAssignees takes the unfinished cards away from whoever is not among members.
func (s *Store) KeepAssignees(members []string) error {
	list, _ := json.Marshal(append([]string{""}, members...))
	return s.edit(dispatcher, func(e *edit) {
		const query = `SELECT id FROM tasks
			WHERE status NOT IN ('done', 'archived') AND assignee NOT IN (SELECT value FROM json_each(?))`
		for _, id := range e.ids(query, string(list)) {
			e.assign(e.card(id), "")
		}
		e.updateWaiting()
	})
}
