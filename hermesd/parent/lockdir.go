package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
)

// lockDir holds a directory against a second instance for as long as the result is open.
// Whoever else could write there could swap its contents, so it must be root's alone.
func lockDir(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := lockOpenDir(dir); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

func lockOpenDir(dir *os.File) error {
	var st unix.Stat_t
	if err := unix.Fstat(privsep.Fd(dir), &st); err != nil {
		return fmt.Errorf("stat %s: %w", dir.Name(), err)
	}
	if st.Uid != 0 || st.Mode&0o002 != 0 {
		return fmt.Errorf("%s must belong to root, and not be writable by all", dir.Name())
	}
	err := flockSoon(dir)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another hermesd is already running with %s; stop it first, or give this one its own "+
			"state directory (-r), run directory (-s) and daemon.uid_first", dir.Name())
	}
	return err
}

// flockSoon waits a moment for a lock. A daemon that was killed as it forked lives on, with its
// locks, in that child until the child's exec.
func flockSoon(f *os.File) error {
	deadline := time.Now().Add(2 * time.Second)
	for {
		err := unix.Flock(privsep.Fd(f), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
