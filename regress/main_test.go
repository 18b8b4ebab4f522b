// Package regress tests the installed product from outside, as an administrator uses it.
//
// The tests run in network and mount namespaces of their own, with no route out. Mock
// hosts live in a second network namespace, at the far end of a veth pair.
package regress

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/cgroup"
)

var (
	// prefix is where the product is installed. With HERMESD_PREFIX set, nothing is built.
	prefix = os.Getenv("HERMESD_PREFIX")
	// testCgroup holds a cgroup for each daemon.
	testCgroup *cgroup.Group
)

// insideVar marks the copy of the test program that runs in the namespaces.
const insideVar = "_REGRESS_INSIDE"

func TestMain(m *testing.M) {
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("regress: ")
	if os.Geteuid() != 0 {
		log.Fatal("these tests need root: run sudo make test")
	}
	if signal.Ignored(unix.SIGHUP) { // as by nohup; what the tests start must not inherit that
		signal.Notify(make(chan os.Signal, 1), unix.SIGHUP)
	}
	run := installAndEnter
	if os.Getenv(insideVar) != "" {
		run = func() (int, error) { return runInside(m) }
	}
	status, err := run()
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func installAndEnter() (int, error) {
	scratch, err := os.MkdirTemp("/var/tmp", "regress")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if err := os.Chmod(scratch, 0o755); err != nil { // some tests act as other users
		return 0, err
	}
	if prefix == "" {
		prefix = filepath.Join(scratch, "prefix")
		install := exec.Command("make", "-s", "-C", "..", "install", "PREFIX="+prefix, "DESTDIR=")
		if out, err := install.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("make install: %w\n%s", err, out)
		}
		if *racing {
			if err := installRacing(); err != nil {
				return 0, err
			}
		}
	}
	cmd := exec.Command("../rc/delegated", os.Args...)
	cmd.Env = append(os.Environ(), insideVar+"=1", "HERMESD_PREFIX="+prefix, "TMPDIR="+scratch)
	cmd.Env = append(cmd.Env, "HERMES_UID_LOCK="+scratch+"/uids.lock") // no test meets the host's own daemon
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(exit.ExitCode(), 1), nil
	}
	return 0, err
}

func runInside(m *testing.M) (status int, err error) {
	if err := buildNetwork(); err != nil {
		return 0, fmt.Errorf("test network: %w", err)
	}
	own, err := cgroup.Own()
	if err != nil {
		return 0, err
	}
	if testCgroup, err = own.Claim(fmt.Sprint("regress-", os.Getpid())); err != nil {
		return 0, err
	}
	return m.Run(), own.Release(testCgroup)
}
