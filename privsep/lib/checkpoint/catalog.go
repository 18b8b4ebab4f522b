// Package checkpoint keeps the list of a profile's checkpoints, beside the snapshot store that holds their
// files. Each is a file of its own, so that one can be removed from a full disk.
//
// It runs in the checkpoint program and in the tree helper, each under a uid of the profile's.
package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"slices"
	"time"

	"hermesd/privsep/lib/randomid"
	"hermesd/privsep/lib/snapshot"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
)

const (
	recordDir = "records"
	// Version is the format of the files beside the store.
	Version = 1
)

// A Tree is a snapshot of the workspace or of a host mount.
type Tree struct {
	Target string `json:"target"`           // where a sandbox has it
	Source string `json:"source,omitempty"` // a mount's, on the host
	// Hidden are the paths in it that other mounts covered, and of which the snapshot says nothing.
	Hidden []string `json:"hidden,omitempty"`
	snapshot.Snapshot
}

// Trees is one version of all that is covered.
type Trees []Tree

// Find returns the snapshot of one tree.
func (trees Trees) Find(target, source string) (snapshot.Snapshot, bool) {
	for _, t := range trees {
		if t.Target == target && t.Source == source {
			return t.Snapshot, true
		}
	}
	return snapshot.Snapshot{}, false
}

// A Record is one checkpoint.
type Record struct {
	Version int   `json:"version"`
	Number  int64 `json:"number"` // orders them, whatever the clock does
	tocheckpoint.Info
	Trees Trees `json:"trees"`
	After Trees `json:"after,omitempty"` // as its turn left them
	// Shared names some of the paths that changed while other work ran beside its turn. The key is the
	// checkpoint of another turn, until that ends, and else empty.
	Shared map[string][]string `json:"shared,omitempty"`
}

// Snapshots returns all that the record needs of the store.
func (r *Record) Snapshots() (all []snapshot.Snapshot) {
	for _, t := range slices.Concat(r.Trees, r.After) {
		all = append(all, t.Snapshot)
	}
	return all
}

// A Catalog is an open store, with its checkpoints.
type Catalog struct {
	*snapshot.Store
	Records []*Record // oldest first
	dir     *os.Root
}

// Open opens the catalog in dir for writing, or makes one there.
func Open(dir *os.Root) (*Catalog, error) {
	if err := dir.MkdirAll(recordDir, 0o700); err != nil {
		return nil, err
	}
	return open(dir, snapshot.Open)
}

// OpenReadOnly opens a catalog that exists.
func OpenReadOnly(dir *os.Root) (*Catalog, error) { return open(dir, snapshot.OpenReadOnly) }

func open(dir *os.Root, openStore func(*os.Root) (*snapshot.Store, error)) (*Catalog, error) {
	store, err := openStore(dir)
	if err != nil {
		return nil, err
	}
	c := &Catalog{Store: store, dir: dir}
	if err := c.load(); err != nil {
		store.Close()
		return nil, err
	}
	return c, nil
}

func (c *Catalog) load() error {
	files, err := fs.ReadDir(c.dir.FS(), recordDir)
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := c.dir.ReadFile(path.Join(recordDir, file.Name()))
		if err != nil {
			return err
		}
		r := new(Record)
		if json.Unmarshal(text, r) != nil || r.ID != file.Name() {
			log.Printf("checkpoint %.40q is damaged, and is passed over", file.Name())
			continue
		}
		if r.Version != Version {
			return fmt.Errorf("checkpoint %s has version %d, which needs a newer hermesd", r.ID, r.Version)
		}
		c.Records = append(c.Records, r)
	}
	slices.SortFunc(c.Records, func(a, b *Record) int { return cmp.Compare(a.Number, b.Number) })
	return nil
}

// Lookup returns the checkpoint with an id or a name, or nil.
func (c *Catalog) Lookup(idOrName string) *Record {
	for _, r := range c.Records {
		if idOrName != "" && (r.ID == idOrName || r.Name == idOrName) {
			return r
		}
	}
	return nil
}

// Find is Lookup, with an error for the user.
func (c *Catalog) Find(idOrName string) (*Record, error) {
	if r := c.Lookup(idOrName); r != nil {
		return r, nil
	}
	return nil, NotFound(idOrName)
}

// NotFound is the error for a checkpoint that does not exist.
func NotFound(idOrName string) error {
	return proto.NotFound.Hinted("hermesctl checkpoint list shows those that are kept",
		"no such checkpoint: %.80q", idOrName)
}

// Add stores a new checkpoint.
func (c *Catalog) Add(info tocheckpoint.Info, trees Trees) (*Record, error) {
	r := &Record{Version: Version, Number: 1, Info: info, Trees: trees}
	if len(c.Records) > 0 {
		r.Number = c.Records[len(c.Records)-1].Number + 1
	}
	r.Time = time.Now()
	for r.ID == "" || c.Lookup(r.ID) != nil {
		r.ID = randomid.Hex(8)
	}
	for _, t := range trees {
		r.Files += t.Files
		r.Bytes += t.Bytes
		r.LeftOut += t.Unreadable
	}
	if err := c.Save(r); err != nil {
		return nil, err
	}
	c.Records = append(c.Records, r)
	return r, nil
}

// Save puts a record on the disk, after all that it refers to.
func (c *Catalog) Save(r *Record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := c.Commit(); err != nil {
		return err
	}
	return c.WriteFile(path.Join(recordDir, r.ID), text)
}

// Remove takes a checkpoint off the list. Collect frees its room.
func (c *Catalog) Remove(r *Record) error {
	if err := c.dir.Remove(path.Join(recordDir, r.ID)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.Records = slices.DeleteFunc(c.Records, func(other *Record) bool { return other == r })
	return nil
}

// Collect removes from the store what no checkpoint needs. See snapshot.Store.Prune for waste.
func (c *Catalog) Collect(waste float64) error {
	if err := c.SyncDir(recordDir); err != nil { // or a power cut could bring back a record without its files
		return err
	}
	var keep []snapshot.Snapshot
	for _, r := range c.Records {
		keep = append(keep, r.Snapshots()...)
	}
	return c.Prune(keep, waste)
}

// Latest returns the snapshot of a tree that was taken last, if there is one.
func (c *Catalog) Latest(target, source string) (latest snapshot.Snapshot, found bool) {
	for _, r := range c.Records {
		for _, trees := range []Trees{r.Trees, r.After} {
			if snap, ok := trees.Find(target, source); ok && (!found || snap.Began.After(latest.Began)) {
				latest, found = snap, true
			}
		}
	}
	return latest, found
}

// unmapped is the owner that the kernel shows for a file whose own is none of the profile's.
const unmapped = 65534

// GiveStrays gives a file that was a host user's to the profile's user, with no right to act as either.
// Owners in a checkpoint are those of sandboxd's namespace.
func GiveStrays(e *snapshot.Entry) {
	const user = proto.FirstOwnID + proto.UserUID
	if e.UID == unmapped || e.GID == unmapped {
		DropSetuid(e)
	}
	if e.UID == unmapped {
		e.UID = user
	}
	if e.GID == unmapped {
		e.GID = user
	}
}

// DropSetuid takes the setuid and setgid bits from anything but a directory.
func DropSetuid(e *snapshot.Entry) {
	if !e.IsDir() {
		e.Mode &^= 0o6000
	}
}
