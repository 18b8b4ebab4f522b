package regress

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
)

// What is done for speed must change nothing else.

func TestRootGoesStraightToARunningWorker(t *testing.T) {
	a, _ := tenantTeams(t)
	a.sh("true").ok()
	control := a.processes("")["control"].PID
	suspend(t, control)
	straight := a.sh("echo through")
	check(t, unix.Kill(control, unix.SIGCONT))
	straight.prints("through")
	tenantRun(a, tenantAnn, tenantTeamA, "exec", "true").ok()
	records := a.audit("exec")
	if !strings.Contains(records[1].Reason, "an administrator") ||
		!strings.Contains(records[2].Reason, "the profile's socket") {
		t.Errorf("the log has %+v", records)
	}
	shortcut := a.rundir + "/profiles/a" + proto.WhileRunning
	if info, err := os.Stat(shortcut); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("%v, %v", info, err)
	}
	a.ctl("profile", "stop").ok()
	if _, err := os.Stat(shortcut); err == nil {
		t.Error("a stopped profile passes for running")
	}
}

func TestAdministratorInAUserNamespaceIsNoTenant(t *testing.T) {
	a, _ := tenantTeams(t)
	a.sh("true").ok()
	ctl := a.command("exec", "true")
	cmd := exec.Command("unshare", append([]string{"--map-root-user"}, ctl.Args...)...)
	cmd.Env = ctl.Env
	run(t, as(cmd, tenantAnn, tenantAdmins, tenantTeamA)).ok()
	if record := a.audit("exec")[1]; *record.UID != tenantAnn || !strings.Contains(record.Reason, "an administrator") {
		t.Errorf("the log has %+v", record)
	}
}

func TestSandboxBuiltAheadIsNew(t *testing.T) {
	t.Parallel()
	shown := t.TempDir()
	check(t, os.Chmod(shown, 0o755))
	writeFile(t, shown+"/file", "")
	p := newDaemon(t, "daemon: {mount_roots: ["+shown+"]}").start().profile("p")
	inits := func() int { return strings.Count(p.ctl("ps").text(), " init ") }
	eventually(t, "one is built ahead", func() bool {
		p.shIn("--fresh", "ls /tmp; touch /tmp/used").prints("")
		return p.shIn("--fresh", "ls /tmp; touch /tmp/used").prints("").status == 0 && inits() > 0
	})
	for range 3 {
		p.set("terminal.mounts", "["+shown+":/shown:ro]").shIn("--fresh", "test -e /shown/file").ok()
		p.set("terminal.mounts", "[]").shIn("--fresh", "test ! -e /shown/file").ok()
	}
	eventually(t, "a change of settings ends the one that waits", func() bool {
		p.set("terminal.timeout", "100").set("terminal.timeout", "200")
		return inits() == 0
	})
}

// awaitSpare runs one command with --fresh, and returns the init of the sandbox that then waits for the next.
func (p profile) awaitSpare() (pid int) {
	p.t.Helper()
	command, _ := p.background("echo running; sleep 600", "--fresh")
	used := p.processes(p.name)["init"].PID
	check(p.t, command.Process.Kill())
	eventually(p.t, "a spare is built", func() bool {
		pid = p.processes(p.name)["init"].PID
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // ps also shows the steps of a build
		return pid != used && string(name) == "init\n"
	})
	return pid
}

func TestOneFreshCommandLeavesASpare(t *testing.T) {
	shown := t.TempDir()
	check(t, os.Chmod(shown, 0o755))
	d := newDaemon(t, "daemon: {mount_roots: ["+shown+"]}").start()
	d.debianImage("base", "sleep")
	mounts := "[" + shown + ":/shown:ro]"
	for _, p := range []profile{
		d.profile("plain", "terminal.mounts", mounts),
		d.profile("image", "terminal.mounts", mounts, "terminal.image", "base"),
	} {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/pid", p.awaitSpare())) // while open, it keeps its number
		check(t, err)
		t.Cleanup(func() { namespace.Close() })
		var spare unix.Stat_t
		check(t, unix.Fstat(int(namespace.Fd()), &spare))
		p.shIn("--fresh", "stat -L -c %i /proc/self/ns/pid").prints(fmt.Sprint(spare.Ino))
	}
}

func TestASpareLetsTheProfileGoIdle(t *testing.T) {
	p := newDaemon(t, "daemon: {idle_timeout: 1s}").start().profile("p")
	p.shIn("--fresh", "true").ok()
	eventually(t, "the profile stops", func() bool { return len(p.processes(p.name)) == 0 })
}

func TestASpareWithAMovedMountIsNotUsed(t *testing.T) {
	p := startDaemon(t).profile("p")
	p.awaitSpare()
	p.sh("mv ~/.hermes ~/moved && mkdir -p ~/.hermes/skills/planted").ok()
	p.shIn("--fresh", "test ! -e ~/.hermes/skills/planted && ! touch ~/.hermes/skills/new").ok()
}

func TestASpareThatLacksSomethingIsNotUsed(t *testing.T) {
	p := startDaemon(t).profile("p", "terminal.container_memory", "128Mi") // so /tmp belongs on the disk
	obstacle := p.path(proto.ScratchDir)
	writeFile(t, obstacle, "") // no directory can be made there, as on a full disk
	p.awaitSpare()
	check(t, os.Remove(obstacle))
	p.shIn("--fresh", "stat -c %d /tmp /workspace | uniq | wc -l").prints("1")
}

func TestNoSandboxIsBuiltAheadPastTheLimit(t *testing.T) {
	p := startDaemon(t).profile("p", "terminal.max_sandboxes", "1")
	// The name of a command's cgroup begins with the number of its sandbox.
	number := func(where string) string {
		return p.shIn(where, `sed -n 's|.*/\([0-9]*\)\.[0-9.]*$|\1|p' /proc/self/cgroup`).text()
	}
	for range 3 {
		number("--fresh")
	}
	if got := number("--task=default"); got != "4" {
		t.Errorf("the fourth sandbox that was asked for has the number %q", got)
	}
}

// TestSignalAfterAQuickCommand sends one that Go ignores unless it is caught, while output waits.
func TestSignalAfterAQuickCommand(t *testing.T) {
	p := startDaemon(t).profile("p")
	r, w, err := os.Pipe()
	check(t, err)
	defer r.Close()
	defer w.Close()
	size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	check(t, err)
	_, err = w.Write(make([]byte, size))
	check(t, err)
	for n := range 20 {
		cmd := p.command("exec", "echo")
		cmd.Stdout = w
		check(t, cmd.Start())
		eventually(t, "the command has ended", func() bool { return len(p.audit("exit")) > n })
		eventually(t, "the signal ends hermesctl", func() bool {
			_ = cmd.Process.Signal(unix.SIGUSR1)
			return !alive(cmd.Process.Pid)
		})
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(unix.SIGUSR1) {
			t.Fatal(cmd.ProcessState)
		}
	}
}

// TestCgroupIsReusedOnlyWhenEmpty would find the first command's process killed with the second.
func TestCgroupIsReusedOnlyWhenEmpty(t *testing.T) {
	p := startDaemon(t).profile("p")
	left := p.sh("setsid sleep 600 >/dev/null 2>&1 & echo $!").ok().text()
	p.ctl("exec", "--timeout", "0.2s", "sleep", "600").exits(proto.StatusTimeout)
	p.sh("kill -0 " + left + " && (true) && echo forked").prints("forked") // the cgroup of a killed one forbids that
}

func TestEgressKnowsANewAddressOfTheHost(t *testing.T) {
	d := startDaemon(t)
	n, p := d.internet(), d.profile("p", "egress.allow", "[moved.test]")
	lo, err := netlink.LinkByName("lo")
	check(t, err)
	for _, public := range []string{"11.79.0.1/32", "2a79::1/128"} { // only judged, never dialled
		addr, err := netlink.ParseAddr(public)
		check(t, err)
		n.point("moved.test", netip.MustParsePrefix(public).Addr())
		p.ctl("why", "https://moved.test").ok()
		check(t, netlink.AddrAdd(lo, addr))
		refusal := p.ctl("why", "https://moved.test")
		check(t, netlink.AddrDel(lo, addr))
		refusal.exits(1).says("an address of this host")
		p.ctl("why", "https://moved.test").ok()
	}
}
