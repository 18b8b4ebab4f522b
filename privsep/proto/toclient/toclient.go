// Package toclient has the messages that hermesctl takes.
package toclient

import (
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toegressd"
)

// A ChatUpdate is a piece of a turn, redacted.
type ChatUpdate struct {
	Role string // RoleAgent, RoleThought, RoleTool or RoleNotice
	Text string
	// For a tool call: its number in the turn, and its kind and status as in ACP.
	Call         int
	Kind, Status string
	Detail       string // the command or the file that it names
}

// Asking tells the client of an Exec that its command waits for an answer.
type Asking struct{ Approval toegressd.Approval }

// Withdrawn tells it that the command waits no longer.
type Withdrawn struct{ ID string }

// Exit tells a client how its command ended.
type Exit struct {
	Status int           // as a shell reports it
	Notes  []proto.Error // what hermesd did to it or refused it
	Signal int           `json:",omitempty"` // that killed it
	// Cause is nil if the command ended of itself, and otherwise why it did not. It is among the notes too.
	Cause *proto.Error `json:",omitempty"`
	// Linger is how long a follower may wait for output from what the command left running.
	// It is 0 if the command was killed.
	Linger time.Duration
	// Held is set if the sandbox lasts until Detach.
	Held bool
}

// OutputCut is the note for a command whose streams were still open when its follower left.
var OutputCut = proto.Error{
	Text: "a process that the command left running still holds its output; its later output is dropped",
	Hint: "give a background process a file of its own, as in: server >server.log 2>&1 &",
}

// ReadSource opens a path below the home, for reading only.
type ReadSource struct {
	proto.Returns[tocontrol.HomeEntry]
	Path   string
	Follow bool // a symbolic link, to what belongs to the home's owner
}
