// Package sharedroot changes the files of the read-only root that a profile's sandboxes share. Running
// sandboxes see each change, whole. Its functions are for one caller at a time.
//
// It runs in sandboxd, as root of the profile's user namespace.
package sharedroot

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto/tochild"
)

// Dir is where sandboxd has the root.
const Dir = "/rootfs"

// Settings has hermesd's settings for other programs. Every sandbox sees it, with an image or without.
const Settings = privsep.Libexec + "/etc"

// nextVersion is where a file is written, out of every sandbox's sight.
const nextVersion = Dir + ".new"

// HostCopy is the parent's copy of a file in the host's /etc.
func HostCopy(path string) string { return tochild.HostCopies + strings.TrimPrefix(path, "/etc") }

// Renew puts the parent's copy in the place of the mount of a file of the host's /etc. When a
// mount point is renamed over or removed, the kernel takes that mount out of the running sandboxes.
func Renew(path string) error {
	if target, err := os.Readlink(HostCopy(path)); err == nil {
		return Link(path, target)
	}
	data, err := os.ReadFile(HostCopy(path))
	if errors.Is(err, fs.ErrNotExist) {
		unmount(path)
		return os.RemoveAll(Dir + path)
	}
	if err != nil {
		return err
	}
	return Replace(path, data)
}

// Replace replaces a file in one step.
func Replace(path string, data []byte) error { return replace(path, 0o644, writing(data)) }

// ReplaceWith is Replace for a file that need not be in memory.
func ReplaceWith(path string, write func(io.Writer) error) error { return replace(path, 0o644, write) }

// ReplaceProgram is Replace for a file that can be run.
func ReplaceProgram(path string, data []byte) error { return replace(path, 0o755, writing(data)) }

func writing(data []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(data)
		return err
	}
}

func replace(path string, mode fs.FileMode, write func(io.Writer) error) error {
	_ = os.Remove(nextVersion)
	next, err := os.OpenFile(nextVersion, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	if err := errors.Join(write(next), next.Close()); err != nil {
		return err
	}
	return installNextVersion(path)
}

// Link replaces a file with a symlink in one step.
func Link(path, target string) error {
	_ = os.Remove(nextVersion)
	if err := os.Symlink(target, nextVersion); err != nil {
		return err
	}
	return installNextVersion(path)
}

func installNextVersion(path string) error {
	if err := os.MkdirAll(filepath.Dir(Dir+path), 0o755); err != nil {
		return err
	}
	unmount(path)
	return os.Rename(nextVersion, Dir+path)
}

// unmount does nothing if path is no mount point, as after its first change.
func unmount(path string) {
	_ = unix.Unmount(Dir+path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
}
