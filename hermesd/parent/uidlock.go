package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// Every hermesd on a host locks, in one file, the bytes whose offsets are its uids. The kernel
// drops the locks however the daemon ends, and only root can open the file to take one.
// A lock of this kind names no process, so its holder describes itself in its first bytes.

const (
	defaultUIDLock = "/run/hermesd/uids.lock"
	maxHolder      = 1024 // bytes of that description

	cannotLock = "cannot lock the uids against another hermesd: %w"
)

// A uidRange is some uids that this daemon's processes or files have.
type uidRange struct {
	first, count int
	owner        string
	cure         string // for when another daemon has them
}

// uidRanges lists the pool, and all that has kept its uids from an earlier pool.
func (d *daemon) uidRanges() []uidRange {
	ranges := []uidRange{{
		first: d.pool.First, count: d.pool.Count, owner: "the pool",
		cure: "set daemon.uid_first and daemon.uid_count in " + d.managed + " to a range outside that",
	}}
	for name, first := range d.state.uids.Blocks() {
		ranges = append(ranges, uidRange{
			first: first, count: proto.BlockSize, owner: "profiles/" + name,
			cure: "stop the other, and give the profile new uids: " +
				"hermesctl profile export, delete --purge and restore --trust",
		})
	}
	var st unix.Stat_t
	if unix.Lstat(d.state.path+"/images", &st) == nil && st.Uid != 0 {
		ranges = append(ranges, uidRange{
			first: int(st.Uid), count: proto.SandboxIDs, owner: "the images",
			cure: "move " + d.state.path + "/images away, and import the images again",
		})
	}
	if unix.Lstat(d.state.path+"/kanban", &st) == nil && st.Uid != 0 {
		board, _ := findRole(sharedRole, "board")
		ranges = append(ranges, uidRange{
			first: int(st.Uid), count: 1, owner: "the boards",
			cure: fmt.Sprintf("run chown -R %d:%[1]d %s/kanban", d.pool.First+board.id, d.state.path),
		})
	}
	return ranges
}

// lockUIDs keeps other daemons from this one's uids for as long as the result is open.
func (d *daemon) lockUIDs() (*os.File, error) {
	file, err := openUIDLock(uidLockPath())
	if err != nil {
		return nil, fmt.Errorf(cannotLock, err)
	}
	if err := d.lockRanges(file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func uidLockPath() string { return cmp.Or(os.Getenv("HERMES_UID_LOCK"), defaultUIDLock) }

// borrowUID gives the first checkers a uid that no other process on the host has. It is from a part of the default
// pool's first block that no role uses. A daemon may hold all of that pool, so this lock is beyond every uid's.
func (d *daemon) borrowUID() (uid int, release func(), err error) {
	const firstID, count, beyond = 512, 256, 1 << 32
	first := toparent.DefaultPool.First + firstID
	if _, err := os.Lstat(uidLockPath()); err != nil && d.checkOnly { // no daemon has run, and -n makes no file
		return first, func() {}, nil
	}
	file, err := openUIDLock(uidLockPath())
	if err != nil {
		return 0, nil, fmt.Errorf(cannotLock, err)
	}
	for uid := first; uid < first+count; uid++ {
		lock := &unix.Flock_t{Type: unix.F_WRLCK, Whence: io.SeekStart, Start: beyond + int64(uid), Len: 1}
		if err = unix.FcntlFlock(uintptr(privsep.Fd(file)), unix.F_OFD_SETLK, lock); err == nil {
			return uid, func() { file.Close() }, nil
		}
	}
	file.Close()
	return 0, nil, fmt.Errorf("lock %s: %w; if %d other hermesd are starting, try again", file.Name(), err, count)
}

func openUIDLock(path string) (*os.File, error) {
	if err := privsep.MakePublicDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if err := unix.Fstat(privsep.Fd(file), &st); err != nil || st.Uid != 0 || st.Mode&0o077 != 0 {
		file.Close()
		return nil, fmt.Errorf("%s must be root's alone; run chown root %[1]s && chmod 600 %[1]s", path)
	}
	return file, nil
}

func (d *daemon) lockRanges(file *os.File) error {
	// Daemons that start together take turns, so that one of them gets all of its ranges.
	if err := unix.Flock(privsep.Fd(file), unix.LOCK_EX); err != nil {
		return fmt.Errorf("flock %s: %w", file.Name(), err)
	}
	defer func() { _ = unix.Flock(privsep.Fd(file), unix.LOCK_UN) }()

	ranges := d.uidRanges()
	for _, r := range ranges {
		if err := r.checkFree(file); err != nil {
			return err
		}
	}
	host, _ := os.Hostname() // among containers, nothing else tells them apart
	holder := fmt.Appendf(nil, "pid %d on %s, state directory %s\x00", os.Getpid(), host, d.state.path)
	for _, r := range ranges {
		if err := unix.FcntlFlock(uintptr(privsep.Fd(file)), unix.F_OFD_SETLK, r.lock()); err != nil {
			return fmt.Errorf("lock %s: %w", file.Name(), err)
		}
		// Locks that overlap become one, which is described at its start.
		withinPool := r.first > d.pool.First && r.first < d.pool.First+d.pool.Count
		if r.count >= len(holder) && !withinPool {
			_, _ = file.WriteAt(holder, int64(r.first)) // the lock holds even if /run is full
		}
	}
	return nil
}

func (r uidRange) lock() *unix.Flock_t {
	return &unix.Flock_t{Type: unix.F_WRLCK, Whence: io.SeekStart, Start: int64(r.first), Len: int64(r.count)}
}

// checkFree returns an error that names the daemon that has any of the uids.
func (r uidRange) checkFree(file *os.File) error {
	other := r.lock()
	if err := unix.FcntlFlock(uintptr(privsep.Fd(file)), unix.F_OFD_GETLK, other); err != nil {
		return fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	if other.Type == unix.F_UNLCK {
		return nil
	}
	text := make([]byte, min(maxHolder, other.Len))
	_, _ = file.ReadAt(text, other.Start) // it may end before the buffer does
	holder, _, ended := bytes.Cut(text, []byte{0})
	if !ended || len(holder) == 0 {
		holder = []byte("pid unknown")
	}
	return fmt.Errorf("another hermesd (%s) has the uids %d to %d, which overlap those of %s here; %s",
		holder, other.Start, other.Start+other.Len-1, r.owner, r.cure)
}
