package regress

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hermesd/regress/models"
	"hermesd/regress/platforms"
)

const (
	introPage  = "../man/hermesd-intro.7"
	introKey   = "sk-ant-api03-made-up-7d41c09be2a85f63"
	introToken = "ghp_madeUp51c07e9d2b4a86f3"
	introTask  = "Write hello into hello.txt"
)

// TestIntroduction types every example of hermesd-intro(7), in the page's order.
func TestIntroduction(t *testing.T) {
	t.Parallel()
	r := &introReader{typist: newTypist(withTeamAccounts(newDaemon(t, "")))}
	recipes := map[string]func([]example){
		"A CONFINED AGENT IN FIVE COMMANDS": r.fiveCommands,
		"Look inside":                       r.lookInside,
		"A DEVELOPER'S SANDBOX":             r.developer,
		"A TEAM":                            r.team,
		"What a tenant does":                r.tenant,
		"A CHAT BOT":                        r.bot,
		"CAPS":                              r.caps,
		"BACKUP":                            r.backup,
	}
	for _, section := range regexp.MustCompile(`(?m)^\.S[hs] `).Split(readFile(t, introPage), -1) {
		heading, _, _ := strings.Cut(section, "\n")
		examples := manualExamples(t, section)
		if recipe := recipes[heading]; recipe != nil {
			recipe(examples)
			delete(recipes, heading)
		} else if examples != nil {
			t.Errorf("nothing checks the examples of %s", heading)
		}
	}
	for heading := range recipes {
		t.Errorf("the page has no section %s", heading)
	}
}

func TestIntroductionListsEveryPage(t *testing.T) {
	_, guide, _ := strings.Cut(readFile(t, introPage), ".Sh GUIDE TO THE MANUALS\n")
	pages, err := filepath.Glob("../man/*.[578]")
	check(t, err)
	for _, page := range pages {
		entry := ".It Xr " + strings.Replace(filepath.Base(page), ".", " ", 1) + "\n"
		if page != introPage && !strings.Contains(guide, entry) {
			t.Errorf("the guide lacks %s", page)
		}
	}
	if n := strings.Count(guide, ".It Xr "); n != len(pages)-1 {
		t.Errorf("the guide has %d entries for %d other pages", n, len(pages)-1)
	}
}

// manualExamples returns the examples in the displays of some mdoc text.
func manualExamples(t testing.TB, text string) (examples []example) {
	escapes := strings.NewReplacer(`\&`, "", `\e`, `\`)
	for _, display := range regexp.MustCompile(`(?ms)^\.Bd .*?\n(.*?)^\.Ed$`).FindAllStringSubmatch(text, -1) {
		examples = append(examples, parseTranscript(t, escapes.Replace(display[1]))...)
	}
	return examples
}

// withTeamAccounts gives the daemon an /etc/group that has ann and bob.
func withTeamAccounts(d *daemon) *daemon {
	writeFile(d.t, d.dir+"/group", fmt.Sprintf("root:x:0:\nann:x:%d:\nbob:x:%d:\n", tenantAnn, tenantBob))
	d.wrapper = []string{"unshare", "-m", "sh", "-ec", `mount --bind "$0" /etc/group; exec "$@"`, d.dir + "/group"}
	return d
}

// An introReader has a method for each section. It sets up what the section takes for granted,
// follows the examples, and checks their effect.
type introReader struct {
	*typist
}

func (r *introReader) in(name string) profile { return profile{r.daemon, name} }

func (r *introReader) fiveCommands(examples []example) {
	// The package manager alone is stood in for: the product is installed already. ./hosts has the real package.
	if len(examples) != 5 || examples[0] != (example{user: "#", command: "apt install ./hermesd_*.deb"}) {
		r.t.Fatalf("want five commands, of which the first installs the package: %q", examples)
	}
	r.start()

	obj, err := filepath.Abs("../obj")
	check(r.t, err)
	mirror := startNpmMirror(r.t)
	mirror.publishTree(obj+"/agents", "@agentclientprotocol/claude-agent-acp")
	mirror.publishTree(obj+"/agents", "@anthropic-ai/claude-agent-sdk-"+npmPlatform)
	r.vars = []string{
		"npm_config_registry=" + mirror.url, "npm_config_globalconfig=/dev/null",
		"PATH=" + r.prefix + "/bin:" + obj + "/node22/bin:/usr/bin",
	}
	r.input = map[string]string{"ANTHROPIC_API_KEY": introKey + "\n", "GITHUB_TOKEN": introToken + "\n"}
	r.internet().site(claudeCode.host, obligingModel())
	r.follow(examples[1:]...)
	mirror.change(func() { clear(mirror.files) })
	r.in("default").sh("cat hello.txt").prints("hello")
	r.in("default").holdsNowhere(introKey)
}

// obligingModel understands the page's one task.
func obligingModel() http.HandlerFunc {
	model := &models.Mock{Key: introKey}
	const call = `\ncall terminal {\"command\":\"echo hello >hello.txt\"}\n`
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(introTask), []byte(call))))
		model.ServeHTTP(w, r)
	}
}

// publishTree publishes the package that Node would find from dir, and all that the package needs.
func (m *npmMirror) publishTree(dir, name string) {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir + "/node_modules/" + name); err == nil {
			m.publishDirectory(dir + "/node_modules/" + name)
			return
		}
	}
}

func (m *npmMirror) publishDirectory(dir string) {
	text := []byte(readFile(m.t, dir+"/package.json"))
	var own struct {
		Name, Version                  string
		Dependencies, PeerDependencies map[string]string
	}
	check(m.t, json.Unmarshal(text, &own))
	if m.versions[own.Name][own.Version] != nil {
		return
	}
	var manifest map[string]any
	check(m.t, json.Unmarshal(text, &manifest))
	packed, err := exec.Command("tar", "-cf", "-", "-C", dir, "--exclude", "./node_modules",
		"--transform", `s,^\.,package,S`, ".").Output()
	check(m.t, err)
	m.publishTarball(manifest, packed)
	for _, needs := range []map[string]string{own.Dependencies, own.PeerDependencies} {
		for name := range needs {
			m.publishTree(dir, name)
		}
	}
}

func (r *introReader) lookInside(examples []example) {
	elsewhere := r.internet().site("example.org", nil)
	r.follow(examples...)
	if got := elsewhere.received(); len(got) != 0 {
		r.t.Errorf("the refused host got %d requests", len(got))
	}
	r.in("default").sh("test ! -e hello.txt").ok()
}

func (r *introReader) developer(examples []example) {
	egressShell(r.daemon, `git init -q -b main app; cd app; echo private >README.md; git add .
		git -c user.name=a -c user.email=a@acme.test commit -qm first
		git clone -q --bare . ../repos/acme/app.git`).ok()
	forge := &privateForge{token: introToken, git: &cgi.Handler{
		Path: egressShell(r.daemon, "git --exec-path").text() + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + r.dir + "/repos", "GIT_HTTP_EXPORT_ALL=1"},
	}}
	r.internet().site("github.com", forge.serve)
	r.input["app"] = "echo edited >>README.md\n" // into the shell
	r.follow(examples...)
	if got := readFile(r.t, r.home+"/README.md"); got != "private\nedited\n" {
		r.t.Errorf("the copy has %q", got)
	}
	r.in("dev").ctl("config", "get", "egress.allow").ok().says("github", "pypi")
	r.in("dev").holdsNowhere(introToken)
}

func (r *introReader) team(examples []example) {
	r.follow(examples...)
	r.hasProfiles("ann bob default dev")
	run(r.t, as(r.command("exec", "true"), tenantBob)).ok()
	r.in("bob").ctl("config", "get", "agent.preset").ok().says("claude")
}

func (r *introReader) tenant(examples []example) {
	if slices.ContainsFunc(examples, func(e example) bool { return e.user != "ann$" }) {
		r.t.Error("a tenant's recipe needs someone else")
	}
	r.users = map[string]uint32{"ann$": tenantAnn}
	r.follow(examples...)
	ann := r.in("ann")
	ann.sh("cat app/README.md hello.txt").prints("private\nhello")
	ann.recordsAnn("secret", "set")
	ann.holdsNowhere(introToken)
	r.in("bob").sh("ls; printenv GITHUB_TOKEN; true").prints("")
}

func (r *introReader) bot(examples []example) {
	b, env := r.in("default").serveBot(platforms.Telegram())
	name, token, _ := strings.Cut(env[0], "=")
	r.input[name] = token + "\n"
	for _, e := range examples {
		if strings.HasSuffix(e.command, " CODE") {
			r.ctl("secret", "list").ok().says(name) // or no bot would ever answer
			e.command = strings.TrimSuffix(e.command, "CODE") + b.asks(b.User, "hello", `code is (\w{8})`)
		}
		r.follow(e)
	}
	r.ctl("pairing", "list").ok().says(b.User)
	b.Say(platforms.Message{From: b.User, Text: introTask})
	eventually(r.t, "the agent answers in the chat", func() bool {
		return strings.Contains(strings.Join(b.repliesIn(b.User), "\n"), "the tools said")
	})
	r.in("default").sh("cat hello.txt").prints("hello")
}

func (r *introReader) caps(examples []example) {
	r.follow(examples...)
	r.in("bob").ctl("usage").ok().says("$20.00")
	r.in("ann").ctl("usage").ok().says("$50.00").neverSays("$20.00")
	r.in("dev").sh(showLimits).ok().says("1073741824 100000 ")
}

func (r *introReader) backup(examples []example) {
	r.ctl("agent", "remove", "claude").ok() // its 400 MB would only slow the test
	r.follow(examples...)
	r.stop() // a bot has one owner
	restored := withTeamAccounts(newDaemon(r.t, ""))
	restored.guarded = true
	run(r.t, restored.hermesd("-R", r.dir+"/backups/hermesd")).ok()
	run(r.t, as(restored.start().command("exec", "cat", "hello.txt"), tenantAnn)).prints("hello")
}
