package main

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/dirtree"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
)

// tops lists the profile's directories. Each is a mount of its own.
func (t *tree) tops() (names []string, err error) {
	entries, err := os.ReadDir(t.dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if errors.Is(err, fs.ErrNotExist) { // a profile whose making a crash cut short
		err = nil
	}
	return names, err
}

func top(name string) string {
	first, _, _ := strings.Cut(name, "/")
	return first
}

// open opens a path of the tree, unless a symbolic link or a further mount is on the way.
func (t *tree) open(name string, flags int) (*os.File, error) {
	dir, err := os.OpenFile(path.Join(t.dir, top(name)), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dirtree.OpenIn(dir, "."+strings.TrimPrefix(name, top(name)), flags)
}

// sync takes each file system once, since each time also waits for all that others have written meanwhile.
func (t *tree) sync(tohelper.Sync) (proto.OK, error) {
	synced := map[uint64]bool{}
	return proto.OK{}, t.eachTop(func(dir *os.File) error {
		var st unix.Stat_t
		if err := unix.Fstat(privsep.Fd(dir), &st); err != nil || synced[st.Dev] {
			return err
		}
		synced[st.Dev] = true
		return unix.Syncfs(privsep.Fd(dir))
	})
}

func (t *tree) eachTop(use func(dir *os.File) error) error {
	names, err := t.tops()
	for _, name := range names {
		dir, err := t.open(name, unix.O_DIRECTORY)
		if errors.Is(err, fs.ErrPermission) { // root's, in a profile whose making a crash cut short
			continue
		}
		if err == nil {
			err = use(dir)
			dir.Close()
		}
		if err != nil {
			return &fs.PathError{Op: "in", Path: name, Err: err}
		}
	}
	return err
}

// clear leaves only what the host's root has put in the tree, which is the parent's to remove.
func (t *tree) clear(tohelper.Clear) (proto.OK, error) { return proto.OK{}, t.eachTop(dirtree.Empty) }
