package main

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// otherDaemon tells its version and admits to a profile. It hangs up on any other request.
func otherDaemon(t *testing.T, version string) (rundir string) {
	rundir = t.TempDir()
	listener, err := privsep.Listen(rundir + "/hermesd.sock")
	if err != nil {
		t.Fatal(err)
	}
	fd := privsep.Fd(listener)
	if err := unix.SetNonblock(fd, false); err != nil {
		t.Fatal(err)
	}
	serve := func(conn *os.File, table privsep.Table) { _ = privsep.NewChan(conn, "hermesctl", "").Serve(table) }
	table := privsep.Table{
		privsep.On(func(toparent.Status) (toparent.Daemon, error) { return toparent.Daemon{Version: version}, nil }),
		privsep.On(func(m tocontrol.Attach) (proto.OK, error) {
			go serve(m.Channel, nil)
			return proto.OK{}, nil
		}),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			conn, err := privsep.Accept(listener)
			if err != nil {
				return
			}
			go serve(conn, table)
		}
	}()
	t.Cleanup(func() {
		_ = unix.Shutdown(fd, unix.SHUT_RDWR)
		<-done
		listener.Close()
	})
	return rundir
}

func TestAHangUpNamesAnotherVersion(t *testing.T) {
	const differ = "the versions differ: hermesctl is 1.2.3, and the running hermesd is 1.0.0"
	older := otherDaemon(t, "1.0.0")
	for _, line := range []string{"drain", "exec true", "cron list", "doctor"} {
		got := hermesctl(t, "-s "+older+" "+line)
		said := got.stdout + got.stderr
		if got.status == 0 || !strings.Contains(said, differ) || !strings.Contains(said, "restart hermesd") {
			t.Errorf("%s gives %+v", line, got)
		}
	}
	same := otherDaemon(t, "1.2.3")
	for line, want := range map[string]string{"drain": "hermesd is not running\n", "exec true": "or has failed\n"} {
		if got := hermesctl(t, "-s "+same+" "+line); !strings.HasSuffix(got.stderr, want) {
			t.Errorf("with the same version, %s gives %+v", line, got)
		}
	}
}
