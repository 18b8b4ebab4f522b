package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/parent/internal/ledger"
	"hermesd/hermesd/parent/internal/statedir"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// A state is the state directory. No child can write to it or to a profile's own
// directory: only to some of the directories inside that.
type state struct {
	path  string
	root  *os.Root // nil while the directory does not exist
	lock  *os.File
	mode  uint32 // of the directory
	group int    // the directory's, which mode may let read
	uids  ledger.Ledger
}

// readState opens the state directory, if there is one, and changes nothing.
func readState(o options) (*state, error) {
	mode, err := statedir.DirMode("HERMES_HOME_MODE")
	if err != nil {
		return nil, err
	}
	if err := statedir.Check(o.stateDir); err != nil {
		return nil, err
	}
	s := &state{path: o.stateDir, mode: mode}
	if err := s.load(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *state) load() error {
	path, err := filepath.EvalSymlinks(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	s.path = path
	if s.root, err = os.OpenRoot(path); err != nil {
		return err
	}
	if _, err := s.root.Lstat(unfinishedMark); err == nil {
		return fmt.Errorf("the restore of %s has not ended; if it was cut short, remove that and begin again", path)
	}
	if err = s.uids.Load(s.root); errors.Is(err, fs.ErrNotExist) {
		return s.checkUnused()
	}
	return err
}

// checkUnused refuses a directory that is something else's.
func (s *state) checkUnused() error {
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		if name := entry.Name(); name != "lost+found" && name != proto.LedgerFile+".new" {
			return fmt.Errorf("%s is not empty, and hermesd did not make it; "+
				"to move in from Hermes Agent, choose another root and run hermesctl import %[1]s", s.path)
		}
	}
	return err
}

// claim makes the state directory if need be, and locks it.
func (s *state) claim() (err error) {
	if err := privsep.MakePublicDir(s.path); err != nil {
		return err
	}
	if s.lock, err = lockDir(s.path); err != nil {
		return err
	}
	if s.root != nil {
		s.root.Close()
	}
	if err := s.load(); err != nil { // again, now that nobody else can change it
		return err
	}
	var st unix.Stat_t
	if err := unix.Stat(s.path, &st); err != nil {
		return err
	}
	s.group = int(st.Gid)
	if err := s.uids.Save(); err != nil {
		return err
	}
	if err := s.root.MkdirAll("logs", 0o700); err != nil {
		return err
	}
	return s.protectAll()
}

// protectAll goes on after a failure, and returns the first.
func (s *state) protectAll() error {
	first := s.protect("")
	for _, name := range s.profiles() {
		if !s.uids.Missing(name) {
			err := s.protect(name)
			first = cmp.Or(first, err)
		}
	}
	return first
}

// protect sets the modes that HERMES_HOME_MODE governs, in a profile or with none in the state directory.
// A profile stays closed to other users, who could run the programs that a tenant left there.
func (s *state) protect(profile string) error {
	dir, err := s.dir(profile)
	if err != nil {
		return err
	}
	modes := map[string]uint32{dir: s.mode &^ 0o007, dir + "/config.yaml": s.mode & 0o640}
	if profile == "" {
		modes[dir] = s.mode
		modes["profiles"] = s.mode
	}
	var first error
	for name, mode := range modes {
		err := s.setMode(name, mode)
		first = cmp.Or(first, err)
	}
	return first
}

// setMode gives a file a mode and the state directory's group, unless it is absent or a link.
func (s *state) setMode(name string, mode uint32) error {
	path := s.path + "/" + name
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil || st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil
	}
	if st.Mode&0o7777 == mode && int(st.Gid) == s.group {
		return nil
	}
	// Each is tried whatever becomes of the other, since either may take access away.
	groupErr := s.root.Lchown(name, 0, s.group)
	modeErr := unix.Chmod(path, mode)
	return cmp.Or(groupErr, modeErr)
}

func (s *state) profiles() []string { return s.uids.Names(ledger.ProfileDir) }

// checkPresent returns an error unless a profile exists, and its directory is there.
func (s *state) checkPresent(name string) error {
	if s.block(name) == 0 {
		return proto.NoProfile(name)
	}
	if s.uids.Missing(name) {
		return proto.Unavailable.Errorf("%s is missing: %s/profiles/%[1]s is not there or is empty; "+
			"mount its disk or put it back, or forget it with hermesctl profile delete --purge %[1]s", name, s.path)
	}
	return nil
}

// block returns the first uid of a profile, or 0 if there is no such profile.
func (s *state) block(name string) int { return s.uids.Block(name) }

// imageOwner returns the host uid that stands for uid 0 in the files of images.
func (s *state) imageOwner(pool toparent.Pool) (int, error) {
	return s.owner("images", pool.First+proto.SandboxdID+proto.FirstOwnID)
}

// owner returns the uid of a directory that it makes for first, and that outlasts a change of pool.
func (s *state) owner(dir string, first int) (int, error) {
	var st unix.Stat_t
	err := unix.Lstat(s.path+"/"+dir, &st)
	if err == nil && st.Uid != 0 {
		return int(st.Uid), nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if err := s.root.MkdirAll(dir, 0o700); err != nil {
		return 0, err
	}
	return first, s.root.Lchown(dir, first, first)
}
