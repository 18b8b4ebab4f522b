package toaudit

import (
	"os"
	"time"

	"hermesd/privsep/proto"
)

// Kinds lists the kinds of Event.
var Kinds = []string{
	"agent", "approval", "attach", "audit", "backend", "checkpoint", "client", "config", "container", "cron", "daemon",
	"deps", "egress", "exec", "exit", "forward", "gateway", "image", "kanban", "kill", "limit", "mount", "outcome",
	"pairing", "plugin", "profile", "secret", "skill", "tool", "try",
}

// SessionDeleted is the reason in the record of a session's deletion.
const SessionDeleted = "the session is deleted"

// An Event is something allowed, refused or finished. It never holds a secret's value.
type Event struct {
	Kind    string `json:"kind"`
	Verdict string `json:"verdict,omitempty"`
	Reason  string `json:"reason,omitempty"`
	UID     *int   `json:"uid,omitempty"` // the host user who asked
	Via     string `json:"via,omitempty"` // "worker", if control has UID only on the worker's word

	Command int      `json:"command,omitempty"` // joins an exec to its exit
	Argv    []string `json:"argv,omitempty"`
	Wrapper int      `json:"wrapper,omitempty"` // how many of Argv's first words are a script of hermesd's own
	Dir     string   `json:"dir,omitempty"`
	Status  *int     `json:"status,omitempty"`

	CPU        float64 `json:"cpu_seconds,omitempty"`
	PeakMemory int64   `json:"peak_memory_bytes,omitempty"` // of the command's largest process

	Session  string `json:"session,omitempty"`
	Turn     string `json:"turn,omitempty"`
	ToolCall string `json:"tool_call,omitempty"`

	Job         string   `json:"job,omitempty"`
	Host        string   `json:"host,omitempty"`
	Port        uint16   `json:"port,omitempty"`
	Address     string   `json:"address,omitempty"`
	Method      string   `json:"method,omitempty"`
	Path        string   `json:"path,omitempty"`
	Credentials []string `json:"credentials,omitempty"` // names

	Request  int64    `json:"request,omitempty"` // joins a request or a tunnel to its Outcome
	Outcomes Outcomes `json:"outcomes,omitempty"`

	Limit Limit `json:"limit,omitempty"` // the one for which a request was refused

	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`

	// Stored is how many bytes the action stores outside the profile, which count as its own use of the disk.
	Stored int64 `json:"stored,omitempty"`

	// Expired, in a record from audit itself, is the last record of a part that it removed.
	Expired int64 `json:"expired,omitempty"`
}

// AuditVersion is the format of an Entry.
const AuditVersion = 1

// An Entry is one line of an audit log.
type Entry struct {
	Version int       `json:"v"`
	Seq     int64     `json:"seq"`
	Time    time.Time `json:"time"`
	Profile string    `json:"profile,omitempty"`
	From    string    `json:"from"` // the role that reported it
	Event
	// Count, if it is not 0, is how many such events the record stands for. The first was at Since.
	Count int64     `json:"count,omitempty"`
	Since time.Time `json:"since,omitzero"`

	Prev string `json:"prev"`
	Hash string `json:"hash,omitempty"`
}

// MaxEntry caps the length of an Entry's line.
const MaxEntry = 8 << 20

// Record appends to the log of the sender's profile, and is answered once it is written.
// A refusal that repeats a recent one is only counted, and the count is written later.
type Record struct {
	proto.Returns[proto.OK]
	Event Event
}

// RecordFor is control's Record, which names the log: a profile's, or with none the
// daemon's. It is answered once the record is on the disk.
type RecordFor struct {
	proto.Returns[proto.OK]
	Profile string
	Event   Event
}

// Forget syncs and closes a profile's log and ledger, and drops what audit remembers of them, so that
// the next profile of that name starts from its own files. Stop the profile first.
type Forget struct {
	proto.Returns[proto.OK]
	Profile string
}

// FlushLog has audit write the outcomes, and the counts of repeated refusals, that it holds for a log.
type FlushLog struct {
	proto.Returns[proto.OK]
	Profile string
}

// SnapshotLog asks audit what a log is made of now.
type SnapshotLog struct {
	proto.Returns[LogSnapshot]
	Profile string
}

// A LogSnapshot is a log's files, and the record with which their chain must end.
type LogSnapshot struct {
	Parts   []proto.Part
	Current *os.File `json:"-"`
	Size    int64    // of Current, up to that record
	Seq     int64
	Hash    string
}

// Verified is the state of a chain.
type Verified struct {
	OK      bool   `json:"ok"`
	Records int64  `json:"records"` // those before any fault, expired ones included
	Expired int64  `json:"expired,omitempty"`
	Head    string `json:"head"`
	Error   string `json:"error,omitempty"`
}

// Retention says when a log is rotated, and when its parts are removed.
type Retention struct {
	RotateBytes int64
	KeepBytes   int64         // of a log's rotated parts together; 0 is no limit
	KeepFor     time.Duration // 0 is for ever
}

// DefaultRetention holds until control has spoken. It removes nothing.
var DefaultRetention = Retention{RotateBytes: 16 << 20}

// ConfigureAudit sets the retention of every log.
type ConfigureAudit struct {
	proto.Returns[proto.OK]
	Retention Retention
}

// TidyLog rotates a log if that is due or Rotate is set, and removes the parts that have expired.
type TidyLog struct {
	proto.Returns[proto.OK]
	Profile string
	Rotate  bool
}
