package baseline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/dirtree"
)

// maxPath is the length past which no program can name a path, and so none is kept.
const maxPath = unix.PathMax

// Record adds to the baseline each path that has been tried and is not in it yet.
//
// A command may be changing either side meanwhile, so every name is opened through its directory,
// and no symlink is followed. What cannot be read is left out. It then counts as not having been
// there, so that anything found in its place is a conflict.
func (r *Run) Record() error {
	upper, err := os.Open(r.dir + "/" + Upper)
	if err != nil {
		return err
	}
	defer upper.Close()
	top, err := loadTop(r.dir)
	if errors.Is(err, fs.ErrNotExist) {
		top, err = r.firstTop()
	}
	if err != nil {
		return err
	}
	if lower, err := dirtree.OpenIn(r.lower, ".", unix.O_DIRECTORY); err == nil {
		defer lower.Close()
		r.recordDir(top, directory{path: ".", lower: lower, upper: upper})
	}
	return saveBaseline(r.dir, top)
}

// firstTop makes the entry of the directory that the overlay covers. A try from 0.1.0 has not
// noted which one that was, nor perhaps has one that a power failure ended.
func (r *Run) firstTop() (*Entry, error) {
	if noted, err := load[State](r.dir, runningFile); err == nil {
		return &Entry{State: noted}, nil
	}
	state, err := Stat(privsep.Fd(r.lower), "")
	top := &Entry{State: state}
	if time.Unix(0, state.Born).After(r.since) {
		top.Race = Changed
	}
	return top, err
}

// A directory is one that is being recorded, on both sides of the overlay.
type directory struct {
	path    string
	lower   *os.File
	upper   *os.File // nil if the try has removed it
	hidden  bool     // the try has removed or replaced it, or one above it
	touched bool     // a name in lower may have come or gone during the run
	race    Race     // its own, or that of one above it
}

func (r *Run) recordDir(e *Entry, d directory) {
	state, err := Stat(privsep.Fd(d.lower), "")
	d.touched = err != nil || state.changedSince(r.since)

	var names []string
	if d.upper != nil {
		names, _ = d.upper.Readdirnames(0)
	}
	if d.hidden {
		held, _ := d.lower.Readdirnames(0)
		listed, _ := r.listing.lookUp(d.path)
		names = slices.Concat(names, held, listed.names)
		for _, child := range e.Children {
			names = append(names, string(child.Name))
		}
	}
	slices.Sort(names)

	// This drops the entry of a file that the try has made and removed again.
	var children []*Entry
	for _, name := range slices.Compact(names) {
		child := e.Child(name)
		if child == nil {
			child = r.observe(d, name)
		}
		r.descend(child, d, name)
		children = append(children, child)
	}
	e.Children = children
}

// descend records what is below a name in parent, if it was and still is a directory.
func (r *Run) descend(e *Entry, parent directory, name string) {
	d := directory{path: path.Join(parent.path, name), race: parent.race}
	if !e.IsDir() || e.Whole || len(d.path) > maxPath {
		return
	}
	if e.Race != "" {
		d.race = e.Race
	}
	if parent.upper != nil {
		d.upper, _ = dirtree.OpenIn(parent.upper, name, unix.O_DIRECTORY)
		defer d.upper.Close()
	}
	d.hidden = parent.hidden || d.upper == nil || Opaque(d.upper)
	e.Whole = d.hidden
	var err error
	if d.lower, err = dirtree.OpenIn(parent.lower, name, unix.O_DIRECTORY); err != nil {
		return
	}
	defer d.lower.Close()
	r.recordDir(e, d)
}

// observe makes the entry for a name in d.
func (r *Run) observe(d directory, name string) *Entry {
	state, _ := Stat(privsep.Fd(d.lower), name)
	e := &Entry{Name: []byte(name), State: state}
	listed, isListed := r.listing.lookUp(path.Join(d.path, name))
	switch {
	case isListed:
		e.State = listed.State
		if !state.SameFile(listed.State) {
			e.Race = Changed
		}
	case !e.Exists():
		if d.touched && r.existed(d, name) {
			e.Race = Changed
		}
	case e.IsDir():
		r.observeDir(e, d, name)
	case e.changedSince(r.since):
		e.Race = Changed
	default:
		e.Race = d.race
	}
	return e
}

// existed reports whether d had a name when the run began.
func (r *Run) existed(d directory, name string) bool {
	if listed, ok := r.listing.lookUp(d.path); ok {
		return listed.has(name)
	}
	if d.upper == nil {
		return false
	}
	tried, err := dirtree.OpenIn(d.upper, name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return false
	}
	defer tried.Close()
	state, _ := Stat(privsep.Fd(tried), "")
	if state.Type() == unix.S_IFCHR { // a whiteout
		return true
	}
	// The kernel marks what it has copied up.
	_, err = unix.Getxattr(fmt.Sprint("/proc/self/fd/", privsep.Fd(tried)), "user.overlay.origin", nil)
	return err == nil
}

// observeDir judges by its times whether a directory that is not listed was there when the run began.
func (r *Run) observeDir(e *Entry, parent directory, name string) {
	if !e.changedSince(r.since) {
		return
	}
	siblings, parentListed := r.listing.lookUp(parent.path)
	switch {
	case parentListed && !siblings.has(name), time.Unix(0, e.Born).After(r.since):
		e.Race = Changed
	case e.Changed != e.Modified: // a rename or a chmod, since a new name in it would set both
		e.Race = Changed
	case parent.touched:
		e.Race = MaybeMoved
	}
}
