package auditscan

import (
	"io"
	"slices"
	"time"

	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// A Search applies a query to the records of one log, which it must be given in order.
type Search struct {
	Query    *tocontrol.LogQuery
	commands map[int64]bool // the session's
}

// Admits reports whether the record is one that the query asks for. A record that names no session, such as
// an exit, goes with its command.
func (s *Search) Admits(r *Record) bool {
	q := s.Query
	if q.Session != "" && r.Is("exec") {
		if s.commands == nil {
			s.commands = map[int64]bool{}
		}
		if string(r.Session) == q.Session {
			s.commands[r.Command] = true
		} else { // the numbers start again when the profile does
			delete(s.commands, r.Command)
		}
	}
	inSession := q.Session == "" || string(r.Session) == q.Session ||
		len(r.Session) == 0 && r.Command != 0 && s.commands[r.Command]
	return inSession && matches(q, r)
}

// Needs reports whether a Search could give another result without the record. It keeps all its state in
// the query, so that whoever copies a log for a searcher need remember nothing.
func Needs(q *tocontrol.LogQuery, r *Record) bool {
	named := string(r.Session) == q.Session
	if q.Session != "" && named && r.Is("exec") {
		widen(&q.Commands, r.Command)
	}
	followed := holds(q.Commands, r.Command)
	matched := (q.Session == "" || named || len(r.Session) == 0 && followed) && matches(q, r)
	return matched || followed && r.Is("exec") ||
		slices.ContainsFunc(r.Answered, func(request int64) bool { return holds(q.Requests, request) })
}

// matches tests all but the session, and notes the request of a record that passes.
func matches(q *tocontrol.LogQuery, r *Record) bool {
	if !isListed(q.Kinds, r.Kind) || !isListed(q.Verdicts, r.Verdict) || !Overlaps(q, r.Time, r.Time) {
		return false
	}
	if q.Outcomes {
		widen(&q.Requests, r.Request)
	}
	return true
}

// AdmitsKind reports whether the query asks for any records of a kind that have a verdict.
func AdmitsKind(q *tocontrol.LogQuery, kind, verdict string) bool {
	return isListed(q.Kinds, []byte(kind)) && isListed(q.Verdicts, []byte(verdict))
}

func isListed(list []string, word []byte) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(listed string) bool { return listed == string(word) })
}

// Overlaps reports whether the query asks for any time from earliest to latest.
func Overlaps(q *tocontrol.LogQuery, earliest, latest time.Time) bool {
	return !latest.Before(q.Since) && (q.Until.IsZero() || earliest.Before(q.Until))
}

// widen passes over 0, which stands for no command and no request.
func widen(r *tocontrol.Range, n int64) {
	switch {
	case n == 0:
	case *r == tocontrol.Range{}:
		*r = tocontrol.Range{Least: n, Most: n}
	default:
		*r = tocontrol.Range{Least: min(r.Least, n), Most: max(r.Most, n)}
	}
}

func holds(r tocontrol.Range, n int64) bool { return n != 0 && r.Least <= n && n <= r.Most }

// A Span sums up a rotated part. A clock can be set back, so neither the part's ends nor its file tell its times.
type Span struct {
	earliest, latest time.Time
	answered         tocontrol.Range
	irregular        bool // it has a line that hermesd did not write so
}

// Measure reads a whole part.
func Measure(part *io.SectionReader) (s Span, err error) {
	first := true
	err = Each(part, func(_ []byte, r *Record) bool {
		if r == nil {
			s.irregular = true
			return false
		}
		if first || r.Time.Before(s.earliest) {
			s.earliest = r.Time
		}
		if first || r.Time.After(s.latest) {
			s.latest = r.Time
		}
		if r.Is(toaudit.OutcomeKind) {
			for _, request := range r.Answered {
				widen(&s.answered, request)
			}
		}
		first = false
		return true
	})
	return s, err
}

// Concerns reports whether the part may have a record of the query's times, or the outcome of one.
func (s Span) Concerns(q *tocontrol.LogQuery) bool {
	return s.irregular || Overlaps(q, s.earliest, s.latest) ||
		holds(q.Requests, s.answered.Least) || holds(s.answered, q.Requests.Least)
}
