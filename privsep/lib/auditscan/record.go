// Package auditscan searches an audit log without decoding the records that are not wanted.
//
// It checks every byte of every line, and leaves to encoding/json any line that is not in the form that
// hermesd writes. So it finds the same records, and the same damage, as a reader that decodes them all.
//
// It runs under the uid of the program that links it, which is never the parent.
package auditscan

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	"hermesd/privsep/proto/toaudit"
)

// A Record is what a search needs of one line. It is meant to be used again for the next, and refers to the line.
type Record struct {
	Line                   []byte
	Time                   time.Time
	Kind, Verdict, Session []byte
	Command                int64
	Request                int64
	Answered               []int64 // the requests whose outcomes it has

	found   []extent
	clock   clock
	decoded *toaudit.Entry // if the line could not be skimmed
}

// A layout is the shape of an entry, and the numbers of the members that a Record has.
type layout struct {
	whole, skimmed                                           *shape
	time, kind, verdict, session, command, request, outcomes int
}

var entryLayout = sync.OnceValue(func() *layout {
	whole := shapeOf(reflect.TypeFor[toaudit.Entry]())
	number := func(name string) int { return whole.find([]byte(`"`+name+`":`), 0) }
	l := &layout{
		whole: whole, skimmed: new(*whole),
		time: number("time"), kind: number("kind"), verdict: number("verdict"), session: number("session"),
		command: number("command"), request: number("request"), outcomes: number("outcomes"),
	}
	l.skimmed.members = slices.Clone(whole.members)
	l.skimmed.members[l.time].shape = &shape{kind: reflect.String} // Skim parses it
	return l
})

// Skim reads a line, if it is in the form that hermesd writes.
func (r *Record) Skim(line []byte) bool {
	l := entryLayout()
	if r.found == nil {
		r.found = make([]extent, len(l.whole.members))
	}
	clear(r.found)
	end := l.skimmed.readObject(line, 0, reflect.Value{}, r.found)
	if end != len(line)-1 || end > toaudit.MaxEntry || !has(line, end, '\n') {
		return false
	}
	value := func(member int) []byte { return line[r.found[member].start:r.found[member].end] }
	r.Line = line
	r.decoded = nil
	r.Kind = unquote(value(l.kind))
	r.Verdict = unquote(value(l.verdict))
	r.Session = unquote(value(l.session))
	r.Command, _ = integer(value(l.command), 0)
	r.Request, _ = integer(value(l.request), 0)
	r.Answered = r.Answered[:0]
	for rest := value(l.outcomes); len(rest) > 0; {
		_, rest, _ = bytes.Cut(rest, []byte(`{"request":`)) // in a string, the quotes would be escaped
		if request, _ := integer(rest, 0); request != 0 {
			r.Answered = append(r.Answered, request)
		}
	}
	return r.clock.parse(value(l.time), &r.Time)
}

// Read reads a line in any form, and reports whether it is a record.
func (r *Record) Read(line []byte) bool {
	if r.Skim(line) {
		return true
	}
	var e toaudit.Entry
	if json.Unmarshal(line, &e) != nil {
		return false
	}
	*r = Record{
		Line: line, Time: e.Time, Kind: []byte(e.Kind), Verdict: []byte(e.Verdict), Session: []byte(e.Session),
		Command: int64(e.Command), Request: e.Request, found: r.found, decoded: &e,
	}
	for _, o := range e.Outcomes {
		if o.Request != 0 {
			r.Answered = append(r.Answered, o.Request)
		}
	}
	return true
}

// Is reports whether the record is of a kind.
func (r *Record) Is(kind string) bool { return string(r.Kind) == kind }

// Decode stores the whole record in e.
func (r *Record) Decode(e *toaudit.Entry) {
	if r.decoded != nil {
		*e = *r.decoded
		return
	}
	*e = toaudit.Entry{}
	entryLayout().whole.read(r.Line, 0, reflect.ValueOf(e).Elem())
}

// Unmarshal is json.Unmarshal into an empty entry, for a reader that wants all of every record.
func Unmarshal(line []byte, e *toaudit.Entry) error {
	*e = toaudit.Entry{}
	end := entryLayout().whole.read(line, 0, reflect.ValueOf(e).Elem())
	if end == len(line)-1 && has(line, end, '\n') {
		return nil
	}
	*e = toaudit.Entry{}
	return json.Unmarshal(line, e)
}
