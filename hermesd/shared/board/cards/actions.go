package cards

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/randomid"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
)

// A move is an action that gives a card a new status.
type move struct {
	from, to, event string
}

// open is the statuses of a card that is not finished.
const open = "triage todo scheduled ready running blocked review"

// year10000 bounds a card's time. One that overflowed would seem past, and the dispatcher would never sleep.
const year10000 = 253402300800

// A card that is moved to ready goes on to todo or scheduled if it has something to wait for.
var moves = map[string]move{
	"complete": {open, toboard.CardDone, "completed"},
	"block":    {open, toboard.CardBlocked, "blocked"},
	"review":   {open, toboard.CardReview, "review"},
	"schedule": {open, toboard.CardReady, "scheduled"},
	"unblock":  {"blocked scheduled", toboard.CardReady, "unblocked"},
	"promote":  {"triage scheduled blocked review done", toboard.CardReady, "promoted"},
	"reclaim":  {"running", toboard.CardReady, "reclaimed"},
	"archive":  {open + " done", toboard.CardArchived, "archived"},
}

// Do carries out a request of m.Author's, and returns the cards that it concerns.
func (s *Store) Do(m toboard.Kanban, members []string) (found []toboard.Card, err error) {
	err = s.edit(m.Author, func(e *edit) {
		e.viewer = m.Scope
		switch m.Action {
		case "list":
			found = e.list(m)
		case "gc":
			found = rows(e, func(c *toboard.Card) []any { return []any{&c.ID} },
				"DELETE FROM tasks WHERE status = 'archived' AND claim_lock = '' RETURNING id")
		default:
			e.check(m, members)
			found = []toboard.Card{e.doToOne(m)}
		}
	})
	return found, err
}

// doToOne carries out an action on one card. It returns the card as it now is, or as it was before a delete.
func (e *edit) doToOne(m toboard.Kanban) toboard.Card {
	id := m.Card.ID
	var lock string
	switch m.Action {
	case "create":
		id = e.create(m)
	case "claim":
		lock = e.claim(e.card(id), "", cmp.Or(m.Lease, DefaultLease)).Lock
	case "delete":
		return e.delete(id)
	default:
		e.apply(e.card(id), m)
	}
	e.updateWaiting()
	c := e.withDetails(id)
	c.Claim = lock
	return c
}

func (e *edit) delete(id string) toboard.Card {
	c := e.card(id)
	unclaimed := e.number("SELECT claim_lock = '' FROM tasks WHERE id = ?", id) == 1
	e.requireOr(proto.Conflict, unclaimed, "%s is being worked on; archive it first", id)
	e.exec("DELETE FROM tasks WHERE id = ?", id)
	e.updateWaiting()
	return c
}

func (e *edit) list(m toboard.Kanban) []toboard.Card {
	c := m.Card
	e.require(c.Status == "" || slices.Contains(toboard.CardStatuses, c.Status),
		"%.32q is not a status: they are %s", c.Status, strings.Join(toboard.CardStatuses, ", "))
	const where = `? IN ('', assignee) AND ? IN ('', status) AND ? IN ('', tenant) AND (? OR status != 'archived')
		ORDER BY status IN ('done', 'archived'), -completed_at, -priority, rowid LIMIT ?`
	withArchived := m.Archived || c.Status != ""
	return append([]toboard.Card{}, e.cards(200, where, c.Assignee, c.Status, c.Tenant, withArchived, maxListed)...)
}

// check refuses what no action takes.
func (e *edit) check(m toboard.Kanban, members []string) {
	c := m.Card
	e.require(max(len(c.Title), len(c.Tenant), len(c.IdempotencyKey), len(c.WorkspacePath)) <= maxLine,
		"a title, tenant, key or path is at most %d bytes", maxLine)
	e.require(max(len(c.Body), len(m.Text)) <= toboard.MaxCardText,
		"a body, comment or result is at most %d KB", toboard.MaxCardText>>10)
	e.require(!strings.Contains(c.Title+c.Body+c.Tenant+c.WorkspacePath+m.Text, "\x00"), "the text holds a NUL")
	e.require(c.ScheduledAt < year10000, "a task cannot wait until the year 10000")
	e.require(c.MaxRetries >= 0 && c.MaxRetries <= 100, "the number of tries is at most 100")
	e.require(c.MaxRuntime >= 0 && c.MaxRuntime <= 30*24*3600 && m.Lease >= 0 && m.Lease <= MaxLease,
		"a run takes at most 30 days, and a claim lasts at most one")
	e.require(len(m.Parents) <= maxParents, "a task has at most %d parents", maxParents)
	if e.err == nil && c.Assignee != "" && !slices.Contains(members, c.Assignee) {
		e.err = proto.Invalid.Hinted("an administrator can add it with kanban members add",
			"%.64s is not a member of the board %s, whose members are: %s",
			c.Assignee, e.slug, cmp.Or(strings.Join(members, ", "), "none"))
	}
	if m.Claim != "" && !m.Reads() {
		e.requireOr(proto.Conflict, e.holds(m.Claim), "%w", ErrStale)
	}
}

func (e *edit) create(m toboard.Kanban) string {
	c := m.Card
	same := e.ids(`SELECT id FROM tasks WHERE idempotency_key = ? AND scope = ?
		AND idempotency_key != '' AND status != 'archived'`, c.IdempotencyKey, m.Scope.Owner())
	if same != nil {
		return same[0]
	}
	c.ID = e.newID()
	c.WorkspaceKind = cmp.Or(c.WorkspaceKind, "dir")
	switch c.WorkspaceKind {
	case "dir":
		c.WorkspacePath = cmp.Or(c.WorkspacePath, "/workspace")
	case "scratch":
		c.WorkspacePath = "/workspace/kanban/" + c.ID
	default:
		e.require(false, "a workspace is scratch or dir:PATH; %.32q is not offered", c.WorkspaceKind)
	}
	if c.Status != toboard.CardTriage {
		c.Status = toboard.CardReady
	}
	e.require(strings.TrimSpace(c.Title) != "", "a task needs a title")
	e.require(path.IsAbs(c.WorkspacePath), "the workspace must be an absolute path in the assignee's sandbox")
	e.requireOr(proto.Limit, e.number("SELECT count(*) FROM tasks") < maxCards,
		"the board has %d tasks, which is the limit; kanban gc removes those that are archived", maxCards)
	e.exec(`INSERT INTO tasks (id, title, body, assignee, status, priority, tenant,
			created_by, created_at, scheduled_at,
			workspace_kind, workspace_path, idempotency_key, max_runtime_seconds, max_retries, scope)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.ID, strings.TrimSpace(c.Title), c.Body, c.Assignee, c.Status, c.Priority, c.Tenant,
		e.by, e.now, c.ScheduledAt,
		c.WorkspaceKind, c.WorkspacePath, c.IdempotencyKey, c.MaxRuntime, c.MaxRetries, m.Scope.Owner())
	e.event(c.ID, "created", "")
	e.subscribe(c.ID, m)
	e.link(c.ID, m.Parents)
	return c.ID
}

// newID returns an id that no card of this board has.
func (e *edit) newID() string {
	for {
		id := "t_" + randomid.Hex(8)
		if e.number("SELECT count(*) FROM tasks WHERE id = ?", id) == 0 {
			return id
		}
	}
}

// apply does to a card what m asks.
func (e *edit) apply(c toboard.Card, m toboard.Kanban) {
	switch m.Action {
	case "show":
	case "comment":
		e.comment(c.ID, m.Text)
	case "edit":
		title := cmp.Or(strings.TrimSpace(m.Card.Title), c.Title)
		e.exec("UPDATE tasks SET title = ?, body = ? WHERE id = ?", title, cmp.Or(m.Card.Body, c.Body), c.ID)
		e.event(c.ID, "edited", "")
	case "prioritize":
		e.exec("UPDATE tasks SET priority = ? WHERE id = ?", m.Card.Priority, c.ID)
	case "assign":
		e.assign(c, m.Card.Assignee)
	case "link":
		e.link(c.ID, m.Parents)
	case "unlink":
		e.unlink(c.ID, m.Parents)
	case "heartbeat":
		e.require(e.owns(m.Claim, c.ID), "the claim is not on %s", c.ID)
		e.renew(c.ID, cmp.Or(m.Lease, DefaultLease))
	default:
		e.move(c, m)
	}
}

func (e *edit) comment(id, text string) {
	e.require(strings.TrimSpace(text) != "", "the comment is empty")
	const fits = "SELECT count(*) < ? AND total(octet_length(body)) + ? <= ? FROM task_comments WHERE task_id = ?"
	e.require(e.number(fits, maxComments, len(text), maxThread, id) == 1,
		"a task has at most %d comments, of %d KB in all", maxComments, maxThread>>10)
	e.exec("INSERT INTO task_comments (task_id, author, body, created_at) VALUES (?, ?, ?, ?)", id, e.by, text, e.now)
}

func (e *edit) move(c toboard.Card, m toboard.Kanban) {
	mv, known := moves[m.Action]
	e.require(known, "%.32q is nothing that can be done to a task", m.Action)
	e.requireOr(proto.Conflict, slices.Contains(strings.Fields(mv.from), c.Status),
		"cannot %s %s: its status is %s", m.Action, c.ID, c.Status)
	own := e.owns(m.Claim, c.ID)
	e.require(own || m.Claim == "", "whoever works on one task cannot %s another", m.Action)
	if !own || mv.to == toboard.CardReady {
		e.revoke(c.ID)
	}
	e.finish(c.ID, mv, m.Text)
	if c.Status == toboard.CardTriage { // it has yet to wait for the time that it was made with
		m.Card.ScheduledAt = cmp.Or(m.Card.ScheduledAt, c.ScheduledAt)
	}
	e.exec("UPDATE tasks SET scheduled_at = ?, consecutive_failures = 0, interruptions = 0 WHERE id = ?",
		m.Card.ScheduledAt, c.ID)
	// A claim by hand has no turn that is left to end.
	e.exec("UPDATE tasks SET claim_lock = '', claim_expires = 0 WHERE id = ? AND claim_profile = ''", c.ID)
}

// finish makes a move, with a text that is its result or its reason.
func (e *edit) finish(id string, mv move, text string) {
	e.exec("UPDATE tasks SET status = ? WHERE id = ?", mv.to, id)
	switch mv.to {
	case toboard.CardDone, toboard.CardReview:
		e.exec(`UPDATE tasks
			SET result = iif(?1 = '', result, ?1), reason = '', completed_at = iif(status = 'done', ?2, 0)
			WHERE id = ?3`, text, e.now, id)
		text = ""
	case toboard.CardBlocked, toboard.CardReady:
		e.exec("UPDATE tasks SET reason = ?, completed_at = 0 WHERE id = ?", display.Clip(text, maxReason), id)
	}
	e.event(id, mv.event, text)
	e.report(id, mv.to)
}

func (e *edit) assign(c toboard.Card, profile string) {
	if c.Assignee == profile {
		return
	}
	e.revoke(c.ID)
	e.exec(`UPDATE tasks
		SET assignee = ?, status = iif(status = 'running', 'ready', status), consecutive_failures = 0, interruptions = 0
		WHERE id = ?`, profile, c.ID)
	e.event(c.ID, "assigned", cmp.Or(profile, "to nobody"))
}

func (e *edit) link(child string, parents []string) {
	const isBelow = `WITH RECURSIVE below(id) AS (
			VALUES (?) UNION SELECT child_id FROM task_links JOIN below ON parent_id = id)
		SELECT count(*) FROM below WHERE id = ?`
	for _, parent := range parents {
		e.card(parent)
		e.require(e.number(isBelow, child, parent) == 0, "%s would wait for itself", child)
		e.exec("INSERT OR IGNORE INTO task_links VALUES (?, ?)", parent, child)
		e.event(child, "linked", parent)
	}
	count := e.number("SELECT count(*) FROM task_links WHERE child_id = ?", child)
	e.require(count <= maxParents, "a task has at most %d parents", maxParents)
}

func (e *edit) unlink(child string, parents []string) {
	for _, parent := range parents {
		removed := e.ids("DELETE FROM task_links WHERE parent_id = ? AND child_id = ? RETURNING child_id",
			parent, child)
		e.require(removed != nil, "%.32q is not a parent of %s", parent, child)
		e.event(child, "unlinked", parent)
	}
}
