package main

import (
	"cmp"
	"slices"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

// maxCounts caps the counters of one log, since a child chooses its records' kinds.
const maxCounts = 128

// count notes an event that was recorded, or counted as a repeat. The caller holds j.mu.
func (j *journal) count(e toaudit.Event) {
	if j.counts == nil {
		j.counts = map[toaudit.RecordCount]int64{}
	}
	key := toaudit.RecordCount{Profile: j.profile, Kind: e.Kind, Verdict: e.Verdict}
	limit := e.Limit
	if e.Kind == toaudit.LimitKind {
		limit = toaudit.Limit(e.Key)
	}
	if slices.Contains(toaudit.Limits, limit) {
		key.Limit = limit
	}
	if _, known := j.counts[key]; known || len(j.counts) < maxCounts && isWord(e.Kind) && isWord(e.Verdict) {
		j.counts[key]++
	}
}

func isWord(s string) bool { return s == "" || proto.CheckName(s) == nil }

func (l *logs) counts(toaudit.CountRecords) ([]toaudit.RecordCount, error) {
	all := []toaudit.RecordCount{}
	for _, j := range l.all() {
		j.mu.Lock()
		for key, n := range j.counts {
			key.Count = n
			all = append(all, key)
		}
		j.mu.Unlock()
	}
	slices.SortFunc(all, func(a, b toaudit.RecordCount) int {
		return cmp.Or(cmp.Compare(a.Profile, b.Profile), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Verdict, b.Verdict), cmp.Compare(a.Limit, b.Limit))
	})
	return all, nil
}

func (l *logs) countStored(m toaudit.CountStored) (int64, error) {
	j := l.known(m.Profile)
	if j == nil {
		return 0, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stored, nil
}
