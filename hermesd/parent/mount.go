package main

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/parent/internal/jail"
	"hermesd/privsep/mounts"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// The mounts that control may have for a profile's sandboxes.

// hostTree clones a directory or file for a profile's sandboxes. Its owner becomes their
// user. If that is root, nobody is mapped and it is read-only.
func (d *daemon) hostTree(m toparent.CloneHostTree) (toparent.HostTree, error) {
	if err := d.mountRoots.check(m.Root); err != nil {
		return toparent.HostTree{}, err
	}
	root, err := filepath.EvalSymlinks(m.Root)
	if err != nil {
		return toparent.HostTree{}, err
	}
	if err := d.checkNotOurs(filepath.Join(root, m.Path)); err != nil {
		return toparent.HostTree{}, err
	}
	source, st, err := mounts.OpenBeneath(root, m.Path, unix.O_PATH)
	if err != nil {
		return toparent.HostTree{}, err
	}
	defer source.Close()
	reply := toparent.HostTree{Identity: fmt.Sprint(st.Dev, st.Ino)}
	if st.Uid != 0 {
		reply.Owner = fmt.Sprint(st.Uid, ":", st.Gid)
	}
	block := d.state.block(m.Profile)
	if block == 0 { // control only asks whether it could be mounted
		return reply, nil
	}
	if reply.RootOwned() {
		reply.Mount, err = jail.CloneMapped(d.libexec, source, false, nil, nil)
		return reply, err
	}
	user := block + m.Seat.User()
	uids := jail.IDMap{{ContainerID: int(st.Uid), HostID: user, Size: 1}}
	gids := jail.IDMap{{ContainerID: int(st.Gid), HostID: user, Size: 1}}
	reply.Mount, err = jail.CloneMapped(d.libexec, source, m.Writable, uids, gids)
	return reply, err
}

// checkNotOurs refuses a path that holds any of hermesd's own files, or is among them.
func (d *daemon) checkNotOurs(path string) error {
	for _, ours := range []string{d.state.path, d.rundir, d.managed, d.libexec} {
		if resolved, err := filepath.EvalSymlinks(ours); err == nil {
			ours = resolved
		}
		if proto.Below(path, ours) || proto.Below(ours, path) {
			return fmt.Errorf("%s overlaps %s, which is hermesd's own", path, ours)
		}
	}
	return nil
}

// imageTree clones an image, read-only, with its uids mapped to those of a profile's sandboxes.
func (d *daemon) imageTree(m toparent.CloneImage) (proto.File, error) {
	source, _, err := mounts.OpenBeneath(d.state.path+"/images", m.ID+"/rootfs", unix.O_PATH)
	if err != nil {
		return proto.File{}, err
	}
	defer source.Close()
	first, err := d.state.imageOwner(d.pool)
	if err != nil {
		return proto.File{}, err
	}
	block := d.state.block(m.Profile)
	if block == 0 {
		return proto.File{}, proto.NoProfile(m.Profile)
	}
	ids := proto.ImageIDs(first, block+proto.SandboxdID)
	tree, err := jail.CloneMapped(d.libexec, source, false, ids, ids)
	return proto.File{File: tree}, err
}
