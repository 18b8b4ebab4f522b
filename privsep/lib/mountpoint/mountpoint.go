// Package mountpoint makes mount points, and attaches detached mounts to them. spawn and sandboxd
// run it, each under a child's uid and in a mount namespace of its own.
package mountpoint

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
)

// Make makes an empty directory or file at name, and the directories above it. It leaves alone one that is there.
func Make(name string, dir bool) error {
	create := func() error { return unix.Mknod(name, unix.S_IFREG|0o644, 0) }
	if dir {
		create = func() error { return unix.Mkdir(name, 0o755) }
	}
	err := create()
	if errors.Is(err, unix.ENOENT) {
		if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		err = create()
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return &os.PathError{Op: "make", Path: name, Err: err}
	}
	return nil
}

// Attach mounts a detached tree at a path that it makes, closes it, and reports whether it is a directory.
func Attach(tree *os.File, at string) (dir bool, err error) {
	defer tree.Close()
	info, err := tree.Stat()
	if err != nil {
		return false, err
	}
	if err := Make(at, info.IsDir()); err != nil {
		return false, err
	}
	return info.IsDir(), unix.MoveMount(privsep.Fd(tree), "", unix.AT_FDCWD, at, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
