package service

import (
	"fmt"
	"io"
	"log"
	"log/syslog"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// PIDFile is the name, in the directory of the sockets, of a detached daemon's pid file.
const PIDFile = "hermesd.pid"

// detachedVar marks the copy of hermesd that Detach started.
const detachedVar = "_HERMESD_DETACHED"

// Detached reports whether this process was started by Detach.
func Detached() bool { return os.Getenv(detachedVar) != "" }

// Waiting lists the process, if any, that waits in Detach for this one.
func Waiting() []int {
	if ppid := os.Getppid(); Detached() && os.Getenv(detachedVar) == fmt.Sprint(ppid) {
		return []int{ppid}
	}
	return nil
}

// Detach starts this program again in the background, since Go cannot fork. It shows what
// that copy says while it starts, and returns when the copy is ready or has failed.
func Detach() (ready bool, err error) {
	self, err := os.Executable()
	if err != nil {
		return false, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), fmt.Sprint(detachedVar, "=", os.Getpid()))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	answer, err := cmd.StdoutPipe()
	if err != nil {
		return false, err
	}
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return false, err
	}
	word, err := io.ReadAll(answer)
	return len(word) > 0, err
}

// finishDetach writes the pid file, moves the log to syslog, and ends the wait in Detach.
func finishDetach(rundir string) error {
	name := rundir + "/" + PIDFile
	if err := os.WriteFile(name, fmt.Appendln(nil, os.Getpid()), 0o644); err != nil {
		return err
	}
	if err := os.Chmod(name, 0o644); err != nil { // whatever the umask, anyone may ask for the status
		return err
	}
	null, err := unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(null)
	if w, err := syslog.New(syslog.LOG_DAEMON|syslog.LOG_INFO, "hermesd"); err != nil {
		log.Printf("no log will be kept: %v", err)
	} else {
		LogTo(w)
		log.SetPrefix("")
	}
	fmt.Println("ready")
	if err := unix.Dup3(null, unix.Stderr, 0); err != nil {
		return fmt.Errorf("let go of standard error: %w", err)
	}
	if err := unix.Dup3(null, unix.Stdout, 0); err != nil { // last, since it ends the wait
		return fmt.Errorf("let go of standard output: %w", err)
	}
	return nil
}
