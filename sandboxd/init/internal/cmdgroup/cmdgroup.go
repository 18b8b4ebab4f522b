// Package cmdgroup gives each of a sandbox's commands a cgroup of its own under the profile's limits,
// which is how its whole process tree is found. It runs under init's uid, in the cgroup that the
// parent has delegated: see package cgroup.
package cmdgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/cgroup"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
)

// links is where, on v2, commands look for their own cgroup. Package cgroupview says why it has links.
const links = "limit/limit/"

// A Set is the cgroups of one init's commands.
type Set struct {
	dirs [len(cgroup.Controllers)]*os.Root
	each *os.File // the directory that has each command's cgroup
	v2   bool
	home []proto.File // v1: the tasks files that lead back out of the limits
	in   []proto.File // v1: those that lead into the memory and CPU limits

	memoryEvents *os.File
	pidsEvents   *os.File         // v2
	refusedIn    map[string]int64 // v1: the forks that RefusedForkIn has reported, by cgroup

	prefix string // of the cgroups' names
	count  int
	next   string   // the next command's cgroup
	entry  *os.File // into it: its directory on v2, and its tasks file on v1
}

// Open opens a delegated cgroup, given a path to it for each of cgroup.Controllers.
func Open(prefix string, paths [len(cgroup.Controllers)]string) (*Set, error) {
	c := &Set{prefix: prefix, refusedIn: map[string]int64{}}
	var err error
	for i, path := range paths {
		if c.dirs[i], err = os.OpenRoot(path); err != nil {
			return nil, err
		}
	}
	if c.each, err = c.dirs[cgroup.Pids].Open("limit"); err != nil {
		return nil, err
	}
	if _, err := c.dirs[cgroup.Pids].Stat("cgroup.controllers"); err == nil {
		c.v2 = true
		if c.pidsEvents, err = c.dirs[cgroup.Pids].Open("limit/pids.events"); err != nil {
			return nil, err
		}
		c.memoryEvents, err = c.dirs[cgroup.Memory].Open("limit/memory.events")
		return c, err
	}
	if c.memoryEvents, err = c.dirs[cgroup.Memory].Open("limit/memory.oom_control"); err != nil {
		return nil, err
	}
	for i, dir := range c.dirs {
		home, err := dir.OpenFile("self/tasks", os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		c.home = append(c.home, proto.File{File: home})
		if i == cgroup.Pids { // where each command has a cgroup of its own
			continue
		}
		in, err := dir.OpenFile("limit/tasks", os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		c.in = append(c.in, proto.File{File: in})
	}
	return c, nil
}

// Prepare makes the next command's cgroup, unless that is done, so that it need not wait.
// Prepare and Start must not run at once.
func (c *Set) Prepare() (err error) {
	if c.entry != nil {
		return nil
	}
	c.count++
	name := fmt.Sprint(c.prefix, ".", c.count)
	if err := c.dirs[cgroup.Pids].Mkdir("limit/"+name, 0o755); err != nil {
		return fmt.Errorf("cannot make a cgroup: %w", err)
	}
	if c.v2 {
		if err := c.dirs[cgroup.Pids].Symlink("..", links+name); err != nil {
			return fmt.Errorf("cannot show a cgroup's limits: %w", err)
		}
	}
	return c.choose(name)
}

func (c *Set) choose(name string) (err error) {
	c.next = name
	if c.v2 {
		c.entry, err = c.open(name, unix.O_RDONLY)
	} else {
		c.entry, err = c.open(name+"/tasks", unix.O_WRONLY)
	}
	return err
}

// open opens a command's cgroup, or one of its files. Package os would also poll it, which wakes a thread.
func (c *Set) open(name string, mode int) (*os.File, error) {
	fd, err := unix.Openat(privsep.Fd(c.each), name, mode|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Empty reports whether no process is left in the cgroup name.
func (c *Set) Empty(name string) bool {
	file, empty := "/pids.current", "0\n"
	if c.v2 {
		file = "/cgroup.events"
		empty = "populated 0\n"
	}
	state, err := c.open(name+file, unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer state.Close()
	return strings.HasPrefix(readShort(state), empty)
}

// Reuse takes the empty cgroup name for the next command, if one is wanted. Making and removing
// a cgroup takes a lock that the whole host shares. One that Kill was given must not be used again.
func (c *Set) Reuse(name string) (taken bool) {
	return c.entry == nil && c.choose(name) == nil
}

// Start calls fork, whose child is born in a new cgroup, and returns that cgroup's name.
// The caller must be locked to a thread that is not the process's first.
func (c *Set) Start(attr *syscall.SysProcAttr, fork func() error) (name string, err error) {
	if err := c.Prepare(); err != nil {
		return "", err
	}
	if c.v2 {
		attr.UseCgroupFD = true
		attr.CgroupFD = int(c.entry.Fd())
	} else {
		err = child.EnterCgroup(append([]proto.File{{File: c.entry}}, c.in...))
	}
	if err == nil {
		err = fork()
	}
	if err := child.EnterCgroup(c.home); err != nil {
		panic(err) // Kill would find init among the command's processes
	}
	if err == nil { // otherwise it is as good as new
		c.entry.Close()
		c.entry = nil
	}
	return c.next, err
}

// processes lists the processes in the cgroup name.
func (c *Set) processes(name string) []int {
	list, _ := c.dirs[cgroup.Pids].ReadFile("limit/" + name + "/cgroup.procs") // one that is removed has none
	return cgroup.ParsePIDs(list)
}

// Terminate asks every process in the cgroup name to end, and waits for at most grace until they have.
func (c *Set) Terminate(name string, signal unix.Signal, grace time.Duration) {
	for _, pid := range c.processes(name) {
		_ = unix.Kill(pid, signal)
		_ = unix.Kill(pid, unix.SIGCONT) // a stopped process would not hear
	}
	deadline := time.Now().Add(grace)
	pause := time.Millisecond
	for len(c.processes(name)) > 0 && time.Now().Before(deadline) {
		time.Sleep(pause)
		pause = min(2*pause, 50*time.Millisecond)
	}
}

// Kill kills every process in the cgroup name, and returns when they are gone.
func (c *Set) Kill(name string) {
	dir := "limit/" + name
	if c.v2 {
		_ = c.dirs[cgroup.Pids].WriteFile(dir+"/cgroup.kill", []byte("1"), 0)
	} else {
		_ = c.dirs[cgroup.Pids].WriteFile(dir+"/pids.max", []byte("0"), 0) // so that forking cannot outrun the loop
	}
	for left := c.processes(name); len(left) > 0; left = c.processes(name) {
		for _, pid := range left {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// Remove removes the cgroup name, unless a process is left in it.
func (c *Set) Remove(name string) (removed bool) {
	err := c.dirs[cgroup.Pids].Remove("limit/" + name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	delete(c.refusedIn, name)
	if c.v2 {
		_ = c.dirs[cgroup.Pids].Remove(links + name) // one that stays does no harm
	}
	return true
}
