// Package tarcopy is the two ends of hermesctl cp: one file or tree, as a tar stream whose
// names are relative to it. The receiver trusts nothing in the stream. It alone chooses
// where the copy goes, and takes no owner, setuid bit or device from it.
//
// It runs under the uid of the program that links it, which is never the parent.
package tarcopy

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep/lib/atomicfile"
	"hermesd/privsep/proto"
)

// Pack writes the file or directory at source. A symlink is followed there, and nowhere
// below. What is neither a file, a directory nor a symlink is passed to skipped.
// What cannot be read is left out of an archive that is otherwise whole, and the errors are joined.
func Pack(w io.Writer, source string, skipped func(path string)) error {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	var unread omissions
	err = filepath.Walk(source, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			unread.add(err)
			return nil
		}
		h := &tar.Header{Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatGNU}
		h.Name, _ = filepath.Rel(source, path)
		switch info.Mode().Type() {
		case fs.ModeDir:
			h.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			h.Typeflag = tar.TypeSymlink
			if h.Linkname, err = os.Readlink(path); err != nil {
				unread.add(err)
				return nil
			}
		case 0:
			h.Typeflag = tar.TypeReg
			h.Size = info.Size()
			return packFile(archive, h, path, &unread)
		default:
			skipped(path)
			return nil
		}
		return archive.WriteHeader(h)
	})
	if err != nil {
		return unread.join(stopped(err))
	}
	return unread.join(archive.Close())
}

func packFile(archive *tar.Writer, h *tar.Header, path string, unread *omissions) error {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		unread.add(err)
		return nil
	}
	defer f.Close()
	if err := archive.WriteHeader(h); err != nil {
		return err
	}
	return copyContents(archive, f, h.Size)
}

// BufferSize is how much of a file moves at once. It suits the buffers around a stream too.
const BufferSize = 256 << 10

// copyContents is io.CopyN, with a buffer that fits the file.
func copyContents(to io.Writer, from io.Reader, size int64) error {
	buffer := make([]byte, min(max(size, 1), BufferSize))
	n, err := io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(from, size), buffer)
	if err == nil && n < size {
		return io.EOF
	}
	return err
}

// Unpack reads what Pack wrote for a source called name. As with cp -R, the copy goes
// inside destination if that is a directory, and otherwise becomes it.
// The rest of a tree is copied past an entry that is refused, and the errors are joined.
func Unpack(r io.Reader, destination, name string) error {
	if info, err := os.Stat(destination); err == nil && info.IsDir() {
		if name = filepath.Base(name); name != ".." && name != "/" {
			destination = filepath.Join(destination, name)
		}
	} else if err != nil && destination != "" && os.IsPathSeparator(destination[len(destination)-1]) {
		return err
	}
	destination, err := filepath.Abs(destination)
	if err != nil {
		return err
	}
	archive := tar.NewReader(r)
	first, err := archive.Next()
	if errors.Is(err, io.EOF) {
		return nil // the sender has said why
	}
	if err != nil {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(destination))
	if err != nil {
		return err
	}
	defer parent.Close()
	// Such as /dev/stdout: it is meant to be written through, and must not be replaced.
	if info, err := os.Lstat(destination); err == nil && info.Mode().Type() == fs.ModeSymlink {
		return proto.Exists.Errorf("%s is a symlink; name what it points to", destination)
	}
	if err := unpackEntry(parent, filepath.Base(destination), first, archive); err != nil {
		return err
	}
	if first.Typeflag != tar.TypeDir {
		return nil
	}
	top, err := parent.OpenRoot(filepath.Base(destination))
	if err != nil {
		return err
	}
	defer top.Close()
	return unpackTree(top, archive)
}

func unpackTree(top *os.Root, archive *tar.Reader) error {
	t := &tree{parent: lastDir{top: top}}
	defer t.parent.close()
	var refused omissions
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = t.unpack(h, archive)
		}
		if isRefusal(err) {
			refused.add(err)
		} else if err != nil {
			return refused.join(stopped(err))
		}
	}
	for _, h := range slices.Backward(t.dirs) { // now that nothing more is written in them
		if err := top.Chtimes(h.Name, time.Time{}, h.ModTime); err != nil {
			refused.add(err)
		}
	}
	return refused.join(nil)
}

// A tree is a directory that is being unpacked.
type tree struct {
	parent  lastDir
	dirs    []*tar.Header
	leftOut string // the last directory that failed, with a slash; its entries follow it
}

func (t *tree) unpack(h *tar.Header, contents io.Reader) error {
	h.Name = filepath.Clean(h.Name) // so that its directory and its last part name the same file as the whole
	if t.leftOut != "" && strings.HasPrefix(h.Name, t.leftOut) {
		return nil
	}
	if err := t.parent.enter(filepath.Dir(h.Name)); err != nil {
		t.parent.close()
		return fmt.Errorf("%s: %w", filepath.Join(t.parent.top.Name(), h.Name), cmp.Or(errors.Unwrap(err), err))
	}
	err := unpackEntry(t.parent.root, filepath.Base(h.Name), h, contents)
	switch {
	case h.Typeflag == tar.TypeSymlink: // it may have replaced one that led to the directory
		t.parent.close()
	case h.Typeflag == tar.TypeDir && err != nil: // a symlink in its place must not be written through
		t.leftOut = h.Name + "/"
	case h.Typeflag == tar.TypeDir:
		t.dirs = append(t.dirs, h)
	}
	return err
}

// A lastDir keeps a directory below top open for as long as the entries are in it.
type lastDir struct {
	top, root *os.Root
	name      string
}

func (d *lastDir) enter(name string) (err error) {
	if name == d.name {
		return nil
	}
	if !filepath.IsLocal(name) {
		return errOutside
	}
	d.close()
	d.name = name
	inside := name + "/." // or OpenRoot would open a device or a FIFO of that name
	d.root, err = d.top.OpenRoot(inside)
	// tar(1) makes no entries for the directories that lead to its operand.
	if errors.Is(err, fs.ErrNotExist) {
		if err := d.top.MkdirAll(name, 0o700); err != nil {
			return err
		}
		d.root, err = d.top.OpenRoot(inside)
	}
	return err
}

func (d *lastDir) close() {
	if d.root != nil {
		d.root.Close()
	}
	d.root = nil
	d.name = ""
}

var errOutside = errors.New("it is outside the copy")

// unpackEntry replaces name in one step, so it neither writes through a link that is there
// nor leaves half a file.
func unpackEntry(root *os.Root, name string, h *tar.Header, contents io.Reader) error {
	path := filepath.Join(root.Name(), name)
	old, _ := root.Lstat(name)
	if err := checkReplaceable(path, old, h); err != nil {
		return err
	}
	var err error
	switch {
	case h.Typeflag != tar.TypeDir:
		err = unpackFile(root, name, old, h, contents)
	case old == nil: // it stays open to its owner, or a later copy could replace no file in it
		err = root.Mkdir(name, fs.FileMode(h.Mode).Perm()|0o700)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

// checkReplaceable says why an entry may not take the place of old, which is nil if there is nothing.
func checkReplaceable(path string, old fs.FileInfo, h *tar.Header) error {
	isDir := h.Typeflag == tar.TypeDir
	switch {
	case !isDir && h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeSymlink:
		return fmt.Errorf("%s is not a file, a directory or a symlink", h.Name)
	case old == nil:
		return nil
	case old.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return proto.Exists.Errorf("%s is a special file, and is left alone", path)
	case old.IsDir() && !isDir:
		return proto.Exists.Errorf("%s is a directory, and its source is not; move it away first", path)
	case isDir && !old.IsDir():
		return proto.Exists.Errorf("%s is not a directory, and its source is; move it away first", path)
	case !old.Mode().IsRegular():
		return nil
	case h.Typeflag == tar.TypeSymlink:
		return proto.Exists.Errorf("%s is a file, and its source is only a symlink; move it away first", path)
	}
	// A rename asks no right to write the file, as cp(1) does. A source that is read-only too,
	// as git's objects are, is taken to be copied once again.
	if h.Mode&0o200 != 0 && errors.Is(unix.Access(path, unix.W_OK), unix.EACCES) {
		return proto.Denied.Errorf("%s is read-only; make it writable, or move it away first", path)
	}
	return nil
}

// unpackFile makes a file or a symlink.
func unpackFile(root *os.Root, name string, old fs.FileInfo, h *tar.Header, contents io.Reader) error {
	if !filepath.IsLocal(name) {
		return errOutside
	}
	dir, err := root.OpenFile(".", unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	if h.Typeflag == tar.TypeSymlink {
		return atomicfile.Symlink(dir, name, h.Linkname)
	}
	f, err := atomicfile.Create(dir, name, fs.FileMode(h.Mode))
	if err != nil {
		return err
	}
	defer f.Close()
	if old != nil && old.Mode().IsRegular() {
		if err := f.CopyAccess(filepath.Join(root.Name(), name), old); err != nil {
			return err
		}
	}
	if err := copyContents(f, contents, h.Size); err != nil {
		return err
	}
	if err := f.SetModTime(h.ModTime); err != nil {
		return err
	}
	return f.Commit()
}
