package toworker

import (
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toinit"
)

// Work is what a client can attach to: any turn, a shell, or a command that was detached.

// The kinds of work.
const (
	WorkTurn    = "turn"
	WorkShell   = "shell"
	WorkCommand = "command"
)

// The states of work.
const (
	WorkStarting = "starting" // for a turn, also while an earlier one of its session is taken
	WorkWaiting  = "waiting"  // for approval
	WorkRunning  = CommandRunning
	WorkEnded    = "ended"
)

// A WorkInfo describes work that runs, or whose result is kept.
type WorkInfo struct {
	ID       int       `json:"id"` // no command has the same, unless it is this work
	Kind     string    `json:"kind"`
	State    string    `json:"state"`
	Title    string    `json:"title"` // the start of the prompt or the command, masked
	Session  string    `json:"session,omitempty"`
	UID      *int      `json:"uid,omitempty"` // the host user who asked
	By       string    `json:"by,omitempty"`  // what asked, if it was no client
	Terminal bool      `json:"terminal,omitempty"`
	Watchers int       `json:"watchers"`
	Began    time.Time `json:"began"`
	Ended    time.Time `json:"ended,omitzero"`
	Status   *int      `json:"status,omitempty"` // once it has ended
}

// ListWork, from a client, lists every turn that runs, the shells, the detached commands and the results
// that are kept, oldest first. KillCommands takes the ids of those that have not ended.
type ListWork struct {
	proto.Returns[[]WorkInfo]
	Running bool // leave out what has ended
}

// DetachCommand starts a command that needs no client. It is answered once the command runs, or
// waits for approval.
type DetachCommand struct {
	proto.Returns[WorkInfo]
	Exec toinit.Exec
}

// StartShell starts a command with a terminal, which the connection then watches, and which outlasts it.
// Until it is answered, the connection is asked for approval as for an Exec.
type StartShell struct {
	proto.Returns[Watching]
	Exec toinit.Exec
}

// StartTurn begins a turn in the connection's chat, which outlasts the connection. Unless it is
// detached, the connection watches it.
type StartTurn struct {
	proto.Returns[Watching]
	Prompt string
	Detach bool
}

// WatchWork makes a connection watch work from its start, in place of any other.
type WatchWork struct {
	proto.Returns[Watching]
	ID int
}

// Watching describes the work that a connection watches.
type Watching struct {
	WorkInfo
	// Controls is set for whoever started the work, and for an administrator. Others only watch.
	Controls bool
}

// ReadWork waits until the watched work has news. A watcher that does not ask costs nothing.
type ReadWork struct{ proto.Returns[Progress] }

// Progress is what has happened since the last ReadWork.
type Progress struct {
	State  string
	Cut    int64  // how many bytes before Output and Pieces are no longer kept
	Output []byte `json:"-"` // a command's, which comes before Pieces
	Pieces []Piece
	More   bool // further pieces wait
	Replay bool // some of Output or Pieces is older than the watch
	// Questions are all that wait and that this client may answer.
	Questions []toegressd.Approval
	Outcome   *Outcome // with the last pieces
}

// Tail has Output travel as it is, since JSON would take several times as long over it.
func (p Progress) Tail() []byte { return p.Output }

// SetTail is the receiver's side of Tail.
func (p *Progress) SetTail(tail []byte) { p.Output = tail }

// RoleStdout is the role of all that a command prints, on either of its streams.
const RoleStdout = "stdout"

// A Piece is some of a command's output, or of a turn.
type Piece struct {
	Role string
	Text []byte
	// For a tool call: its number in the turn, its status as in ACP, and the command or file that it names.
	Call   int    `json:",omitempty"`
	Status string `json:",omitempty"`
	Detail string `json:",omitempty"`
}

// StatusCancelled is the status of a turn that was cancelled: what a shell reports for SIGINT.
const StatusCancelled = 130

// An Outcome says how work ended.
type Outcome struct {
	Status int           // as a shell reports it
	Notes  []proto.Error // what hermesd did to it or refused it
	Turn   *Chatted
	// These are as in a command's exit.
	Signal int          `json:",omitempty"`
	Cause  *proto.Error `json:",omitempty"`
}

// OutcomeSeen ends a watch whose outcome has been shown. Work whose watch ends in any other way is kept.
type OutcomeSeen struct{}

// CancelWork cancels the watched turn.
type CancelWork struct{}

// MaxInput caps the bytes in a TerminalInput.
const MaxInput = 32 << 10

// TerminalInput types at the watched terminal. It is answered once the terminal has taken it all.
type TerminalInput struct {
	proto.Returns[proto.OK]
	Keys []byte
}

// ResizeTerminal sets the size of the watched terminal.
type ResizeTerminal struct{ Rows, Cols uint16 }

// RecapChat asks what a person needs to go on with the connection's chat.
type RecapChat struct{ proto.Returns[Recap] }

// A Recap is the recent past of a chat.
type Recap struct {
	Messages []SessionMessage // the session's last, oldest first
	Prompts  []string         // the last that were typed in the profile's chats, oldest first
}
