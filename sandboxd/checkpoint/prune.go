package main

import (
	"log"
	"slices"
	"time"

	"hermesd/privsep/lib/checkpoint"
	"hermesd/privsep/lib/snapshot"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
)

const (
	// usualWaste is the share of a pack that pruning leaves unneeded, rather than write the pack again.
	usualWaste = 0.2
	// A store with more blobs than largeStore is collected only for one checkpoint in collectEvery.
	largeStore   = 20_000
	collectEvery = 10
)

func (p *program) delete(m tocheckpoint.Delete) (deleted []tocheckpoint.Info, err error) {
	r, err := p.open(m.Terms)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var records []*checkpoint.Record
	for _, name := range m.Checkpoints {
		record, err := r.Find(name)
		if err != nil {
			return nil, err
		}
		if r.isRunning(record) {
			return nil, proto.Conflict.Hinted("wait for the turn to end",
				"checkpoint %s belongs to a turn that runs", record.ID)
		}
		records = append(records, record)
		deleted = append(deleted, record.Info)
	}
	if err := r.removeAll(records); err != nil {
		return nil, err
	}
	if err := r.Collect(0); !isDiskFull(err) { // there, what takes no room to free has been freed
		return deleted, err
	}
	return deleted, nil
}

func (r *request) removeAll(records []*checkpoint.Record) error {
	for _, record := range records {
		if err := r.Remove(record); err != nil {
			return err
		}
	}
	return nil
}

// prune removes old checkpoints, but none of those that the request has used. The request has succeeded either way.
func (r *request) prune(used ...*checkpoint.Record) {
	if err := r.tryPrune(used); err != nil {
		log.Printf("old checkpoints cannot be pruned: %v", err)
	}
}

func (r *request) tryPrune(used []*checkpoint.Record) error {
	expired := r.expired(used)
	if err := r.removeAll(expired); err != nil {
		return err
	}
	limit, err := r.sizeLimit()
	if err != nil {
		return err
	}
	var oversize []*checkpoint.Record
	if r.Size() > limit {
		if oversize, err = r.oversize(used, limit); err != nil {
			return err
		}
	}
	if err := r.removeAll(oversize); err != nil {
		return err
	}
	isDue := used[0].Number%collectEvery == 0 || r.Size() > limit ||
		r.Blobs() < largeStore && slices.ContainsFunc(expired, holdsChanges)
	if len(oversize) > 0 || len(expired) > 0 && isDue {
		return r.Collect(usualWaste)
	}
	return nil
}

// holdsChanges is false for a turn that changed nothing, which is the first to go.
func holdsChanges(record *checkpoint.Record) bool {
	return record.Changes != nil || record.State != tocheckpoint.TurnEnded && record.State != tocheckpoint.TurnMissed
}

// candidates lists the checkpoints that may be pruned, newest first.
func (r *request) candidates(used []*checkpoint.Record) (all []*checkpoint.Record) {
	for _, record := range slices.Backward(r.Records) {
		if record.Name == "" && !r.isRunning(record) && !slices.Contains(used, record) {
			all = append(all, record)
		}
	}
	return all
}

// lastOfKinds returns what a user would next go back to, which only its age can remove: the last turn that
// changed something, the last whose end was not recorded, and what the last restore has replaced.
func (r *request) lastOfKinds() []*checkpoint.Record {
	var changed, unfinished, replaced *checkpoint.Record
	for _, record := range r.Records {
		switch {
		case record.Changes != nil && record.State == tocheckpoint.TurnEnded:
			changed = record
		case record.State == tocheckpoint.TurnUnfinished:
			unfinished = record
		case record.Kind == tocheckpoint.KindRestore:
			replaced = record
		}
	}
	return []*checkpoint.Record{changed, unfinished, replaced}
}

// expired picks the checkpoints that are too old, or too many.
func (r *request) expired(used []*checkpoint.Record) (expired []*checkpoint.Record) {
	places := r.Keep
	for _, record := range r.Records {
		if record.Name == "" && (r.isRunning(record) || slices.Contains(used, record)) {
			places--
		}
	}
	candidates := r.candidates(used)
	last := r.lastOfKinds()
	for _, wanted := range []bool{true, false} {
		for _, record := range candidates {
			if holdsChanges(record) != wanted {
				continue
			}
			tooOld := r.KeepFor > 0 && time.Since(record.Time) > r.KeepFor
			if tooOld || places <= 0 && !slices.Contains(last, record) {
				expired = append(expired, record)
			} else {
				places--
			}
		}
	}
	return expired
}

// sizeLimit is what old checkpoints may take. While the store grows, they leave new ones half of its share.
// One that does not grow loses nothing to a disk that others have filled.
func (r *request) sizeLimit() (int64, error) {
	const none = 1 << 62
	limit := r.KeepSize
	if limit == 0 {
		limit = none
	}
	if r.Size() <= r.sizeBefore {
		return limit, nil
	}
	share, err := r.share(r.Size())
	return min(limit, max(share, r.Size())/2), err
}

// oversize picks the oldest checkpoints, until the rest take at most limit beyond what must stay anyway.
func (r *request) oversize(used []*checkpoint.Record, limit int64) ([]*checkpoint.Record, error) {
	candidates := r.candidates(append(r.lastOfKinds(), used...))
	groups := [][]snapshot.Snapshot{nil}
	for _, record := range r.Records {
		if !slices.Contains(candidates, record) {
			groups[0] = append(groups[0], record.Snapshots()...)
		}
	}
	for _, record := range candidates {
		groups = append(groups, record.Snapshots())
	}
	weights, err := r.Weigh(groups)
	if err != nil {
		return nil, err
	}
	for i, weight := range weights[1:] {
		if limit -= weight; limit < 0 {
			return candidates[i:], nil
		}
	}
	return nil, nil
}
