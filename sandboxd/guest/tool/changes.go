package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/sandboxd/internal/baseline"
)

// A change is one path that was tried. Changes are listed in an order in which they can
// be made: a directory is added before its contents, and deleted after them.
type change struct {
	path, upper string
	old, new    baseline.State // old does not exist if it is added, nor new if it is deleted
	conflict    conflict
	// reportOnly marks a conflict at a path where nothing is left to do.
	reportOnly bool
	// top marks the conflict of the directory that the overlay covers, which is not the one that was tried.
	top bool
}

// unstartedMark exists until a keep begins to make changes.
const unstartedMark = tosandboxd.TryDir + "/" + baseline.KeepDir + "/" + baseline.Unstarted

// A comparison finds the changes in one overlay.
type comparison struct {
	mount     uint64                 // the id of the mount that it covered
	trueModes map[string]fs.FileMode // by path in the upper directory
	resuming  bool                   // an earlier keep may have made some of the changes
	changes   []change
}

// A versions is one path three times: when it was first tried, in the try, and now.
type versions struct {
	path, upper string
	base        *baseline.Entry
	tried, now  baseline.State
}

// triedOverlays returns the directory of each overlay that has changes.
func triedOverlays() []string {
	dirs, _ := filepath.Glob(tosandboxd.TryDir + "/*")
	return slices.DeleteFunc(dirs, func(dir string) bool { return !baseline.HasChanges(dir) })
}

// findChanges compares each overlay's upper directory with what it covered.
func findChanges() (changes []change, err error) {
	for _, dir := range triedOverlays() {
		found, err := compareOverlay(dir)
		if err != nil {
			return nil, err
		}
		changes = append(changes, found...)
	}
	return changes, nil
}

func compareOverlay(dir string) ([]change, error) {
	target, err := os.ReadFile(dir + "/" + baseline.Target)
	if err != nil {
		return nil, err
	}
	top := versions{path: string(target), upper: dir + "/" + baseline.Upper}
	if top.base, err = baseline.Load(dir); err != nil {
		return nil, err
	}
	if top.now, err = stat(top.path); err != nil {
		return nil, err
	}
	top.tried = top.now // the top keeps its mode

	_, err = os.Stat(unstartedMark)
	c := &comparison{mount: mountOf(top.path), resuming: errors.Is(err, fs.ErrNotExist)}
	if c.trueModes, err = baseline.TrueModes(dir); err != nil {
		return nil, err
	}
	if !top.now.SameFile(top.base.State) || top.base.Race != "" {
		c.report(top, replaced)
		c.changes[0].top = true
	}
	err = c.compareBelow(top, false)
	return c.changes, err
}

func stat(path string) (baseline.State, error) { return baseline.Stat(unix.AT_FDCWD, path) }

// mountOf returns the id of the mount that holds a file.
func mountOf(path string) uint64 {
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &st)
	return st.Mnt_id
}

// compareBelow adds the changes below a path. If hidden, what the try does not have there is deleted.
func (c *comparison) compareBelow(dir versions, hidden bool) error {
	var names []string
	if dir.tried.IsDir() {
		upper, err := os.Open(dir.upper)
		if err != nil {
			return fmt.Errorf("%s cannot be read in the try: %w", dir.path, errors.Unwrap(err))
		}
		hidden = hidden || baseline.Opaque(upper)
		names, err = upper.Readdirnames(0)
		upper.Close()
		if err != nil {
			return err
		}
	}
	if hidden && dir.now.IsDir() {
		entries, err := os.ReadDir(dir.path)
		if err != nil {
			return explainUnreadable(dir.path, err)
		}
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		for _, child := range dir.base.Children {
			names = append(names, string(child.Name))
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		v, err := c.versionsOf(dir, name)
		if err != nil {
			return err
		}
		if err := c.compare(v, hidden); err != nil {
			return err
		}
	}
	return nil
}

func explainUnreadable(dir string, err error) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	const hint = "give it chmod u+rx outside the try"
	return proto.Hinted(hint, "%s was changed in the try, and cannot be read outside it", dir)
}

func (c *comparison) versionsOf(dir versions, name string) (v versions, err error) {
	v = versions{path: filepath.Join(dir.path, name), upper: filepath.Join(dir.upper, name), base: dir.base.Child(name)}
	if v.base == nil {
		v.base = &baseline.Entry{}
	}
	if dir.now.IsDir() { // and so no symlink is followed
		if v.now, err = stat(v.path); err != nil {
			return v, explainUnreadable(dir.path, err)
		}
	}
	if v.now.Exists() && mountOf(v.path) != c.mount {
		return v, fmt.Errorf("%s was changed in a try, and something has been mounted there since; "+
			"undo that in terminal.mounts, or run try discard", v.path)
	}
	if dir.tried.IsDir() {
		if v.tried, err = stat(v.upper); err != nil {
			return v, err
		}
	}
	if mode, ok := c.trueModes[v.upper]; ok {
		v.tried.Mode = v.tried.Type() | uint32(mode.Perm())
	}
	// A whiteout is a device, and no other special file is kept either.
	if !slices.Contains([]uint32{unix.S_IFREG, unix.S_IFDIR, unix.S_IFLNK}, v.tried.Type()) {
		v.tried = baseline.State{}
	}
	return v, nil
}

// compare adds the changes at a path and below it.
func (c *comparison) compare(v versions, hidden bool) error {
	if v.tried.Exists() && !v.tried.IsDir() && c.alreadyMade(v) {
		return nil
	}
	start := len(c.changes)
	found := findConflict(v, c.resuming)
	if v.now.Exists() && v.now.Type() != v.tried.Type() {
		if err := c.deleteTree(v, found); err != nil {
			return err
		}
		v.now = baseline.State{}
		found = ""
	}
	newMode := v.tried.IsDir() && changesMode(v, c.resuming)
	if !v.tried.Exists() || v.now.IsDir() && (!newMode || v.now.Perm() == v.tried.Perm()) {
		c.report(v, found)
	} else {
		c.changes = append(c.changes, change{path: v.path, upper: v.upper, old: v.now, new: v.tried, conflict: found})
	}
	if !v.tried.IsDir() {
		return nil
	}
	own := len(c.changes)
	if err := c.compareBelow(v, hidden); err != nil {
		return err
	}
	// The try has only passed through, as with a lock file, so the directory is the outside's affair.
	if len(c.changes) == own && v.base.IsDir() && !v.base.Whole && !newMode {
		c.changes = c.changes[:start]
	}
	return nil
}

func (c *comparison) deleteTree(v versions, found conflict) error {
	v.tried = baseline.State{}
	if v.now.IsDir() {
		if err := c.compareBelow(v, true); err != nil {
			return err
		}
	}
	c.changes = append(c.changes, change{path: v.path, old: v.now, conflict: found})
	return nil
}

// report adds a conflict, if there is one, at a path that needs no change.
func (c *comparison) report(v versions, found conflict) {
	if found == "" {
		return
	}
	report := change{path: v.path, old: v.base.State, conflict: found, reportOnly: true}
	if v.tried.Exists() {
		report.old = v.now
		report.new = v.now
	}
	c.changes = append(c.changes, report)
}

// changesMode reports whether the try gives a directory another mode. One that it only wrote in
// keeps the mode that it has outside, unless an interrupted keep has left it writable.
func changesMode(v versions, resuming bool) bool {
	if !v.base.IsDir() || v.base.Perm() != v.tried.Perm() {
		return true
	}
	return resuming && v.now.Perm() != v.tried.Perm() && v.now.Perm() == v.tried.Perm()|0o700
}

// alreadyMade reports whether a file or symlink is outside as it is in the try.
func (c *comparison) alreadyMade(v versions) bool {
	if v.now.Type() != v.tried.Type() || v.now.Perm() != v.tried.Perm() || v.now.Size != v.tried.Size {
		return false
	}
	tried, triedErr := checksum(v.upper, v.tried)
	now, nowErr := checksum(v.path, v.now)
	if errors.Is(nowErr, fs.ErrPermission) { // a keep gives its copy the time of the original
		return c.resuming && v.now.Modified == v.tried.Modified && !v.now.SameFile(v.base.State)
	}
	return triedErr == nil && nowErr == nil && bytes.Equal(tried, now)
}

func checksum(path string, state baseline.State) ([]byte, error) {
	r, err := open(path, state)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, r)
	return hash.Sum(nil), err
}

// open returns a file's bytes, or a symlink's target. Anything else has none.
func open(path string, state baseline.State) (io.ReadCloser, error) {
	switch state.Type() {
	case unix.S_IFREG:
		return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	case unix.S_IFLNK:
		target, err := os.Readlink(path)
		return io.NopCloser(strings.NewReader(target)), err
	}
	return io.NopCloser(strings.NewReader("")), nil
}
