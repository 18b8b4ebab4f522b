package work

import (
	"bytes"
	"slices"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

// A record is work as it is stored.
type record struct {
	Info    toworker.WorkInfo
	Outcome *toworker.Outcome // nil if it was stored while it ran
	Cut     int64
	Pieces  []toworker.Piece
}

// keep stores a record, redacted. If its output cannot be kept, the rest is.
func (r *Registry) keep(rec record) error {
	if rec.Outcome == nil {
		return r.store.put(rec)
	}
	rec.Outcome = r.redactNotes(*rec.Outcome)
	if r.host.Policy().RemoveOnly {
		return r.store.put(rec.withoutOutput("the disk is short"))
	}
	masked, err := r.redactOutput(rec)
	if err == nil {
		err = r.store.put(masked)
	}
	if err != nil {
		return r.store.put(rec.withoutOutput(err.Error()))
	}
	return nil
}

func (rec record) withoutOutput(why string) record {
	outcome := toworker.Outcome{Status: rec.Outcome.Status, Signal: rec.Outcome.Signal, Cause: rec.Outcome.Cause}
	outcome.Notes = append(slices.Clone(rec.Outcome.Notes), proto.Error{Text: "its output was not kept: " + why})
	return record{Info: rec.Info, Outcome: &outcome}
}

// redactNotes is needed because the reason that a command could not start quotes it.
func (r *Registry) redactNotes(outcome toworker.Outcome) *toworker.Outcome {
	outcome.Notes = slices.Clone(outcome.Notes)
	for i, note := range outcome.Notes {
		outcome.Notes[i].Text = r.host.Redact(note.Text)
	}
	return &outcome
}

// redactOutput masks a command's output as a whole. A turn's pieces are redacted already.
func (r *Registry) redactOutput(rec record) (record, error) {
	if rec.Info.Kind == toworker.WorkTurn {
		return rec, nil
	}
	pieces := rec.Pieces
	if rec.Cut > 0 {
		rec.Cut += dropBrokenLine(pieces)
	}
	masked := &Item{output: output{limit: 2 * maxOutput}} // a mask may be longer than its secret
	redacting := r.host.Redacting(stream{masked})
	for _, p := range pieces {
		if _, err := redacting.Write(p.Text); err != nil {
			return record{}, err
		}
	}
	err := redacting.Close()
	cut, pieces, _ := masked.output.read(0, masked.output.limit)
	rec.Cut += cut
	rec.Pieces = pieces
	return rec, err
}

// dropBrokenLine removes the rest of the line in which output was cut, since the rest of a secret would
// not be recognised. It returns how many bytes that was.
func dropBrokenLine(pieces []toworker.Piece) (dropped int64) {
	for i, p := range pieces {
		_, rest, found := bytes.Cut(p.Text, []byte("\n"))
		pieces[i].Text = rest
		dropped += int64(len(p.Text) - len(rest))
		if found || dropped >= tosecretd.MaxSecret {
			break
		}
	}
	return dropped
}

// load lists work that has ended, for a watcher to read.
func (r *Registry) load(rec record) *Item {
	it := &Item{registry: r, id: rec.Info.ID, info: rec.Info, outcome: rec.Outcome}
	it.info.State = toworker.WorkEnded // whatever a restored archive says
	it.output = output{end: rec.Cut, limit: 2 * maxOutput}
	for _, p := range rec.Pieces {
		it.output.add(p)
	}
	r.add(it)
	return it
}
