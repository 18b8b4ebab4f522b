package regress

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// Users and groups that have no account.
const (
	tenantAnn, tenantBob, tenantAdmin      = 41001, 41002, 41003
	tenantTeamA, tenantTeamB, tenantAdmins = 42001, 42002, 42003
)

func tenantTeams(t *testing.T) (a, b profile) {
	t.Parallel()
	d := newDaemon(t, fmt.Sprintf("daemon: {admin_group: %d}", tenantAdmins)).start()
	return d.profile("a", "access.group", fmt.Sprint(tenantTeamA)),
		d.profile("b", "access.group", fmt.Sprint(tenantTeamB))
}

func tenantRun(p profile, uid, group uint32, args ...string) result {
	p.t.Helper()
	return run(p.t, as(p.command(args...), uid, group))
}

func TestTenantUsesOnlyItsOwnProfile(t *testing.T) {
	a, b := tenantTeams(t)
	b.sh("echo private >file").ok()
	// This also wakes a.
	tenantRun(a, tenantAnn, tenantTeamA, "exec", "sh", "-c", "echo hello >file; ls -A; cat file").prints("file\nhello")
	if records := a.audit("exec"); len(records) != 1 || *records[0].UID != tenantAnn {
		t.Errorf("the log has %+v", records)
	}
	tenantRun(b, tenantBob, tenantTeamB, "exec", "cat", "file").prints("private")
	tenantRun(b, tenantAnn, tenantTeamA, "exec", "cat", "file").exits(proto.StatusFailed).
		says("access.group").neverSays("private")
	tenantRun(profile{a.daemon, "default"}, tenantAnn, tenantTeamA, "exec", "true").fails().says("access.group")
	tenantRun(profile{a.daemon, "../hermesd"}, tenantAnn, tenantTeamA, "exec", "true").fails().
		says("not a profile name")
	for _, name := range []string{
		a.path("config.yaml"), a.path(".env"), a.path("workspace/file"), b.path("workspace/file"),
	} {
		run(t, as(exec.Command("cat", name), tenantAnn, tenantTeamA)).fails().says("Permission denied")
	}

	bin := a.dir + "/bin"
	run(t, exec.Command("install", "-d", "-o", fmt.Sprint(tenantAnn), bin)).ok()
	tenantRun(a, tenantAnn, tenantTeamA, "profile", "alias", "--dir", bin).ok()
	run(t, as(exec.Command(bin+"/a", "exec", "cat", "file"), tenantAnn, tenantTeamA)).prints("hello")
}

func TestTenantCannotWidenPolicy(t *testing.T) {
	a, _ := tenantTeams(t)
	before := readFile(t, a.path("config.yaml"))
	for _, command := range []string{
		"config set egress.allow example.com", "config unset access.group", "config show --root",
		"secret list --root", "secret list --refresh", "secret bind KEY example.com", "secret set KEY --host a.test",
		"secret set --root KEY", "secret load /dev/null", "audit rotate", "audit verify --root", "monitor -a",
		"secret delete KEY", "reload", "status",
		"profile create c", "profile delete b", "profile export b", "profile restore /dev/null",
		"audit show --root", "audit tail --root", "-p default import /usr",
	} {
		tenantRun(a, tenantAnn, tenantTeamA, strings.Fields(command)...).fails().says("daemon.admin_group")
	}
	// Its socket takes none of an administrator's messages, even from root.
	socket := a.dial("profiles/a.sock")
	_, err := privsep.Call(socket, tocontrol.SetKey{Profile: "a", Key: "egress.allow", Value: "example.com"})
	if err == nil {
		t.Error("a profile's socket took SetKey")
	}
	eventually(t, "the attempt is in the log", func() bool { return len(a.audit("client")) == 1 })
	// Nor is the agent's own configuration any of hermesd's.
	tenantRun(a, tenantAnn, tenantTeamA, "exec",
		"sh", "-c", "mkdir -p ~/.hermes; echo 'egress: {allow: [example.com]}' >~/.hermes/config.yaml").ok()
	a.ctl("reload").ok()
	a.ctl("config", "get", "egress.allow").prints("[]")
	if readFile(t, a.path("config.yaml")) != before {
		t.Error("the configuration changed")
	}

	tenantRun(a, tenantAdmin, tenantAdmins, "config", "set", "egress.allow", "example.com").ok()
	if records := a.audit("config"); *records[len(records)-1].UID != tenantAdmin {
		t.Error("the log does not name the administrator")
	}
}

func TestTenantLosesAccessAtOnce(t *testing.T) {
	a, _ := tenantTeams(t)
	running := as(a.command("exec", "sleep", "600"), tenantAnn, tenantTeamA)
	check(t, running.Start())
	eventually(t, "the command runs", func() bool { return len(a.audit("exec")) == 1 })
	a.set("access.group", fmt.Sprint(tenantTeamB))
	if !endsBadly(running) {
		t.Error("the former tenant's command ran to its end")
	}
	tenantRun(a, tenantAnn, tenantTeamA, "exec", "true").fails().says("access.group")
	a.stop()
	a.start()
	tenantRun(a, tenantBob, tenantTeamB, "exec", "true").ok()

	// A new profile of the same name is not open to the old one's group.
	a.ctl("profile", "delete", "a").ok()
	a.ctl("profile", "create", "a").ok()
	tenantRun(a, tenantBob, tenantTeamB, "exec", "true").fails().says("access.group")

	a.set("access.group", fmt.Sprint(tenantTeamA))
	writeFile(t, a.path("config.yaml"), readFile(t, a.path("config.yaml"))+"terminal: {timeout: never}\n")
	tenantRun(a, tenantAnn, tenantTeamA, "exec", "true").exits(proto.StatusFailed).
		says("cannot start", "terminal.timeout")
}
