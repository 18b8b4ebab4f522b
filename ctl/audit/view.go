package audit

import (
	"bytes"
	"io"
	"slices"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/auditscan"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// maxHeld is how many bytes of records may wait in memory for their outcomes. If more are wanted, the log
// is read twice.
const maxHeld = 64 << 20

// A record is an entry as it is shown.
type record struct {
	line []byte
	*toaudit.Entry
	outcome *toaudit.Outcome // of a request, from later records
}

// A view is the records of one log that a filter admits.
type view struct {
	c       *cli.Client
	profile string
	wanted  filter
	raw     bool  // no outcome is joined to its request
	held    *int  // bytes, by all the views together
	err     error // why records ended early
}

// scan calls use for at least the records that the query needs, and says which of them it admits.
func (v *view) scan(query tocontrol.LogQuery, damaged func(), use func(r *auditscan.Record, admitted bool)) error {
	log := &logReader{c: v.c, next: tocontrol.NextPart{Profile: v.profile, Query: &query}}
	search := auditscan.Search{Query: &query}
	var spare auditscan.Record
	take := func(line []byte, r *auditscan.Record) bool {
		if r == nil && spare.Read(line) {
			r = &spare
		}
		if r == nil {
			damaged()
		} else {
			use(r, search.Admits(r))
		}
		return true
	}
	if log.readsCopies() {
		return log.copiedLines(func(line []byte) { take(line, nil) })
	}
	for {
		part, err := cli.Ask(v.c, log.next)
		if err != nil || part.File == nil {
			return err
		}
		info, err := part.File.Stat()
		if err == nil {
			err = auditscan.Each(io.NewSectionReader(part.File, 0, info.Size()), take)
		}
		part.File.Close()
		if err != nil || part.Current {
			return err
		}
		log.next.After = part.Last
	}
}

// refusedRequests calls use for those of them that the filter admits.
func (v *view) refusedRequests(use func(toaudit.Entry)) error {
	query := v.wanted.LogQuery
	if auditscan.AdmitsKind(&query, "egress", proto.Deny) {
		query.Kinds = []string{"egress"}
		query.Verdicts = []string{proto.Deny}
	}
	var e toaudit.Entry
	return v.scan(query, warnOfDamage, func(r *auditscan.Record, admitted bool) {
		if admitted && r.Is("egress") && string(r.Verdict) == proto.Deny {
			r.Decode(&e)
			use(e)
		}
	})
}

// records yields them with their outcomes. In words, those are not shown again by themselves.
// A record is good until the next is asked for.
func (v *view) records(yield func(record) bool) {
	listsOutcomes := v.c.JSON || v.raw || slices.Contains(v.wanted.Kinds, toaudit.OutcomeKind)
	var ahead lookahead
	var e toaudit.Entry
	more := true
	show := func(r *auditscan.Record, admitted bool) {
		if !more || !admitted || !listsOutcomes && r.Is(toaudit.OutcomeKind) {
			return
		}
		if v.c.JSON { // which prints the line, and needs the time only for -a
			e.Time = r.Time
		} else {
			r.Decode(&e)
		}
		more = yield(record{r.Line, &e, ahead.outcomes[r.Request]})
	}
	if v.raw || !auditscan.AdmitsKind(&v.wanted.LogQuery, "egress", proto.Allow) {
		v.err = v.scan(v.wanted.LogQuery, warnOfDamage, show)
		return
	}
	ahead = lookahead{outcomes: map[int64]*toaudit.Outcome{}, held: v.held}
	query := v.wanted.LogQuery
	query.Outcomes = true
	if v.err = v.scan(query, warnOfDamage, ahead.take); v.err != nil {
		return
	}
	if ahead.overflowed {
		v.err = v.scan(v.wanted.LogQuery, func() {}, show)
		return
	}
	var r auditscan.Record
	for _, line := range ahead.lines {
		show(&r, r.Read(line))
	}
}

// A lookahead reads to the end of a log for outcomes, since a tunnel's may come hours after its record.
type lookahead struct {
	outcomes   map[int64]*toaudit.Outcome // of each admitted request; nil until one comes
	lines      [][]byte                   // the admitted records, unless they have overflowed
	held       *int
	overflowed bool
	entry      toaudit.Entry
}

func (l *lookahead) take(r *auditscan.Record, admitted bool) {
	if admitted {
		l.hold(r.Line)
		if r.Request != 0 && !l.awaits(r.Request) {
			l.outcomes[r.Request] = nil
		}
	}
	if !r.Is(toaudit.OutcomeKind) || !slices.ContainsFunc(r.Answered, l.awaits) {
		return
	}
	r.Decode(&l.entry)
	for _, part := range l.entry.Outcomes {
		sum, awaited := l.outcomes[part.Request]
		if !awaited {
			continue
		}
		if sum == nil {
			sum = &toaudit.Outcome{}
			l.outcomes[part.Request] = sum
		}
		sum.Merge(part)
	}
}

func (l *lookahead) awaits(request int64) bool {
	_, awaited := l.outcomes[request]
	return awaited
}

func (l *lookahead) hold(line []byte) {
	if *l.held >= maxHeld {
		l.overflowed = true
		l.lines = nil
		return
	}
	*l.held += len(line)
	l.lines = append(l.lines, bytes.Clone(line))
}
