// Package ledger records which block of uids each profile's directory has. It runs as root.
package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// The ledger's version is that of the whole state directory. Version 2 adds the trash, whose uids
// a reader of version 1 would give out again.
const (
	ledgerVersion       = 2
	oldestLedgerVersion = 1
)

type ledgerFile struct {
	Version  int            `json:"version"`
	Profiles map[string]int `json:"profiles"` // the first uid of each block
}

// A DirKind is what a directory in profiles/ is, which its name tells. One rename changes it:
//
//	draft -> profile <-> trash -> draft
type DirKind int

// The kinds, from the least worth keeping to the most.
const (
	UnknownDir DirKind = iota
	DraftDir
	TrashDir
	ProfileDir
)

// KindOfDir tells the kind of a directory in profiles/.
func KindOfDir(name string) DirKind {
	_, trashed := toparent.ParseTrashDir(name)
	switch {
	case trashed:
		return TrashDir
	case toparent.IsDraft(name):
		return DraftDir
	case proto.CheckName(name) == nil:
		return ProfileDir
	}
	return UnknownDir
}

var renames = [][2]DirKind{
	{DraftDir, ProfileDir}, {ProfileDir, TrashDir}, {TrashDir, ProfileDir}, {TrashDir, DraftDir},
}

// A Ledger gives each directory in profiles/ a block of uids of its own. A block is recorded
// before its directory appears and until after it has gone, so no crash leaves files whose uids
// could be given out again. A directory that is away keeps its block. The zero Ledger is empty.
type Ledger struct {
	root   *os.Root
	change sync.Mutex // held while directories are added, renamed or removed
	mu     sync.Mutex
	blocks map[string]int // never changed in place
}

// Load reads the ledger of a state directory. If it has none, the error is fs.ErrNotExist.
func (l *Ledger) Load(root *os.Root) error {
	l.root = root
	l.blocks = map[string]int{}
	data, err := root.ReadFile(proto.LedgerFile)
	if err != nil {
		return err
	}
	var stored ledgerFile
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("%s/%s: %w", root.Name(), proto.LedgerFile, err)
	}
	if stored.Version < oldestLedgerVersion || stored.Version > ledgerVersion {
		return fmt.Errorf("%s has format %d, and this hermesd knows format %d",
			root.Name(), stored.Version, ledgerVersion)
	}
	names := map[int][]string{}
	for name, first := range stored.Profiles {
		if KindOfDir(name) != UnknownDir {
			names[first] = append(names[first], name)
		}
	}
	for first, names := range names {
		for _, name := range l.withoutLeftovers(names) {
			l.blocks[name] = first
		}
	}
	return nil
}

// withoutLeftovers picks, from the names that one block is recorded under, those that hold. There
// are two during a rename, and version 1 kept both until its next change. The directory shows how
// far the rename got. With no directory, the block is that of a profile that is missing, unless
// it only ever was a draft's.
func (l *Ledger) withoutLeftovers(names []string) []string {
	present := slices.DeleteFunc(slices.Clone(names), l.Missing)
	if len(present) > 0 {
		return present
	}
	best := slices.MaxFunc(names, func(a, b string) int { return int(KindOfDir(a) - KindOfDir(b)) })
	if KindOfDir(best) == DraftDir {
		return nil
	}
	return []string{best}
}

// Missing reports whether a directory is away. An empty mount point may stand in its place, so a
// profile counts as there only with one of the directories that it was made with.
func (l *Ledger) Missing(name string) bool {
	if KindOfDir(name) == DraftDir {
		return !l.exists(name)
	}
	return !l.exists(name+"/secretd") && !l.exists(name+"/logs") && !l.exists(name+"/home")
}

func (l *Ledger) exists(name string) bool {
	_, err := os.Lstat(l.path(name))
	return err == nil
}

func (l *Ledger) path(name string) string { return l.root.Name() + "/profiles/" + name }

// Save writes the ledger. The caller makes sure that nothing else changes it meanwhile.
func (l *Ledger) Save() error { return l.save(l.all()) }

func (l *Ledger) save(blocks map[string]int) error {
	data, err := json.MarshalIndent(ledgerFile{ledgerVersion, blocks}, "", "\t")
	if err != nil {
		return err
	}
	return privsep.WriteFile(l.root, proto.LedgerFile, append(data, '\n'), 0o600)
}

func (l *Ledger) all() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.blocks
}

// Names lists the directories of a kind, in order.
func (l *Ledger) Names(kind DirKind) []string {
	names := slices.Sorted(maps.Keys(l.all()))
	return slices.DeleteFunc(names, func(name string) bool { return KindOfDir(name) != kind })
}

// Blocks yields each directory's name with its first uid.
func (l *Ledger) Blocks() iter.Seq2[string, int] { return maps.All(l.all()) }

// Block returns the first uid of a directory, or 0 if there is no such directory.
func (l *Ledger) Block(name string) int { return l.all()[name] }

// Add makes a draft's directory, with the lowest free block of a pool.
func (l *Ledger) Add(draft string, pool toparent.Pool) error {
	l.change.Lock()
	defer l.change.Unlock()
	if !toparent.IsDraft(draft) {
		return fs.ErrInvalid
	}
	if l.allAway() {
		return fmt.Errorf("%s is not there or is empty, so a new profile would be on the wrong disk; "+
			"mount it, or forget each missing profile with hermesctl profile delete --purge", l.path(""))
	}
	first, err := freeBlock(pool, slices.Collect(maps.Values(l.all())))
	if err != nil {
		return err
	}
	if err := l.root.MkdirAll("profiles", 0o700); err != nil {
		return err
	}
	return l.move("", draft, first, func() error { return l.root.Mkdir("profiles/"+draft, 0o700) })
}

// freeBlock returns the lowest block that overlaps none in use, even if the pool has
// moved since those were given out. The pool's first block is the shared children's.
func freeBlock(pool toparent.Pool, used []int) (int, error) {
	first := pool.First + proto.BlockSize
	for _, taken := range slices.Sorted(slices.Values(used)) {
		if taken < first+proto.BlockSize && first < taken+proto.BlockSize {
			first = taken + proto.BlockSize
		}
	}
	if first+proto.BlockSize > pool.First+pool.Count {
		return 0, proto.Limit.Errorf("the uid pool is full: each profile takes %d ids, in the trash too; "+
			"raise daemon.uid_count, or free some with hermesctl profile delete --purge (see profile trash)",
			proto.BlockSize)
	}
	return first, nil
}

// allAway reports whether profiles/ should hold something, and holds none of it.
func (l *Ledger) allAway() bool {
	blocks := l.all()
	for name := range blocks {
		if l.exists(name) {
			return false
		}
	}
	return len(blocks) > 0
}

// Rename changes the kind of a directory.
func (l *Ledger) Rename(from, to string) error {
	l.change.Lock()
	defer l.change.Unlock()
	if l.Block(from) == 0 || !slices.Contains(renames, [2]DirKind{KindOfDir(from), KindOfDir(to)}) {
		return fs.ErrInvalid
	}
	rename := func() error { return privsep.Rename(l.root, "profiles/"+from, "profiles/"+to) }
	err := l.move(from, to, l.Block(from), rename)
	if errors.Is(err, unix.EBUSY) {
		return fmt.Errorf("%s is a mount point, which cannot be renamed; "+
			"unmount it, and then forget the profile with hermesctl profile delete --purge", l.path(from))
	}
	return err
}

// move gives a block its new name: on the disk beside the old one, and then instead of it.
func (l *Ledger) move(from, to string, first int, appear func() error) error {
	if l.Block(to) != 0 {
		return proto.Exists.Errorf("profile %s already exists", to)
	}
	if l.exists(to) {
		return proto.Exists.Errorf(
			"%s already exists, and is no profile's; move it away, or choose another name", l.path(to))
	}
	blocks := maps.Clone(l.all())
	blocks[to] = first
	if err := l.save(blocks); err != nil {
		return err
	}
	err := appear()
	if l.exists(to) { // even if it could not be synced
		l.replace(blocks, from)
	}
	if from != "" && (err == nil || !l.exists(to)) {
		_ = l.Save() // Load can tell which name holds, unless the directory is away by then
	}
	return err
}

func (l *Ledger) replace(blocks map[string]int, without string) {
	delete(blocks, without)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blocks = blocks
}

// Remove removes a draft's directory, following no link, and frees its block.
func (l *Ledger) Remove(draft string) error {
	if !toparent.IsDraft(draft) {
		return fs.ErrInvalid
	}
	// RemoveAll would go on into a mount. No byte of a draft's name is escaped in the table.
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return err
	}
	if bytes.Contains(mounts, []byte("/profiles/"+draft+"/")) {
		return errors.New("the host has something mounted in it; unmount that first")
	}
	if err := l.root.RemoveAll("profiles/" + draft); err != nil {
		return err
	}
	l.change.Lock()
	defer l.change.Unlock()
	l.replace(maps.Clone(l.all()), draft)
	return l.Save()
}

// DropMissing frees the block of a directory that is missing. It removes no file.
func (l *Ledger) DropMissing(name string) error {
	l.change.Lock()
	defer l.change.Unlock()
	if l.Block(name) == 0 || !l.Missing(name) {
		return fmt.Errorf("%s is not missing", name)
	}
	blocks := maps.Clone(l.all())
	delete(blocks, name)
	if err := l.save(blocks); err != nil {
		return err
	}
	l.replace(blocks, name)
	_ = unix.Rmdir(l.path(name)) // an empty mount point would keep the name taken
	return nil
}
