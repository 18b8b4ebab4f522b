package regress

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// A profile that does not answer must hold up no other. A call to it takes 30 seconds to fail,
// after which the profile is restarted, so these tests see that it is still there when they end.

// stick suspends one of the profile's children, and returns a check that nobody has waited it out.
func (p profile) stick(role string) (stillStuck func()) {
	p.sh("true").ok()
	pid := p.processes(p.name)[role].PID
	suspend(p.t, pid)
	return func() {
		p.t.Helper()
		if !alive(pid) {
			p.t.Fatalf("the others waited until %s's %s was given up", p.name, role)
		}
		check(p.t, unix.Kill(pid, unix.SIGCONT))
	}
}

func TestStuckProfileDelaysNoOthersAudit(t *testing.T) {
	d := startDaemon(t)
	var others []profile
	for _, name := range strings.Fields("a b c d e f") {
		others = append(others, d.profile(name))
		others[len(others)-1].sh("true").ok()
	}
	stillStuck := d.profile("stuck").stick("egressd")
	d.kill("audit", 0)
	for _, p := range others {
		eventually(t, p.name+" has audit again", func() bool { return p.sh("true").status == 0 })
	}
	stillStuck()
}

func TestStuckProfileDelaysNoOthersCron(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder", "cron.min_interval", "1")
	p.ctl("cron", "add", "every 1s", "--command", "echo >> ticks").ok()
	stillStuck := d.profile("stuck").stick("worker")
	reload := d.command("reload")
	check(t, reload.Start())
	before := len(p.workspaceFile("ticks"))
	eventually(t, "the job goes on", func() bool { return len(p.workspaceFile("ticks")) > before+2 })
	stillStuck()
	check(t, reload.Wait())
}
