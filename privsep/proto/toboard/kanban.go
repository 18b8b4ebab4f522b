package toboard

import (
	"fmt"
	"strings"
	"time"

	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

// DefaultBoard is the board that need not be named.
const DefaultBoard = "default"

// The statuses of a card.
const (
	CardTriage    = "triage"
	CardTodo      = "todo"      // it waits for its parents
	CardScheduled = "scheduled" // it waits for a time
	CardReady     = "ready"
	CardRunning   = "running"
	CardBlocked   = "blocked"
	CardReview    = "review"
	CardDone      = "done"
	CardArchived  = "archived"
)

// CardStatuses lists them.
var CardStatuses = []string{
	CardTriage, CardTodo, CardScheduled, CardReady, CardRunning,
	CardBlocked, CardReview, CardDone, CardArchived,
}

// MaxCardText caps a card's body, its result and each comment.
const MaxCardText = 32 << 10

// A Card is a task on a board. Times are seconds since 1970, as Hermes Agent has them.
type Card struct {
	ID             string        `json:"id"`
	Board          string        `json:"board"`
	Title          string        `json:"title"`
	Body           string        `json:"body,omitempty"`
	Assignee       string        `json:"assignee"`
	Status         string        `json:"status"`
	Priority       int           `json:"priority"`
	Tenant         string        `json:"tenant,omitempty"`
	CreatedBy      string        `json:"created_by"`
	Scope          privacy.Scope `json:"scope,omitempty"`
	CreatedAt      int64         `json:"created_at"`
	StartedAt      int64         `json:"started_at,omitempty"`
	CompletedAt    int64         `json:"completed_at,omitempty"`
	ScheduledAt    int64         `json:"scheduled_at,omitempty"` // it does not start sooner
	WorkspaceKind  string        `json:"workspace_kind"`
	WorkspacePath  string        `json:"workspace_path"`
	IdempotencyKey string        `json:"idempotency_key,omitempty"`
	MaxRuntime     int64         `json:"max_runtime_seconds,omitempty"`
	MaxRetries     int           `json:"max_retries,omitempty"`
	Result         string        `json:"result,omitempty"`
	Reason         string        `json:"reason,omitempty"` // why it is blocked, or last failed
	Failures       int           `json:"consecutive_failures,omitempty"`
	Run            int64         `json:"current_run_id,omitempty"`
	ClaimExpires   int64         `json:"claim_expires,omitempty"`
	Claim          string        `json:"claim_lock,omitempty"` // only for whoever has just claimed it

	// These come only with a single card.
	Parents  []Card        `json:"parents,omitempty"`
	Children []string      `json:"children,omitempty"`
	Comments []CardComment `json:"comments,omitempty"`
	Events   []CardEvent   `json:"events,omitempty"`
}

// A CardComment is a note on a card.
type CardComment struct {
	Author    string `json:"author"`
	Body      string `json:"body"`
	CreatedAt int64  `json:"created_at"`
}

// A CardEvent is a step in a card's history.
type CardEvent struct {
	Kind      string `json:"kind"`
	By        string `json:"by"`
	Detail    string `json:"detail,omitempty"`
	CreatedAt int64  `json:"created_at"`
}

// Kanban reads or changes cards. A client asks its worker, which asks board as its profile;
// an administrator may ask control, which asks board for no profile.
type Kanban struct {
	proto.Returns[[]Card]
	Action string
	Board  string // empty for the card's own, or the usual one
	// Card is the card's ID and whatever else the action sets; for list, what to select by.
	Card    Card
	Parents []string
	Text    string // a comment, a result or a reason
	// Claim makes the request fail unless that claim still holds.
	Claim    string
	Lease    time.Duration // for claim and heartbeat
	Archived bool          // list those too
	Author   string        // set by control; board ignores a worker's
	Scope    privacy.Scope // of whoever asks; the worker ignores a client's
	// FromChat has a new card report to Thread in the chat of Scope. The worker ignores a client's.
	FromChat bool
	Thread   string
}

// Reads reports whether the request changes nothing.
func (k Kanban) Reads() bool { return k.Action == "list" || k.Action == "show" }

// Event describes the request for the audit log.
func (k Kanban) Event() toaudit.Event {
	key := strings.Trim(fmt.Sprintf("%.64s/%.16s", k.Board, k.Card.ID), "/")
	value := strings.TrimSpace(fmt.Sprintf("%.16s %.64s", k.Action, k.Card.Assignee))
	stored := len(k.Card.Title) + len(k.Card.Body) + len(k.Card.Tenant) + len(k.Text)
	return toaudit.Event{Kind: "kanban", Key: key, Value: value, Stored: int64(stored)}
}

// A Board is a set of cards, and the profiles that share it.
type Board struct {
	Slug    string   `json:"slug"`
	Name    string   `json:"name,omitempty"`
	Members []string `json:"members"`
}

// ListBoards asks for the boards that the sender may see.
type ListBoards struct{ proto.Returns[[]Board] }

// ChangeBoard is an administrator's: create, delete, admit or dismiss.
type ChangeBoard struct {
	proto.Returns[proto.OK]
	Action string
	Board  Board
}

// LeaveBoards takes a profile that is being deleted off every board.
type LeaveBoards struct {
	proto.Returns[proto.OK]
	Profile string
	UID     int // its first, by which RejoinBoards knows it
}

// KanbanTerms are those on which a profile works.
type KanbanTerms struct {
	FailureLimit int
	Lease        time.Duration
}

// A CardOutcome is how a turn ended.
type CardOutcome struct {
	Answer      string
	Failure     string
	Interrupted bool // the failure is not the card's fault
}

// CheckSlug returns an error unless slug is safe as a board's directory.
func CheckSlug(slug string) error {
	if proto.CheckName(slug) != nil {
		return proto.Invalid.Errorf("%.70q is not a board's slug: "+
			"use 1 to 64 lowercase letters, digits, _ and -, beginning with a letter or digit", slug)
	}
	return nil
}
