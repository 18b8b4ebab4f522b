// Package cgroup limits memory, CPU and processes, on cgroup v1 and v2 alike.
//
// Everything is made below the cgroup that hermesd was started in:
//
//	hermesd-ID/
//	    parent/                 v2 only, where a cgroup with children holds no process
//	    control/  audit/
//	    profile.NAME/
//	        worker/  secretd/  egressd/
//	        sandboxd/           the root of the profile's cgroup namespace
//	            self/           sandboxd, and the init of each sandbox
//	            limit/          the profile's limits, which only the parent can change
//	                S.N/        a command of sandbox S, and all that it starts
//
// The parent uses [Group]; init uses [Commands].
package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The controllers that hermesd needs, in the order of a Group's directories.
const (
	memory = iota
	pids
	cpu
)

// Controllers names them.
var Controllers = [...]string{memory: "memory", pids: "pids", cpu: "cpu"}

// A Group is one cgroup: a directory for each controller, which on v2 are the same.
type Group struct {
	Dirs      [len(Controllers)]string
	v2        bool
	delegated bool
}

// Own finds the cgroup of the calling process.
func Own() (*Group, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, fmt.Errorf("the kernel has no cgroups: %w", err)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	return locate(string(membership), string(mounts))
}

// locate works out a cgroup's directories from the texts that /proc has for a process.
func locate(membership, mounts string) (*Group, error) {
	paths := map[string]string{} // by controller; v2 is under ""
	for line := range strings.Lines(membership) {
		if f := strings.SplitN(strings.TrimSpace(line), ":", 3); len(f) == 3 {
			for name := range strings.SplitSeq(f[1], ",") {
				paths[name] = f[2]
			}
		}
	}
	g := &Group{v2: paths["memory"] == ""}
	for i, name := range Controllers {
		for line := range strings.Lines(mounts) {
			before, after, _ := strings.Cut(line, " - ")
			mount, super := strings.Fields(before), strings.Fields(after)
			if len(mount) < 5 || len(super) < 3 {
				continue
			}
			path := ""
			if g.v2 && super[0] == "cgroup2" {
				path = paths[""]
			} else if !g.v2 && super[0] == "cgroup" && slices.Contains(strings.Split(super[2], ","), name) {
				path = paths[name]
			}
			if rel, err := filepath.Rel(mount[3], path); err == nil && filepath.IsLocal(rel) {
				g.Dirs[i] = filepath.Join(mount[4], rel)
			}
		}
		if g.Dirs[i] == "" {
			return nil, fmt.Errorf("the %s cgroup controller is not mounted", name)
		}
	}
	return g, nil
}

// Version is 1 or 2.
func (g *Group) Version() int {
	if g.v2 {
		return 2
	}
	return 1
}

// Child names a cgroup below g. It need not exist.
func (g *Group) Child(name string) *Group {
	c := &Group{v2: g.v2}
	for i, dir := range g.Dirs {
		c.Dirs[i] = filepath.Join(dir, name)
	}
	return c
}

// distinct returns g's directories without repeats.
func (g *Group) distinct() []string {
	return slices.Compact(slices.Sorted(slices.Values(g.Dirs[:])))
}

// Make creates the cgroup name below g.
func (g *Group) Make(name string) (*Group, error) {
	c := g.Child(name)
	return c, c.Create()
}

// Create creates g, after removing whatever a crash left there.
func (g *Group) Create() error {
	if err := g.Remove(); err != nil {
		return err
	}
	for _, dir := range g.distinct() {
		// Chmod, because a delegate must be able to pass whatever the umask is.
		if err := cmp.Or(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return fmt.Errorf("cannot make a cgroup: %w", err)
		}
	}
	return nil
}

// Claim makes the cgroup name below g, the caller's own, ready to hold limited children.
// On v2 the caller moves down into it, with the processes in along, and no other may be in g.
func (g *Group) Claim(name string, along ...int) (*Group, error) {
	top, err := g.Make(name)
	if err != nil || !g.v2 {
		return top, err
	}
	leaf, err := top.Make("parent")
	for _, pid := range append(along, 0) {
		if err == nil {
			err = leaf.write(memory, "cgroup.procs", strconv.Itoa(pid))
		}
	}
	if err == nil {
		err = g.Branch()
	}
	if err == nil {
		err = top.Branch()
	}
	if err != nil {
		_ = g.Release(top)
		return nil, fmt.Errorf("%w; hermesd needs a cgroup of its own with the memory, pids and cpu controllers: "+
			"start it as a service, or under systemd-run --scope -p Delegate=yes", err)
	}
	return top, nil
}

// Release undoes Claim, as far as other users of g allow.
func (g *Group) Release(top *Group) error {
	if !g.v2 {
		return top.Remove()
	}
	if g.write(memory, "cgroup.procs", "0") != nil {
		// g takes no process while it has controllers on. Deepest first, or it is refused.
		const off = "-memory -pids -cpu"
		_ = top.write(memory, "cgroup.subtree_control", off)
		if err := cmp.Or(g.write(memory, "cgroup.subtree_control", off), g.write(memory, "cgroup.procs", "0")); err != nil {
			return err
		}
	}
	for _, pid := range top.Child("parent").Processes() { // those that came along, if they are still there
		_ = g.write(memory, "cgroup.procs", strconv.Itoa(pid))
	}
	return top.Remove()
}

// Branch lets g's children have limits. On v2, g must hold no process from now on.
func (g *Group) Branch() error {
	if !g.v2 {
		return nil
	}
	return g.write(memory, "cgroup.subtree_control", "+memory +pids +cpu")
}

// Remove removes g and the cgroups below it. It waits a little for processes that have
// been killed to leave, and kills none itself.
func (g *Group) Remove() error {
	for _, top := range g.distinct() {
		var dirs []string
		_ = filepath.WalkDir(top, func(dir string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() {
				dirs = append(dirs, dir)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			err := unix.Rmdir(dir)
			for try := 0; errors.Is(err, unix.EBUSY) && try < 500; try++ {
				time.Sleep(10 * time.Millisecond)
				err = unix.Rmdir(dir)
			}
			if err != nil && !errors.Is(err, unix.ENOENT) {
				return fmt.Errorf("remove cgroup %s: %w", dir, err)
			}
		}
	}
	return nil
}

// Processes lists the processes directly in g.
func (g *Group) Processes() []int {
	list, _ := os.ReadFile(filepath.Join(g.Dirs[pids], "cgroup.procs"))
	return numbers(list)
}

func numbers(list []byte) (ns []int) {
	for field := range strings.FieldsSeq(string(list)) {
		if n, err := strconv.Atoi(field); err == nil && n > 0 {
			ns = append(ns, n)
		}
	}
	return ns
}

func (g *Group) write(controller int, file, value string) error {
	f, err := os.OpenFile(filepath.Join(g.Dirs[controller], file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}
