package inflight

import (
	"os"
	"slices"
	"testing"
)

func FuzzTornFileLosesNoCommand(f *testing.F) {
	f.Add([]byte(header + "\x07\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x09"))
	f.Add([]byte(header + "\x09\x09"))
	f.Add([]byte("\x00\x00"))
	name := f.TempDir() + "/commands"
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
		file, before, err := Open(name)
		if err != nil {
			return
		}
		added, err := file.Add(42)
		if err != nil {
			t.Fatal(err)
		}
		_, after, err := Open(name)
		want := append(before, added)
		slices.SortFunc(want, func(a, b Slot) int { return a.index - b.index })
		if err != nil || !slices.Equal(after, want) {
			t.Errorf("%q holds %v after an addition, and not %v: %v", data, after, want, err)
		}
	})
}
