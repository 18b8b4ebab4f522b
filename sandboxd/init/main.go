// Init is pid 1 of a sandbox, under a uid that is neither sandboxd's nor a command's. It stays outside
// the profile's limits, and forks each command inside them. When the channel to its owner closes it
// exits, and the kernel kills all else in the sandbox.
//
// A sandbox that gains a mount gets a further init, which starts the commands from then on.
//
// It finds the channel on descriptor 3, its cgroups on the next three, then its setup, and
// then the latch of the setuid gate.
// On standard output it says "ready", or why it is not.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/cgroup"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/sandboxd/init/internal/cmdgroup"
)

const (
	cgroupFd = privsep.ParentFd + 1
	setupFd  = cgroupFd + len(cgroup.Controllers)
	latchFd  = setupFd + 1
)

// processors lets init answer its owner while the forker and the reaper are both in system calls.
const processors = 3

// name is what ps shows, in place of the descriptor that init was run by.
var name = []byte("init\x00")

// The first thread decides which cgroup pays for init's memory, so it must not be the forker.
func init() { runtime.LockOSThread() }

func main() {
	log.SetOutput(os.Stdout)
	setup, err := readSetup()
	if err != nil {
		log.Fatal("init is started by hermesd(8), not by hand: ", err)
	}
	proc := child.BeginWithFilters("init", [][]byte{setup.Filter})
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0, 0, 0)
	var dirs [len(cgroup.Controllers)]string
	for i := range dirs {
		dirs[i] = fmt.Sprint("/proc/self/fd/", cgroupFd+i)
	}
	groups, err := cmdgroup.Open(setup.Cgroups, dirs)
	if err != nil {
		log.Fatal(err)
	}
	proc.Unveil(append(rules(setup), landlock.RWDirs(dirs[:]...))...) // no path in the sandbox leads to those
	proc.Pledge()
	// An ignored signal would stay ignored in every command; a handled one is reset.
	signal.Notify(make(chan os.Signal, 1),
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	unix.Umask(0)
	for _, dir := range setup.MakeDirs {
		_ = unix.Mkdir(dir, 0o1777) // a mount may be there
	}
	unix.Umask(0o022)
	// An init that is not pid 1 must adopt its commands' orphans all the same.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		log.Fatal(err)
	}
	forker, err := newForker(setup)
	if err != nil {
		log.Fatal(err)
	}
	t := newTable(proc.Parent, forker, groups)
	t.watchLimits(setup.Watched)
	// It began with one, since each processor keeps memory for every size of object that it has allocated.
	runtime.GOMAXPROCS(processors)
	fmt.Println("ready")
	if err := unix.Dup3(2, 1, 0); err != nil {
		log.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { // on a locked thread, each message would wait for that thread to be woken
		proc.Serve(privsep.Peers{
			"parent": {
				privsep.On(t.run), privsep.Note(t.signal), privsep.On(t.kill), privsep.On(t.busy),
				privsep.On(t.lingering), privsep.On(t.lookNow), privsep.On(dial), privsep.On(listenForTools),
			},
		})
	})
	serving.Wait()
}

func readSetup() (setup toinit.InitSetup, err error) {
	if err := unix.CloseRange(privsep.ParentFd, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return setup, err
	}
	data, err := privsep.ReadAll(os.NewFile(uintptr(setupFd), "setup"), privsep.MaxFrame)
	if err != nil {
		return setup, err
	}
	return setup, json.Unmarshal(data, &setup)
}

// rules lets commands list every directory, and use the paths that the setup names.
func rules(setup toinit.InitSetup) []landlock.Rule {
	rules := []landlock.Rule{landlock.PathAccess(ll.AccessFSReadDir, "/")}
	for i, path := range append(setup.Writable, setup.ReadOnly...) {
		if insideAny(path, setup.Writable) {
			continue // it needs no rule, and a command could have put a link on the way
		}
		info, err := os.Stat(path)
		if err != nil {
			continue // a place that init cannot reach is inside one that has a rule
		}
		writable := i < len(setup.Writable)
		switch {
		case writable && info.IsDir():
			rules = append(rules, landlock.RWDirs(path).WithRefer().WithResolveUnix().WithIoctlDev())
		case writable:
			rules = append(rules, landlock.RWFiles(path))
		case info.IsDir():
			rules = append(rules, landlock.RODirs(path))
		default:
			rules = append(rules, landlock.ROFiles(path))
		}
	}
	for _, dir := range setup.RemoveOnly {
		if _, err := os.Stat(dir); err == nil {
			remove := landlock.PathAccess(ll.AccessFSRemoveFile|ll.AccessFSRemoveDir, dir)
			rules = append(rules, landlock.RODirs(dir), remove)
		}
	}
	for _, dir := range setup.Sockets {
		rules = append(rules, landlock.RODirs(dir).WithResolveUnix())
	}
	return rules
}

// insideAny reports whether path is below one of dirs, and is not that directory itself.
func insideAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return path != dir && proto.Below(path, dir) })
}
