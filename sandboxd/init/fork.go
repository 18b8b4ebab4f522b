package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/sandboxd/init/internal/cmdgroup"
)

// rootCapabilities are those of root in an image: what a package manager needs, and a server that
// starts its workers under another uid.
var rootCapabilities = []int{
	unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_KILL, unix.CAP_SETUID, unix.CAP_SETGID,
}

// usualSlack is the timer slack of an ordinary process, in nanoseconds. init has more.
const usualSlack = 50_000

// A forker is the one thread that commands are forked from. They inherit its bounding
// set, its seccomp filters and, on cgroup v1, the cgroups that it steps into.
type forker struct {
	profile string
	uid     int // of commands
	work    chan func()
}

func newForker(setup toinit.InitSetup) (*forker, error) {
	f := &forker{profile: setup.Profile, uid: proto.UserUID, work: make(chan func())}
	ready := make(chan error)
	var bounds []int
	if setup.Root {
		f.uid = 0
		bounds = rootCapabilities
	}
	go func() {
		runtime.LockOSThread()
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, usualSlack, 0, 0, 0)
		err := child.BoundCapabilities(bounds...)
		if err == nil {
			err = (&setuidGate{closed: setup.NoSetuid, forker: f}).install(setup.CommandFilter)
		}
		ready <- err
		for work := range f.work {
			work()
		}
	}()
	return f, <-ready
}

func (f *forker) do(work func()) {
	done := make(chan struct{})
	f.work <- func() {
		defer close(done)
		work()
	}
	<-done
}

// asUser runs work with the file rights of a command, so that it finds what a command
// would, and the pipes that it makes can be opened again as /dev/stdout.
func (f *forker) asUser(work func() error) error {
	setFileIDs(f.uid)
	defer setFileIDs(proto.InitUID)
	return work()
}

// inspect runs work where it can look into a command's process. Before Landlock ABI 8 each of init's threads
// has a domain of its own, and only the one that forked a process may do that.
func (f *forker) inspect(uid, gid int, work func()) {
	f.do(func() {
		defer setFileIDs(proto.InitUID)
		_ = unix.Setfsgid(gid)
		_ = unix.Setfsuid(uid)
		work()
	})
}

// setFileIDs sets the calling thread's uid and gid for files. The kernel reports no failure of either call.
func setFileIDs(id int) {
	_ = unix.Setfsgid(id)
	_ = unix.Setfsuid(id)
}

// start forks a command in a new cgroup. It must be called through do.
func (f *forker) start(m toinit.Run, groups *cmdgroup.Set) (pid int, group string, streams toinit.Streams, err error) {
	if len(m.Exec.Argv) == 0 {
		return 0, "", streams, errors.New("no command given")
	}
	var argv []string
	for _, arg := range m.Exec.Argv {
		argv = append(argv, string(arg))
	}
	var path string
	var std stdio
	attr := &syscall.ProcAttr{Env: m.Env, Sys: &syscall.SysProcAttr{
		Setsid:     true,
		Setctty:    m.Exec.Terminal != nil,
		Credential: &syscall.Credential{Uid: uint32(f.uid), Gid: uint32(f.uid)},
	}}
	defer func() { _ = os.Chdir("/") }()
	err = f.asUser(func() (err error) {
		if err := enter(string(m.Exec.Dir)); err != nil {
			return err
		}
		if path, err = lookPath(argv[0], m.Env); err != nil {
			return err
		}
		if err := std.open(m.Exec); err != nil {
			return err
		}
		if m.Channel {
			return std.openChannel()
		}
		return nil
	})
	defer func() { std.close(err != nil) }()
	if err != nil {
		return 0, "", streams, err
	}
	attr.Files = std.inside
	group, err = groups.Start(attr.Sys, func() (err error) {
		if pid, err = syscall.ForkExec(path, argv, attr); errors.Is(err, unix.ENOEXEC) {
			// A script with no #! line, as execvp runs it.
			pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, argv[1:]...), attr)
		}
		return f.explain(argv[0], err)
	})
	return pid, group, std.outside, err
}

// enter changes to the directory that the next command inherits. The child cannot do that
// itself, unchecked: a path through /proc/self/fd leads to the directories that init holds.
func enter(dir string) error {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(proto.WorkspaceDir, dir)
	}
	err := unix.Chdir(dir)
	if err == nil {
		_, err = unix.Getwd() // which fails for a directory that the root does not lead to
	}
	if err != nil {
		return toinit.BadDir(dir, err.Error())
	}
	return nil
}

// lookPath finds a command as a shell with env's PATH would.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, variable := range env {
		if dirs, ok := strings.CutPrefix(variable, "PATH="); ok {
			for _, dir := range filepath.SplitList(dirs) {
				path := filepath.Join(dir, name)
				if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
					return path, nil
				}
			}
		}
	}
	return "", &proto.Error{Text: name + ": command not found", Status: proto.StatusNotFound}
}

func (f *forker) explain(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.EAGAIN):
		hint := "hermesctl -p " + f.profile + " kill --all"
		return proto.Limit.Hinted(hint, "the profile has as many processes as terminal.container_pids allows")
	case errors.Is(err, unix.ENOMEM):
		return proto.Limit.Errorf("the profile is out of memory, at the limit of terminal.container_memory")
	case errors.Is(err, unix.ENOENT):
		return &proto.Error{Text: name + ": " + err.Error(), Status: proto.StatusNotFound}
	}
	return &proto.Error{Text: name + ": " + err.Error(), Code: proto.Invalid, Status: proto.StatusRefused}
}
