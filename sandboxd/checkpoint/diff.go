package main

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/sys/unix"

	"hermesd/privsep/lib/checkpoint"
	"hermesd/privsep/lib/snapshot"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/sandboxd/checkpoint/gitdir"
)

const (
	// maxText is the size past which a file's lines are neither shown nor counted.
	maxText = 1 << 20
	// maxCounted is how many bytes are read to count the lines that a turn has changed.
	maxCounted = 32 << 20
)

// errEnough ends a comparison early.
var errEnough = errors.New("enough")

// eachChange calls use for what differs in the trees that both versions have, with paths as they are shown.
// A directory that comes or goes with files in it is left to those, and a refresh of git's index is no change.
func (r *request) eachChange(from, to checkpoint.Trees, use func(snapshot.Change) error) error {
	for _, t := range r.trees {
		old, inFrom := t.in(from)
		now, inTo := t.in(to)
		if !inFrom || !inTo {
			continue
		}
		t = t.across(from, to)
		err := r.Diff(old, now, func(c snapshot.Change) error {
			if t.hides(c.Path) || isImplied(c.Old, c.New) || isImplied(c.New, c.Old) || t.leadsToMount(c) {
				return nil
			}
			if gitdir.IsRefresh(r.Store, c) {
				return nil
			}
			c.Path = t.shown(c.Path)
			return use(c)
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isImplied(dir, other snapshot.Entry) bool {
	return dir.IsDir() && dir.Content != snapshot.ID{} && !other.Exists()
}

// leadsToMount reports whether a change is a directory that sandboxd has made on the way to a mount point.
func (t tree) leadsToMount(c snapshot.Change) bool {
	return c.New.IsDir() && !c.Old.Exists() &&
		slices.ContainsFunc(t.Hidden, func(hidden string) bool { return proto.Below(hidden, c.Path) })
}

// firstChanged returns enough of the changed paths for listPaths.
func (r *request) firstChanged(from, to checkpoint.Trees) (paths []string, err error) {
	err = r.eachChange(from, to, func(c snapshot.Change) error {
		if paths = append(paths, listPaths([]string{c.Path})); len(paths) > maxListed {
			return errEnough
		}
		return nil
	})
	return paths, err
}

func (r *request) summarize(from, to checkpoint.Trees, counts func(string) bool) (sum tocheckpoint.Changes, err error) {
	budget := maxCounted
	err = r.eachChange(from, to, func(c snapshot.Change) error {
		if !counts(c.Path) {
			return nil
		}
		if _, inGit := gitdir.Holding(c.Path); inGit {
			sum.InGit++
			return nil
		}
		sum.Files++
		if sum.Uncounted = budget < 0; sum.Uncounted {
			sum.Added, sum.Removed = 0, 0
			return nil
		}
		described, read, err := r.describe(c)
		sum.Added += described.Added
		sum.Removed += described.Removed
		budget -= read
		return err
	})
	return sum, err
}

// describe also returns how many bytes it has read.
func (r *request) describe(c snapshot.Change) (d tocheckpoint.FileChange, read int, err error) {
	d = tocheckpoint.FileChange{Path: c.Path, Change: "modified", Type: typeOf(c.New)}
	switch {
	case !c.Old.Exists():
		d.Change = "added"
	case !c.New.Exists():
		d.Change = "deleted"
		d.Type = typeOf(c.Old)
	case c.Old.Type() != c.New.Type():
		d.OldType = typeOf(c.Old)
	case c.Old.Perm() != c.New.Perm():
		d.OldMode = fmt.Sprintf("%04o", c.Old.Perm())
		d.Mode = fmt.Sprintf("%04o", c.New.Perm())
	}
	if c.Old.Unreadable || c.New.Unreadable {
		d.Opaque = true
		return d, 0, nil
	}
	if c.Old.IsRegular() && c.New.IsRegular() && c.Old.Content == c.New.Content && c.Old.Size == c.New.Size {
		return d, 0, nil
	}
	if d.Opaque = max(c.Old.Size, c.New.Size) > maxText; d.Opaque {
		return d, 0, nil
	}
	old, oldErr := r.text(c.Old)
	now, err := r.text(c.New)
	if d.Opaque = slices.Contains(old, 0) || slices.Contains(now, 0); !d.Opaque {
		d.Old, d.New = old, now
		d.Added, d.Removed = countLines(old, now)
	}
	return d, len(old) + len(now), errors.Join(oldErr, err)
}

func typeOf(e snapshot.Entry) string {
	switch e.Type() {
	case unix.S_IFREG:
		return "file"
	case unix.S_IFDIR:
		return "directory"
	case unix.S_IFLNK:
		return "symlink"
	}
	return "special"
}

// text is a file's contents, or a link's target as a line.
func (r *request) text(e snapshot.Entry) ([]byte, error) {
	switch e.Type() {
	case unix.S_IFREG:
		return r.ReadFile(e)
	case unix.S_IFLNK:
		return []byte(e.Target + "\n"), nil
	}
	return nil, nil
}

func countLines(old, now []byte) (added, removed int) {
	const headingLines = 3
	lines := 0
	for line := range bytes.Lines(diff.Diff("old", old, "new", now)) {
		switch lines++; {
		case lines <= headingLines:
		case line[0] == '+':
			added++
		case line[0] == '-':
			removed++
		}
	}
	return added, removed
}

// compare leaves the store open for readDiff.
func (p *program) compare(m tocheckpoint.Compare) (proto.OK, error) {
	r, err := p.open(m.Terms)
	if err != nil {
		return proto.OK{}, err
	}
	from, to, paths, err := r.versions(m.Query.Operands)
	if err == nil {
		err = r.Unlock()
	}
	if err != nil {
		r.Close()
		return proto.OK{}, explain(err)
	}
	p.nextChange, _ = iter.Pull2(r.changes(from, to, paths, m.Query.NoTexts)) // it ends with the process
	return proto.OK{}, nil
}

// versions reads the operands of checkpoint diff.
func (r *request) versions(operands [][]byte) (from, to checkpoint.Trees, paths []string, err error) {
	first, err := r.defaultForDiff()
	if len(operands) > 0 {
		first, err = r.findStored(string(operands[0]))
		operands = operands[1:]
	}
	if err != nil {
		return nil, nil, nil, err
	}
	to = first.After
	if len(operands) > 0 && string(operands[0]) == tocheckpoint.Now {
		to, operands = nil, operands[1:]
	} else if len(operands) > 0 && r.Lookup(string(operands[0])) != nil {
		second, err := r.findStored(string(operands[0]))
		if err != nil {
			return nil, nil, nil, err
		}
		to, operands = second.Trees, operands[1:]
	}
	if to == nil {
		if to, err = r.scanWhatFits(r.shareForRestore); err != nil {
			return nil, nil, nil, err
		}
	}
	for _, given := range operands {
		if err := r.checkExists(string(given), first.Trees, to); err != nil {
			return nil, nil, nil, err
		}
		paths = append(paths, absolute(string(given)))
	}
	return first.Trees, to, paths, nil
}

// checkExists refuses a path that none of some versions has.
func (r *request) checkExists(given string, versions ...checkpoint.Trees) error {
	t, name, err := r.locate(given)
	if err != nil {
		return err
	}
	for _, trees := range versions {
		snap, _ := t.in(trees)
		if e, err := r.Store.Lookup(snap, name); err != nil || e.Exists() {
			return err
		}
	}
	return proto.Hinted("a path is from /workspace, or whole; hermesctl checkpoint list shows the checkpoints",
		"there is no %s in either version", listPaths([]string{t.shown(name)}))
}

// defaultForDiff is the last checkpoint that a user took, or whose turn has changed something.
func (r *request) defaultForDiff() (last *checkpoint.Record, err error) {
	for _, record := range slices.Backward(r.Records) {
		if record.Kind != tocheckpoint.KindRestore && record.State != tocheckpoint.TurnUndone && holdsChanges(record) {
			return record, nil
		}
		if last == nil && record.State != tocheckpoint.TurnMissed {
			last = record
		}
	}
	if last == nil {
		return nil, proto.NotFound.Hinted("hermesctl checkpoint create", "the profile has no checkpoint")
	}
	return last, nil
}

func (r *request) changes(
	from, to checkpoint.Trees, paths []string, noTexts bool,
) iter.Seq2[tocheckpoint.FileChange, error] {
	return func(yield func(tocheckpoint.FileChange, error) bool) {
		wantsMore := true
		inGit := map[string]int{}
		err := r.eachChange(from, to, func(c snapshot.Change) error {
			shown, summedIn := choose(c.Path, paths)
			if summedIn != "" {
				inGit[summedIn]++
			}
			if !shown {
				return nil
			}
			described, _, err := r.describe(c)
			if err != nil {
				return err
			}
			if noTexts {
				described.Old, described.New = nil, nil
			}
			if wantsMore = yield(described, nil); !wantsMore {
				return errEnough
			}
			return nil
		})
		if err != nil {
			yield(tocheckpoint.FileChange{}, explain(err))
			return
		}
		for _, dir := range slices.Sorted(maps.Keys(inGit)) {
			sum := tocheckpoint.FileChange{Path: dir, Change: "modified", Type: "directory", InGit: inGit[dir]}
			wantsMore = wantsMore && yield(sum, nil)
		}
	}
}

// choose says whether a diff of some paths, or of all, shows a change, or else counts it for a directory named .git.
func choose(name string, paths []string) (shown bool, summedIn string) {
	dir, inGit := gitdir.Holding(name)
	asked := len(paths) == 0
	for _, given := range paths {
		if proto.Below(absolute(name), given) {
			asked = true
			inGit = inGit && !proto.Below(given, absolute(dir))
		}
	}
	if asked && inGit {
		return false, dir
	}
	return asked, ""
}

func (p *program) readDiff(tocheckpoint.ReadDiff) (page []tocheckpoint.FileChange, err error) {
	if p.nextChange == nil {
		return nil, errors.New("no diff has been begun")
	}
	// A message has room for this, and for one more file with both its texts.
	const pageSize, perChange = 128 << 10, 128
	for size := 0; size < pageSize; {
		change, err, ok := p.nextChange()
		if err != nil || !ok {
			return page, err
		}
		page = append(page, change)
		size += perChange + len(change.Path) + len(change.Old) + len(change.New)
	}
	return page, nil
}
