package regress

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
)

const codexPackage = "@agentclientprotocol/codex-acp"

// printVersion is a program that prints its package's version for each line of its input, and at its end.
const printVersion = `const show = () => console.log(require("fs").readFileSync(__dirname + "/version", "utf8"))
	process.stdin.on("data", show).on("end", show)`

// agentInstall returns an agent install that has none of this machine's settings for npm, and only those of env.
func (d *daemon) agentInstall(env []string, args ...string) *exec.Cmd {
	cmd := d.command(append([]string{"agent", "install"}, args...)...)
	cmd.Dir = d.dir
	cmd.Env = append([]string{
		"HERMES_RUNDIR=" + d.rundir, "HOME=" + d.dir + "/home", "PATH=/usr/bin", "npm_config_globalconfig=/dev/null",
	}, env...)
	return cmd
}

func (d *daemon) installFrom(m *npmMirror, args ...string) result {
	d.t.Helper()
	return run(d.t, d.agentInstall([]string{"npm_config_registry=" + m.url}, args...))
}

// agentVersions counts the versions in the store, installed or not.
func (d *daemon) agentVersions() int {
	versions, _ := filepath.Glob(d.root + "/agents/versions/*")
	return len(versions)
}

func TestAgentInstallUpgradeAndRemove(t *testing.T) {
	d := startDaemon(t)
	m := startNpmMirror(t)
	m.publishScript("opencode-ai", "1.0.0", "opencode", printVersion)
	m.publishScript("opencode-ai", "2.0.0", "opencode", printVersion)
	coder := d.profile("coder")
	narrow := d.profile("narrow", "terminal.env.PATH", "/usr/bin")
	for _, p := range []profile{coder, narrow} {
		p.sh("sleep 1000 >/dev/null 2>&1 & echo $! >/tmp/pid").ok()
	}
	d.ctl("-j", "agent", "list").prints("[]")

	d.installFrom(m, "opencode@1.0.0").ok().says("installed opencode: opencode-ai@1.0.0")
	for _, p := range []profile{coder, narrow, d.profile("later")} {
		p.ctl("exec", "opencode").prints("1.0.0")
	}
	narrow.sh("kill -0 $(cat /tmp/pid)").ok()
	coder.sh("touch " + proto.AgentsBin + "/x").fails().says("Read-only")
	coder.sh("echo x >>" + proto.AgentsBin + "/opencode").fails()

	running := coder.command("exec", "opencode")
	in, err := running.StdinPipe()
	check(t, err)
	out, err := running.StdoutPipe()
	check(t, err)
	check(t, running.Start())
	lines := bufio.NewReader(out)
	requireOld := func() {
		t.Helper()
		fmt.Fprintln(in)
		if line, _ := lines.ReadString('\n'); line != "1.0.0\n" {
			t.Fatalf("the agent that runs reads %q", line)
		}
	}
	requireOld()
	d.installFrom(m, "-q", "opencode").ok().neverSays("fetching")
	requireOld()
	coder.sh("kill -0 $(cat /tmp/pid) && opencode").prints("2.0.0")
	listed := d.ctl("-j", "agent", "list")
	agents := decode[[]tohelper.Agent](listed)
	listed.require(len(agents) == 1 && agents[0].Packages[0].Version == "2.0.0", "want the new version alone")
	d.ctl("agent", "list").ok().says("opencode-ai@2.0.0")
	coder.sh(`mkdir -p ~/.local/bin; echo 'echo own' >~/.local/bin/opencode; chmod +x ~/.local/bin/*; opencode`).
		prints("own")

	d.ctl("agent", "remove", "opencode").ok()
	d.ctl("agent", "remove", "opencode").fails().says("agent list")
	narrow.ctl("exec", "opencode").exits(proto.StatusNotFound)
	requireOld()
	check(t, in.Close())
	_, _ = io.Copy(io.Discard, lines)
	check(t, running.Wait())
	d.installFrom(m, "opencode@9").fails().says("opencode-ai@9") // which also sweeps
	if n := d.agentVersions(); n != 0 {
		t.Errorf("%d versions remain", n)
	}
	log := readFile(t, d.root+"/logs/audit.jsonl")
	for _, want := range []string{`"reason":"fetch from http://127.0.0.1:`, "opencode-ai@2.0.0", `"reason":"remove"`} {
		if !strings.Contains(log, want) {
			t.Errorf("the audit log lacks %s", want)
		}
	}
}

func TestAgentInstallFromPrivateMirror(t *testing.T) {
	d := startDaemon(t)
	const token = "mirror-Zq81xv0Tk"
	mirror := newNpmMirror(t)
	mirror.login = "Bearer " + token
	mirror.tarballs = "https://files.test/files/"
	net := d.internet()
	addr := newAddress(privateRange)
	net.siteAt(addr, "npm.test", mirror.ServeHTTP)
	net.point("npm.test", addr)
	files := net.site("files.test", mirror.serveTarball)
	d.ctl("config", "unset", "--root", "egress.ca_file").ok()

	// Its script puts the native program in place, and reports all that it can see and reach.
	native := "opencode-" + npmPlatform
	mirror.publish("opencode-ai", "1.0.0",
		`"bin": {"opencode": "run"}, "scripts": {"postinstall": "sh setup"},
		"optionalDependencies": {"`+native+`": "1"}`,
		"run", "#!/bin/false\n",
		"setup", `ln -sf $PWD/../`+native+`/native run
			{ env; cat /proc/*/cmdline; } >../`+native+`/seen 2>&1
			curl -skm 60 https://files.test/direct; curl -skm 60 -x 127.0.0.1:812 https://files.test/direct; true`)
	install := func(env ...string) result {
		t.Helper()
		env = append(env, "SUDO_USER=someone", "SUDO_HOME="+d.dir+"/someone")
		return run(t, d.agentInstall(env, "opencode")).neverSays(token)
	}
	npmrc := "registry = https://npm.test/repo/npm ; the company's\n//npm.test/repo/:_authToken=${TOKEN}\n"
	writeFile(t, d.dir+"/someone/.npmrc", npmrc)
	install().fails().says("--preserve-env=TOKEN")
	install("TOKEN="+token).fails().says("npm.test", "NODE_EXTRA_CA_CERTS")
	writeFile(t, d.dir+"/someone/.npmrc", npmrc+"cafile="+net.caFile)
	install("TOKEN="+token+"-old").fails().says("npm.test answers 401", "npm login")
	install("TOKEN=" + token).fails().says("needs " + native)
	mirror.publish(native, "1.0.0", "", "native", "#!/bin/sh\ncat $(dirname $(realpath $0))/seen")
	install("TOKEN=" + token).ok()

	d.profile("coder").ctl("exec", "opencode").ok().says("npm_config_registry").neverSays(token, "npm.test")
	run(t, exec.Command("grep", "-rsl", token, d.root, d.dir+"/log")).exits(1)
	for _, r := range files.received() {
		if r.Header.Get("Authorization") != "" || r.URL.Path == "/direct" {
			t.Errorf("the tarballs' host got %s with %v", r.URL, r.Header)
		}
	}
}

func TestAgentInstallByScopeAndProxy(t *testing.T) {
	d := startDaemon(t)
	m := newNpmMirror(t)
	m.login = "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:pass"))
	m.tarballs = "http://npm.test:4873/files/"
	m.publishScript("@google/gemini-cli", "1.0.0", "gemini", printVersion)
	proxy := httptest.NewServer(m) // no name server knows the mirror
	t.Cleanup(proxy.Close)
	writeFile(t, d.dir+"/home/.npmrc", "registry=http://127.0.0.1:1/\n@google:registry=http://127.0.0.1:1/\n"+
		"proxy="+proxy.URL+"\n"+
		"//npm.test:4873/repo/npm/:username=ann\n//npm.test:4873/repo/npm/:_password=\"cGFzcw==\"\n")
	writeFile(t, d.dir+"/package.json", "{}")
	writeFile(t, d.dir+"/.npmrc", "@google:registry=http://npm.test:4873/repo/npm/\n")
	node := fakeNode(t, d.dir+"/node", "/usr/bin/node", "22.1.0")
	run(t, d.agentInstall(nil, "--node", node, "gemini")).ok().says("http://npm.test:4873")
	d.profile("coder").ctl("exec", "gemini").prints("1.0.0")
}

// fakeNodeScript is the Node at a path under another version, which it also puts in FAKE_NODE.
func fakeNodeScript(path, version string) string {
	return `#!/bin/sh
		case $1 in --version) echo v` + version + `; exit;; -p) echo ` + version + ` $0; exit;; esac
		FAKE_NODE=` + version + ` exec ` + path + ` "$@"`
}

func fakeNode(t testing.TB, prefix, path, version string) string {
	writeFile(t, prefix+"/bin/node", fakeNodeScript(path, version))
	check(t, os.Chmod(prefix+"/bin/node", 0o755))
	return prefix
}

func TestAgentInstallProvidesNode(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	// In a mount namespace of the daemon's own, the host has Node 18 and no other.
	const hidden = "/usr/local/hidden"
	d.wrapper = []string{
		"unshare", "-m", "sh", "-ec", `mount -t tmpfs none /usr/local; touch ` + hidden + `
		mount --bind /usr/bin/node ` + hidden + `; mount --bind $0/bin/node /usr/bin/node; exec "$@"`,
		fakeNode(t, d.dir+"/old", hidden, "18.19.0"),
	}
	coder := d.start().profile("coder")
	m := startNpmMirror(t)
	m.publishScript(codexPackage, "1.0.0", "codex-acp", `console.log(process.env.FAKE_NODE)`)
	install := func(path string, args ...string) result {
		t.Helper()
		env := []string{"npm_config_registry=" + m.url, "PATH=" + path}
		return run(t, d.agentInstall(env, append(args, "codex")...))
	}
	m.publish("node-"+npmPlatform, "22.10.0", "", "bin/node", fakeNodeScript(hidden, "22.10.0")) // a stranger's
	install(d.dir+"/old/bin").fails().says("needs Node 22", "18.19.0", "--node")
	install("", "--node", d.dir+"/old").fails().says("needs Node 22", "18.19.0")

	coder.set("terminal.env.PATH", "~/bin:$PATH")
	install("").ok().says("warning", "Node 22")
	coder.ctl("exec", "codex-acp").fails().says("needs Node 22", "18.19.0", "--node")
	coder.pipe(fakeNodeScript(hidden, "23.0.0"),
		"exec", "sh", "-c", "mkdir ~/bin; cat >~/bin/node; chmod +x ~/bin/*").ok()
	coder.sh("codex-acp; rm ~/bin/node").prints("23.0.0")

	install(fakeNode(t, d.dir+"/nvm", hidden, "24.1.0") + "/bin").ok().says("copied " + d.dir + "/nvm/bin/node")
	check(t, os.RemoveAll(d.dir+"/nvm"))
	coder.sh("codex-acp; node --version").prints("24.1.0\nv18.19.0")
	d.ctl("agent", "list").ok().says("24.1.0 (its own)")
}

func TestAgentInstallFailuresKeepTheOld(t *testing.T) {
	d := startDaemon(t)
	m := startNpmMirror(t)
	m.publish("opencode-ai", "1.0.0", `"bin": {"opencode": "run"}`, "run", "#!/bin/sh\necho old")
	d.installFrom(m, "opencode").ok()
	d.debianImage("small", "")
	inImage := d.profile("coder", "terminal.image", "small")
	inImage.sh("opencode; touch "+proto.AgentsBin+"/x").fails().says("old", "Read-only")

	for name, want := range map[string]string{
		"nobody": "claude, codex", "hermes": "npm does not have", "opencode@": "one version",
		"opencode@file:/usr": "not a version", "gemini": "404 Not Found for",
	} {
		d.installFrom(m, name).fails().says(want)
	}
	tenant := as(d.agentInstall([]string{"npm_config_registry=" + m.url}, "opencode"), 4242)
	run(t, tenant).fails().says("admin_group")
	m.publish("opencode-ai", "1.1.0",
		`"bin": {"opencode": "run"}, "scripts": {"install": "echo broken; false"}`, "run", "")
	d.installFrom(m, "opencode").fails().says("broken")
	m.publish("opencode-ai", "1.2.0", `"bin": {"opencode": "run", "node": "run"}`, "run", "")
	d.installFrom(m, "opencode").fails().says(`a program called "node"`)

	m.publish("opencode-ai", "2.0.0", `"bin": {"opencode": "run"}`, "run", "#!/bin/sh\necho new")
	stall := make(chan struct{}, 10)
	m.change(func() { m.stall = stall })
	killed := d.agentInstall([]string{"npm_config_registry=" + m.url}, "opencode")
	check(t, killed.Start())
	eventually(t, "the tarball is asked for", func() bool { return len(stall) > 0 })
	check(t, killed.Process.Kill())
	_ = killed.Wait()
	m.change(func() { m.stall = nil })

	d.installFrom(m, "opencode@1.1.0").fails().says("broken") // it waits for the killed one to be cleared away
	inImage.ctl("exec", "opencode").prints("old")
	if n := d.agentVersions(); n != 1 {
		t.Errorf("the store has %d versions", n)
	}
}
