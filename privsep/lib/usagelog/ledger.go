package usagelog

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto/toaudit"
)

// maxRemembered caps the names that a Ledger knows the slots of. One that it has forgotten is written again.
const maxRemembered = 1024

// A Ledger writes one file, and keeps its totals. It never syncs, and is for one goroutine at a time.
type Ledger struct {
	file  *os.File
	was   os.FileInfo
	next  uint32 // the first free slot
	names map[name]uint32
	tally *tally // nil until totals are asked for
}

type name struct {
	kind kind
	text string
}

// Use gives the ledger its file, which may be empty. What it has in memory is kept if that is
// the file that it had before, of the same length.
func (l *Ledger) Use(f *os.File) error {
	present, err := checkHeader(f)
	if err != nil {
		return err
	}
	if !present {
		var first slot
		copy(first[:], header)
		if _, err := f.WriteAt(first[:], 0); err != nil {
			return writeError(err)
		}
	}
	info, err := f.Stat()
	if err != nil {
		return readError(err)
	}
	// Part of a slot at the end was never acknowledged, and is overwritten.
	next := uint32(min(info.Size()/slotSize, math.MaxUint32))
	if !os.SameFile(info, l.was) || next != l.next {
		*l = Ledger{was: info, next: next, names: map[name]uint32{}}
	}
	l.file = f
	return nil
}

func writeError(err error) error {
	return fmt.Errorf("the usage ledger cannot be written: %w", errors.Unwrap(err)) // the path is a descriptor's
}

// append writes slots at the end, and returns the number of the first.
func (l *Ledger) append(slots []byte) (uint32, error) {
	first := l.next
	count := uint32(len(slots) / slotSize)
	if first > math.MaxUint32-count {
		return 0, errors.New("the usage ledger is full; move logs/usage away to begin another")
	}
	if _, err := l.file.WriteAt(slots, offset(first)); err != nil {
		return 0, writeError(err)
	}
	l.next += count
	return first, nil
}

// Clip cuts a name to MaxName bytes, as the ledger has it.
func Clip(text string) string { return display.Cut(text, MaxName) }

// putName has a call refer to a name, which it writes if need be.
func (l *Ledger) putName(call *slot, at int, k kind, text string) (err error) {
	n := name{k, Clip(text)}
	number, known := l.names[n]
	if !known && n.text != "" {
		if number, err = l.append(encodeName(k, n.text)); err != nil {
			return err
		}
		if len(l.names) >= maxRemembered {
			clear(l.names)
		}
		l.names[n] = number
	}
	call.put(at, int64(number))
	return nil
}

func (l *Ledger) putUsage(call *slot, u toaudit.Usage, open bool) error {
	call.setUsage(u, open)
	if err := l.putName(call, atModel, kindModel, u.Model); err != nil {
		return err
	}
	return l.putName(call, atProvider, kindProvider, u.Provider)
}

// Open enters a call that is made at a time.
func (l *Ledger) Open(at time.Time, m toaudit.OpenCall) (toaudit.CallID, error) {
	call := newCall(at)
	turn, _ := strconv.ParseInt(m.Caller.Turn, 10, 64) // none is 0
	call.put(atTurn, turn)
	call.put(atCommand, int64(m.Caller.Command))
	if err := l.putName(call, atSession, kindSession, m.Caller.Session); err != nil {
		return 0, err
	}
	if err := l.putName(call, atPerson, kindPerson, m.Caller.Person); err != nil {
		return 0, err
	}
	if err := l.putUsage(call, m.Estimate, true); err != nil {
		return 0, err
	}
	call.seal()
	number, err := l.append(call[:])
	if err != nil {
		return 0, err
	}
	l.tally.change(call, Clip(m.Caller.Person), (*toaudit.Total).Add)
	return toaudit.CallID(number), nil
}

// Settle replaces what an open call took, and leaves one that is settled as it is. If that is the
// call's last charge, it returns it.
func (l *Ledger) Settle(m toaudit.SettleCall) (charged toaudit.Total, err error) {
	number := uint32(m.Call)
	var before slot
	if !readSlot(l.file, number, &before) || before.kind() != kindCall && before.kind() != kindVoid {
		return charged, fmt.Errorf("the usage ledger has no call %d", number)
	}
	if before[atFlags]&flagOpen == 0 {
		return charged, nil
	}
	after := before
	if m.Void {
		after[0] = byte(kindVoid)
		after[atFlags] = 0
	} else if err := l.putUsage(&after, m.Usage, m.Interim); err != nil {
		return charged, err
	}
	after.seal()
	if _, err := l.file.WriteAt(after[:], offset(number)); err != nil {
		return charged, writeError(err)
	}
	person := l.personOf(&before)
	l.tally.change(&before, person, (*toaudit.Total).Remove)
	l.tally.change(&after, person, (*toaudit.Total).Add)
	if m.Void || m.Interim {
		return charged, nil
	}
	return after.total(), nil
}

func (l *Ledger) personOf(call *slot) string {
	number := call.get(atPerson)
	var first slot
	if number == 0 || !readSlot(l.file, number, &first) {
		return ""
	}
	return nameAt(l.file, number, &first)
}

// Knows reports whether Totals can do without the file.
func (l *Ledger) Knows(p toaudit.Periods) bool { return l.tally != nil && l.tally.covers(p) }

// Totals returns what the profile and one person have spent. New periods take a reading of the whole file.
func (l *Ledger) Totals(p toaudit.Periods, person string) (toaudit.Totals, error) {
	if !l.Knows(p) {
		t := newTally(p)
		sc := scanner{file: l.file, call: t.scanned, names: map[kind]map[uint32]string{kindPerson: {}}}
		if err := sc.run(); err != nil {
			return toaudit.Totals{}, err
		}
		t.name(sc.names[kindPerson])
		l.tally = t
	}
	totals := toaudit.Totals{Profile: l.tally.profile}
	if spent := l.tally.people[Clip(person)]; spent != nil && person != "" {
		totals.Person = *spent
	}
	return totals, nil
}
