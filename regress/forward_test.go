package regress

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// fetchScript takes an address family, a port, and whether to wait for the answer.
const fetchScript = `
import socket, sys
family, host = (socket.AF_INET, "127.0.0.1") if sys.argv[1] == "4" else (socket.AF_INET6, "::ffff:127.0.0.1")
s = socket.socket(family)
s.connect((host, int(sys.argv[2])))
s.sendall(b"GET / HTTP/1.0\r\n\r\n")
if sys.argv[3] == "wait":
    s.shutdown(socket.SHUT_WR)
    print(s.makefile().read())
`

// A forwarding is a hermesctl forward that runs.
type forwarding struct {
	t         testing.TB
	pid       int
	port, log string
}

func startForward(t testing.TB, cmd *exec.Cmd, sudoUID string) forwarding {
	t.Helper()
	log, err := os.Create(t.TempDir() + "/log")
	check(t, err)
	defer log.Close()
	cmd.Stderr, cmd.Env = log, append(cmd.Env, "SUDO_UID="+sudoUID)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	_, port, _ := strings.Cut(strings.Fields(line)[1], ":")
	return forwarding{t, cmd.Process.Pid, port, log.Name()}
}

func (f forwarding) fetch(uid uint32, family, wait string) result {
	f.t.Helper()
	return run(f.t, as(exec.Command("/usr/bin/python3", "-c", fetchScript, family, f.port, wait), uid))
}

func (f forwarding) admits(want map[uint32]bool) {
	f.t.Helper()
	for uid, admitted := range want {
		for _, family := range []string{"4", "6"} {
			r := f.fetch(uid, family, "wait")
			r.require(strings.Contains(r.stdout, "served") == admitted, "uid %d: want admitted to be %v", uid, admitted)
		}
	}
}

func (f forwarding) reports(text string) {
	f.t.Helper()
	eventually(f.t, "forward says "+text, func() bool { return strings.Contains(readFile(f.t, f.log), text) })
}

func TestForwardAdmitsOnlyCaller(t *testing.T) {
	const tenant, stranger, group = 5001, 5002, 6001
	p := startDaemon(t).profile("coder", "access.group", "6001")
	p.background("echo served >index.html; exec python3 -u -m http.server -b 127.0.0.1 3001")

	// SUDO_UID is anyone's to set, so only root is believed.
	f := startForward(t, as(p.command("forward", "0:3001"), tenant, group), "5002")
	f.admits(map[uint32]bool{tenant: true, 0: true, stranger: false})
	f.reports("uid 5002")
	f.reports("hermesctl -p coder forward --public 0:3001")

	// The kernel reports a socket that was closed as root's.
	passed := len(p.audit("forward"))
	suspend(t, f.pid)
	f.fetch(stranger, "4", "leave").ok()
	check(t, unix.Kill(f.pid, unix.SIGCONT))
	f.reports("unknown user")
	if len(p.audit("forward")) != passed {
		t.Error("a connection that was already closed got in")
	}

	underSudo := startForward(t, p.command("forward", "0:3001"), "5001")
	underSudo.admits(map[uint32]bool{tenant: true, 0: true, stranger: false})
	startForward(t, p.command("forward", "--public", "0:3001"), "").admits(map[uint32]bool{stranger: true})
}
