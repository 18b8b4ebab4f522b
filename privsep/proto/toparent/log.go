package toparent

import (
	"time"

	"hermesd/privsep/proto"
)

// ReadLog, from an administrator and then from control, asks for the latest lines of hermesd's log.
type ReadLog struct {
	proto.Returns[[]LogLine]
	After int64 // the Number of the last that the reader has
}

// A LogLine is one line of that log.
type LogLine struct {
	Number int64 // the first is 1
	Time   time.Time
	Text   string
}
