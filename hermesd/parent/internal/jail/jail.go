// Package jail starts a child in its own namespaces, under its own uid, and watches it. It runs as root.
package jail

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/cgroup"
	"hermesd/privsep/mounts"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// A Config describes a child to start. Every child gets its own user, mount, pid, ipc,
// uts and cgroup namespaces, and a root that holds Mounts and hermesd's programs.
type Config struct {
	Libexec       string // the host's directory of hermesd's programs
	Role, Profile string
	Env           []string
	// UID is the host uid and gid of the child, which is uid 0 in its user namespace.
	UID     int
	SubUIDs int // how many uids after UID its namespace has too
	// Capabilities are those that it keeps, in its namespace alone.
	Capabilities []int
	// Builder keeps them all and adds a /proc, so that it can build sandboxes.
	Builder     bool
	HostNetwork bool
	Mounts      []Mount
	Cgroup      *cgroup.Group   // made for the child and removed after it; nil is the caller's
	Limits      toparent.Limits // of the child itself
}

// A Mount puts a host path into a child's root: never setuid, and read-only by default.
type Mount struct {
	From, To string
	Writable bool
	Device   bool
	Optional bool // skip it if From does not exist
	// Owned marks a path that a child can write, so no symlink may lead to it.
	Owned bool
}

// spawn starts a child, and returns the socket of the channel to it. The caller must
// be root. The child never is: even the spawn step, which builds its root, runs under
// the child's uid, and is handed the mounts ready-made.
func spawn(j Config, stderr *os.File) (*os.Process, *os.File, error) {
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	proc, step, err := j.start(theirs, stderr)
	if err != nil {
		ours.Close()
		return nil, nil, err
	}
	defer step.Close()
	plan, err := j.plan() // while spawn starts up
	if err != nil {
		killAndReap(proc)
		ours.Close()
		return nil, nil, err
	}
	go func() { _ = step.Serve(nil) }()
	// spawn answers only to report a failure; its exec closes the channel.
	if _, err := privsep.Call(step, plan); !errors.Is(err, privsep.ErrGone) {
		killAndReap(proc)
		ours.Close()
		return nil, nil, fmt.Errorf("spawn %s: %w", j.Role, err)
	}
	return proc, ours, nil
}

func killAndReap(proc *os.Process) {
	_ = proc.Kill() // it may have ended already
	_, _ = proc.Wait()
}

// start runs the spawn step in the child's namespaces, and returns the channel on which it takes its plan.
func (j Config) start(channel, stderr *os.File) (*os.Process, *privsep.Chan, error) {
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: j.UID, Size: 1 + j.SubUIDs}}
	attr := &syscall.SysProcAttr{
		Setsid:                     true,
		Cloneflags:                 namespaces,
		UidMappings:                ids,
		GidMappings:                ids,
		GidMappingsEnableSetgroups: true,
		Credential:                 &syscall.Credential{},
	}
	if !j.HostNetwork {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	if j.Cgroup != nil {
		release, err := j.Cgroup.CloneInto(attr)
		if err != nil {
			return nil, nil, err
		}
		defer release()
	}
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	proc, err := startSpawn(j.Libexec, j.UID, spawnFiles{stderr: stderr, channel: channel, plan: theirs}, attr)
	if err != nil {
		ours.Close()
		return nil, nil, fmt.Errorf("cannot start %s in new user, mount, pid, network, ipc and uts namespaces: %w",
			j.Role, err)
	}
	return proc, privsep.NewChan(ours, "spawn", ""), nil
}

// namespaces are those that every child is born in. The spawn step adds the cgroup namespace.
const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// spawnFiles are what the spawn program inherits.
type spawnFiles struct {
	stderr  *os.File // and standard output; nil discards both
	channel *os.File // the child's, on descriptor 3
	plan    *os.File // spawn's own channel, on descriptor 4
}

// startSpawn runs the spawn program, in a user namespace that belongs to owner.
func startSpawn(libexec string, owner int, files spawnFiles, attr *syscall.SysProcAttr) (*os.Process, error) {
	// By descriptor, since the child's uid may have no right to reach the path.
	program, err := os.Open(filepath.Join(libexec, "spawn"))
	if err != nil {
		return nil, err
	}
	defer program.Close()
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	// The kernel charges a namespace's inotify watches, queued signals and the like to the
	// user who made it. If that were root, all profiles would share root's allowance.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer func() {
		if err := actAs(0); err != nil {
			panic(err)
		}
	}()
	if err := actAs(owner); err != nil {
		return nil, err
	}
	output := cmp.Or(files.stderr, null)
	proc, err := os.StartProcess("/proc/self/fd/5", []string{"spawn"}, &os.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=1"},
		Files: []*os.File{null, output, output, files.channel, files.plan, program},
		Sys:   attr,
	})
	return proc, errors.Unwrap(err) // without the descriptor's name
}

// plan opens everything that the spawn step will need.
func (j Config) plan() (plan tochild.Confine, err error) {
	defer func() {
		if err != nil {
			plan.Close()
		}
	}()
	plan = tochild.Confine{
		Role:         j.Role,
		Profile:      j.Profile,
		Env:          j.Env,
		Builder:      j.Builder,
		Capabilities: j.Capabilities,
	}
	for _, m := range append([]Mount{{From: j.Libexec, To: privsep.Libexec}}, j.Mounts...) {
		tree, err := m.clone()
		if m.Optional && errors.Is(err, unix.ENOENT) {
			continue
		}
		if err != nil {
			return plan, fmt.Errorf("mount %s for %s: %w", m.From, j.Role, err)
		}
		plan.Mounts = append(plan.Mounts, tochild.Tree{To: m.To, Mount: tree})
	}
	if j.Cgroup != nil {
		plan.CgroupRoot, plan.CgroupLeaf, err = j.Cgroup.OpenEntries()
	}
	return plan, err
}

// clone returns a detached copy of the mounts at m.From.
func (m Mount) clone() (*os.File, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}
	if m.Owned {
		how.Resolve = unix.RESOLVE_NO_SYMLINKS
	}
	at, err := unix.Openat2(unix.AT_FDCWD, m.From, &how)
	if err != nil {
		return nil, err
	}
	defer unix.Close(at)
	// The copy would stay read-only after the disk had been mounted for writing again.
	if m.Owned && m.Writable && onReadOnlyDisk(at) {
		return nil, unix.EROFS
	}
	return mounts.CloneTree(at, unix.AT_RECURSIVE, mounts.Attributes(m.Writable, m.Device))
}

func onReadOnlyDisk(fd int) bool {
	var st unix.Statfs_t
	err := unix.Fstatfs(fd, &st)
	return err == nil && st.Flags&unix.ST_RDONLY != 0
}
