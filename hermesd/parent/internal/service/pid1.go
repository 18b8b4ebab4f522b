package service

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Init is the life of pid 1 in a container, to which the kernel gives every orphan. The daemon cannot
// reap them without taking the status of its own children, so it runs in a second process, in the
// foreground. Init passes signals on to that, and returns its exit status as a shell would.
func Init() (status int, err error) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	daemon, err := os.StartProcess(self, append([]string{os.Args[0], "-d"}, os.Args[1:]...), &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		// Otherwise a terminal's interrupt would come twice, which ends the drain.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, err
	}
	go func() {
		for sig := range signals {
			_ = daemon.Signal(sig) // it may have just ended
		}
	}()
	return reapUntil(daemon.Pid)
}

// reapUntil reaps children until one of them is pid.
func reapUntil(pid int) (int, error) {
	for {
		var status unix.WaitStatus
		ended, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, fmt.Errorf("wait for the daemon: %w", err)
		case ended == pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case ended == pid:
			return status.ExitStatus(), nil
		}
	}
}
