package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// Only root writes the managed file, and its daemon.mount_roots bounds what even a control that has gone
// wrong can mount. An edit takes effect when it does in control: at a reload, or when control starts.

// A managedFile is the managed file as it was at one moment, so that control and the checkers all
// see the same. One that does not exist is empty.
type managedFile struct {
	data []byte
	err  error // why it could not be read
}

func readManaged(path string) managedFile {
	f, err := openRegular(path)
	if errors.Is(err, fs.ErrNotExist) {
		return managedFile{}
	}
	if err != nil {
		return managedFile{err: err}
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile)) // control's limit is lower, so it refuses one that is cut
	return managedFile{data: data, err: err}
}

func (m managedFile) open() (proto.File, error) {
	if m.err != nil {
		return proto.File{}, m.err
	}
	f, err := privsep.Seal(m.data)
	return proto.File{File: f}, err
}

// mountRoots holds daemon.mount_roots of the last sound managed file. The zero value allows nothing.
type mountRoots struct {
	reloading sync.Mutex // held from the reading of a managed file to its adoption

	mu     sync.Mutex
	source []byte // that file
	roots  []string
}

func (r *mountRoots) adopt(source managedFile, roots []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.source = source.data
	r.roots = roots
}

func (r *mountRoots) areFrom(file managedFile) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Equal(r.source, file.data)
}

// check allows a root only as it is listed. A root may be a symlink, so a path below one would not do.
func (r *mountRoots) check(root string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.roots, root) {
		return fmt.Errorf("%q is not one of daemon.mount_roots; "+
			"list it in the managed file, mend what hermesd -n reports, and run hermesctl reload", root)
	}
	return nil
}

// reloadManaged reads the managed file, and adopts its roots unless it has a fault, which is control's
// to report. If it cannot be checked, it counts as unreadable, so that control does not adopt it either.
func (d *daemon) reloadManaged() managedFile {
	d.mountRoots.reloading.Lock()
	defer d.mountRoots.reloading.Unlock()
	managed := readManaged(d.managed)
	if managed.err != nil || d.mountRoots.areFrom(managed) {
		return managed
	}
	if err := d.adoptIfSound(managed); err != nil {
		return managedFile{err: fmt.Errorf("cannot check %s: %w", d.managed, err)}
	}
	return managed
}

func (d *daemon) adoptIfSound(managed managedFile) error {
	own, err := d.check(managed, managedOnly, d.pool.First+checkerID)
	if err != nil {
		return err
	}
	if len(own.Errors) > 0 {
		// It may lack only what the server-wide configuration has. control writes that, so the
		// checker that reads it says whether the file is sound, and has no say in the roots.
		whole, err := d.check(managed, serverWide, d.pool.First+checkerID)
		if err != nil || len(whole.Errors) > 0 {
			return err
		}
	}
	d.mountRoots.adopt(managed, own.MountRoots)
	return nil
}

// open opens a file for control.
func (d *daemon) open(m toparent.Open) (proto.File, error) {
	if m.File == proto.Managed {
		return d.reloadManaged().open()
	}
	return d.state.open(m)
}
