package toworker

import (
	"time"

	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocheckpoint"
)

// An AgentPolicy says how a worker hosts the profile's agent.
type AgentPolicy struct {
	Argv, Env []string
	AgentPreset
	Preset  string       // its name, if there is one
	Prepare []string     // a command that puts the agent's settings in the shared home
	Forget  []string     // a command that removes a session, named by a further argument, from the agent's database
	Fault   *proto.Error // why no agent can start
	Calls   int          // to the model, in a turn
	Idle    time.Duration
	Hang    time.Duration // 0 is never
	// Identity stands for whatever else an agent must be restarted for.
	Identity string
}

// MaxPrompt caps the bytes in a prompt, and MaxReply those in all of a turn's reply.
const (
	MaxPrompt = 512 << 10
	MaxReply  = 512 << 10
)

// OpenChat, from a client, gives its connection a session. The agent starts with the first prompt.
type OpenChat struct {
	proto.Returns[SessionInfo]
	Session string // an id, or the start of one; empty for a new session
	Latest  bool   // in place of Session, the chat that was used last
	Dir     string
	Editor  bool
	// Attended says that someone is there to answer for a command that needs approval.
	Attended bool
}

// Chat takes a turn in the connection's session. ChatUpdate notes come before the reply.
type Chat struct {
	proto.Returns[Chatted]
	Prompt string
}

// CancelChat ends a turn early: the Turn'th that this connection has asked for.
type CancelChat struct{ Turn int }

// Chatted is the outcome of a turn.
type Chatted struct {
	Changes *tocheckpoint.Changes `json:"changes,omitempty"` // to files, if there were any

	Session string     `json:"session"`
	Reply   string     `json:"reply"`
	Stop    string     `json:"stop_reason"` // as in ACP, or "error"
	Calls   int        `json:"model_calls"`
	Notices []string   `json:"notices,omitempty"`
	Error   string     `json:"error,omitempty"`
	Code    proto.Code `json:"code,omitempty"`
	Hint    string     `json:"hint,omitempty"`
	// Usage covers the turn's subagents too. It is nil if no model was called.
	Usage *toaudit.Total `json:"usage,omitempty"`
}

// Whose words a message or an update holds.
const (
	RoleUser    = "user"
	RoleAgent   = "assistant"
	RoleThought = "thought" // never stored
	RoleTool    = "tool"
	RoleNotice  = "notice" // hermesd's own
	// RoleProgress says what a person at a terminal is waiting for. It is no part of the history.
	RoleProgress = "progress"
)

// A SessionInfo describes a stored conversation.
type SessionInfo struct {
	ID       string        `json:"id"`
	Source   string        `json:"source"`
	Key      string        `json:"key,omitempty"`
	Scope    privacy.Scope `json:"scope,omitempty"`
	Parent   string        `json:"parent,omitempty"`
	Title    string        `json:"title"`
	Dir      string        `json:"dir"`
	Started  time.Time     `json:"started"`
	Updated  time.Time     `json:"updated"`
	Messages int           `json:"messages"`
	Calls    int           `json:"model_calls"`
	Running  bool          `json:"running"`

	Usage *toaudit.Shown `json:"usage,omitempty"` // in a list, if it has called a model
}

// A SessionMessage is one message of a session, or in a search an excerpt of it.
type SessionMessage struct {
	ID      int64     `json:"id"`
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	Role    string    `json:"role"`
	Text    string    `json:"text"`
}

// MaxListed caps the sessions in a list, and the results of a search.
const MaxListed = 1000

// ListSessions asks for the sessions that were used last, newest first.
type ListSessions struct {
	proto.Returns[[]SessionInfo]
	Limit int
}

// ShowSession asks for a session's messages. Ask again, after the last, until none comes.
type ShowSession struct {
	proto.Returns[Transcript]
	Session string
	After   int64
}

// A Transcript is a session and some of its messages.
type Transcript struct {
	SessionInfo
	History []SessionMessage `json:"history"`
}

// SearchSessions asks for the newest messages that hold every word of a text.
type SearchSessions struct {
	proto.Returns[[]SessionMessage]
	Query string
	Limit int
}

// DeleteSession stops a session's agent and removes its messages.
type DeleteSession struct {
	proto.Returns[proto.OK]
	Session string
}
