package auditlog

import (
	"io"
	"os"
	"sync"

	"hermesd/privsep/lib/auditscan"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// maxSpans caps the memory that spans take. At the usual size of a part, so many are a terabyte of logs.
const maxSpans = 1 << 16

// spans remembers what the rotated parts hold, so that a search by time opens only those that concern it.
type spans struct {
	mu    sync.Mutex
	known map[partKey]auditscan.Span
}

// A partKey changes if the part does.
type partKey struct {
	profile              string
	last, size, modified int64
}

// openIfWanted returns nil for a part that has nothing for the reader, or that has just expired.
func (s *spans) openIfWanted(m tocontrol.NextPart, part proto.Part, open func() (proto.File, error)) (*os.File, error) {
	q := m.Query
	// A session's record may be known only by a command that began at any time.
	wanted := q == nil || q.Session != "" || auditscan.Overlaps(q, part.Modified, part.Modified)
	key := partKey{m.Profile, part.Last, part.Size, part.Modified.UnixNano()}
	span, known := s.get(key)
	if !wanted && known && !span.Concerns(q) {
		return nil, nil
	}
	f, err := open()
	if wanted || known || f.File == nil {
		return f.File, err
	}
	if span, err = auditscan.Measure(io.NewSectionReader(f.File, 0, part.Size)); err == nil {
		s.put(key, span)
	}
	if err != nil || !span.Concerns(q) {
		f.File.Close()
		return nil, err
	}
	return f.File, nil
}

func (s *spans) get(key partKey) (span auditscan.Span, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	span, known = s.known[key]
	return span, known
}

func (s *spans) put(key partKey, span auditscan.Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil || len(s.known) == maxSpans {
		s.known = map[partKey]auditscan.Span{}
	}
	s.known[key] = span
}
