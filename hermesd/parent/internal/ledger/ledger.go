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
	change sync.RWMutex // shared by those who add and rename directories; one who removes has it alone

	saving sync.Mutex // held while the file is written
	saved  int        // how many calls of Save the file satisfies

	mu       sync.Mutex
	blocks   map[string]int // never changed in place
	arriving map[string]int // names that are recorded, and whose directories are about to appear
	saves    int            // how many calls of Save there have been
}

// Load reads the ledger of a state directory. If it has none, the error is fs.ErrNotExist.
func (l *Ledger) Load(root *os.Root) error {
	l.root = root
	l.blocks = map[string]int{}
	l.arriving = map[string]int{}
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

// Save writes the ledger. Callers who wait together share one write.
func (l *Ledger) Save() error {
	l.mu.Lock()
	l.saves++
	turn := l.saves
	l.mu.Unlock()

	l.saving.Lock()
	defer l.saving.Unlock()
	if l.saved >= turn {
		return nil
	}
	l.mu.Lock()
	blocks, saves := l.recorded(), l.saves
	l.mu.Unlock()
	err := l.save(blocks)
	if err == nil {
		l.saved = saves
	}
	return err
}

// recorded returns every name that the file must have. The caller holds l.mu.
func (l *Ledger) recorded() map[string]int {
	all := map[string]int{}
	maps.Copy(all, l.blocks)
	maps.Copy(all, l.arriving)
	return all
}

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
	if !toparent.IsDraft(draft) {
		return fs.ErrInvalid
	}
	choose := func() (int, error) {
		if l.allAway() {
			return 0, fmt.Errorf("%s is not there or is empty, so a new profile would be on the wrong disk; "+
				"mount it, or forget each missing profile with hermesctl profile delete --purge", l.path(""))
		}
		return freeBlock(pool, slices.Collect(maps.Values(l.recorded())))
	}
	return l.move("", draft, choose, func() error {
		if err := l.root.MkdirAll("profiles", 0o700); err != nil {
			return err
		}
		return l.root.Mkdir("profiles/"+draft, 0o700)
	})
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

// Room counts the blocks that Add can still give out.
func (l *Ledger) Room(pool toparent.Pool) (blocks int) {
	first, end := pool.First+proto.BlockSize, pool.First+pool.Count
	for _, taken := range append(slices.Sorted(maps.Values(l.all())), end) {
		blocks += max(min(taken, end)-first, 0) / proto.BlockSize
		first = max(first, taken+proto.BlockSize)
	}
	return blocks
}

// allAway reports whether profiles/ should hold something, and holds none of it. The caller holds l.mu.
func (l *Ledger) allAway() bool {
	for name := range l.blocks {
		if l.exists(name) {
			return false
		}
	}
	renaming := slices.ContainsFunc(slices.Collect(maps.Values(l.blocks)), l.isMoving)
	return len(l.blocks) > 0 && !renaming
}

// isMoving reports whether a block is getting a new name. The caller holds l.mu.
func (l *Ledger) isMoving(first int) bool {
	return slices.Contains(slices.Collect(maps.Values(l.arriving)), first)
}

// Rename changes the kind of a directory.
func (l *Ledger) Rename(from, to string) error {
	choose := func() (int, error) {
		first := l.blocks[from]
		if first == 0 || l.isMoving(first) || !slices.Contains(renames, [2]DirKind{KindOfDir(from), KindOfDir(to)}) {
			return 0, fs.ErrInvalid
		}
		return first, nil
	}
	rename := func() error { return privsep.Rename(l.root, "profiles/"+from, "profiles/"+to) }
	err := l.move(from, to, choose, rename)
	if errors.Is(err, unix.EBUSY) {
		return proto.Conflict.Errorf("%s is a mount point, which cannot be renamed; "+
			"unmount it, and then forget the profile with hermesctl profile delete --purge", l.path(from))
	}
	return err
}

// move gives a block its new name: on the disk beside the old one, and then instead of it.
func (l *Ledger) move(from, to string, choose func() (first int, err error), appear func() error) error {
	l.change.RLock()
	defer l.change.RUnlock()
	if err := l.reserve(to, choose); err != nil {
		return err
	}
	if err := l.Save(); err != nil {
		l.arrive(from, to, false)
		return err
	}
	err := appear()
	appeared := l.exists(to) // even if it could not be synced
	l.arrive(from, to, appeared)
	if from != "" && (err == nil || !appeared) {
		_ = l.Save() // Load can tell which name holds, unless the directory is away by then
	}
	return err
}

// reserve keeps a name and a block from every other move. It calls choose with l.mu held.
func (l *Ledger) reserve(name string, choose func() (first int, err error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, err := choose()
	switch {
	case err != nil:
		return err
	case l.blocks[name] != 0 || l.arriving[name] != 0:
		return proto.Exists.Errorf("profile %s already exists", name)
	case l.exists(name):
		return proto.Exists.Errorf(
			"%s already exists, and is no profile's; move it away, or choose another name", l.path(name))
	}
	l.arriving[name] = first
	return nil
}

// arrive ends a reservation.
func (l *Ledger) arrive(from, to string, appeared bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if appeared {
		l.blocks = maps.Clone(l.blocks)
		l.blocks[to] = l.arriving[to]
		delete(l.blocks, from)
	}
	delete(l.arriving, to)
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
