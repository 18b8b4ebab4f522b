package regress

import (
	"net"
	"os"
	"testing"
)

func TestVersion(t *testing.T) {
	d := startDaemon(t)
	v := decode[struct{ Hermesctl, Hermesd string }](d.ctl("-j", "version"))
	if v.Hermesd == "" || v.Hermesd == "unknown" || v.Hermesctl != v.Hermesd {
		t.Errorf("the versions are %+v", v)
	}
	d.ctl("--version").prints("hermesctl " + v.Hermesctl + "\nhermesd " + v.Hermesd)
}

// The socket here hangs up on its first request, as a worker of another version does.
func TestATenantIsToldThatTheVersionsMayDiffer(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	check(t, os.MkdirAll(d.rundir+"/profiles", 0o755))
	listen := func(name string, mode os.FileMode) net.Listener {
		listener, err := net.Listen("unix", d.rundir+"/"+name)
		check(t, err)
		t.Cleanup(func() { listener.Close() })
		check(t, os.Chmod(d.rundir+"/"+name, mode))
		return listener
	}
	listen("hermesd.sock", 0o600)
	worker := listen("profiles/ann.sock", 0o666)
	go func() {
		if conn, err := worker.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1))
			conn.Close()
		}
	}()
	run(t, as(d.command("exec", "true"), 4242)).fails().says("the running hermesd is not version", "an administrator")
}
