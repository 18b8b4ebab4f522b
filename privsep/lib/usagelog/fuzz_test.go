package usagelog

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hermesd/privsep/proto/toaudit"
)

// Whatever slots lie in the file, with right checksums or not, a later call is counted on top of them.
func FuzzDamageHidesNoLaterCall(f *testing.F) {
	f.Add(newCall(time.Unix(1e9, 0))[:], true)
	f.Add(encodeName(kindModel, strings.Repeat("m", MaxName))[:slotSize+9], false)
	name := filepath.Join(f.TempDir(), "usage")
	f.Fuzz(func(t *testing.T, junk []byte, sealed bool) {
		for at := 0; sealed && at+slotSize <= len(junk); at += slotSize {
			junk = bytes.Clone(junk)
			(*slot)(junk[at:]).seal()
		}
		file, err := os.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		callsAfterOneMore(t, file)
		_, _ = file.Seek(0, io.SeekEnd)
		_, _ = file.Write(junk)
		if before, after := callsAfterOneMore(t, file), callsAfterOneMore(t, file); before < 2 || after != before+1 {
			t.Errorf("there were %d calls, and then %d", before, after)
		}
	})
}

func callsAfterOneMore(t *testing.T, file *os.File) (calls int64) {
	var l Ledger
	now := time.Unix(1e9, 0)
	if err := l.Use(file); err != nil {
		t.Fatal(err)
	}
	if _, err := l.Open(now, toaudit.OpenCall{Estimate: toaudit.Usage{Model: "m"}}); err != nil {
		t.Fatal(err)
	}
	summary, err := Summarize(file, Query{By: ByModel, Now: now})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range summary.Rows {
		calls += row.Calls
	}
	return calls
}
