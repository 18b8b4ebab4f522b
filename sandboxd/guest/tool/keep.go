package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep/lib/atomicfile"
	"hermesd/privsep/proto"
	"hermesd/sandboxd/internal/baseline"
)

// maxConflictsNamed is how many conflicts a refusal lists. try diff shows them all.
const maxConflictsNamed = 20

// keepChanges makes the changes real. Each file is replaced in one step, and the try stays
// until all are, so a keep that is cut short loses nothing and can be run again.
func keepChanges(force bool) error {
	changes, err := findChanges()
	if err != nil {
		return err
	}
	if !force {
		if err := refuseConflicts(changes); err != nil {
			return err
		}
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.reportOnly })
	if err := markStarted(); err != nil {
		return err
	}
	if err := applyAll(changes, force); err != nil {
		const hint = "some changes may be kept already, and none is lost; run hermesctl try keep again for the rest"
		return proto.Hinted(hint, "%v", err)
	}
	return syncTargets()
}

func refuseConflicts(changes []change) error {
	var refusals []error
	for _, c := range changes {
		if c.conflict != "" {
			refusals = append(refusals, proto.Conflict.Errorf(
				"%s has also changed outside the try: %s", c.path, c.conflict))
		}
	}
	if len(refusals) == 0 {
		return nil
	}
	if more := len(refusals) - maxConflictsNamed; more > 0 {
		refusals = append(refusals[:maxConflictsNamed], proto.Conflict.Errorf("and so have %d more", more))
	}
	// A baseline holds no contents, so it cannot tell a faithful copy from a file that was changed.
	if at := slices.IndexFunc(changes, func(c change) bool { return c.top }); at >= 0 {
		const hint = "read hermesctl try diff, and if it shows only what was tried, run hermesctl try keep --force"
		const text = "nothing was kept: all of %s was replaced, as by a restore or a copy of the state directory, " +
			"so even an untouched file counts as changed"
		return errors.Join(append(refusals, proto.Hinted(hint, text, changes[at].path))...)
	}
	const hint = "hermesctl try diff shows the conflicts; hermesctl try keep --force overwrites them, " +
		"and hermesctl try discard drops the try"
	return errors.Join(append(refusals, proto.Hinted(hint, "nothing was kept"))...)
}

func markStarted() error {
	if err := os.Remove(unstartedMark); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func applyAll(changes []change, force bool) error {
	unix.Umask(0)
	for _, c := range changes {
		err := inWritable(filepath.Dir(c.path), func() error { return c.apply(force) })
		if err != nil {
			return fmt.Errorf("%s: %w", c.path, withoutPath(err))
		}
	}
	// A directory gets its mode once its contents are in, since that mode may shut us out.
	for _, c := range slices.Backward(changes) {
		if !c.new.IsDir() || !c.old.Exists() && c.new.Perm()&0o700 == 0o700 {
			continue
		}
		if err := os.Chmod(c.path, c.new.Perm()); err != nil {
			return err
		}
	}
	return nil
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// inWritable does work in a directory that may be read-only, as a module cache is.
func inWritable(dir string, work func() error) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if info.Mode()&0o200 != 0 {
		return work()
	}
	if err := os.Chmod(dir, info.Mode()|0o700); err != nil {
		return err
	}
	if err := work(); err != nil {
		_ = os.Chmod(dir, info.Mode())
		return err
	}
	return os.Chmod(dir, info.Mode())
}

func (c change) apply(force bool) error {
	switch {
	case c.new.IsDir() && c.old.Exists():
		return nil // only its mode changes
	case c.new.IsDir():
		return os.Mkdir(c.path, c.new.Perm()|0o700)
	}
	dir, err := atomicfile.OpenDir(filepath.Dir(c.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if c.new.Type() == unix.S_IFREG {
		return c.copyFile(dir, force)
	}
	if err := c.checkUnchanged(force); err != nil {
		return err
	}
	if !c.new.Exists() {
		return os.Remove(c.path)
	}
	target, err := os.Readlink(c.upper)
	if err != nil {
		return err
	}
	return atomicfile.Symlink(dir, filepath.Base(c.path), target)
}

// checkUnchanged is the last look at a path before it is replaced, since other commands run
// during a keep. It leaves out the ctime, which the keep itself moves if the file has other names.
func (c change) checkUnchanged(force bool) error {
	now, err := stat(c.path)
	if err != nil || force {
		return err
	}
	sameContents := now.IsDir() || now.Size == c.old.Size && now.Modified == c.old.Modified
	if !now.SameFile(c.old) || !sameContents {
		return errors.New("it has changed outside the try during this keep")
	}
	return nil
}

func (c change) copyFile(dir *os.File, force bool) error {
	from, err := os.Open(c.upper)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := atomicfile.Create(dir, filepath.Base(c.path), c.new.Perm())
	if err != nil {
		return err
	}
	defer to.Close()
	if old, err := os.Lstat(c.path); err == nil && old.Mode().IsRegular() {
		if err := to.CopyAccess(c.path, old); err != nil {
			return err
		}
	}
	if _, err := io.Copy(to.File, from); err != nil {
		return err
	}
	if !c.old.Exists() || c.old.Perm() != c.new.Perm() {
		if err := to.Chmod(c.new.Perm()); err != nil {
			return err
		}
	}
	if err := to.SetModTime(time.Unix(0, c.new.Modified)); err != nil {
		return err
	}
	if err := c.checkUnchanged(force); err != nil {
		return err
	}
	return to.Commit()
}

// syncTargets puts the copies on the disk, an interrupted keep's too, since the try is about to be discarded.
func syncTargets() error {
	for _, dir := range triedOverlays() {
		target, err := os.ReadFile(dir + "/" + baseline.Target)
		if err != nil {
			return err
		}
		top, err := os.Open(string(target))
		if err != nil {
			return err
		}
		err = unix.Syncfs(int(top.Fd()))
		top.Close()
		if err != nil {
			return fmt.Errorf("sync %s: %w", target, err)
		}
	}
	return nil
}
