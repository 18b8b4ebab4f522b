package chain

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"path"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

// A Walk follows a chain through the files of a log, oldest first, as far as its first fault.
type Walk struct {
	// Decode may be replaced by a faster one, which the writer of the logs need not link.
	Decode Decoder

	at    Head
	file  string
	line  int
	fault string

	missing   int64  // the records before the first that is there
	firstFile string // which holds that one
	excused   bool   // audit has recorded that exactly those expired
}

// NewWalk returns a walk that has read nothing.
func NewWalk() *Walk { return &Walk{Decode: unmarshal, at: Origin} }

func (w *Walk) fail(format string, args ...any) {
	if w.fault == "" {
		w.fault = fmt.Sprintf("%s: line %d: ", w.file, w.line) + fmt.Sprintf(format, args...)
	}
}

// Follow reads the next file.
func (w *Walk) Follow(file proto.Stored, r io.Reader) {
	w.file = path.Base(string(file))
	w.line = 1
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), toaudit.MaxEntry)
	lines.Split(withLineEnds)
	for ; w.fault == "" && lines.Scan(); w.line++ {
		w.step(lines.Bytes())
	}
	if lines.Err() != nil {
		w.fail("%v", lines.Err())
	}
}

func withLineEnds(data []byte, atEOF bool) (int, []byte, error) {
	n := bytes.IndexByte(data, '\n') + 1
	if n == 0 && atEOF {
		n = len(data)
	}
	if n == 0 {
		return 0, nil, nil
	}
	return n, data[:n], nil
}

func (w *Walk) step(line []byte) {
	e, err := parse(line, w.Decode)
	if err == nil && w.at == Origin && e.Seq > 1 {
		w.at = Head{e.Seq - 1, e.Prev}
		w.missing = e.Seq - 1
		w.firstFile = w.file
	}
	switch {
	case err != nil:
		w.fail("%v", err)
	case e.Seq != w.at.Seq+1:
		w.fail("it holds record %d, not %d: a line was removed, added or moved", e.Seq, w.at.Seq+1)
	case e.Prev != w.at.Hash:
		w.fail("it does not follow from the line before: one of them was replaced")
	default:
		w.at = Head{e.Seq, e.Hash}
		w.excused = w.excused || e.From == "audit" && e.Expired == w.missing
	}
}

// Finish requires the chain to have ended at end, and to account for its beginning.
func (w *Walk) Finish(end Head) toaudit.Verified {
	switch {
	case w.fault != "":
	case w.at.Seq < end.Seq:
		w.fail("the log ends at record %d, but %d were written: the last were removed", w.at.Seq, end.Seq)
	case w.at != end:
		w.line = max(w.line-1, 1)
		w.fail("it is not the last record that was written: the end was replaced")
	case w.missing > 0 && !w.excused:
		w.at = Origin
		w.file = w.firstFile
		w.line = 1
		w.fail("it holds record %d, and those before it did not expire: they were removed", w.missing+1)
	default:
		return toaudit.Verified{OK: true, Records: w.at.Seq, Expired: w.missing, Head: w.at.Hash}
	}
	return toaudit.Verified{Records: w.at.Seq, Head: w.at.Hash, Error: w.fault}
}
