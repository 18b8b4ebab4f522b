package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/etc/presets/agentfiles"
	"hermesd/privsep"
	"hermesd/privsep/lib/mountpoint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
	"hermesd/sandboxd/internal/cgroupview"
	"hermesd/sandboxd/internal/gitconfig"
	"hermesd/sandboxd/internal/sharedroot"
	"hermesd/sandboxd/internal/toolchain"
	"hermesd/sandboxd/internal/truststore"
)

// rootfs is the read-only root that the profile's sandboxes share.
const rootfs = sharedroot.Dir

// fromHostEtc, versionedInHostEtc and tochild.SandboxEtcFiles are all that a sandbox gets of the host's /etc: the
// parts of /usr's programs that distributions keep there. None describes the host or is a place for a password.
// These are directories, whose mounts show what changes in them.
var fromHostEtc = strings.Fields(`
	alternatives ld.so.conf.d terminfo fonts groff vim crypto-policies perl maven/logging chromium.d`)

// versionedInHostEtc begin the names of further such directories.
var versionedInHostEtc = []string{"python3", "java", "ImageMagick-"}

// rootfsLinks are the symlinks in the root, with their targets.
var rootfsLinks = map[string]string{
	"/var/run":  "../run",
	"/var/lock": "../run/lock",
	"/etc/mtab": "../proc/self/mounts",
	"/root":     proto.HomeDir, // where whatever was written for Docker expects its home

	tochild.GitConfig: gitconfig.SystemFile,
}

// buildRootfs makes the root from the host's /usr and an /etc of its own, as far as it takes to build a sandbox.
func buildRootfs(profile string) error {
	dirs := []string{"/proc", "/dev", "/tmp", "/var/tmp", "/run"}
	for _, dir := range append(dirs, proto.WorkspaceDir, proto.HomeDir) {
		if err := os.MkdirAll(rootfs+dir, 0o755); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(rootfs+"/etc", 0o755); err != nil { // a minimal image has nothing to share there
		return err
	}
	for _, path := range sharedPaths() {
		err := share(path, rootfs+strings.TrimPrefix(path, "/host"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := gitconfig.Install(profile); err != nil {
		return err
	}
	if err := unix.Unmount("/host/etc", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("let go of the host's /etc: %w", err)
	}
	canary := []byte("If you can read this, Landlock is off.\n")
	if err := os.WriteFile(rootfs+proto.LandlockCanary, canary, 0o644); err != nil {
		return err
	}
	for link, target := range rootfsLinks {
		if err := makeLink(target, rootfs+link); err != nil {
			return err
		}
	}
	return errors.Join(cgroupview.Show(), completeDev())
}

// completeRootfs adds the files that only commands read, all of which are below /etc or privsep.Libexec.
// A sandbox can be built meanwhile, unless its layout needs them.
func completeRootfs(profile string, certificates []byte) error {
	toolchain.HostPath() // which a sandbox's environment would wait for
	err := cmp.Or(writeEtc(), agentfiles.Write(rootfs), toolchain.InstallNpmSettings())
	if err == nil {
		err = truststore.Install(certificates)
	}
	if err != nil {
		return fmt.Errorf("cannot write the sandboxes' settings and trusted certificates: %w; "+
			"check the host's CA bundle, and then run hermesctl -p %s profile stop", err, profile)
	}
	return nil
}

func writeEtc() error {
	for name, text := range generatedEtc() {
		if err := os.WriteFile(filepath.Join(rootfs, "etc", name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// needsCompleteRootfs reports whether a layout has a mount where completeRootfs writes, as each with an image has.
// To replace a file would take away a mount on it.
func (l *layout) needsCompleteRootfs() bool {
	return slices.ContainsFunc(l.places, func(p place) bool {
		return proto.Below(p.Target, "/etc") || proto.Below(p.Target, privsep.Libexec)
	})
}

// sharedPaths lists what sandboxes see of sandboxd's root. Some of it may not exist.
func sharedPaths() []string {
	shared := []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys/devices/system/cpu",
		tosandboxd.Tool, toworker.Bridge, toworker.Fetch,
	}
	for _, name := range slices.Concat(fromHostEtc, tochild.SandboxEtcFiles) {
		shared = append(shared, "/host/etc/"+name)
	}
	return slices.Concat(shared, withPrefix(privsep.Libexec, "job-"), withPrefix("/host/etc", versionedInHostEtc...))
}

// withPrefix lists the paths in dir whose names have one of the prefixes. A glob would read dir for each.
func withPrefix(dir string, prefixes ...string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry.Name(), prefix) }) {
			paths = append(paths, dir+"/"+entry.Name())
		}
	}
	return paths
}

// makeLink makes a symlink, and the directories above it.
func makeLink(target, link string) error {
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	return os.Symlink(target, link)
}

// completeDev makes sandboxd's own /dev fit to be a sandbox's, which spares libcontainer
// making one each time.
func completeDev() error {
	for _, dir := range []string{"/dev/pts", "/dev/shm"} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	links := map[string]string{
		"/dev/ptmx":   "pts/ptmx",
		"/dev/fd":     "/proc/self/fd",
		"/dev/stdin":  "/proc/self/fd/0",
		"/dev/stdout": "/proc/self/fd/1",
		"/dev/stderr": "/proc/self/fd/2",
	}
	for link, target := range links {
		if err := os.Symlink(target, link); err != nil {
			return err
		}
	}
	return nil
}

// share makes from appear at to, if sandboxd can reach it. A bind mount keeps the read-only flag that the parent set.
func share(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return nil //nolint:nilerr // a host need not have it, nor let all users see it
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return makeLink(target, to)
	}
	if err := mountpoint.Make(to, info.IsDir()); err != nil {
		return err
	}
	if err := unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("bind %s: %w", from, err)
	}
	return nil
}

func shell(root string) string {
	if _, err := os.Lstat(root + "/bin/bash"); err == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
}

// generatedEtc returns the files of /etc that say who and where a command is.
func generatedEtc() map[string]string {
	return map[string]string{
		"passwd": "root:x:0:0::/root:/bin/sh\n" +
			fmt.Sprintf("%s:x:%d:%[2]d::%s:%s\n", userName, proto.UserUID, proto.HomeDir, shell(rootfs)) +
			"nobody:x:65534:65534::/:/bin/false\n" +
			fmt.Sprintf("init:x:%d:%[1]d::/:/bin/false\n", proto.InitUID),
		"group": "root:x:0:\n" +
			fmt.Sprintf("%s:x:%d:\n", userName, proto.UserUID) +
			"nogroup:x:65534:\n" +
			fmt.Sprintf("init:x:%d:\n", proto.InitUID),
		"hostname":      hostname + "\n",
		"hosts":         "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.0.1 " + hostname + "\n",
		"resolv.conf":   "nameserver " + tosandboxd.ResolverAddress.Addr().String() + "\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"bash.bashrc":   `PS1='\u@\h:\w\$ '` + "\n",
	}
}
