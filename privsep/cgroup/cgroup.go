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
//	                limit/      v2 only, and empty: a mount point of sandboxd's
//
// The parent runs it, as root. What is below limit/ is init's: see sandboxd/init/internal/cmdgroup.
package cgroup

import (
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
	Memory = iota
	Pids
	CPU
)

// Controllers names them.
var Controllers = [...]string{Memory: "memory", Pids: "pids", CPU: "cpu"}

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
	paths := parseMembership(membership)
	g := &Group{v2: paths["memory"] == ""}
	for i, controller := range Controllers {
		hierarchy := controller
		if g.v2 {
			hierarchy = unified
		}
		g.Dirs[i] = findDir(mounts, hierarchy, paths[hierarchy])
		if g.Dirs[i] == "" {
			return nil, fmt.Errorf("the %s cgroup controller is not mounted, or not so that hermesd's own cgroup "+
				"shows; in a container, mount none of the host's directories on /sys/fs/cgroup", controller)
		}
	}
	return g, nil
}

// unified names the hierarchy of v2. Those of v1 are named by their controllers.
const unified = ""

// parseMembership returns a process's path in each hierarchy.
func parseMembership(text string) map[string]string {
	paths := map[string]string{}
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // a number, the controllers, the path
		if len(fields) != 3 {
			continue
		}
		for hierarchy := range strings.SplitSeq(fields[1], ",") {
			paths[hierarchy] = fields[2]
		}
	}
	return paths
}

// findDir returns the directory of a path in a hierarchy, in the last mount that shows it.
func findDir(mountinfo, hierarchy, path string) (dir string) {
	shownAt := ""
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		mount, super := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(super) < 2 { // the source, between the type and the options, may be empty
			continue
		}
		root, mountPoint := mount[3], mount[4]
		fsType, options := super[0], strings.Split(super[len(super)-1], ",")
		matches := fsType == "cgroup2"
		if hierarchy != unified {
			matches = fsType == "cgroup" && slices.Contains(options, hierarchy)
		}
		if mountPoint == shownAt { // this mount covers that one
			dir = ""
		}
		// Paths that climb are outside the cgroup namespace, and the names on the way back in are hidden.
		if !matches || strings.HasPrefix(root+"/", "/../") || strings.HasPrefix(path+"/", "/../") {
			continue
		}
		if rel, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(rel) {
			dir = filepath.Join(mountPoint, rel)
			shownAt = mountPoint
		}
	}
	return dir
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
		if err := os.Mkdir(dir, 0o755); err != nil {
			return fmt.Errorf("cannot make a cgroup: %w", err)
		}
		// A delegate must be able to pass, whatever the umask is.
		if err := os.Chmod(dir, 0o755); err != nil {
			return fmt.Errorf("cannot make a cgroup: %w", err)
		}
	}
	return nil
}

// Claim makes the cgroup name below g, the caller's own, ready to hold limited children.
// On v2 the caller moves down into it, with the processes in along, and no other may be in g.
// In a container of its own, all of them move.
func (g *Group) Claim(name string, along ...int) (*Group, error) {
	top, err := g.Make(name)
	if err != nil || !g.v2 {
		return top, err
	}
	if err := g.moveDown(top, along); err != nil {
		_ = g.Release(top)
		return nil, fmt.Errorf("%w; hermesd needs a cgroup of its own with the memory, pids and cpu controllers: "+
			"start it as a service, or under systemd-run --scope -p Delegate=yes", err)
	}
	return top, nil
}

// moveDown empties g into a leaf of top, so that both can branch.
func (g *Group) moveDown(top *Group, along []int) error {
	leaf, err := top.Make("parent")
	if err != nil {
		return err
	}
	for _, pid := range append(along, caller) {
		if err := leaf.admit(pid); err != nil {
			return err
		}
	}
	if g.isContainer() {
		err = g.branchContainer(leaf)
	} else {
		err = g.Branch()
	}
	if err != nil {
		return err
	}
	return top.Branch()
}

// caller stands for the pid of the calling process.
const caller = 0

// admit moves a process into g, on v2.
func (g *Group) admit(pid int) error { return g.write(Memory, "cgroup.procs", strconv.Itoa(pid)) }

// Release undoes Claim, as far as other users of g allow.
func (g *Group) Release(top *Group) error {
	if !g.v2 {
		return top.Remove()
	}
	if err := g.admit(caller); err != nil {
		// g takes no process while it has controllers on. Deepest first, or it is refused.
		const off = "-memory -pids -cpu"
		_ = top.write(Memory, "cgroup.subtree_control", off)
		if err := g.write(Memory, "cgroup.subtree_control", off); err != nil {
			return err
		}
		if err := g.admit(caller); err != nil {
			return err
		}
	}
	for _, pid := range top.Child("parent").Processes() { // those that came along, if they are still there
		_ = g.admit(pid)
	}
	return top.Remove()
}

// Branch lets g's children have limits. On v2, g must hold no process from now on.
func (g *Group) Branch() error {
	if !g.v2 {
		return nil
	}
	return g.write(Memory, "cgroup.subtree_control", "+memory +pids +cpu")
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
			if err := removeOnceEmpty(dir); err != nil && !errors.Is(err, unix.ENOENT) {
				return fmt.Errorf("remove cgroup %s: %w", dir, err)
			}
		}
	}
	return nil
}

// removeOnceEmpty waits for about five seconds.
func removeOnceEmpty(dir string) error {
	err := unix.Rmdir(dir)
	for try := 0; errors.Is(err, unix.EBUSY) && try < 500; try++ {
		time.Sleep(10 * time.Millisecond)
		err = unix.Rmdir(dir)
	}
	return err
}

// Processes lists the processes directly in g.
func (g *Group) Processes() []int {
	list, _ := os.ReadFile(filepath.Join(g.Dirs[Pids], "cgroup.procs"))
	return ParsePIDs(list)
}

// ParsePIDs reads a cgroup.procs. It leaves out the processes of other pid namespaces, which show as 0.
func ParsePIDs(list []byte) (pids []int) {
	for field := range strings.FieldsSeq(string(list)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// openForWriting opens a cgroup's file. os.OpenFile would hand it to Go's poller, which doubles the cost of a write.
func openForWriting(dir, file string) (*os.File, error) {
	path := filepath.Join(dir, file)
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (g *Group) write(controller int, file, value string) error {
	f, err := openForWriting(g.Dirs[controller], file)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}
