package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

func TestProfilesMadeTogetherShareNoUIDs(t *testing.T) {
	const profiles = 30
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	var l Ledger
	if err := l.Load(root); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	pool := toparent.Pool{First: 1 << 20, Count: (profiles + 3) * proto.BlockSize}
	var all sync.WaitGroup
	for i := range profiles {
		all.Go(func() {
			name := fmt.Sprint("p", i)
			err := errors.Join(l.Add("."+name, pool), root.Mkdir("profiles/."+name+"/home", 0o700),
				l.Rename("."+name, name))
			var stored Ledger
			if err = errors.Join(err, stored.Load(root)); err != nil || stored.Block(name) != l.Block(name) {
				t.Errorf("%s has %d, and on the disk %d: %v", name, l.Block(name), stored.Block(name), err)
			}
		})
	}
	all.Wait()
	blocks := slices.Compact(slices.Sorted(maps.Values(l.all())))
	if len(blocks) != profiles || l.Room(pool) != 2 {
		t.Errorf("%d blocks are in use, and there is room for %d", len(blocks), l.Room(pool))
	}
}
