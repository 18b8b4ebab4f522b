package privsep

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"

	"golang.org/x/sys/unix"
)

const allSeals = unix.F_SEAL_SEAL | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_WRITE

// Fd returns f's descriptor, or -1 if f is nil or closed. Unlike f.Fd, it never makes
// the descriptor blocking, which would also affect every process that shares it.
func Fd(f *os.File) int {
	n := -1
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n = int(fd) })
	}
	return n
}

// Dup returns a second descriptor for f, to send while keeping the first.
func Dup(f *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(Fd(f)), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("dup: %w", err)
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

// Seal returns data as a file in memory that nobody can change.
func Seal(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("sealed", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	f := os.NewFile(uintptr(fd), "sealed")
	if _, err := f.WriteAt(data, 0); err != nil {
		f.Close()
		return nil, fmt.Errorf("seal: %w", err)
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, allSeals); err != nil {
		f.Close()
		return nil, fmt.Errorf("seal: %w", err)
	}
	return f, nil
}

// Sealed reports whether f came from Seal.
func Sealed(f *os.File) bool {
	seals, err := unix.FcntlInt(uintptr(Fd(f)), unix.F_GET_SEALS, 0)
	return err == nil && seals&allSeals == allSeals
}

// ReadAll reads f from its start and closes it. A nil f is an empty file; one longer
// than limit is an error.
func ReadAll(f *os.File, limit int64) ([]byte, error) {
	if f == nil {
		return nil, nil
	}
	defer f.Close()
	data, err := io.ReadAll(io.NewSectionReader(f, 0, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("larger than the limit of %d KB", limit>>10)
	}
	return data, err
}

// replacing keeps two writers out of one temporary file. Even a file with one writer can have two:
// the parent may still be at work for a control that was killed, when its successor asks.
// Each directory has one of these locks, so that those of many profiles can be synced together.
var replacing [256]sync.Mutex

func replacingIn(dir string) *sync.Mutex {
	var hash uint8
	for _, c := range []byte(dir) {
		hash = 31*hash + c
	}
	return &replacing[hash]
}

// WriteFile replaces the file name below root with data. After a crash the file is
// whole, with the old contents or the new.
func WriteFile(root *os.Root, name string, data []byte, mode os.FileMode) error {
	lock := replacingIn(path.Dir(name))
	lock.Lock()
	defer lock.Unlock()
	temp := name + ".new"
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, mode)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := writeAndSync(f, data); err != nil {
		_ = root.Remove(temp)
		return err
	}
	return Rename(root, temp, name)
}

func writeAndSync(f *os.File, data []byte) error {
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.Sync()
}

// Rename renames a file or directory below root, and returns once the disk knows.
func Rename(root *os.Root, from, to string) error {
	if err := root.Rename(from, to); err != nil {
		return err
	}
	dir, err := root.Open(path.Dir(to))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// CloseAll closes files, any of which may be nil.
func CloseAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// MakePublicDir is os.MkdirAll with mode 0755, whatever the umask.
func MakePublicDir(name string) error {
	if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakePublicDir(path.Dir(name)); err != nil {
		return err
	}
	if err := os.Mkdir(name, 0o755); err != nil {
		return err
	}
	return os.Chmod(name, 0o755)
}
