package main

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/diskspace"
	"hermesd/privsep/lib/untar"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
)

type unpacker struct {
	*tree
	r    *tar.Reader
	sum  hash.Hash
	tops []string
	disk diskspace.Guard
	// foreign leaves out what only the host that made the archive can vouch for.
	foreign bool
	// fromBackup is set for a part of the server's own backup, which alone brings checkpoints and a usage ledger.
	fromBackup bool
	// dirs are the directories that lead to the last member. Their times are set on leaving them.
	dirs []*tar.Header
}

var errDamaged = errors.New("the archive is damaged, or has been edited: its digest does not match")

func (t *tree) openArchive(m tohelper.OpenArchive) (profile string, err error) {
	return t.beginUnpacking(m.Archive)
}

func (t *tree) beginUnpacking(archive io.Reader) (profile string, err error) {
	in := bufio.NewReaderSize(archive, 64<<10)
	var r io.Reader = in
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		if r, err = gzip.NewReader(in); err != nil {
			return "", err
		}
	}
	u := &unpacker{tree: t, sum: sha256.New()}
	u.r = tar.NewReader(io.TeeReader(u.disk.Reader(r), u.sum))
	var head tohelper.ArchiveManifest
	h, err := u.r.Next()
	if err != nil || h.Name != manifestName || json.NewDecoder(io.LimitReader(u.r, 4096)).Decode(&head) != nil {
		const hint = "it may be compressed with gzip, and with nothing else; " +
			"a Hermes Agent home is moved in by hermesctl import"
		return "", proto.Invalid.Hinted(hint, "this is not an archive that profile export wrote")
	}
	if head.Version != version {
		return "", proto.Invalid.Errorf(
			"the archive has format %d, and this hermesd knows format %d", head.Version, version)
	}
	t.incoming = u
	u.tops, err = t.tops()
	return head.Profile, err
}

func (t *tree) unpack(m tohelper.Unpack) (unpacked tohelper.Unpacked, err error) {
	if t.incoming == nil {
		return unpacked, errors.New("no archive is open")
	}
	t.incoming.foreign = m.Foreign
	if err := t.keepMinFree(&t.incoming.disk, m.MinFree); err != nil {
		return tohelper.Unpacked{}, err
	}
	if err := t.incoming.extractAll(m.Limit); err != nil {
		return unpacked, untar.CutShort(err)
	}
	if m.PauseCron {
		if unpacked.CronPaused, err = t.markCronPaused(); err != nil {
			return unpacked, err
		}
	}
	_, err = t.sync(tohelper.Sync{})
	return unpacked, err
}

// markCronPaused reports whether there may be jobs. It leaves the pausing to the worker, which reads SQL.
func (t *tree) markCronPaused() (bool, error) {
	if _, err := os.Lstat(path.Join(t.dir, "db/cron.db")); errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	mark, err := t.open("db/"+tohelper.CronPauseMark, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if errors.Is(err, os.ErrExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return true, mark.Close()
}

func (u *unpacker) extractAll(limit int64) error {
	left := limit
	for {
		h, err := u.r.Next()
		if err != nil {
			return err
		}
		if h.Name == digestName {
			return u.finish()
		}
		left -= memberCost
		for name, value := range h.PAXRecords {
			left -= int64(len(name) + len(value))
		}
		if h.Size > left {
			return proto.Limit.Hinted("--max-size raises the limit",
				"the archive holds more than the limit of %d MB", limit>>20)
		}
		left -= h.Size
		if err := u.member(h); err != nil {
			return fmt.Errorf("%.200s: %w", h.Name, err)
		}
	}
}

// finish compares the digest, whose header has just been read, and ends the open directories.
func (u *unpacker) finish() error {
	want := hex.EncodeToString(u.sum.Sum(nil))
	got, err := io.ReadAll(io.LimitReader(u.r, 128))
	if err != nil {
		return err
	}
	if string(got) != want {
		return errDamaged
	}
	return u.leave("")
}

// local returns the path that a member's name gives after prefix, unless it could lead elsewhere.
func local(name, prefix string) (string, error) {
	rest, ok := strings.CutPrefix(name, prefix)
	noName := func(part string) bool { return !untar.IsName(part) }
	if !ok || slices.ContainsFunc(strings.Split(rest, "/"), noName) {
		return "", errors.New("the path leads out of the profile")
	}
	if len(rest) > maxPath {
		return "", fmt.Errorf("the path is longer than the limit of %d bytes", maxPath)
	}
	return rest, nil
}

func (u *unpacker) member(h *tar.Header) error {
	_, inner, _ := strings.Cut(h.Name, "/")
	if u.foreign && tohelper.Unvouched(top(inner)) && h.Name != treePrefix+top(inner)+"/" {
		return nil
	}
	if !u.fromBackup && h.Name == keptPrefix+string(proto.UsageLedger) { // or its calls would be counted twice
		return nil
	}
	if strings.HasPrefix(h.Name, keptPrefix) {
		return u.keptFile(h)
	}
	name, err := local(strings.TrimSuffix(h.Name, "/"), treePrefix)
	switch {
	case err != nil:
		return err
	case !u.fromBackup && proto.Below(name, proto.CheckpointDir): // which could hold an unfinished restore
		return nil
	case top(name) == "pinned" && !slices.Contains(u.tops, "pinned") && slices.Contains(u.tops, "kanban"):
		return errors.New("the default board was outside the state directory; set HERMES_KANBAN_DB, as it was then")
	case !slices.Contains(u.tops, top(name)) || name == top(name) && h.Typeflag != tar.TypeDir:
		return errors.New("a profile has no such directory")
	case path.Dir(name) == "plugins" && h.Typeflag != tar.TypeDir: // it would be mounted, and a link followed
		return errors.New("a plugin must be a directory")
	case min(h.Uid, h.Gid) < 0 || max(h.Uid, h.Gid) >= proto.BlockSize:
		return errors.New("its owner is not one of a profile's ids")
	}
	if err := u.leave(name); err != nil {
		return err
	}
	if name == top(name) {
		return u.enter(name, h)
	}
	dir, err := u.open(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY)
	if errors.Is(err, unix.ELOOP) {
		return errors.New("the path leads through a symbolic link")
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	return u.create(dir, name, h)
}

// create makes a member in dir. Each call fails if the name exists, so none follows a link.
func (u *unpacker) create(dir *os.File, name string, h *tar.Header) (err error) {
	at := privsep.Fd(dir)
	base := path.Base(name)
	switch {
	case h.Typeflag == tar.TypeDir:
		if err := untar.Dir(at, base); err != nil {
			return err
		}
		return u.enter(name, h)
	case h.Typeflag == tar.TypeLink:
		return u.link(at, name, h.Linkname)
	case h.Typeflag == tar.TypeReg:
		err = untar.File(at, base, func(f *os.File) error { return u.fill(f, h) })
	case h.Typeflag == tar.TypeSymlink: // its target is text that only a sandbox ever follows
		err = untar.Symlink(at, base, h.Linkname)
	case h.Typeflag == tar.TypeFifo:
		err = unix.Mknodat(at, base, unix.S_IFIFO, 0)
	case h.Typeflag == tar.TypeChar && h.Devmajor == 0 && h.Devminor == 0:
		err = unix.Mknodat(at, base, unix.S_IFCHR, 0)
	default:
		err = errors.New("it is a device, or another kind of file that no profile has")
	}
	if err != nil {
		return err
	}
	return setOwnerModeTime(at, base, h)
}

func setOwnerModeTime(at int, name string, h *tar.Header) error {
	if err := untar.SetOwner(at, name, h); err != nil {
		return err
	}
	return untar.SetModeTime(at, name, h, 0o7777)
}

func (u *unpacker) link(at int, name, target string) error {
	target, err := local(target, treePrefix)
	if err != nil || top(target) != top(name) {
		return fmt.Errorf("it is a hard link to a file outside %s", top(name))
	}
	dir, err := u.open(path.Dir(target), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return fmt.Errorf("it is a hard link to a file outside %s: %w", top(name), err)
	}
	defer dir.Close()
	return unix.Linkat(privsep.Fd(dir), path.Base(target), at, path.Base(name), 0)
}

// fill writes a regular file's contents and attributes.
func (u *unpacker) fill(f *os.File, h *tar.Header) (err error) {
	if text, sparse := h.PAXRecords[sparseRecord]; sparse {
		length, _ := strconv.ParseInt(text, 10, 64)
		err = readExtents(f, u.r, length)
	} else if h.Size > 0 {
		_, err = io.Copy(f, u.r)
	}
	if err != nil {
		return err
	}
	return setXattrs(f, h)
}

func setXattrs(f *os.File, h *tar.Header) error {
	for record, value := range h.PAXRecords {
		escaped, ok := strings.CutPrefix(record, xattrRecord)
		if !ok {
			continue
		}
		name, _ := url.QueryUnescape(escaped)
		if !strings.HasPrefix(name, "user.") {
			return fmt.Errorf("its attribute %.100s is not a user.* one", name)
		}
		if err := unix.Fsetxattr(privsep.Fd(f), name, []byte(value), 0); err != nil {
			return fmt.Errorf("attribute %.100s: %w", name, err)
		}
	}
	return nil
}

func (u *unpacker) enter(name string, h *tar.Header) error {
	dir, err := u.open(name, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	err = setXattrs(dir, h)
	h.Name = name
	h.PAXRecords = nil
	h.Xattrs = nil //nolint:staticcheck // the reader fills both, and they may be large
	u.dirs = append(u.dirs, h)
	return err
}

// leave finishes the directories that next is not in.
func (u *unpacker) leave(next string) error {
	for len(u.dirs) > 0 {
		h := u.dirs[len(u.dirs)-1]
		if strings.HasPrefix(next, h.Name+"/") {
			break
		}
		// enter reached it through no link, and nothing is ever replaced.
		if err := setOwnerModeTime(unix.AT_FDCWD, path.Join(u.dir, h.Name), h); err != nil {
			return err
		}
		u.dirs = u.dirs[:len(u.dirs)-1]
	}
	return nil
}

func (u *unpacker) keptFile(h *tar.Header) error {
	name, err := local(h.Name, keptPrefix)
	if err != nil {
		return err
	}
	if h.Typeflag != tar.TypeReg {
		return errors.New("it is a link, or otherwise not a regular file, among those that root keeps")
	}
	f, err := u.kept(name, true)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := io.Copy(f, u.r); err != nil {
		return err
	}
	return f.Sync()
}
