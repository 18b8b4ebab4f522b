package audit

import (
	"bufio"
	"cmp"
	"container/heap"
	"iter"
	"runtime/debug"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/survey"
	"hermesd/privsep/proto"
)

func auditShow(c *cli.Client, args cli.Args) error {
	wanted, err := parseFilter(args)
	if err != nil {
		return err
	}
	v := view{c: c, profile: c.Scope(args), wanted: wanted, raw: args.Has("--raw", "--suggest"), held: new(int)}
	cli.PrintsRecords()
	out := bufio.NewWriterSize(cli.Stdout, 64<<10)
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
		return suggest(c, v.refusedRequests)
	}
	debug.SetGCPercent(300) // little stays in use, so the collector would hardly rest
	for r := range v.records {
		_, _ = out.Write(appendRecord(c, out.AvailableBuffer(), r)) // Flush reports a failure
	}
	return cmp.Or(v.err, out.Flush())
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
		text := out.AvailableBuffer()
		if !like.c.JSON {
			text = append(text, oldest.log+" "...)
		}
		_, _ = out.Write(appendRecord(like.c, text, oldest.record)) // Flush reports a failure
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
