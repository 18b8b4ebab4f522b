package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/cgroup"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/userns"
	"hermesd/sandboxd/internal/toolchain"
)

// startInit runs an init in the sandbox as process, and returns the channel to it once it is confined.
// It calls meanwhile, unless that is nil, while init confines itself, and fails if that does.
func (s *sandbox) startInit(process *libcontainer.Process, l *layout, meanwhile func() error) (*os.File, error) {
	s.inits++
	setup := l.setup(s)
	setup.Watched = l.watched(s)
	if process.Init && s.job == "" && l.image == nil { // an image has its own
		setup.MakeDirs = toolchain.RunDirs
	}
	if err := confine(&setup, l.grants); err != nil {
		return nil, err
	}
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		return nil, err
	}
	files, err := s.initFiles(theirs, setup)
	if err == nil {
		err = s.runInit(process, files, meanwhile)
	}
	privsep.CloseAll(files)
	if err != nil {
		ours.Close()
		return nil, err
	}
	return ours, nil
}

// runInit runs the last of files, with all of them open, and waits until it is ready.
func (s *sandbox) runInit(process *libcontainer.Process, files []*os.File, meanwhile func() error) error {
	report, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	process.Args = []string{fmt.Sprint("/proc/self/fd/", privsep.ParentFd+len(files)-1), "init"}
	process.Env = []string{"GOMAXPROCS=1", "HOME=/"}
	process.UID = proto.InitUID
	process.GID = proto.InitUID
	process.Cwd = "/"
	process.LogLevel = strconv.Itoa(int(logrus.GetLevel())) // or it sends every step, to be decoded and dropped
	process.Stdout = stdout
	process.Stderr = os.Stderr
	process.ExtraFiles = files
	err = s.container.Run(process)
	stdout.Close() // or the report would never end
	if err != nil {
		return userns.Disabled().Explain(err)
	}
	if meanwhile != nil {
		err = meanwhile()
	}
	return cmp.Or(awaitReady(report), err)
}

// openNetwork finds the namespace of a sandbox whose init has begun.
func (s *sandbox) openNetwork() error {
	pid, err := s.init.Pid()
	if err != nil {
		return err
	}
	return s.network.Open(pid)
}

// initFiles returns what init inherits: its channel, its cgroups, its setup, the latch and, last,
// its own program. It takes nothing from its root, which a command may have changed.
// The caller closes the files, even after an error.
func (s *sandbox) initFiles(channel *os.File, setup toinit.InitSetup) ([]*os.File, error) {
	files := []*os.File{channel}
	for _, controller := range cgroup.Controllers {
		// A mount of its own, so that ".." leads nowhere.
		const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE
		fd, err := unix.OpenTree(unix.AT_FDCWD, "/cgroup/"+controller, flags)
		if err != nil {
			return files, err
		}
		files = append(files, os.NewFile(uintptr(fd), controller))
	}
	data, _ := json.Marshal(setup) // it has only strings and bytes
	sealed, err := privsep.Seal(data)
	if err != nil {
		return files, err
	}
	files = append(files, sealed)
	latch, err := privsep.Dup(s.latch.read)
	if err != nil {
		return files, err
	}
	files = append(files, latch)
	program, err := os.Open(privsep.Libexec + "/init")
	return append(files, program), err
}

// readyTimeout bounds the wait for an init, which root in an image can keep from running.
const readyTimeout = 20 * time.Second

// awaitReady waits for an init to say that it is ready, or why not.
func awaitReady(report *os.File) error {
	if err := report.SetReadDeadline(time.Now().Add(readyTimeout)); err != nil {
		return err
	}
	said, err := io.ReadAll(io.LimitReader(report, 4096))
	if err != nil {
		return fmt.Errorf("init did not report: %w", err)
	}
	if text := strings.TrimSpace(string(said)); text != "ready" {
		return fmt.Errorf("init failed: %s", text)
	}
	return nil
}

// confine adds to setup the seccomp programs of an init and of its commands.
func confine(setup *toinit.InitSetup, grants []tosandboxd.Mount) (err error) {
	setup.NoSetuid = anyWritable(grants)
	if setup.Filter, err = child.ReadFilter("init"); err != nil {
		return err
	}
	setup.CommandFilter, err = child.ReadFilter("commands")
	return err
}

func anyWritable(grants []tosandboxd.Mount) bool {
	return slices.ContainsFunc(grants, func(m tosandboxd.Mount) bool { return m.Writable })
}

// watched lists the directories that init reports when they are full. The workspace stands for the disk.
func (l *layout) watched(s *sandbox) (dirs []string) {
	if s.job != "" {
		return nil
	}
	if !l.removeOnly { // whose commands are told of the disk already
		dirs = append(dirs, proto.WorkspaceDir)
	}
	return append(dirs, "/tmp", "/var/tmp", "/dev/shm", "/run")
}
