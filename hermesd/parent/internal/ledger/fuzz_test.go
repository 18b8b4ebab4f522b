package ledger

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"hermesd/privsep/proto"
)

// No directory is there, so each block stays with one name: that of a profile which is missing.
func FuzzBlockIsNeverForgotten(f *testing.F) {
	f.Add([]byte(`{"version":2,"profiles":{"a":1,".trash.a.20300101-000000.000":1,"b":2,"../c":3}}`))
	f.Add([]byte(`{"version":1,"profiles":null}`))
	dir, err := os.OpenRoot(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer dir.Close()
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := dir.WriteFile(proto.LedgerFile, data, 0o600); err != nil {
			t.Fatal(err)
		}
		var l Ledger
		if l.Load(dir) != nil {
			return
		}
		holders := map[int]int{}
		for name, first := range l.blocks {
			holders[first]++
			if !filepath.IsLocal(name) || filepath.Base(name) != name {
				t.Errorf("%q is taken for a directory in profiles/", name)
			}
		}
		var stored ledgerFile
		_ = json.Unmarshal(data, &stored)
		for name, first := range stored.Profiles {
			if KindOfDir(name) >= TrashDir && holders[first] != 1 {
				t.Errorf("the block of %q has %d holders", name, holders[first])
			}
		}
	})
}
