package regress

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"hermesd/privsep"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosecretd"
)

// asAnn runs hermesctl as a tenant of team A's, with no -p.
func (d *daemon) asAnn(input string, args ...string) result {
	d.t.Helper()
	cmd := as(d.command(args...), tenantAnn, tenantTeamA)
	cmd.Stdin = strings.NewReader(input)
	return run(d.t, cmd)
}

// recordsAnn requires that control has recorded an action of hers.
func (p profile) recordsAnn(kind, reason string) {
	p.t.Helper()
	isHers := func(e toaudit.Entry) bool {
		return strings.HasPrefix(e.Reason, reason) && e.UID != nil && *e.UID == tenantAnn && e.Via == "worker"
	}
	if !slices.ContainsFunc(p.audit(kind), isHers) {
		p.t.Errorf("no record of hers has %q: %+v", reason, p.audit(kind))
	}
}

func TestTenantRightsStopAtItsOwnProfile(t *testing.T) {
	a, b := tenantTeams(t)
	a.set("egress.deny", "ours.test")
	b.set("egress.deny", "theirs.test").secret("THEIRS", "a-value-of-theirs", "theirs.test")
	b.sh("echo theirs").ok()

	a.asAnn("", "-j", "whoami").
		prints(fmt.Sprintf(`{"uid":%d,"role":"tenant","profile":"a","profiles":["a"]}`, tenantAnn))
	a.asAnn("", "profile", "stop").ok()
	if a.state().State != toparent.Stopped {
		t.Error("whoami or profile stop started the profile")
	}
	a.asAnn("", "exec", "echo", "ours").prints("ours")
	for command, want := range map[string]string{
		"config show": "ours.test", "config get egress.deny": "ours.test", "profile show": "ours.test",
		"secret list": "YOU MAY", "audit show --since 1h": "echo ours", "audit tail": "echo ours",
		"audit verify": "audit log OK",
	} {
		a.asAnn("", strings.Fields(command)...).ok().says(want).neverSays("theirs", "THEIRS", a.root)
	}
	a.asAnn("", "why", "https://ours.test").exits(1).says("egress.deny", "note: only an administrator can run")
	a.ctl("why", "https://ours.test").exits(1).neverSays("note:")
	a.asAnn("", "-j", "status").failsWith("denied")
	a.asAnn("", "-j", "-p", "b", "config", "show").failsWith("denied")
	a.asAnn("0123456789", "-j", "secret", "set", "UNBOUND").failsWith("denied")
	a.set("checkpoints.enabled", "false")
	a.asAnn("", "-j", "undo").fails().says(`"note":"only an administrator can run`)

	for _, command := range []string{
		"config show", "config get egress.deny", "profile show", "profile show b", "profile stop", "profile stop b",
		"secret list", "secret set THEIRS", "login THEIRS", "audit show", "audit tail", "audit verify", "monitor",
		"why https://theirs.test",
	} {
		args := strings.Fields(command)
		if !strings.HasSuffix(command, " b") {
			args = append(args, "-p", "b")
		}
		a.asAnn("a-value-of-hers", args...).fails().says("not in its access.group").neverSays("theirs")
	}
	a.asAnn("", "profile", "stop").ok().prints("")
	if a.state().State != toparent.Stopped || b.state().State != toparent.Running {
		t.Errorf("after her stop, a is %s and b is %s", a.state().State, b.state().State)
	}
	a.recordsAnn("profile", "stop")
	a.asAnn("", "profile", "show").ok().says("it was stopped")
	if _, err := privsep.Call(a.dial("profiles/default.sock"), tocontrol.OwnKeys{}); err == nil {
		t.Error("control answered the worker of a profile that has no tenants")
	}

	both := func(args ...string) result {
		return run(t, as(a.daemon.command(args...), tenantBob, tenantTeamA, tenantTeamB))
	}
	both("exec", "true").fails().says("choose one with -p: a, b")
	both("config", "show").fails().says("choose one with -p: a, b")
	both("whoami").ok().says("a, b", "none is chosen")
	run(t, as(a.daemon.command("whoami"), tenantBob)).ok().says("none", "access.group")
	tenantRun(a, tenantAdmin, tenantAdmins, "whoami").ok().says("administrator")
}

func TestTenantReadsNothingOfTheServers(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, fmt.Sprintf("daemon: {admin_group: %d}", tenantAdmins))
	d.env = append(d.env, "DAEMONS=private-expansion")
	a := d.start().profile("a", "access.group", fmt.Sprint(tenantTeamA),
		"model.default", "${DAEMONS}", "egress.deny", "['${DAEMONS}.test']", "providers.mine.api_key", "private-agents",
		"mcp_servers.one", "{command: cat, env: {PASS: private-env}, enabled: false}",
		"credentials.RUN", "{hosts: [a.test], command: {run: [sh, -c, 'echo private-stderr >&2; exit 1']}}")
	a.ctl("config", "add", "egress.deny", "more.test").ok()
	a.ctl("config", "set", "terminal.timeout", "private-slip").fails()
	a.pipe("private-value", "secret", "set", "--root", "PRIVATE_NAME").ok()
	a.secret("OWN", "private-own-value", "a.test")
	a.ctl("secret", "list").says("private-stderr")
	a.ctl("config", "show").says("private-expansion", "private-agents", "private-env")
	for _, command := range []string{"config show", "profile show", "secret list", "audit show"} {
		for _, form := range []string{"", "-j "} {
			a.asAnn("", strings.Fields(form+command)...).ok().
				neverSays("private-", "PRIVATE_NAME", a.root, "admin_group", "mount_roots")
		}
	}
	a.asAnn("", "config", "get", "model.default").says("${DAEMONS}")
	a.asAnn("", "config", "get", "providers").fails().neverSays("private-")

	socket := a.dial("profiles/a.sock")
	first, err := privsep.Call(socket, tocontrol.OwnLog{})
	check(t, err)
	defer first.Lines.Close()
	if !privsep.Sealed(first.Lines) {
		t.Error("a tenant was given the log itself")
	}
	first.Next.Offset = 40
	if _, err := privsep.Call(socket, tocontrol.OwnLog{LogCursor: first.Next}); err == nil {
		t.Error("the log was read from the middle of a record")
	}
}

func TestTenantFollowsItsLog(t *testing.T) {
	a, _ := tenantTeams(t)
	long := strings.Repeat("x", 60<<10)
	const commands = 20 // which fill more than one copy
	for range commands {
		a.ctl("exec", "true", long).ok()
	}
	a.ctl("audit", "rotate").ok()
	a.ctl("exec", "true", long).ok()
	if n := strings.Count(a.asAnn("", "-j", "audit", "show").ok().stdout, `"kind":"exec"`); n != commands+1 {
		t.Errorf("she sees %d commands", n)
	}

	monitor := as(a.daemon.command("monitor"), tenantAnn, tenantTeamA)
	out, err := os.Create(t.TempDir() + "/out")
	check(t, err)
	defer out.Close()
	monitor.Stdout = out
	check(t, monitor.Start())
	shown := func(text string) int { return strings.Count(readFile(t, out.Name()), text) }
	eventually(t, "monitor has begun", func() bool {
		a.ctl("exec", "echo", "first").ok()
		return shown("echo first") > 0
	})
	a.ctl("exec", "echo", "second").ok()
	a.ctl("audit", "rotate").ok()
	a.ctl("exec", "echo", "third").ok()
	eventually(t, "monitor follows the rotation", func() bool { return shown("echo third") > 0 })
	a.set("access.group", fmt.Sprint(tenantTeamB))
	if !endsBadly(monitor) || shown("echo second") != 1 || shown("xxx") != 0 {
		t.Errorf("monitor ended with %v, and showed %.2000s", monitor.ProcessState, readFile(t, out.Name()))
	}
}

func TestTenantSetsOnlyWhatIsBound(t *testing.T) {
	p, api := secretSetUp(t, func(http.ResponseWriter, *http.Request) {})
	p.set("access.group", fmt.Sprint(tenantTeamA))
	const value = "her-own-${ADMINS}-value"
	p.secret("ADMINS", "an-administrators-value")
	p.asAnn(value, "secret", "set", "MINE").fails().
		says("ask an administrator to run: hermesctl -p coder secret bind MINE")
	p.ctl("secret", "bind", "MINE").fails().says("give its hosts")
	p.ctl("secret", "bind", "MINE", secretHost).ok()
	p.ctl("secret", "list").ok().says("MINE", "from nowhere", secretHost)
	listed := decode[[]tosecretd.Secret](p.asAnn("", "-j", "secret", "list"))
	if len(listed) != 2 || listed[0].TenantMay != "" || listed[1].TenantMay != "set" {
		t.Errorf("she is shown %+v", listed)
	}
	p.asAnn(value+"\n", "secret", "set", "MINE").ok()
	secretArrives(p, api, "MINE", value)
	p.recordsAnn("secret", "set")
	p.holdsNone(value)
	p.sh("curl -s http://unlisted.test/ --proxy $http_proxy; curl -s -H 'Host: unlisted.test' https://" + secretHost).
		says("note: only an administrator can run hermesctl config add")

	writeFile(t, p.path(".env"), readFile(t, p.path(".env"))+"PART=old\nTELEGRAM_ALLOWED_USERS=${PART}\n")
	hosts := "hosts: [" + secretHost + "]"
	p.set("terminal.env_passthrough", "[PASSED]", "credentials", strings.ReplaceAll(`{
		PART: {@}, TELEGRAM_BOT_TOKEN: {@}, DISCORD_ALLOWED_USERS: {@}, MODAL_TOKEN_ID: {@}, INPUT: {@},
		EXPOSED: {@, expose: true}, SHARED: {@, from: root}, GH_TOKEN: {header: X-Token}, MINE: {@},
		FETCHED: {@, command: {run: [echo, fetched], env: [INPUT]}},
		CAL: {@, oauth: {issuer: 'https://auth.test', client_id: app}}, CAL_REFRESH_TOKEN: {@}}`, "@", hosts))
	before := readFile(t, p.path(".env")) + readFile(t, p.path("config.yaml"))
	for name, says := range map[string]string{
		"ADMINS": "has bound", "PASSED": "has bound", "GITHUB_TOKEN": "has bound", "GH_TOKEN": "has bound",
		"TELEGRAM_BOT_TOKEN": "a bot", "DISCORD_ALLOWED_USERS": "a bot", "MODAL_TOKEN_ID": "a backend",
		"INPUT": "fetch other", "CAL_REFRESH_TOKEN": "fetch other", "CAL": "login CAL", "EXPOSED": "exposed",
		"SHARED": "does not come from", "FETCHED": "does not come from", "PART": "is made from PART",
	} {
		p.asAnn("1234567890", "secret", "set", name).fails().says(says)
	}
	r, w, err := os.Pipe()
	check(t, err)
	defer w.Close()
	_, err = privsep.Call(p.dial("profiles/coder.sock"), tocontrol.OwnSetSecret{Name: "MINE", Value: r})
	if err == nil || !strings.Contains(err.Error(), "sealed") {
		t.Errorf("a value in a pipe: %v", err)
	}
	if readFile(t, p.path(".env"))+readFile(t, p.path("config.yaml")) != before {
		t.Error("a refusal changed the files")
	}
	p.recordsAnn("secret", "set: another value")
	p.ctl("secret", "bind", "AWS_SECRET_ACCESS_KEY", secretHost).ok()
	p.asAnn("AKIAIOSFODNN7EXAMPLE", "secret", "set", "AWS_ACCESS_KEY_ID").ok()
	p.ctl("secret", "bind", "DEPLOY_KEY", "git.test:22").ok()
	key := egressShell(p.daemon, `ssh-keygen -q -t ed25519 -N '' -f id; cat id`).ok().stdout
	p.asAnn(key, "secret", "set", "DEPLOY_KEY").ok().says("no key of git.test:22 is pinned", "only an administrator")
	p.ctl("secret", "bind", "GITHUB_TOKEN").ok()
	p.asAnn("a-token-of-hers", "secret", "set", "GITHUB_TOKEN").ok().says("api.github.com", "only an administrator")
}

func TestTenantLogsIn(t *testing.T) {
	p, server := loginSetUp(t)
	p.set("access.group", fmt.Sprint(tenantTeamA),
		"credentials.OPEN", "{expose: true, oauth: {issuer: '"+authIssuer+"', client_id: app}}")
	p.asAnn("", "login", "OPEN").fails().says("exposed")
	p.asAnn("", "secret", "list").says("hermesctl -p coder login CAL")
	p.asAnn("", "login", "CAL").ok().says("WXYZ-1234", "coder is logged in").showsNone(server.secrets()...)
	secretUse(p, "CAL").ok()
	p.recordsAnn("secret", "logged in")

	// A login does not outlast her access.
	login := as(p.command("login", "--paste", "CAL"), tenantAnn, tenantTeamA)
	_, err := login.StdinPipe()
	check(t, err)
	out, err := login.StdoutPipe()
	check(t, err)
	check(t, login.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	check(t, err)
	p.set("access.group", fmt.Sprint(tenantTeamB))
	_, _ = io.Copy(io.Discard, out)
	if !endsBadly(login) {
		t.Error("her login went on")
	}
	eventually(t, "the login has ended", func() bool {
		return strings.Contains(p.ctl("audit", "show").stdout, "it was interrupted")
	})
}
