package audit

import (
	"bytes"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// readsCopies reports whether the log must be read as a tenant does, who never gets its files.
func (l *logReader) readsCopies() bool { return l.next.Profile != "" && l.c.IsTenant() }

// copiedLines is lines for a tenant.
func (l *logReader) copiedLines(use func(line []byte)) error {
	if l.cursor == nil {
		l.cursor = &tocontrol.LogCursor{Since: l.next.Since, Newest: l.next.Newest, Query: l.next.Query}
	}
	for more := true; more; {
		copied, err := cli.AskOwn(l.c, l.next.Profile, tocontrol.OwnLog{LogCursor: *l.cursor})
		if err != nil {
			return err
		}
		lines, err := privsep.ReadAll(copied.Lines, 2*toaudit.MaxEntry)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(lines) {
			use(line)
		}
		l.cursor = &copied.Next
		more = copied.More
	}
	return nil
}
