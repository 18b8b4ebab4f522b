package homeimport

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/tocontrol"
)

// An agentHome is somebody's directory, often read by root. It is only ever opened for reading.
type agentHome struct {
	dir *os.File
	// unpacked marks one from an archive. Its files are the caller's, whoever made it, so no link may lead out of it.
	unpacked bool
}

// openHome follows no link that a third user could have made. Otherwise whoever pointed their
// ~/.hermes at another's would be handed its credentials.
func openHome(name, absolute string) (*os.File, error) {
	how := unix.OpenHow{Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if fd, err := unix.Openat2(unix.AT_FDCWD, name, &how); err == nil {
		return os.NewFile(uintptr(fd), name), nil
	}
	dir, err := os.OpenFile(name, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	var home, above unix.Stat_t
	if err := unix.Fstat(privsep.Fd(dir), &home); err != nil {
		return dir, err
	}
	trusted := []uint32{0, uint32(os.Geteuid()), home.Uid}
	for at := filepath.Dir(absolute); at != "/"; at = filepath.Dir(at) {
		if err := unix.Stat(at, &above); err != nil {
			return dir, err
		}
		if !slices.Contains(trusted, above.Uid) {
			return dir, proto.Hinted("if that is meant, give the path that the link leads to",
				"%s leads by a link to what another user owns", name)
		}
	}
	return dir, nil
}

func (h agentHome) read(m toclient.ReadSource) (s tocontrol.HomeEntry, err error) {
	if !filepath.IsLocal(m.Path) {
		return s, fs.ErrInvalid
	}
	at, st, err := h.find(m)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	defer unix.Close(at)
	kind := st.Mode & unix.S_IFMT
	if kind == unix.S_IFLNK {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(at, "", target)
		return tocontrol.HomeEntry{Link: string(target[:max(n, 0)])}, err
	}
	if kind != unix.S_IFREG && kind != unix.S_IFDIR {
		return tocontrol.HomeEntry{Other: true}, nil
	}
	// By descriptor, so that it is the file that was just looked at.
	f, err := os.Open(fmt.Sprint("/proc/self/fd/", at))
	if err != nil || kind == unix.S_IFREG {
		return tocontrol.HomeEntry{File: f}, errors.Unwrap(err)
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	if err == nil {
		s.Names, err = privsep.Seal([]byte(strings.Join(append(names, ""), "\x00")))
	}
	return s, err
}

// find locates a path without opening it. A link may lead only to what the home's owner
// owns, or they could have root copy any file of the host's into their sandbox.
func (h agentHome) find(m toclient.ReadSource) (at int, st unix.Stat_t, err error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if !m.Follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	at, err = unix.Openat2(privsep.Fd(h.dir), m.Path, &how)
	linked := errors.Is(err, unix.ELOOP)
	if linked {
		how.Resolve = unix.RESOLVE_NO_MAGICLINKS
		if h.unpacked {
			how.Resolve |= unix.RESOLVE_BENEATH
		}
		at, err = unix.Openat2(privsep.Fd(h.dir), m.Path, &how)
		if errors.Is(err, unix.EXDEV) {
			err = errors.New("it is a link out of the archive; tar -h packs what a link leads to")
		}
		if errors.Is(err, unix.ENOENT) && h.isLink(m.Path) {
			err = errors.New("it is a link to nothing")
		}
	}
	if err != nil {
		return at, st, err
	}
	err = unix.Fstat(at, &st)
	if err == nil && linked {
		err = h.checkOwner(st.Uid)
	}
	if err != nil {
		unix.Close(at)
	}
	return at, st, err
}

// checkOwner refuses the target of a link unless it belongs to the home's owner.
func (h agentHome) checkOwner(uid uint32) error {
	var home unix.Stat_t
	if err := unix.Fstat(privsep.Fd(h.dir), &home); err != nil {
		return err
	}
	if uid != home.Uid {
		return errors.New("it is a link to what another user owns")
	}
	return nil
}

func (h agentHome) isLink(name string) bool {
	var st unix.Stat_t
	return unix.Fstatat(privsep.Fd(h.dir), name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil
}
