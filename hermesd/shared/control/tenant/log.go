package tenant

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/auditscan"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// One request ends with the line at which it has copied copySize bytes of a log, or read searchSize.
const (
	copySize   = 1 << 20
	searchSize = 32 << 20
)

// OwnLog copies the next records of the profile's log.
func (s *Service) OwnLog(worker *privsep.Chan, m tocontrol.OwnLog) (tocontrol.LogCopy, error) {
	return inTurn(s, worker, func() (reply tocontrol.LogCopy, err error) {
		if q := m.Query; q != nil && max(len(q.Kinds), len(q.Verdicts)) > len(toaudit.Kinds) {
			return reply, proto.Invalid.Errorf("the search lists more kinds or verdicts than there are")
		}
		part, err := s.logs.NextPart(tocontrol.NextPart{
			Profile: worker.Profile, After: m.After, Since: m.Since, Newest: m.Newest, Query: m.Query,
		})
		if err != nil || part.File == nil {
			return tocontrol.LogCopy{Next: m.LogCursor}, err
		}
		defer part.File.Close()
		var st unix.Stat_t
		if err := unix.Fstat(privsep.Fd(part.File), &st); err != nil {
			return reply, err
		}
		if st.Ino != m.Inode {
			m.Offset = 0
		}
		lines, read, err := copyLines(part.File, m.Offset, st.Size, m.Query)
		if err != nil {
			return reply, err
		}
		reply.Next = tocontrol.LogCursor{
			After: part.Last, Since: m.Since, Query: m.Query, Inode: st.Ino, Offset: m.Offset + read,
		}
		reply.More = !part.Current || isEnough(lines, read)
		if !part.Current && isEnough(lines, read) {
			reply.Next.After-- // the same part again
		}
		reply.Next.After = cmp.Or(reply.Next.After, -1) // 0 would have the log flushed at each look
		if len(lines) > 0 {
			reply.Lines, err = privsep.Seal(lines)
		}
		return reply, err
	})
}

func isEnough(lines []byte, read int64) bool { return len(lines) >= copySize || read >= searchSize }

// copyLines returns whole lines from offset on, as a tenant sees them, and how much of the file they took.
// With a query, it leaves out the records that the query does not need.
func copyLines(log *os.File, offset, size int64, query *tocontrol.LogQuery) (lines []byte, read int64, err error) {
	if offset != 0 { // the end of a record would not be known for what it is
		var before [1]byte
		if _, err := log.ReadAt(before[:], offset-1); err != nil || before[0] != '\n' {
			return nil, 0, proto.Invalid.Errorf("no record of the log begins there")
		}
	}
	var irregular auditscan.Record
	err = auditscan.Each(io.NewSectionReader(log, offset, size-offset), func(line []byte, r *auditscan.Record) bool {
		read += int64(len(line))
		// A query tests no field that is ever withheld, so its results give none away.
		if query == nil || r == nil || auditscan.Needs(query, r) {
			visible := unchained(visibleRecord(line))
			if query == nil || r != nil || !irregular.Read(visible) || auditscan.Needs(query, &irregular) {
				lines = append(lines, visible...)
			}
		}
		return !isEnough(lines, read)
	})
	return lines, read, err
}

// visibleRecord withholds what a record has of an administrator's typing, and of a bot's users, who may
// have written to another profile.
func visibleRecord(line []byte) []byte {
	has := func(field string) bool { return bytes.Contains(line, []byte(field)) } // a string would escape the quotes
	if !has(`"from":"control"`) && !has(`"kind":"gateway"`) && !has(`"kind":"pairing"`) {
		return line
	}
	var e toaudit.Entry
	if json.Unmarshal(line, &e) != nil {
		return []byte(tocontrol.NotShown + "\n")
	}
	if !withhold(&e) {
		return line
	}
	visible, _ := json.Marshal(e) // it came from JSON
	return append(visible, '\n')
}

// unchained cuts off a record's last two fields, prev and hash, which would confirm a guess at what is withheld.
func unchained(line []byte) []byte {
	at := bytes.LastIndex(line, []byte(`,"prev":"`))
	if at < 0 {
		return line
	}
	return append(line[:at], "}\n"...)
}

// withhold reports whether it has changed the record.
func withhold(e *toaudit.Entry) (changed bool) {
	hide := func(field *string) {
		if *field != "" {
			*field = tocontrol.NotShown
			changed = true
		}
	}
	refused := e.Verdict == proto.Deny
	switch {
	case e.Via != "": // a tenant's own
	case e.Kind == "gateway" || e.Kind == "pairing":
		hide(&e.Value)
		hide(&e.Address)
		if e.From == "control" {
			hide(&e.Reason)
		}
	case e.Kind == "approval" || e.Kind == toaudit.LimitKind: // about the profile's own commands
	case refused && e.UID != nil: // what was wrong with it may be that it was a secret, typed in the wrong place
		action, _, _ := strings.Cut(e.Reason, ": ")
		hide(&e.Reason)
		hide(&e.Key)
		hide(&e.Value)
		e.Reason = action + ": " + tocontrol.NotShown
		e.Credentials = nil
	case !isShown(e.Key, e.Value): // a setting, or where something was installed from
		hide(&e.Value)
	}
	return changed
}
