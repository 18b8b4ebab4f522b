package toparent

import (
	"strings"
	"testing"
	"time"
)

func FuzzTrashDirIsOneName(f *testing.F) {
	f.Add(NewTrashed("coder", time.Unix(1e9, 0)).Dir())
	f.Fuzz(func(t *testing.T, dir string) {
		trashed, ok := ParseTrashDir(dir)
		if ok && (strings.ContainsAny(dir, "/\x00") || NewTrashed(trashed.Name, trashed.Deleted).Dir() != dir) {
			t.Errorf("%q is read as %+v", dir, trashed)
		}
	})
}
