package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/opencontainers/runc/libcontainer"
	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/tosandboxd"
	"hermesd/sandboxd/internal/cgroupview"
	"hermesd/sandboxd/internal/network"
)

// stateDir is where libcontainer keeps its records.
const stateDir = "/run/libcontainer"

// A sandbox is one container.
type sandbox struct {
	id      int
	profile string
	job     string // empty if it is the profile's own
	slot    int    // which of the jobs' uids it has

	shape    tosandboxd.Shape
	changes  int // the builder's count when it was built
	grants   []tosandboxd.Mount
	overlays []string // those that it holds mounted
	ended    chan struct{}

	tmpOnDisk bool // for as long as it lasts, whatever the settings become
	makeshift bool // its build went on without something, as on a full disk

	hasSSHAgent bool

	container *libcontainer.Container
	init      *libcontainer.Process
	network   network.Network

	extending sync.Mutex
	root      string // as the layout had it once it was prepared
	inits     int    // how many it has been given
	extendErr error  // why grants lists a mount that it may lack; it is never extended again

	// Closing the write end of the latch keeps its commands from making setuid files.
	latch struct{ read, write *os.File }
}

// start builds the container, and returns the channel to its init once that is confined
// and finish has given the sandbox its network and all else that its commands need.
func (s *sandbox) start(l *layout, finish func() error) (channel *os.File, err error) {
	s.root = l.root
	s.latch.read, s.latch.write, err = os.Pipe()
	if err != nil {
		return nil, err
	}
	s.container, err = libcontainer.Create(stateDir, strconv.Itoa(s.id), s.config(l))
	if err != nil {
		return nil, err
	}
	s.init = &libcontainer.Process{Init: true}
	channel, err = s.startInit(s.init, l, func() error {
		if err := s.openNetwork(); err != nil {
			return err
		}
		return finish()
	})
	if err != nil {
		_ = s.init.Signal(unix.SIGKILL)
		s.wait()
		return nil, err
	}
	return channel, nil
}

// wait returns when the sandbox has ended and nothing is left of it.
func (s *sandbox) wait() {
	_, _ = s.init.Wait() // by then the kernel has killed the rest of its pid namespace
	s.network.Close()
	if err := s.container.Destroy(); err != nil {
		log.Printf("sandbox %d: %v", s.id, err)
	}
	left, _ := filepath.Glob(fmt.Sprintf("/cgroup/pids/limit/%d.*", s.id))
	for _, dir := range left {
		_ = unix.Rmdir(dir)
		_ = unix.Unlink(filepath.Join(cgroupview.CommandLinks, filepath.Base(dir)))
	}
}

// kill ends the sandbox, and waits until nothing is left of it.
func (s *sandbox) kill() {
	_ = s.init.Signal(unix.SIGKILL)
	<-s.ended
}
