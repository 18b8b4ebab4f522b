package regress

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

func TestStartOnDemandAndStopWhenIdle(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, "daemon: {idle_timeout: 300ms}\n").start().profile("coder")
	if got := p.processes(p.name); len(got) > 0 {
		t.Fatalf("a new profile has the processes %v", got)
	}
	// Neither a client nor what it left running is idle.
	p.sh(`sleep 1; (sleep 1; echo finished >file) >/dev/null 2>&1 &`).ok()
	eventually(t, "the profile has stopped", func() bool { return p.state().State == toparent.Stopped })
	if got := p.processes(p.name); len(got) > 0 {
		t.Fatalf("a stopped profile has the processes %v", got)
	}
	p.sh("cat file").prints("finished")
}

func TestClientsRaceIdleStop(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, "daemon: {idle_timeout: 5ms}\n").start().profile("coder", "access.group", "4242")
	for i := range 20 {
		p.sh("true").ok()
		run(t, as(p.command("exec", "true"), 4242)).ok()
		run(t, exec.Command("sleep", fmt.Sprintf("0.%03d", i)))
	}
}

func TestRestartEachChild(t *testing.T) {
	d := startDaemon(t)
	p, neighbour := d.profile("coder"), d.profile("writer")
	neighbour.background("echo running; sleep 600")
	neighbours := d.processes("writer")
	for _, role := range []string{"worker", "secretd", "egressd", "sandboxd", "init", "audit", "control", "board"} {
		old := p.children()[role].PID
		check(t, unix.Kill(old, unix.SIGKILL))
		if role != "init" { // which is made when it is needed
			eventually(t, role+" is back unasked", func() bool {
				if d.ctl("status").status != 0 {
					return false
				}
				now := max(d.processes("")[role].PID, d.processes(p.name)[role].PID)
				return now != 0 && now != old
			})
		}
		eventually(t, "commands run after the end of "+role, func() bool { return p.sh("true").status == 0 })
	}
	if got := p.state().Restarts; got != 4 {
		t.Errorf("status counts %d restarts", got)
	}
	if now := d.processes("writer"); now["init"].PID != neighbours["init"].PID {
		t.Error("another profile's sandbox was restarted")
	}
	neighbour.sh("true").ok()
	p.ctl("audit", "verify").ok()
	for _, delay := range []string{"50ms", "100ms"} {
		if !strings.Contains(d.log(), "restarting the profile in "+delay) {
			t.Errorf("no back-off of %s in the log", delay)
		}
	}
}

func TestStopOutranksARestartOnItsWay(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh("true").ok()
	audit, worker := p.processes("")["audit"].PID, p.processes(p.name)["worker"].PID
	suspend(t, audit) // so that the stop holds the profile while it waits for its record
	stop := p.command("profile", "stop")
	check(t, stop.Start())
	time.Sleep(500 * time.Millisecond)
	_ = unix.Kill(worker, unix.SIGKILL)
	time.Sleep(500 * time.Millisecond) // past the back-off
	check(t, unix.Kill(audit, unix.SIGCONT))
	check(t, stop.Wait())
	p.set("terminal.timeout", "100") // which queues behind the restart
	if got := p.state().State; got != toparent.Stopped {
		t.Errorf("the profile is %s", got)
	}
	p.sh("true").ok()
}

func TestNothingRunsUnrecorded(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh("true").ok()
	log := p.path("logs/audit.jsonl")
	check(t, os.Rename(log, log+".aside"))
	check(t, os.Mkdir(log, 0o700))
	p.ctl("audit", "verify").fails() // which makes audit open it again
	p.sh("touch ran").exits(proto.StatusFailed).says("audit log cannot be written")
	p.ctl("config", "set", "terminal.timeout", "5").fails().says("audit log cannot be written")
	check(t, os.Remove(log))
	check(t, os.Rename(log+".aside", log))
	p.sh("ls").prints("")
	p.ctl("config", "get", "terminal.timeout").prints("0")
	p.ctl("audit", "verify").ok()
}

func TestAuditVerifyFindsTampering(t *testing.T) {
	d := startDaemon(t)
	for name, c := range map[string]struct{ sed, says string }{
		"edited":    {"3s/exec/exeq/", "line 3: it was edited"},
		"removed":   {"3d", "line 3: "},
		"reordered": {"2{h;d};3G", "line 2: "},
		"first":     {"1d", "line 1: "},
		"last":      {"$d", "the last were removed"},
	} {
		p := d.profile(name)
		for range 3 {
			p.sh("true").ok()
		}
		p.ctl("audit", "verify").ok()
		run(t, exec.Command("sed", "-i", c.sed, p.path("logs/audit.jsonl"))).ok()
		p.ctl("audit", "verify").exits(1).says(c.says)
		p.sh("true").ok() // later records must not cover it up
		p.ctl("audit", "verify").exits(1)
	}
	d.stop()
	d.start().ctl("-p", "last", "audit", "verify").exits(1)
}

func TestHangupReloads(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	p.sh("true").ok()
	writeFile(t, p.path("config.yaml"), "terminal:\n  timeout: 0.2\n")
	check(t, d.cmd.Process.Signal(unix.SIGHUP))
	eventually(t, "the timeout is in force", func() bool { return p.sh("sleep 1").status == proto.StatusTimeout })

	writeFile(t, p.path("config.yaml"), "terminal:\n  timeout: soon\n")
	check(t, d.cmd.Process.Signal(unix.SIGHUP))
	eventually(t, "the fault is logged", func() bool {
		return strings.Contains(d.log(), "config.yaml:2: terminal.timeout")
	})
	p.sh("sleep 600").exits(proto.StatusTimeout)
	p.ctl("profile", "stop").ok()
	r := p.sh("touch ran").exits(proto.StatusFailed).says("config.yaml:2: terminal.timeout")
	r.require(strings.Count(r.stderr, "\n") == 1, "want one line")
}

func TestTerminateEndsEverything(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	client, out := p.background("echo running; sleep 600")
	children := p.children()
	d.stop()
	for role, child := range children {
		if alive(child.PID) {
			t.Errorf("%s outlived the parent", role)
		}
	}
	said, _ := io.ReadAll(out)
	if _ = client.Wait(); client.ProcessState.ExitCode() != proto.StatusFailed || len(said) == 0 {
		t.Errorf("the client: %v, %q", client.ProcessState, said)
	}
	if _, err := os.Stat(d.rundir + "/hermesd.sock"); err == nil {
		t.Error("the socket is left behind")
	}
	d.start() // so that the clean-up is checked
}

func TestSecondInstanceIsRefused(t *testing.T) {
	d := startDaemon(t)
	for _, args := range [][]string{{"-d"}, {"-d", "-s", d.dir + "/other"}, {"-d", "-r", d.dir + "/other-root"}} {
		run(t, d.hermesd(args...)).exits(1).says("already running", "stop it first")
	}
	run(t, d.hermesd("-n")).prints("configuration OK").says("the state directory: " + d.root).neverSays("not checked")
	d.ctl("exec", "true").ok()
}

func TestCheckChangesNothing(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	run(t, d.hermesd("-n")).prints("configuration OK").
		says("checked: the managed file: "+d.managed+"\n",
			"not checked: the state directory: "+d.root+" does not exist")
	check(t, os.Mkdir(d.dir+"/empty", 0o755))
	run(t, d.hermesd("-n", "-r", d.dir+"/empty")).prints("configuration OK").says("/empty is empty")
	writeFile(t, d.managed, "egress:\n  alow: [a.test]\n")
	for _, flag := range []string{"-n", "-d"} {
		r := run(t, d.hermesd(flag)).exits(1).says(d.managed+":2:", "egress.allow")
		r.require(strings.Count(r.stderr, "\n") == 1, "want one line")
	}
	if _, err := os.Stat(d.root); err == nil {
		t.Error("it made the root")
	}
}

// withoutCall runs a command under a seccomp filter that fails one system call with an errno.
const withoutCall = `
import ctypes, os, struct, sys
code = struct.pack("HBBI" * 4, 0x20, 0, 0, 0,  0x15, 0, 1, int(sys.argv[1]),  ` +
	`6, 0, 0, 0x50000 | int(sys.argv[2]),  6, 0, 0, 0x7fff0000)
code = ctypes.create_string_buffer(code)
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code))) == 0
os.execvp(sys.argv[3], sys.argv[3:])`

// TestMissingMechanism takes each away, as an older or stricter kernel would.
func TestMissingMechanism(t *testing.T) {
	t.Parallel()
	refuses := func(r result, cause string) {
		r.exits(1).says(cause).require(strings.Count(r.stderr, "\n") == 1, "want one line")
	}
	for _, c := range []struct {
		call  uint32
		errno unix.Errno
		cause string
	}{
		{unix.SYS_LANDLOCK_CREATE_RULESET, unix.EOPNOTSUPP, "no Landlock"},
		{unix.SYS_LANDLOCK_RESTRICT_SELF, unix.EPERM, "landlock"},
		{unix.SYS_SECCOMP, unix.EINVAL, "seccomp"},
		{unix.SYS_OPEN_TREE, unix.ENOSYS, "open_tree"},
		{unix.SYS_PIVOT_ROOT, unix.EINVAL, "pivot_root"},
		{unix.SYS_UNSHARE, unix.EINVAL, "cgroup namespace"},
	} {
		cmd := newDaemon(t, "").hermesd("-d")
		cmd.Path = "/usr/bin/python3"
		cmd.Args = append([]string{"python3", "-c", withoutCall, fmt.Sprint(c.call), fmt.Sprint(int(c.errno))},
			cmd.Args...)
		refuses(run(t, cmd), c.cause)
	}

	d := newDaemon(t, "")
	hermesd := fmt.Sprintf("exec %s/sbin/hermesd -d -f %s -r %s -s %s", d.prefix, d.managed, d.root, d.rundir)
	refuses(run(t, exec.Command("unshare", "-m", "sh", "-c", "umount -l /sys/fs/cgroup && "+hermesd)),
		"cgroup controller")
	refuses(run(t, exec.Command("unshare",
		"-Urm", "sh", "-c", "echo 0 >/proc/sys/user/max_user_namespaces && "+hermesd)), "namespaces")
	refuses(run(t, as(exec.Command("sh", "-c", hermesd), 4242)), "need root")
}

func TestGarbageEndsOnlyItsSender(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	before := p.children()
	frame := func(size uint32, name, body string) []byte {
		header := binary.LittleEndian.AppendUint32(nil, size)
		header = append(append(header, 1, 0, 0, 0), make([]byte, 8)...)
		return append(append(header, 1, byte(len(name))), name+body...)
	}
	for _, socket := range []string{"/hermesd.sock", "/profiles/coder.sock"} {
		for _, data := range [][]byte{
			[]byte("GET / HTTP/1.1\r\nHost: x\r\n\r\n"), frame(1<<31, "Exec", ""),
			frame(2, "Commit", "{}"), frame(1, "Exec", "{"),
		} {
			conn, err := net.Dial("unix", d.rundir+socket)
			check(t, err)
			_, err = conn.Write(data)
			check(t, err)
			if answer, _ := io.ReadAll(conn); len(answer) > 0 {
				t.Errorf("%s answers %q with %q", socket, data, answer)
			}
			conn.Close()
		}
	}
	for role, now := range p.children() {
		if now.PID != before[role].PID {
			t.Errorf("%s was restarted", role)
		}
	}
}

func TestSettingsAreLoggedWithoutSecrets(t *testing.T) {
	p := startDaemon(t).profile("coder", "egress.proxy", "http://user:s3cret@proxy.test:3128",
		"model.api_key", "s3cret", "terminal", "{sudo_password: s3cret}")
	p.ctl("config", "set", "egress.proxy", "socks5://user:s3cret@proxy.test").fails().neverSays("s3cret")
	p.ctl("audit", "show").says("egress.proxy ***@proxy.test:3128", "model.api_key").neverSays("s3cret")
}
