package regress

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

const teamFile = `templates:
  dev:
    terminal: {container_memory: 512, env: {TEAM: core}}
    egress:
      allow: [a.test, b.test]
profiles:
  ann: {template: dev}
  bob:
    template: dev
    terminal: {env: {TEAM: web}}
    egress: {allow: {add: [c.test], remove: [a.test]}}
  solo:
`

// apply writes team.yaml, and applies it.
func (d *daemon) apply(text string, options ...string) result {
	d.t.Helper()
	writeFile(d.t, d.dir+"/team.yaml", text)
	return d.ctl(slices.Concat([]string{"apply"}, options, []string{d.dir + "/team.yaml"})...)
}

func (d *daemon) profileNames() string {
	var names []string
	for _, p := range decode[toparent.Daemon](d.ctl("-j", "status").ok()).Profiles {
		names = append(names, p.Name)
	}
	return strings.Join(names, " ")
}

func (d *daemon) hasProfiles(want string) {
	d.t.Helper()
	if got := d.profileNames(); got != want {
		d.t.Fatalf("the profiles are %s, not %s", got, want)
	}
}

func TestApplyChangesOnlyWhatDiffers(t *testing.T) {
	d := startDaemon(t)
	ann, bob := profile{d, "ann"}, profile{d, "bob"}
	d.apply(teamFile, "-n").ok().says("create ann", "+ egress.allow: a.test", "dry run: 3 to create")
	d.hasProfiles("default")
	d.apply(teamFile).ok().says("3 created")
	ann.sh("echo $TEAM").prints("core")
	bob.sh("echo $TEAM").prints("web")
	bob.ctl("config", "get", "egress.allow").prints("[b.test, c.test]")

	touched := func() string {
		file := profileStat(t, ann.path("config.yaml"))
		return fmt.Sprint(file.Ino, file.Mtim, len(ann.audit("config")), d.processes("ann")["worker"].PID)
	}
	before := touched()
	applied := decode[tocontrol.Applied](d.apply(teamFile, "-j").ok())
	if applied.Changed || len(applied.Profiles) != 3 {
		t.Errorf("the same file again gives %+v", applied)
	}
	profile{d, "default"}.pipe(teamFile, "apply", "-").prints("nothing to change")
	bobsOwn := strings.Replace(teamFile, "TEAM: web", "TEAM: api", 1)
	d.apply(bobsOwn).ok().says("update bob", "~ terminal.env.TEAM: web -> api", "1 updated, 2 unchanged")
	if after := touched(); after != before {
		t.Errorf("a profile that does not differ was touched: %s, and then %s", before, after)
	}

	bob.ctl("audit", "show").says("change terminal.env.TEAM web -> api (apply)")

	// What a template loses, its profiles lose, and what people have set stays.
	ann.ctl("config", "add", "egress.allow", "mine.test").ok()
	ann.secret("OWN_TOKEN", "a value of her own", "mine.test")
	narrower := strings.NewReplacer(", b.test", "", ", env: {TEAM: core}", "").Replace(bobsOwn)
	d.apply(narrower, "--prune").ok().
		says("- egress.allow: b.test", "- terminal.env.TEAM: core", "egress.allow: mine.test (set by hand, and kept)")
	ann.sh(`echo "<$TEAM>"`).prints("<>")
	ann.ctl("why", "b.test").fails()
	bob.ctl("why", "b.test").fails()
	ann.ctl("config", "get", "egress.allow").prints("[a.test, mine.test]")
	ann.ctl("secret", "list").says("OWN_TOKEN", "mine.test")
	if records := ann.audit("config"); !strings.Contains(records[len(records)-1].Value, "remove egress.allow b.test") {
		t.Errorf("the log ends with %+v", records[len(records)-1])
	}

	ann.set("terminal.container_memory", "1024")
	if !decode[tocontrol.Applied](d.apply(narrower, "-j").ok()).Changed {
		t.Error("a declared key that was changed by hand counts as no change")
	}
	ann.ctl("config", "get", "terminal.container_memory").prints("512")
}

func TestApplyPrunesOnlyItsOwn(t *testing.T) {
	d := startDaemon(t)
	d.profile("handmade")
	person := d.profile("person")
	d.apply("owner: others\nprofiles: {theirs: {}}").ok()
	d.apply(teamFile + "  default: {template: dev}\n  person: {template: dev}\n").ok().says("adopt default, person")
	writeFile(t, person.path("person.json"), `{"version": 1}`)
	d.ctl("profile", "create", "copy", "--clone", "ann").ok()
	profile{d, "bob"}.sh("echo work >kept").ok()

	d.apply("profiles: {ann: {}}").ok().says("no longer declares", "--prune")
	for _, cutShort := range []string{"", "templates: {}\n", "profiles:\n"} {
		d.apply(cutShort, "--prune").fails().says("team.yaml:1: the file declares no profiles")
	}
	d.apply("profiles: {ann: {}}", "--prune", "-n").ok().says("delete bob, solo")
	d.hasProfiles("ann bob copy default handmade person solo theirs")
	d.apply("profiles: {ann: {}}", "--prune").ok().says("2 deleted")
	d.hasProfiles("ann copy default handmade person theirs")
	d.ctl("why", "a.test").fails()
	person.ctl("why", "a.test").fails()
	d.apply("profiles: {ann: {}}", "--prune").prints("nothing to change")

	d.apply(teamFile, "-n").ok().says("undelete bob")
	d.ctl("profile", "undelete", "bob").ok()
	profile{d, "bob"}.sh("cat kept").prints("work")
}

func TestApplyFaultChangesNothing(t *testing.T) {
	t.Parallel()
	managed := fmt.Sprintf("daemon: {uid_count: %d}\nterminal: {container_pids: 100}\n", 7*proto.BlockSize)
	d := newDaemon(t, managed).start()
	d.apply("profiles: {ann: {terminal: {timeout: 1m}}}").ok()
	d.apply(`templates:
  dev:
    egress:
      allow:
        - good.test
        - "not a host"
  unused:
    terminal: {container_cpu: lots}
profiles:
  ann: {terminal: {timeout: 2m}}
  bob: {template: dev}
  cy:
    template: dev
    terminal:
      container_pids: 5
      mounts: [/etc:/host]
    access: {group: no-such-group}
  dee: {template: dve}
  root: {templte: dev}
  Eve: {}
`).fails().says("team.yaml:6: egress.allow", "team.yaml:8: terminal.container_cpu",
		"team.yaml:15: terminal.container_pids is managed", "team.yaml:16: terminal.mounts: /etc is not below",
		"team.yaml:17: access.group", `team.yaml:18: templates has no "dve"`, "team.yaml:19: the name root is reserved",
		"did you mean template", `team.yaml:20: "Eve" is not a profile name`, "nothing is changed").
		neverSays("config.yaml")
	d.hasProfiles("ann default")
	profile{d, "ann"}.ctl("config", "get", "terminal.timeout").prints("1m")

	d.apply("profiles:\n  a:\n  b:\n  c:\n  d:\n  e:\n").fails().
		says("team.yaml:6: the uid pool has room for 4 more profiles, and the file adds 5")
	d.apply(strings.Repeat("#\n", tocontrol.MaxManifest)).fails().says("the limit of 4096 KB")
	d.hasProfiles("ann default")
	d.apply("profiles:\n  a:\n  b:\n  c:\n  d:\n").ok()
}

func TestApplyGivesEachBotOneOwner(t *testing.T) {
	d := startDaemon(t)
	const token = "123456:the-token-of-a-bot"
	file, dir := "profiles:\n  a:\n  b:\n", d.dir+"/secrets"
	writeFile(t, dir+"/a/TELEGRAM_BOT_TOKEN", token)
	writeFile(t, dir+"/b/TELEGRAM_BOT_TOKEN", token)
	d.apply(file, "--secrets", dir).fails().says("team.yaml:3: profiles a and b have the same").neverSays(token)
	d.hasProfiles("default")

	check(t, os.RemoveAll(dir+"/a"))
	d.apply(file, "--secrets", dir).ok()
	check(t, os.Rename(dir+"/b", dir+"/a"))
	d.apply(file, "--secrets", dir).ok().says("2 updated")
	if !strings.Contains(readFile(t, profile{d, "a"}.path(".env")), token) {
		t.Error("the bot has not moved")
	}

	const other = "654321:the-token-of-another"
	writeFile(t, dir+"/b/TELEGRAM_BOT_TOKEN", other)
	d.apply(file, "--secrets", dir).ok()
	writeFile(t, dir+"/a/TELEGRAM_BOT_TOKEN", other)
	writeFile(t, dir+"/b/TELEGRAM_BOT_TOKEN", token)
	d.apply(file, "--secrets", dir).fails().says("team.yaml:2: the profile exchanges bots with b")
}

func TestApplyStoresSecrets(t *testing.T) {
	d := startDaemon(t)
	ann, dir := profile{d, "ann"}, d.dir+"/secrets"
	const file = `profiles:
  ann:
    egress: {allow: [api.test]}
    credentials: {API_TOKEN: {hosts: [api.test]}}
    terminal: {env_passthrough: [API_TOKEN]}
    model: {api_key: hidden-in-a-key}
`
	writeFile(t, dir+"/ann/API_TOKEN", "first-value\r\n")
	writeFile(t, dir+"/nobody/API_TOKEN", "stray-value\n")
	d.apply(file, "--secrets", dir).ok().says("+ secret API_TOKEN", "nobody: warning: its secrets are not stored").
		neverSays("first-value", "hidden-in-a-key")
	ann.pipe("first-value\n", "secret", "set", "API_TOKEN").ok()
	ann.secret("BY_HAND", "hand-value", "api.test")
	d.apply(file, "--secrets", dir).ok().says("nothing to change")
	d.apply(file).prints("nothing to change")

	writeFile(t, dir+"/ann/API_TOKEN", "second-value")
	writeFile(t, dir+"/ann/tls.key", "x")
	writeFile(t, dir+"/ann/EMPTY", "\n")
	d.apply(file, "--secrets", dir).fails().says("ann/tls.key: a secret's name", "ann/EMPTY: the value is empty")
	check(t, os.Remove(dir+"/ann/tls.key"))
	check(t, os.Remove(dir+"/ann/EMPTY"))
	d.apply(file, "--secrets", dir, "-j").ok().says(`"op":"change","secret":"API_TOKEN"`).neverSays("-value")
	unbound := strings.Replace(file, "    credentials: {API_TOKEN: {hosts: [api.test]}}\n", "", 1)
	d.apply(unbound, "--secrets", dir).fails().says("team.yaml:2:", "API_TOKEN")
	d.apply(file, "--secrets", dir+"/unmounted").fails()
	if env := readFile(t, ann.path(".env")); !strings.Contains(env, "second-value") {
		t.Errorf(".env has %q", env)
	}

	writeFile(t, dir+"/ann.API_TOKEN", "second-value")
	d.apply(file, "--secrets", dir).fails().says("both ann/API_TOKEN and ann.API_TOKEN")
	check(t, os.RemoveAll(dir+"/ann"))
	d.apply(file, "--secrets", dir).ok().says("nothing to change")
	check(t, os.Rename(dir+"/ann.API_TOKEN", dir+"/API_TOKEN"))
	d.apply(file, "--secrets", dir).fails().says("PROFILE.NAME")
	check(t, os.Remove(dir+"/API_TOKEN"))
	d.apply(file, "--secrets", dir).ok().says("- secret API_TOKEN")
	env := readFile(t, ann.path(".env"))
	if strings.Contains(env, "API_TOKEN") || !strings.Contains(env, "hand-value") {
		t.Errorf(".env has %q", env)
	}
	for _, log := range []string{ann.path("logs/audit.jsonl"), d.root + "/logs/audit.jsonl", ann.path("applied.json")} {
		if strings.Contains(readFile(t, log), "-value") {
			t.Errorf("%s has a secret", log)
		}
	}
}

// project replaces a volume's files as the kubelet does.
func project(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version := fmt.Sprint("..", lastID.Add(1))
	for name, text := range files {
		writeFile(t, dir+"/"+version+"/"+name, text)
	}
	check(t, os.Symlink(version, dir+"/..data_tmp"))
	check(t, os.Rename(dir+"/..data_tmp", dir+"/..data"))
	for name := range files {
		top, _, _ := strings.Cut(name, "/")
		if err := os.Symlink("..data/"+top, dir+"/"+top); !os.IsExist(err) {
			check(t, err)
		}
	}
}

func TestApplyWatches(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	ann := profile{d, "ann"}
	declare := func(timeout string) {
		text := "profiles:\n  ann: {terminal: {timeout: " + timeout + "}}"
		project(t, d.dir+"/config", map[string]string{"team.yaml": text})
	}
	has := func(name, text string) func() bool {
		return func() bool {
			data, _ := os.ReadFile(name)
			return strings.Contains(string(data), text)
		}
	}
	declare("1m")
	project(t, d.dir+"/secrets", map[string]string{"ann/API_TOKEN": "first-value\n"})
	ready, log := d.dir+"/ready", d.dir+"/watch.log"
	writeFile(t, ready, "from an earlier run")
	output, err := os.Create(log)
	check(t, err)
	defer output.Close()
	watcher := exec.CommandContext(t.Context(), d.prefix+"/bin/hermesctl", "-s", d.rundir,
		"apply", "--watch", "--ready", ready, "--secrets", d.dir+"/secrets", d.dir+"/config/team.yaml")
	watcher.Stdout, watcher.Stderr = output, output
	check(t, watcher.Start())
	eventually(t, "it misses the daemon", has(log, "hermesd is not running"))
	if _, err := os.Stat(ready); err == nil {
		t.Fatal("it is ready before it has applied anything")
	}
	d.start()
	eventually(t, "it is ready", func() bool { return unix.Access(ready, unix.F_OK) == nil })
	ann.ctl("config", "get", "terminal.timeout").prints("1m")

	project(t, d.dir+"/secrets", map[string]string{"ann/API_TOKEN": "second-value\n"})
	eventually(t, "the secret is rotated", has(ann.path(".env"), "second-value"))
	declare("soon")
	eventually(t, "the fault is logged", has(log, "team.yaml:2: terminal.timeout"))
	ann.ctl("config", "get", "terminal.timeout").prints("1m")

	d.stop()
	declare("3m")
	d.start()
	eventually(t, "the file is applied after a restart", has(ann.path("config.yaml"), "3m"))
	check(t, watcher.Process.Signal(unix.SIGTERM))
	check(t, watcher.Wait())
	if has(log, "-value")() {
		t.Errorf("the log has a secret: %s", readFile(t, log))
	}
}

// fleet declares many profiles with one template, which allows a host.
func fleet(profiles int, host string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "templates:\n  dev:\n    terminal: {container_memory: 512}\n")
	fmt.Fprintf(&b, "    egress: {allow: [%s]}\nprofiles:\n", host)
	for i := range profiles {
		fmt.Fprintf(&b, "  p%d: {template: dev}\n", i)
	}
	return b.String()
}

func TestAppliesTakeTurnsAndSurviveACrash(t *testing.T) {
	d := startDaemon(t)
	const size = 40
	allows := func() map[string]int {
		counts := map[string]int{}
		for i := range size {
			counts[readFile(t, profile{d, fmt.Sprint("p", i)}.path("config.yaml"))]++
		}
		return counts
	}
	var both sync.WaitGroup
	for _, host := range []string{"one.test", "two.test"} {
		writeFile(t, d.dir+"/"+host, fleet(size, host))
		both.Go(func() {
			if out, err := d.command("apply", d.dir+"/"+host).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	both.Wait()
	if counts := allows(); len(counts) != 1 {
		t.Fatalf("two applies have mixed: %v", counts)
	}

	// Wherever it is cut short, a later file takes away all that it gave.
	writeFile(t, d.dir+"/cut", fleet(size, "cut.test"))
	cut, control := d.command("apply", d.dir+"/cut"), d.processes("")["control"].PID
	check(t, cut.Start())
	eventually(t, "it has begun", func() bool {
		return strings.Contains(readFile(t, profile{d, "p0"}.path("config.yaml")), "cut.test")
	})
	check(t, unix.Kill(control, unix.SIGKILL))
	_ = cut.Wait() // it may have finished
	eventually(t, "a new control applies", func() bool { return d.apply(fleet(size, "last.test")).status == 0 })
	for text := range allows() {
		if strings.Count(text, ".test") != 1 || !strings.Contains(text, "last.test") {
			t.Errorf("a profile has %q", text)
		}
	}
}
