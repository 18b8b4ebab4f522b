package regress

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hermesd/privsep/lib/chain"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

var logEpoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// writePart stores a rotated part, whose file has the time of its last record.
func (p profile) writePart(last int64, lines []byte, modified time.Time) {
	name := p.path(string(proto.PartFile(last)))
	check(p.t, os.WriteFile(name, lines, proto.RotatedMode))
	check(p.t, os.Chtimes(name, modified, modified))
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomEvent(r *rand.Rand, seq int64) toaudit.Event {
	e := toaudit.Event{
		Kind:    oneOf(r, "exec", "exec", "exit", "egress", "egress", "tool", toaudit.OutcomeKind),
		Verdict: oneOf(r, "", proto.Allow, proto.Allow, proto.Deny, proto.Ask),
		Session: oneOf(r, "", "", "one", "two", `thr"ée`),
		Command: r.IntN(9),
		Reason: fmt.Sprintf("<%d> %s", seq, oneOf(r, "", `","verdict":"deny`, `,"kind":"outcome"`, `\`,
			"\n{\"kind\":\"exec\"}", `"session":"one","time":"2020-01-01T03:00:00Z"`)),
	}
	switch e.Kind {
	case "egress":
		e.Request = seq
	case toaudit.OutcomeKind:
		e.Verdict = ""
		for range 3 { // some are of a request in an earlier part
			request := seq - 1 - r.Int64N(oneOf[int64](r, 9, 300))
			e.Outcomes = e.Outcomes.With(toaudit.Outcome{Request: request, Sent: seq})
		}
	}
	return e
}

// damage leaves a line that is no record, or one in a form that hermesd does not write.
func damage(r *rand.Rand, line []byte) []byte {
	replace := func(old, with string) []byte { return bytes.Replace(line, []byte(old), []byte(with), 1) }
	return oneOf(r, append(slices.Clone(line[:r.IntN(len(line)/3)]), '\n'), replace(`"seq":`, `"seq":x`),
		replace(`"kind":"e`, `"kind":"\u0065`), replace(`"verdict":`, `"Verdict" : `),
		replace(`,"prev"`, `,"verdict":"deny","prev"`), replace(`"from":"worker"`, `"from":7`))
}

// writeRandomParts writes twelve. The clock is set back or forward in the midst of some, and some are damaged.
func (p profile) writeRandomParts(r *rand.Rand) {
	head, now := chain.Origin, logEpoch
	for part := range 12 {
		var lines []byte
		for i := range 100 {
			now = now.Add(36 * time.Second)
			if part%3 == 1 && (i == 40 || i == 60 && part%2 == 0) {
				now = logEpoch.Add(time.Duration(r.Int64N(int64(12 * time.Hour))))
			}
			line, next, err := head.Extend(toaudit.Entry{Time: now, From: "worker", Event: randomEvent(r, head.Seq+1)})
			check(p.t, err)
			if part%6 == 5 && r.IntN(5) == 0 {
				line = damage(r, line)
			}
			head = next
			lines = append(lines, line...)
		}
		p.writePart(head.Seq, lines, now)
	}
}

// A plainSearch is audit show, as a reader that decodes every line of every file would do it.
type plainSearch struct {
	since, until           time.Time
	session, kind, verdict string
	raw                    bool
}

func randomSearch(r *rand.Rand) plainSearch {
	s := plainSearch{
		session: oneOf(r, "", "", "", "one", `thr"ée`), raw: r.IntN(5) == 0,
		kind:    oneOf(r, "", "", "egress", "exit,exec", toaudit.OutcomeKind),
		verdict: oneOf(r, "", "", "", proto.Deny, "allow,ask"),
	}
	at := logEpoch.Add(time.Duration(r.IntN(1200)) * 36 * time.Second)
	s.since = oneOf(r, time.Time{}, at, at)
	s.until = oneOf(r, time.Time{}, at.Add(time.Hour), at.Add(time.Hour))
	return s
}

func (s plainSearch) args() []string {
	args := []string{"audit", "show"}
	add := func(when bool, more ...string) {
		if when {
			args = append(args, more...)
		}
	}
	add(!s.since.IsZero(), "--since", s.since.Format(time.RFC3339))
	add(!s.until.IsZero(), "--until", s.until.Format(time.RFC3339))
	add(s.session != "", "--session", s.session)
	add(s.kind != "", "--kind", s.kind)
	add(s.verdict == proto.Deny, "--denied")
	add(s.verdict != proto.Deny && s.verdict != "", "--verdict", s.verdict)
	add(s.raw, "--raw")
	return args
}

func (s plainSearch) admits(e toaudit.Entry) bool {
	listed := func(list, word string) bool { return list == "" || slices.Contains(strings.Split(list, ","), word) }
	return listed(s.kind, e.Kind) && listed(s.verdict, e.Verdict) &&
		!e.Time.Before(s.since) && (s.until.IsZero() || e.Time.Before(s.until))
}

// A foundRecord is a line of -j audit show.
type foundRecord struct {
	toaudit.Entry
	Outcome *toaudit.Outcome `json:"outcome"`
}

func (s plainSearch) run(log string) (found []foundRecord, damaged int) {
	commands := map[int]bool{}
	outcomes := map[int64]*toaudit.Outcome{}
	for line := range strings.Lines(log) {
		var e toaudit.Entry
		if json.Unmarshal([]byte(line), &e) != nil {
			damaged++
			continue
		}
		if e.Kind == "exec" {
			commands[e.Command] = e.Session == s.session
		}
		for _, part := range e.Outcomes {
			if outcomes[part.Request] == nil {
				outcomes[part.Request] = &toaudit.Outcome{}
			}
			outcomes[part.Request].Merge(part)
		}
		inSession := s.session == "" || e.Session == s.session ||
			e.Session == "" && e.Command != 0 && commands[e.Command]
		if inSession && s.admits(e) {
			found = append(found, foundRecord{Entry: e})
		}
	}
	for i, f := range found {
		if f.Request != 0 && !s.raw && s.verdict != proto.Deny {
			found[i].Outcome = outcomes[f.Request]
		}
	}
	return found, damaged
}

// summary leaves out the daemon's own records, which are of today, and what a tenant is not shown.
func summary(t *testing.T, found []foundRecord) (lines []string) {
	for _, f := range found {
		if f.From == "worker" && f.Time.Year() == logEpoch.Year() {
			f.Prev, f.Hash = "", ""
			line, err := json.Marshal(f)
			check(t, err)
			lines = append(lines, string(line))
		}
	}
	return lines
}

func TestAuditSearchIsThePlainReaders(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder", "access.group", fmt.Sprint(tenantTeamA))
	r := seeded("audit search")
	p.writeRandomParts(r)
	parts, _ := filepath.Glob(p.path("logs/audit.0*.jsonl"))
	var log string
	for _, part := range parts {
		log += readFile(t, part)
	}
	for i := range 60 {
		s := randomSearch(r)
		want, damaged := s.run(log)
		args := append([]string{"-j"}, s.args()...)
		got := []func() result{
			func() result { return p.ctl(args...) },
			func() result { return tenantRun(p, tenantAnn, tenantTeamA, args...) },
			func() result { return d.ctl(append(args, "-a")...) },
		}[i%3]().ok()
		var found []foundRecord
		for line := range strings.Lines(got.stdout) {
			found = append(found, foundRecord{})
			check(t, json.Unmarshal([]byte(line), &found[len(found)-1]))
		}
		if !slices.Equal(summary(t, found), summary(t, want)) || strings.Count(got.stderr, "not a record") != damaged {
			t.Fatalf("seed %d, search %d, %q: %d records, and not %d with %d warnings:\n%s",
				*faultSeed, i, args, len(found), len(want), damaged, got.stderr)
		}
		if i%4 == 0 {
			s.checkWords(p, want)
		}
	}
}

// checkWords knows each record by the number in its reason.
func (s plainSearch) checkWords(p profile, found []foundRecord) {
	var got, want []int
	for line := range strings.Lines(p.ctl(s.args()...).ok().stdout) {
		if strings.HasPrefix(line, "2020-") {
			got = append(got, numberAfter("<", line))
		}
	}
	for _, f := range found {
		if f.Kind != toaudit.OutcomeKind || s.raw || s.kind == toaudit.OutcomeKind {
			want = append(want, int(f.Seq))
		}
	}
	if !slices.Equal(got, want) {
		p.t.Fatalf("seed %d, %q shows %v, and not %v", *faultSeed, s.args(), got, want)
	}
}

func recordLine(t *testing.T, at time.Time, e toaudit.Event) []byte {
	line, _, err := chain.Origin.Extend(toaudit.Entry{Time: at, From: "egressd", Event: e})
	check(t, err)
	return line
}

func TestAuditSearchByTimeReadsOnlyItsPart(t *testing.T) {
	p := startDaemon(t).profile("coder")
	var lines [3][]byte
	day := func(n int) time.Time { return logEpoch.AddDate(0, 0, 3*n) }
	for n := range lines {
		lines[n] = recordLine(t, day(n), toaudit.Event{Kind: "egress", Reason: fmt.Sprint("part ", n)})
		p.writePart(int64(n+1), lines[n], day(n))
	}
	search := func() result { return p.ctl("audit", "show", "--since", "2020-01-03", "--until", "2020-01-06").ok() }
	search().says("part 1").neverSays("part 0", "part 2")
	for _, n := range []int{0, 2} { // with its size and its time, so that only a reader would know
		p.writePart(int64(n+1), bytes.ReplaceAll(lines[n], []byte("{"), []byte("?")), day(n))
	}
	search().says("part 1").neverSays("not a record")
	p.writePart(3, lines[1], day(2).Add(time.Second))
	if got := strings.Count(search().stdout, "part 1"); got != 2 {
		t.Errorf("after a part was replaced, %d records are found", got)
	}
}

// The records are more than hermesctl holds in memory, and more than control reads for one request.
func TestAuditSearchOfALongPart(t *testing.T) {
	p := startDaemon(t).profile("coder", "access.group", fmt.Sprint(tenantTeamA))
	request := toaudit.Event{Kind: "egress", Verdict: proto.Allow, Request: 1, Turn: strings.Repeat("x", 1<<20)}
	p.writePart(1, slices.Concat(
		bytes.Repeat(recordLine(t, logEpoch, request), 66),
		recordLine(t, logEpoch, toaudit.Event{Kind: "outcome", Outcomes: toaudit.Outcomes{{Request: 1, Status: 204}}}),
		recordLine(t, logEpoch, toaudit.Event{Kind: "exec", Verdict: proto.Deny, Reason: "the last"}),
	), logEpoch)
	if got := strings.Count(p.ctl("audit", "show", "--kind", "egress").ok().stdout, "HTTP 204"); got != 66 {
		t.Errorf("%d requests have their outcome", got)
	}
	tenantRun(p, tenantAnn, tenantTeamA, "audit", "show", "--denied").ok().says("the last")
}
