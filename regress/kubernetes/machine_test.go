package kubernetes

// What keeps the cluster from changing the machine that it runs on.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// kubeletSysctls are those that a kubelet sets for the whole machine.
var kubeletSysctls = []string{
	"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
	"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

// machineSettings reads what a node would change if it could.
func machineSettings() map[string]string {
	settings := map[string]string{}
	for _, name := range append([]string{"net/ipv4/ip_forward", "kernel/hostname"}, kubeletSysctls...) {
		settings[name] = contents("/proc/sys/" + name)
	}
	return settings
}

// contents returns the text of a file, or nothing if it cannot be read.
func contents(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func newNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Unshareflags: unix.CLONE_NEWNS, // Go then makes every mount private
		Pdeathsig:    unix.SIGKILL,
	}
}

// inCgroups returns a wrapper whose command sees nothing above those cgroups, and cannot load a module.
func inCgroups(cgroups []string) []string {
	const script = `while [ "$1" != -- ]; do echo 0 >"$1/cgroup.procs"; shift; done
		exec unshare --cgroup setpriv --bounding-set -sys_module,-sys_time,-sys_boot "$@"`
	return slices.Concat([]string{"sh", "-euc", script, "sh"}, cgroups, []string{"--"})
}

// ownCgroups returns this process's cgroup in each hierarchy that has controllers.
func ownCgroups() (dirs []string) {
	lines := strings.Fields(contents("/proc/self/cgroup"))
	for _, line := range lines {
		fields := strings.SplitN(line, ":", 3)
		if fields[1] != "" {
			dirs = append(dirs, filepath.Join("/sys/fs/cgroup", strings.TrimPrefix(fields[1], "name="), fields[2]))
		} else if len(lines) == 1 {
			// On v2, testdata/confine has moved this process into a leaf.
			dirs = append(dirs, filepath.Join("/sys/fs/cgroup", strings.TrimSuffix(fields[2], "/init")))
		}
	}
	return dirs
}

// makeCgroups makes a cgroup below each of this process's own.
func makeCgroups(suffix string) (made []string, err error) {
	for _, own := range ownCgroups() {
		dir := filepath.Join(own, filepath.Base(scratch)+suffix)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, err
		}
		// A new cpuset of v1 is empty, and takes no process.
		for _, file := range []string{"/cpuset.cpus", "/cpuset.mems"} {
			if value := contents(own + file); value != "" && contents(dir+file) == "\n" {
				err = errors.Join(err, os.WriteFile(dir+file, []byte(value), 0))
			}
		}
		made = append(made, dir)
	}
	return made, err
}

// clusterCgroups lists all that are the cluster's, each before its parent.
func clusterCgroups() (dirs []string) {
	for _, own := range ownCgroups() {
		tops, _ := filepath.Glob(filepath.Join(own, filepath.Base(scratch)+"*"))
		for _, top := range tops {
			_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					dirs = append(dirs, path)
				}
				return nil
			})
		}
	}
	slices.Reverse(dirs)
	return dirs
}

// thaw lets frozen processes die: on cgroup v1, SIGKILL waits for it.
func thaw() {
	for _, dir := range clusterCgroups() {
		if contents(dir+"/freezer.state") != "" {
			_ = os.WriteFile(dir+"/freezer.state", []byte("THAWED"), 0)
		}
	}
}

// cleanUp removes the cluster's cgroups and files. A cgroup goes only once its last process has,
// and the mounts go with the last process.
func cleanUp() error {
	for deadline := time.Now().Add(patience); len(clusterCgroups()) > 0; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("cgroups are left: %q", clusterCgroups())
		}
		thaw()
		for _, dir := range clusterCgroups() {
			_ = unix.Rmdir(dir)
		}
	}
	return os.RemoveAll(scratch)
}

// inspectNode fails unless a kubelet, started by the process pid, could change nothing outside the cluster.
func inspectNode(pid int) error {
	proc := fmt.Sprint("/proc/", pid)
	var stat unix.Statfs_t
	for _, name := range kubeletSysctls {
		if err := unix.Statfs(proc+"/root/proc/sys/"+name, &stat); err != nil || stat.Type == unix.PROC_SUPER_MAGIC {
			return errors.Join(fmt.Errorf("the node has the machine's own %s", name), err)
		}
	}
	for _, dir := range []string{"/proc/sys/vm", "/proc/sys/kernel", "/proc/sys/fs", "/sys/kernel"} {
		if err := unix.Statfs(proc+"/root"+dir, &stat); err != nil || stat.Flags&unix.ST_RDONLY == 0 {
			return errors.Join(fmt.Errorf("the node can write to %s", dir), err)
		}
	}
	var bounding uint64
	_, line, _ := strings.Cut(contents(proc+"/status"), "CapBnd:")
	if _, err := fmt.Sscanf(line, "%x", &bounding); err != nil || bounding&(1<<unix.CAP_SYS_MODULE) != 0 {
		return errors.Join(errors.New("the node can load modules"), err)
	}
	// All that the node sees of a hierarchy is the cgroup that was made for it.
	for _, own := range ownCgroups() {
		seen, err := os.Stat(proc + "/root" + own)
		made, _ := filepath.Glob(filepath.Join(own, filepath.Base(scratch)+"-node-*"))
		isSeen := func(dir string) bool {
			info, err := os.Stat(dir)
			return err == nil && os.SameFile(info, seen)
		}
		if err != nil || !slices.ContainsFunc(made, isSeen) {
			return errors.Join(fmt.Errorf("the node's %s is no cgroup of its own", own), err)
		}
	}
	return nil
}

// escaped lists the cluster's processes that are in a cgroup outside it.
func escaped() (files []string) {
	outside := regexp.MustCompile(`:/\.\.`)
	all, _ := filepath.Glob("/proc/[0-9]*/cgroup")
	return slices.DeleteFunc(all, func(file string) bool { return !outside.MatchString(contents(file)) })
}
