package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/opencontainers/runc/libcontainer"
	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/mountpoint"
	"hermesd/privsep/mounts"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/sandboxd/internal/thread"
)

// extendSandbox gives a running sandbox the grants that it lacks, and an init whose commands may use them.
func (b *builder) extendSandbox(m tosandboxd.ExtendSandbox) (tosandboxd.Sandbox, error) {
	b.building.RLock()
	defer b.building.RUnlock()
	b.mu.Lock()
	s := b.sandboxes[m.ID]
	b.mu.Unlock()
	if s == nil || s.job != "" || s.shape.Try != "" {
		return tosandboxd.Sandbox{}, fmt.Errorf("the profile has no sandbox %d that can be extended", m.ID)
	}
	l, err := b.provisions.layOut(s)
	if err != nil {
		return tosandboxd.Sandbox{}, err
	}
	channel, err := s.extend(l)
	return tosandboxd.Sandbox{ID: s.id, Init: channel, Grants: l.grants}, err
}

// extend attaches the grants of l that the sandbox lacks, and returns the channel to a further init.
func (s *sandbox) extend(l *layout) (*os.File, error) {
	s.extending.Lock()
	defer s.extending.Unlock()
	if tosandboxd.Replaced(s.grants, l.grants) { // to cover the old source would take it from running commands
		return nil, errors.New("the source of a mount was replaced")
	}
	if s.extendErr == nil {
		s.extendErr = s.attachMissing(l)
	}
	if s.extendErr != nil {
		return nil, s.extendErr
	}
	process := &libcontainer.Process{}
	channel, err := s.startInit(process, l, nil)
	if err != nil {
		_ = process.Signal(unix.SIGKILL)
	}
	go func() { _, _ = process.Wait() }() // a sandbox cannot end while it holds a zombie
	return channel, err
}

// attachMissing attaches the new grants, and again whatever those cover.
func (s *sandbox) attachMissing(l *layout) error {
	l.root = s.root
	for i, p := range l.places {
		if p.from == sharedHome && s.shape.Home != "" {
			l.places[i].from = mountPoint(homeDir(s.shape.Home))
		}
	}
	var attached []string
	for i, p := range l.places {
		isNew := slices.Contains(l.grants, p.Mount) && !slices.Contains(s.grants, p.Mount)
		covered := slices.ContainsFunc(attached, func(target string) bool { return proto.Below(p.Target, target) })
		if !isNew && !covered {
			continue
		}
		if isNew {
			s.grants = append(s.grants, p.Mount) // first, so that taking it away ends the sandbox
		}
		if err := l.makeMountPoint(p, l.places[:i]); err != nil {
			return fmt.Errorf("mount point %s: %w", p.Target, err)
		}
		if err := s.attach(p); err != nil {
			return fmt.Errorf("mount %s: %w", p.Target, err)
		}
		attached = append(attached, p.Target)
	}
	s.grants = l.grants
	return nil
}

// attach adds one mount to the sandbox's mount namespace.
func (s *sandbox) attach(p place) error {
	tree, err := mountpoint.Clone(p.from, p.Writable)
	if err != nil {
		return err
	}
	defer tree.Close()
	namespace, err := openMountNamespace(s.init)
	if err != nil {
		return err
	}
	defer namespace.Close()
	return thread.Spare(func() error { return attachInside(namespace, tree, p) })
}

// A processHandle stands for one process, even once its pid is another's.
type processHandle interface {
	Pid() (int, error)
	Signal(os.Signal) error
}

// openOf returns what open finds in the /proc of a sandbox's first init. A sandbox stays listed for a while
// after its end, when a command can have the pid go to a process of another sandbox, or of a job.
func openOf(init processHandle, open func(proc string) (*os.File, error)) (*os.File, error) {
	pid, err := init.Pid()
	if err != nil {
		return nil, err
	}
	f, err := open(fmt.Sprint("/proc/", pid))
	if err != nil {
		return nil, err
	}
	if err := init.Signal(unix.Signal(0)); err != nil { // if it is still there, the pid was its own
		f.Close()
		return nil, fmt.Errorf("the sandbox has ended: %w", err)
	}
	return f, nil
}

func openMountNamespace(init processHandle) (*os.File, error) {
	return openOf(init, func(proc string) (*os.File, error) { return os.Open(proc + "/ns/mnt") })
}

// enterMounts takes the calling thread into a mount namespace, for good.
func enterMounts(namespace *os.File) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("unshare: %w", err)
	}
	if err := unix.Setns(privsep.Fd(namespace), unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("enter the sandbox's mounts: %w", err)
	}
	return nil
}

// attachInside enters a mount namespace, and mounts tree there.
func attachInside(namespace, tree *os.File, p place) error {
	if err := enterMounts(namespace); err != nil {
		return err
	}
	// Commands are running, so no link is followed: one could lead the mount onto /proc.
	target, _, err := mounts.OpenBeneath("/", p.Target[1:], unix.O_PATH)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeMountPointAsUser(p); err != nil {
			return err
		}
		target, _, err = mounts.OpenBeneath("/", p.Target[1:], unix.O_PATH)
	}
	if err != nil {
		return err
	}
	defer target.Close()
	const byDescriptors = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
	return unix.MoveMount(privsep.Fd(tree), "", privsep.Fd(target), "", byDescriptors)
}

// actAsUser leaves the calling thread with no more right to files than a command has.
func actAsUser() error {
	if err := unix.Setfsgid(userID); err != nil {
		return fmt.Errorf("setfsgid: %w", err)
	}
	if err := unix.Setfsuid(userID); err != nil {
		return fmt.Errorf("setfsuid: %w", err)
	}
	return nil
}

func makeMountPointAsUser(p place) error {
	if err := actAsUser(); err != nil {
		return err
	}
	if !p.file {
		return os.MkdirAll(p.Target, 0o755)
	}
	if err := os.MkdirAll(path.Dir(p.Target), 0o755); err != nil {
		return err
	}
	return unix.Mknod(p.Target, unix.S_IFREG|0o644, 0) // which opens nothing that a command has put there
}
