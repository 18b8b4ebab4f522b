package main

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosandboxd"
)

// claimSandbox reports whether a sandbox that was built ahead is still what a new one would be. If so, it
// does for it what a build does outside a sandbox.
func (b *builder) claimSandbox(m tosandboxd.ClaimSandbox) (current bool, err error) {
	b.checkpoints.Settle()
	b.building.RLock()
	defer b.building.RUnlock()
	b.mu.Lock()
	s := b.sandboxes[m.ID]
	b.mu.Unlock()
	if s == nil || s.job != "" || s.makeshift || s.changes != b.changes {
		return false, nil
	}
	l, err := b.provisions.layOut(s)
	if err != nil {
		return false, err
	}
	for i, p := range l.places {
		covered := slices.ContainsFunc(l.places[i+1:], func(on place) bool { return proto.Below(p.Target, on.Target) })
		inner := slices.ContainsFunc(l.places[:i], func(on place) bool { return proto.Below(p.Target, on.Target) })
		if p.from != "" && p.Kind != "hermesd" && !covered && !s.hasInPlace(p, inner) {
			return false, nil
		}
	}
	l.equipHome()
	return true, nil
}

// hasInPlace reports whether a mount's target still leads to its source. A command in another sandbox can
// rename a directory on the way, and the mount goes with it. Links are followed as a build follows them,
// unless the target is inside another mount, where such a command could have made one.
func (s *sandbox) hasInPlace(p place, inner bool) bool {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	if inner {
		how.Resolve |= unix.RESOLVE_NO_SYMLINKS
	}
	target, err := openOf(s.init, func(proc string) (*os.File, error) {
		root, err := os.OpenFile(proc+"/root", unix.O_PATH, 0)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		fd, err := unix.Openat2(privsep.Fd(root), p.Target, &how)
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(fd), p.Target), nil
	})
	if err != nil {
		return false
	}
	defer target.Close()
	found, err := target.Stat()
	if err != nil {
		return false
	}
	source, err := os.Stat(p.from)
	return err == nil && os.SameFile(found, source)
}
