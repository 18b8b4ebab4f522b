package regress

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toworker"
)

// Made-up keys, each from another place in a home.
const (
	moveinEnvKey    = "sk-or-v1-0f3a9c1d5e7b2468ace013579bdf2468"
	moveinConfigKey = "custom-7c2e91ab55d04f6a8b13"
	moveinHeaderKey = "mcp-header-91b7e0c4d2a6"
	moveinLoginKey  = "refresh-5d1c8e2f7a904b36"
	moveinCoderKey  = "ghp_4e8a1c7f0b3d6e9a2c5f8b1d4e7a0c3f6b9d"
	moveinOwner     = 4321
)

var moveinKeys = []string{moveinEnvKey, moveinConfigKey, moveinHeaderKey, moveinLoginKey, moveinCoderKey}

// moveinHome makes a Hermes Agent home that belongs to a user.
func moveinHome(d *daemon, files map[string]string) string {
	home := d.dir + "/user/.hermes"
	for name, text := range files {
		writeFile(d.t, home+"/"+name, text)
	}
	run(d.t, exec.Command("chown", "-hR", fmt.Sprint(moveinOwner), d.dir+"/user")).ok()
	return home
}

// moveinHistory makes a database whose last row is only in its write-ahead log, as a crash leaves it.
func moveinHistory(t *testing.T, name string, rows ...string) {
	run(t, exec.Command("/usr/bin/python3", append([]string{"-c", `
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("pragma journal_mode=wal")
db.execute("create table if not exists messages(content)")
for row in sys.argv[2:]:
    db.execute("pragma wal_checkpoint(truncate)")
    db.execute("insert into messages values(?)", [row])
os._exit(0)`, name}, rows...)...)).ok()
}

const moveinReadHistory = `import os, sqlite3
print(*[r[0] for r in sqlite3.connect(os.environ["HOME"] + "/.hermes/state.db").execute("select * from messages")])`

// moveinSnapshot describes every file below dir, so that any change shows.
func moveinSnapshot(t *testing.T, dir string) string {
	var b strings.Builder
	check(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if st := profileStat(t, name); entry.Type().IsRegular() {
			fmt.Fprintf(&b, "%s %v %v %x\n", name, st.Mode, st.Ctim, sha256.Sum256([]byte(readFile(t, name))))
		} else {
			fmt.Fprintln(&b, name, st.Mode, st.Ctim)
		}
		return err
	}))
	return b.String()
}

// moveinOutcomes returns a report's outcomes by "profile what".
func moveinOutcomes(r result) map[string][]tohelper.Outcome {
	var reports []tocontrol.ImportedProfile
	r.require(json.Unmarshal([]byte(r.stdout), &reports) == nil, "not JSON")
	outcomes := map[string][]tohelper.Outcome{}
	for _, report := range reports {
		for _, item := range report.Items {
			outcomes[report.Name+" "+item.What] = append(outcomes[report.Name+" "+item.What], item.Outcome)
		}
	}
	return outcomes
}

func moveinExpect(r result, want map[string]tohelper.Outcome) {
	r.t.Helper()
	got := moveinOutcomes(r)
	for what, outcome := range want {
		r.require(slices.Contains(got[what], outcome), "%s: %q; want %q", what, got[what], outcome)
	}
}

func TestImportHome(t *testing.T) {
	d := startDaemon(t)
	api := d.internet().site("api.example.com", nil)
	home := moveinHome(d, map[string]string{
		"config.yaml": "\ufeff# my settings\r\nmodel:\r\n  provider: custom\r\n" +
			"  base_url: https://api.example.com/v1\r\n  api_key: " + moveinConfigKey + "\r\n" +
			"  # api_key: an-older-key\r\nterminal:\r\n  backend: ssh\r\n  ssh_host: box\r\n" +
			"  container_memory: 777\r\n  docker_volumes: [\"/:/host\"]\r\n" +
			"egress: {allow: [everything.example.com]}\r\naccess: {group: 100}\r\n" +
			"mcp_servers: {docs: {url: \"https://mcp.example.com/\", headers: {Authorization: Bearer " +
			moveinHeaderKey + "}}}\r\n",
		".env": "export OPENROUTER_API_KEY=" + moveinEnvKey +
			" # main\nBROWSER_SESSION_TIMEOUT=300\nODD_ONE=maybe a password\nEMPTY_KEY=\n",
		"auth.json": `{"providers": {"nous": {"refresh_token": "` + moveinLoginKey + `"}}}`,

		"SOUL.md":                                  "Be brief.",
		"memories/MEMORY.md":                       "The key is " + moveinEnvKey + ".",
		"sessions/one.json":                        `{"text": "` + moveinLoginKey + " and " + moveinCoderKey + `"}`,
		"skills/demo/SKILL.md":                     "A skill.",
		"skills/demo/.env":                         "TOKEN=unknown-to-us",
		"logs/agent.log":                           moveinEnvKey,
		"mystery.txt":                              "?",
		"profiles/coder/.env":                      "GITHUB_TOKEN=" + moveinCoderKey + "\n",
		"profiles/coder/SOUL.md":                   "Write code.",
		"pairing/slack-approved.json":              `{"U1": {"user_name": "one", "approved_at": 1.5e9}}`,
		"platforms/pairing/telegram-approved.json": `{"111": {"user_name": "two", "approved_at": 1700000000.25}}`,
		"platforms/pairing/telegram-pending.json":  `{"0123456789abcdef": {"user_id": "222"}}`,
	})
	moveinHistory(t, home+"/state.db", "old", "in-the-wal")
	moveinHistory(t, home+"/profiles/coder/state.db", "harmless", "I pasted "+moveinCoderKey)
	check(t, os.Symlink("SKILL.md", home+"/skills/demo/README.md"))
	check(t, os.Symlink("../../.env", home+"/skills/demo/notes"))
	check(t, unix.Mkfifo(home+"/sessions/pipe", 0o600))
	source, state := moveinSnapshot(t, home), moveinSnapshot(t, d.root)

	dry := d.ctl("-j", "import", "--dry-run", home).ok().neverSays(moveinKeys...)
	d.ctl("import", "-n", home).ok().says("dry run", "coder: a new profile",
		`hermesctl -p default config add egress.allow 'api.example.com,mcp.example.com,openrouter.ai'`)
	if moveinSnapshot(t, d.root) != state {
		t.Error("a dry run changed hermesd's root")
	}
	real := d.ctl("-j", "import", home).ok()
	real.require(real.stdout == dry.stdout, "the dry run said:\n%s", dry.stdout)
	moveinExpect(real, map[string]tohelper.Outcome{
		"default OPENROUTER_API_KEY": tohelper.Imported, "default MODEL_API_KEY": tohelper.Imported,
		"default state.db":         tohelper.Imported,
		"default terminal.backend": tohelper.LeftOut, "default terminal.docker_volumes": tohelper.LeftOut,
		"default egress": tohelper.LeftOut,
		"default access": tohelper.LeftOut, "default auth.json": tohelper.LeftOut,
		"default mystery.txt": tohelper.LeftOut, "default logs": tohelper.LeftOut,
		"default skills/demo/notes": tohelper.LeftOut, "default skills/demo/.env": tohelper.LeftOut,
		"default sessions/pipe":      tohelper.LeftOut,
		"default memories/MEMORY.md": tohelper.Noted, "coder state.db": tohelper.Imported,
		"coder GITHUB_TOKEN": tohelper.Imported,
	})
	if moveinSnapshot(t, home) != source {
		t.Error("the source was changed")
	}

	p, coder := profile{d, "default"}, profile{d, "coder"}
	run(t, d.hermesd("-n")).ok()
	p.ctl("config", "get", "terminal.container_memory").prints("777")
	p.ctl("config", "get", "egress.allow").prints("[]")
	p.python(moveinReadHistory).prints("old in-the-wal")
	p.sh("cd ~/.hermes; cat SOUL.md config.yaml .env; touch new sessions/one.json").ok().
		says("Be brief.", "${MODEL_API_KEY}", "BROWSER_SESSION_TIMEOUT").neverSays("ssh", "an-older-key", "ODD_ONE")
	coder.sh("cat ~/.hermes/SOUL.md; env").ok().says("Write code.", "GITHUB_TOKEN=").neverSays("OPENROUTER")
	if readFile(t, p.path("skills/demo/README.md")) != "A skill." ||
		!strings.HasPrefix(readFile(t, p.path("memories/MEMORY.md")), "The key is ***") ||
		!strings.Contains(readFile(t, p.path("config.yaml")), "# my settings") {
		t.Error("a skill, a memory or a comment did not arrive")
	}
	// Of all that hermesd has, only the profiles' .env files hold a key.
	run(t, exec.Command("sh", "-c", `grep -rlF "$1" "$0" "$2" | sort`, d.root,
		strings.Join(moveinKeys, "\n"), d.dir+"/log")).
		prints(coder.path(".env") + "\n" + p.path(".env"))

	p.set("egress.allow", "[api.example.com]").
		sh(`curl -sS -H "Authorization: Bearer $MODEL_API_KEY" https://api.example.com/v1`).ok()
	if got := api.received()[0].Header.Get("Authorization"); got != "Bearer "+moveinConfigKey {
		t.Errorf("the model's server got %q", got)
	}
	var paired toworker.Paired
	check(t, json.Unmarshal([]byte(readFile(t, p.path("pairing.json"))), &paired))
	want := "{1 [{slack U1 one 1500000000} {telegram 111 two 1700000000}]}"
	if fmt.Sprint(paired) != want || profileStat(t, p.path("pairing.json")).Uid != 0 {
		t.Errorf("the approved users are %v; want %s", paired, want)
	}
}

func TestImportAgain(t *testing.T) {
	d := startDaemon(t)
	p := profile{d, "default"}
	home := moveinHome(d, map[string]string{
		"config.yaml": "terminal: {container_memory: 777}\nmodel: {api_key: " + moveinConfigKey + "}\n",
		".env":        "OPENROUTER_API_KEY=" + moveinEnvKey,
		"SOUL.md":     "first", "sessions/a": "first", "sessions/b": "first",
		"pairing/slack-approved.json": `{"U1": {}}`,
	})
	moveinHistory(t, home+"/state.db", "one")
	d.ctl("import", home).ok()
	files := func() string {
		return readFile(t, p.path("config.yaml")) + readFile(t, p.path(".env")) +
			readFile(t, p.path("pairing.json")) + moveinSnapshot(t, p.path("home"))
	}
	before := files()
	for what, outcomes := range moveinOutcomes(d.ctl("-j", "import", home).ok()) {
		if slices.Contains(outcomes, tohelper.Imported) || slices.Contains(outcomes, tohelper.Kept) {
			t.Errorf("%s was %s the second time", what, outcomes)
		}
	}
	if files() != before {
		t.Error("a second import changed something")
	}

	// Both sides move on. What only the source changed arrives; what the profile changed stays.
	p.set("terminal.container_memory", "888").secret("OPENROUTER_API_KEY", "rotated-0123456789")
	p.sh("cd ~/.hermes; echo mine >SOUL.md; rm sessions/b; ln -s /workspace/target sessions/b").ok()
	moveinHome(d, map[string]string{
		"config.yaml": "terminal: {container_memory: 777, container_pids: 55}\n",
		"SOUL.md":     "second", "sessions/a": "second",
		"sessions/b": "second", "sessions/c": "rotated-0123456789",
		"pairing/slack-approved.json": `{"U1": {}, "U2": {}}`,
	})
	moveinHistory(t, home+"/state.db", "two")
	moveinExpect(d.ctl("-j", "import", home).ok(), map[string]tohelper.Outcome{
		"default SOUL.md": tohelper.Kept, "default sessions/b": tohelper.Kept,
		"default OPENROUTER_API_KEY": tohelper.Kept, "default terminal.container_memory": tohelper.Kept,
	})
	p.sh("cd ~/.hermes; cat SOUL.md sessions/a sessions/c; ls -A /workspace").prints("mine\nsecond******************")
	p.ctl("config", "get", "terminal").ok().says("container_memory: 888", "container_pids: 55")
	p.python(moveinReadHistory).prints("one two")
	if users := readFile(t, p.path("pairing.json")); strings.Count(users, "user_id") != 2 {
		t.Errorf("the approved users are %s", users)
	}

	// Once the sandbox has written to its database, no journal of the source's may come near it.
	p.python(`import os, sqlite3
sqlite3.connect(os.environ["HOME"] + "/.hermes/state.db",` +
		` isolation_level=None).execute("insert into messages values('mine')")`).ok()
	moveinHistory(t, home+"/state.db", "three")
	moveinExpect(d.ctl("-j", "import", home).ok(), map[string]tohelper.Outcome{"default state.db": tohelper.Kept})
	p.python(moveinReadHistory).prints("one two mine")
}

func TestImportFaults(t *testing.T) {
	d := startDaemon(t)
	writeFile(t, d.dir+"/hosts-secret", "HOST_TOKEN=the-hosts-own-secret\n")
	writeFile(t, d.dir+"/user/dotfiles/soul", "linked")
	home := moveinHome(d, map[string]string{
		"profiles/broken/config.yaml": "model: x\nterminal: [\n", "profiles/chat/SOUL.md": "x",
		"profiles/good/SOUL.md":                     "x",
		"profiles/good/pairing/slack-approved.json": "[", "profiles/thief/SOUL.md": "x",
	})
	check(t, os.Symlink("../dotfiles/soul", home+"/SOUL.md"))
	check(t, os.Symlink(d.dir+"/hosts-secret", home+"/profiles/thief/.env"))
	check(t, os.Symlink(d.dir+"/hosts-secret", home+"/state.db"))
	d.ctl("import", home).fails().says("broken: not imported", "config.yaml:2:", "the name chat is reserved",
		"thief: not imported", "another user owns", "not a list of approved users")
	profileDirsAre(d, "default", "good")
	d.ctl("exec", "sh", "-c", "cd ~/.hermes; cat SOUL.md; test ! -e state.db").prints("linked")

	d.ctl("import", "--as", "ann", home).fails()
	profileDirsAre(d, "ann", "ann-chat", "ann-good", "default", "good")
	d.ctl("import", d.dir+"/user").fails().says(".hermes in it")
	d.ctl("import", d.dir+"/user/dotfiles").fails().says("not a Hermes Agent home")
	d.ctl("import", d.root).fails().says("state directory of hermesd's")
	d.ctl("import", d.dir+"/hosts-secret").fails().says("not a directory")
	d.ctl("-p", "good", "import", home).fails().says("--as good")
}

func TestImportLongReportHidesNoLoss(t *testing.T) {
	d := startDaemon(t)
	files := map[string]string{".env": "OPENROUTER_API_KEY=" + moveinEnvKey}
	for i := range 510 {
		files[fmt.Sprint("sessions/", i)], files[fmt.Sprint("skills/", i, "/.env")] = moveinEnvKey, ""
	}
	home := moveinHome(d, files)
	writeFile(t, home+"/state.db", "SQLite format 3\x00 and no more, but "+moveinEnvKey)
	moveinExpect(d.ctl("-j", "import", "-n", home).ok(), map[string]tohelper.Outcome{
		"default state.db": tohelper.LeftOut, "default 411 more": tohelper.Noted,
	})
}

func TestImportNamesWhatWidensPolicy(t *testing.T) {
	d := startDaemon(t)
	d.ctl("config", "set", "--root", "terminal.container_memory", "512").ok()
	home := moveinHome(d, map[string]string{
		"config.yaml": "security: {allow_private_urls: 1, fake_ip_ranges: [10.0.0.0/8]}\n" +
			"terminal: {container_memory: 90000}",
	})
	moveinExpect(d.ctl("-j", "import", home).ok(), map[string]tohelper.Outcome{
		"default security.allow_private_urls": tohelper.LeftOut, "default security.fake_ip_ranges": tohelper.LeftOut,
		"default terminal.container_memory": tohelper.LeftOut,
	})
}

func TestImportLinkedHome(t *testing.T) {
	d := startDaemon(t)
	home := moveinHome(d, map[string]string{".env": "OPENROUTER_API_KEY=" + moveinEnvKey})
	check(t, os.Mkdir(d.dir+"/other", 0o755))
	check(t, os.Chown(d.dir+"/other", moveinOwner+1, 0))
	for link, to := range map[string]string{"other/.hermes": home, "other/up": d.dir + "/user", "user/own": home} {
		check(t, os.Symlink(to, d.dir+"/"+link))
	}
	d.ctl("import", "--as", "other", d.dir+"/other/.hermes").fails().says("another user owns")
	d.ctl("import", "--as", "other", d.dir+"/other/up/.hermes").fails().says("another user owns")
	d.ctl("import", "--as", "own", d.dir+"/user/own").ok()
	profileDirsAre(d, "default", "own")
}

func TestImportWorkspaceWhole(t *testing.T) {
	d := startDaemon(t)
	home := moveinHome(d, map[string]string{
		"SOUL.md": "x", "workspace/travel": "plans,", "workspace/travel-journal": "and notes",
	})
	run(t, exec.Command("sh", "-c",
		`cd "$0/workspace" && git init -q repo && ln -s /usr/bin/echo program && mkdir -p taken/empty`, home)).ok()
	p := profile{d, "default"}
	p.sh("echo mine >taken").ok()
	for range 2 {
		d.ctl("import", home).ok()
		p.sh("git -C repo status -s && touch repo/.git/refs/tags/v1 && rm repo/.git/refs/tags/v1 && " +
			"./program $(cat taken travel travel-journal)").
			prints("mine plans,and notes")
	}
}

// moveinSample returns one of Hermes Agent's example files.
func moveinSample(t testing.TB, name string) string {
	text, err := os.ReadFile("../../shared/data/hermes/" + name)
	if err != nil {
		t.Skipf("Hermes Agent's examples are absent: %v", err)
	}
	return string(text)
}

func TestImportHermesExamples(t *testing.T) {
	example := moveinSample(t, "config.yaml.example")
	d := startDaemon(t)
	home := moveinHome(d, map[string]string{"config.yaml": example, ".env": moveinSample(t, "env.example")})
	d.ctl("import", home).ok().says("openrouter.ai").neverSays("left out", "a credential")
	p := profile{d, "default"}
	if strings.Replace(readFile(t, p.path("config.yaml")), "  preset: hermes\n", "", 1) != example {
		t.Error("the example's text was changed")
	}
	run(t, d.hermesd("-n")).ok()
	p.ctl("config", "get", "terminal.timeout").prints("180")
	p.sh("cat ~/.hermes/config.yaml ~/.hermes/.env").ok().says("max_turns: 60", "BROWSER_SESSION_TIMEOUT").
		neverSays("TERMINAL_")
}

func TestImportOfAModelOnThisMachine(t *testing.T) {
	d := startDaemon(t)
	home := moveinHome(d, map[string]string{
		"config.yaml": "model: {default: qwen3, provider: custom, base_url: 'http://localhost:11434/v1'}\n",
	})
	d.ctl("import", "--as", "ann", home).ok().says("hermesctl -p ann config add egress.allow_private 127.0.0.1 ::1")
	ann := profile{d, "ann"}
	ann.ctl("config", "add", "egress.allow_private", "127.0.0.1", "::1").ok()
	ann.ctl("config", "add", "egress.allow", "localhost:11434").ok()
	d.ctl("import", "--as", "ann", home).ok().neverSays("on this machine")
}
