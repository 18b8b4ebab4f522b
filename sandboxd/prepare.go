package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep/lib/mountpoint"
	"hermesd/privsep/proto"
	"hermesd/sandboxd/internal/imagefiles"
	"hermesd/sandboxd/internal/toolchain"
	"hermesd/sandboxd/internal/truststore"
)

// prepare makes the directories, mount points and overlays of a layout.
func (l *layout) prepare(s *sandbox, overlays *overlays) error {
	for _, p := range l.places {
		if p.Kind != "scratch" {
			continue
		}
		if err := os.MkdirAll(p.from, 0o700); err != nil {
			return err
		}
		if err := os.Chown(p.from, userID, userID); err != nil {
			return err
		}
	}
	if l.image != nil {
		if err := l.prepareImage(s, overlays); err != nil {
			return fmt.Errorf("image %s: %w", l.image.name, err)
		}
	}
	l.equipHome()
	if s.shape.Home != "" {
		if err := l.prepareHome(s, overlays); err != nil {
			return fmt.Errorf("the agent's home: %w", err)
		}
		l.trustInHome() // it may hide the shared home's list with its own
	}
	for i, p := range l.places {
		if err := l.makeMountPoint(p, l.places[:i]); err != nil {
			return fmt.Errorf("mount point %s: %w", p.Target, err)
		}
	}
	if l.image != nil && !l.removeOnly {
		if err := imagefiles.AmendEtc(l.root); err != nil { // it starts without, so that a full disk can be cleared
			log.Printf("image %s: %v", l.image.name, err)
			s.makeshift = true
		}
	}
	if s.shape.Try != "" {
		return l.prepareTry(s, overlays)
	}
	return nil
}

// home returns the place of the profile's home, or nil if sandboxd is to add nothing there.
func (l *layout) home() *place {
	at := slices.IndexFunc(l.places, func(p place) bool { return p.Target == proto.HomeDir })
	if l.removeOnly || l.places[at].from == "" { // a job's is in memory
		return nil
	}
	return &l.places[at]
}

// equipHome gives the home what programs in the sandbox expect there.
func (l *layout) equipHome() {
	if home := l.home(); home != nil && l.image == nil {
		toolchain.MakeNpmPrefix(home.from)
	}
	l.trustInHome()
}

// trustInHome names the profile's NSS database in a layout's home. It does what it can: whatever is in
// the way is the user's to keep, and must not stop a sandbox from starting.
func (l *layout) trustInHome() {
	if home := l.home(); home != nil && home.Writable {
		_ = truststore.RegisterNSS(home.from)
	}
}

// makeMountPoint makes sure that p has a place in whatever it is mounted on.
func (l *layout) makeMountPoint(p place, earlier []place) error {
	for _, on := range slices.Backward(earlier) {
		if !proto.Below(p.Target, on.Target) {
			continue
		}
		if (on.Kind == "profile" || on.Kind == "scratch") && p.Target != on.Target {
			return clearPath(on.from, strings.TrimPrefix(p.Target, on.Target+"/"), p.file)
		}
		return nil // libcontainer makes one, if it can write there
	}
	if _, err := os.Readlink(rootfs + "/root"); err == nil && l.image == nil && proto.Below(p.Target, "/root") {
		_ = unix.Unlink(rootfs + "/root") // the link to the home yields to a mount; another build may be first
	}
	info, err := os.Stat(rootfs + p.Target)
	switch {
	case l.image != nil && p.Kind == "host":
		return nil // the image's own links may be on the way
	case l.image != nil:
		return clearPath(l.root, p.Target[1:], p.file)
	case err == nil && info.IsDir() == p.file:
		return errors.New("of it and its source in terminal.mounts, one is a file and one a directory; " +
			"choose another target or, if the source was of the other kind before, run hermesctl profile stop")
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case proto.Below(p.Target, "/usr"):
		return errors.New("it must exist in the host's /usr; change terminal.mounts")
	}
	return mountpoint.Make(rootfs+p.Target, !p.file)
}

// clearPath makes name in a directory of the sandbox's, as its user's own. A symlink or
// the wrong kind of file that a command left on the way is renamed, so that a command can
// neither move a mount nor keep the next sandbox from starting.
func clearPath(dir, name string, file bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	at := ""
	for part := range strings.SplitSeq(name, "/") {
		at = path.Join(at, part)
		want := fs.ModeDir
		if file && at == name {
			want = 0
		}
		if err := ensureType(root, at, want); err != nil {
			return err
		}
	}
	return nil
}

// ensureType is clearPath for one name, which is to be a directory or, with 0, a regular file.
func ensureType(root *os.Root, name string, want fs.FileMode) error {
	info, err := root.Lstat(name)
	if err == nil && info.Mode().Type() == want {
		return nil
	}
	if err == nil {
		err = root.Rename(name, name+".moved-"+rand.Text()[:6])
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if want == fs.ModeDir {
		err = root.Mkdir(name, 0o755)
	} else {
		var f *os.File
		f, err = root.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o600)
		f.Close()
	}
	if errors.Is(err, fs.ErrExist) { // another sandbox is being built
		return nil
	}
	if err != nil {
		return err
	}
	return root.Lchown(name, userID, userID)
}
