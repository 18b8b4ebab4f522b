package toaudit

import (
	"hermesd/privsep/proto"
)

// CountRecords asks audit what it has written since it started.
type CountRecords struct{ proto.Returns[[]RecordCount] }

// A RecordCount counts the records of one kind and verdict in a profile's log.
type RecordCount struct {
	Profile string `json:"profile"`
	Kind    string `json:"kind"`
	Verdict string `json:"verdict"`
	Limit   Limit  `json:"limit,omitempty"` // the one that they met
	Count   int64  `json:"count"`
}
