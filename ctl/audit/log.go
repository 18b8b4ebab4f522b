package audit

import (
	"bufio"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/lib/auditscan"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// pollInterval is how often a log that is being followed is read.
const pollInterval = 100 * time.Millisecond

// A logReader reads the whole lines of a log, however it grows and is rotated.
type logReader struct {
	c       *cli.Client
	next    tocontrol.NextPart
	uid     int       // of the profile, for monitor
	due     time.Time // when monitor is to look again
	file    *os.File
	r       *bufio.Reader
	partial []byte
	cursor  *tocontrol.LogCursor // a tenant's place, once something has been read
}

// openLog opens a log at its oldest record.
func openLog(c *cli.Client, profile string) (*logReader, error) {
	l := &logReader{c: c, next: tocontrol.NextPart{Profile: profile}}
	part, err := cli.Ask(c, l.next) // so that a missing profile is an error now
	part.File.Close()
	return l, err
}

// each calls use for every record that has been written since the last call.
func (l *logReader) each(use func(line []byte, e toaudit.Entry)) error { return l.lines(parsed(use)) }

func parsed(use func(line []byte, e toaudit.Entry)) func(line []byte) {
	return func(line []byte) {
		var e toaudit.Entry
		if auditscan.Unmarshal(line, &e) == nil {
			use(line, e)
		} else {
			warnOfDamage()
		}
	}
}

func warnOfDamage() {
	cli.Complain(proto.Error{Text: "skipped a line that is not a record", Hint: "hermesctl audit verify"})
}

// lines is each, without the cost of parsing.
func (l *logReader) lines(use func(line []byte)) error {
	if l.readsCopies() {
		return l.copiedLines(use)
	}
	var st unix.Stat_t
	if unix.Fstat(privsep.Fd(l.file), &st) == nil && st.Nlink > 0 && st.Mode&0o777 != proto.RotatedMode {
		return l.drain(use) // it is still the current file
	}
	for {
		part, err := cli.Ask(l.c, l.next)
		if err != nil {
			return err
		}
		// Only now is it sure that the open file, if it was rotated, has all its lines.
		if err := l.drain(use); err != nil {
			return err
		}
		if sameFile(part.File, l.file) {
			part.File.Close()
		} else {
			l.file.Close()
			l.file = part.File
			l.r = bufio.NewReaderSize(part.File, 64<<10)
			l.partial = nil
			l.skipIfOld()
		}
		if err := l.drain(use); err != nil {
			return err
		}
		l.next.After = part.Last
		l.next.Newest = nil
		if part.Current {
			return nil
		}
		l.file.Close()
		l.file = nil
	}
}

// skipIfOld goes to the end of a file that was last written before the records that are wanted.
func (l *logReader) skipIfOld() {
	// A file's time comes from a coarser clock than a record's.
	if info, err := l.file.Stat(); err == nil && info.ModTime().Add(time.Minute).Before(l.next.Since) {
		_, _ = l.file.Seek(info.Size(), io.SeekStart) // or else it is read
	}
}

func (l *logReader) drain(use func(line []byte)) error {
	for l.file != nil {
		more, err := l.r.ReadBytes('\n')
		l.partial = append(l.partial, more...)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		use(l.partial)
		l.partial = nil
	}
	return nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
