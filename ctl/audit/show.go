package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/survey"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// A record is an entry as it is shown.
type record struct {
	line []byte
	toaudit.Entry
	outcome *toaudit.Outcome // of a request, from later records
}

// A view is the records of one log that a filter admits.
type view struct {
	c       *cli.Client
	profile string
	wanted  filter
	raw     bool  // no outcome is joined to its request
	err     error // why records ended early
}

func auditShow(c *cli.Client, args cli.Args) error {
	wanted, err := parseFilter(args)
	if err != nil {
		return err
	}
	v := view{c: c, profile: c.Scope(args), wanted: wanted, raw: args.Has("--raw", "--suggest")}
	cli.PrintsRecords()
	out := bufio.NewWriter(cli.Stdout)
	switch {
	case args.Has("--suggest") && args.Has("-a"):
		return proto.Invalid.Errorf("--suggest is about one profile's egress.allow, so leave out -a")
	case args.Has("-a"):
		faults, err := showAll(out, v, args.Has("--root"))
		return cmp.Or(err, out.Flush(), faults.Report())
	}
	if err := v.wanted.resolveTimes(c, v.profile, time.Now()); err != nil {
		return err
	}
	if args.Has("--suggest") {
		return suggest(c, v.each)
	}
	for r := range v.records {
		printRecord(c, out, r)
	}
	return cmp.Or(v.err, out.Flush())
}

func (v *view) open() *logReader {
	return &logReader{c: v.c, next: tocontrol.NextPart{Profile: v.profile, Since: v.wanted.since}}
}

// each calls use for the records that the filter admits, as they are stored.
func (v *view) each(use func([]byte, toaudit.Entry)) error {
	log := v.open()
	defer log.close()
	inSession := v.wanted.inSession()
	return log.each(func(line []byte, e toaudit.Entry) {
		if inSession(e) && v.wanted.admits(e) {
			use(line, e)
		}
	})
}

// records yields them with their outcomes. In words, those are not shown again by themselves.
func (v *view) records(yield func(record) bool) {
	outcomes, err := v.outcomes()
	if err != nil {
		v.err = err
		return
	}
	listsOutcomes := v.c.JSON || v.raw || slices.Contains(v.wanted.kinds, toaudit.OutcomeKind)
	more := true
	v.err = v.each(func(line []byte, e toaudit.Entry) {
		if more && (listsOutcomes || e.Kind != toaudit.OutcomeKind) {
			more = yield(record{line, e, outcomes[e.Request]})
		}
	})
}

// outcomes reads ahead for them, since a tunnel's may come hours after its record.
func (v *view) outcomes() (map[int64]*toaudit.Outcome, error) {
	if v.raw || !v.wanted.admitsKind("egress", proto.Allow) {
		return nil, nil
	}
	byRequest := map[int64]*toaudit.Outcome{}
	log := v.open()
	defer log.close()
	err := log.lines(func(line []byte) {
		if !isOutcome(line) {
			return
		}
		var e toaudit.Entry
		if json.Unmarshal(line, &e) != nil || e.Time.Before(v.wanted.since) {
			return
		}
		for _, part := range e.Outcomes {
			if byRequest[part.Request] == nil {
				byRequest[part.Request] = &toaudit.Outcome{}
			}
			byRequest[part.Request].Merge(part)
		}
	})
	delete(byRequest, 0) // which stands for no request
	return byRequest, err
}

// isOutcome tells a record's kind without parsing it. In a string, the quotes would be escaped.
func isOutcome(line []byte) bool {
	return bytes.Contains(line, []byte(`,"kind":"`+toaudit.OutcomeKind+`"`))
}

// showAll prints the records of every profile, and if withDaemon is set the daemon's, in order of time.
func showAll(out *bufio.Writer, like view, withDaemon bool) (survey.Faults, error) {
	if err := like.c.Connect(); err != nil {
		return nil, err
	}
	names, err := survey.Names(like.c)
	if err != nil {
		return nil, err
	}
	if withDaemon {
		names = append(names, "")
	}
	var queue cursors
	views := make([]view, len(names))
	now := time.Now()
	for i, name := range names {
		views[i] = like
		views[i].profile = name
		if views[i].err = views[i].wanted.resolveTimes(like.c, name, now); views[i].err != nil {
			continue
		}
		next, stop := iter.Pull(views[i].records)
		defer stop()
		if first, ok := next(); ok {
			queue = append(queue, &cursor{first, next, label(name)})
		}
	}
	for heap.Init(&queue); len(queue) > 0; {
		oldest := queue[0]
		if !like.c.JSON {
			fmt.Fprint(out, oldest.log, " ")
		}
		printRecord(like.c, out, oldest.record)
		var more bool
		if oldest.record, more = oldest.next(); more {
			heap.Fix(&queue, 0)
		} else {
			heap.Pop(&queue)
		}
	}
	faults := survey.Faults{}
	for _, v := range views {
		if v.err != nil {
			faults[label(v.profile)] = proto.ErrorFrom(v.err)
		}
	}
	return faults, nil
}

func label(profile string) string { return cmp.Or(profile, "(daemon)") }

// A cursor is the next record of one log.
type cursor struct {
	record
	next func() (record, bool)
	log  string
}

// cursors is a heap, with the oldest record first.
type cursors []*cursor

func (q *cursors) Len() int           { return len(*q) }
func (q *cursors) Less(i, j int) bool { return (*q)[i].Time.Before((*q)[j].Time) }
func (q *cursors) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *cursors) Push(c any)         { *q = append(*q, c.(*cursor)) }

func (q *cursors) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
