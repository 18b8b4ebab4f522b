package tocontrol

import (
	"os"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

// Verify checks a log's hash chain.
type Verify struct {
	proto.Returns[toaudit.Verified]
	Profile string
}

// NextPart opens, for an administrator to read, the first part of a log after the one given,
// or else its current file. Since, Newest and Query let it pass over parts that are not wanted.
type NextPart struct {
	proto.Returns[OpenPart]
	Profile string
	After   int64
	Since   time.Time // nothing that was written earlier is wanted
	Newest  *int64    // only so many of the last records are wanted
	Query   *LogQuery
}

// A LogQuery chooses records. An empty part of it admits all.
type LogQuery struct {
	Since, Until    time.Time
	Session         string
	Kinds, Verdicts []string
	Outcomes        bool // those of the chosen requests are wanted too

	// These grow as the log is read. They hold the session's commands, and the chosen requests.
	Commands, Requests Range
}

// A Range is the numbers from Least to Most.
type Range struct{ Least, Most int64 }

// An OpenPart is the reply to NextPart. File is nil if nothing has been written yet.
type OpenPart struct {
	Last    int64 // the part, or with Current the one before
	Current bool
	File    *os.File `json:"-"`
}
