package regress

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
)

func (p profile) shIn(option, script string) result {
	p.t.Helper()
	return p.ctl("exec", option, "--", "sh", "-c", script)
}

func TestFreshAndPersistent(t *testing.T) {
	p := startDaemon(t).profile("coder", "terminal.max_sandboxes", "2") // which leaves no room for a spare
	p.sh("touch kept /tmp/shared").ok()
	p.shIn("--fresh", "ls /workspace /tmp | xargs; touch /tmp/own; setsid sleep 600 >/dev/null 2>&1 &").
		prints("/tmp: /workspace: kept")
	p.shIn("--task=a", "ls /tmp").prints("shared") // with no image of its own, a task shares the sandbox
	inits := func() int { return strings.Count(p.ctl("ps").text(), " init ") }
	eventually(t, "the fresh sandbox is gone", func() bool { return inits() == 1 })

	p.set("terminal.container_persistent", "off", "terminal.max_sandboxes", "32")
	p.sh("ls; touch new ~/new ~/.hermes/new").prints("")
	p.sh("ls . ~ | xargs").prints(".: /home/agent:")
	p.shIn("--task=a", "touch a").ok()
	p.shIn("--task=b", "ls").prints("")
	p.shIn("--task=a", "ls").prints("a")
	p.shIn("--task=../a", "ls").exits(proto.StatusFailed).says("not a task's id")
	p.shIn("--try", "ls").exits(proto.StatusFailed).says("container_persistent")
	p.ctl("cp", p.managed, ":").fails().says("container_persistent")
	// Deeper than there are descriptors. It grows at the top, since Landlock walks all that is above a change.
	p.python("import os\nos.mkdir('0')\nfor n in range(25000): os.mkdir(str(n+1)); os.rename(str(n), f'{n+1}/d')").ok()
	p.set("terminal.container_persistent", "yes").sh("ls").prints("kept")
	eventually(t, "nothing is left of the others", func() bool {
		left, _ := os.ReadDir(p.path("layers/scratch"))
		return len(left) == 0 && inits() == 1
	})
}

func TestSandboxCap(t *testing.T) {
	p := startDaemon(t).profile("coder", "terminal.max_sandboxes", "2")
	p.sh("true").ok()
	second, _ := p.background("echo running; sleep 600", "--fresh")
	p.shIn("--fresh", "true").exits(proto.StatusFailed).says("terminal.max_sandboxes")
	p.sh("true").ok()
	check(t, second.Process.Kill())
	eventually(t, "there is room", func() bool { return p.shIn("--fresh", "true").status == 0 })
}

// TestStoppedInitIsEnded stands for a command that stops another before its exec, and init with it.
func TestStoppedInitIsEnded(t *testing.T) {
	p := startDaemon(t).profile("coder")
	init := p.children()["init"].PID
	suspend(t, init)
	p.sh("true").exits(proto.StatusFailed).says("was ended")
	eventually(t, "commands run again", func() bool { return !alive(init) && p.sh("true").status == 0 })
}

func TestKillDuringSetUp(t *testing.T) {
	p := startDaemon(t).profile("coder")
	for _, victim := range []string{"sandboxd", "worker"} {
		pid := p.children()[victim].PID
		var clients []*exec.Cmd
		for range 8 {
			cmd := p.command("exec", "--try", "true")
			check(t, cmd.Start())
			clients = append(clients, cmd)
		}
		_ = clients[0].Wait() // the others are at every stage of being built
		check(t, unix.Kill(pid, unix.SIGKILL))
		for _, cmd := range clients[1:] {
			_ = cmd.Wait()
		}
		eventually(t, "sandboxes start again", func() bool { return p.shIn("--try", "true").status == 0 })
	}
	if strings.Contains(readFile(t, "/proc/self/mountinfo"), p.dir) {
		t.Error("the host's mount table has changed")
	}
}

// TestTerminal types at a shell, through tmux as the user's terminal.
func TestTerminal(t *testing.T) {
	p := startDaemon(t).profile("coder")
	tmux := func(args ...string) string {
		t.Helper()
		return run(t, exec.Command("tmux",
			append([]string{"-f", "/dev/null", "-S", p.dir + "/tmux"}, args...)...)).text()
	}
	sees := func(text string) {
		t.Helper()
		eventually(t, "the screen has "+text, func() bool { return strings.Contains(tmux("capture-pane", "-p"), text) })
	}
	tmux("new", "-d", "-x", "100", "-y", "40",
		p.prefix+"/bin/hermesctl -s "+p.rundir+" -p coder shell; echo status $?; stty -a; sleep 600")
	defer tmux("kill-server")
	sees("agent@sandbox:/workspace$")
	tmux("send", "tty; stty size", "Enter")
	sees("/dev/pts/0\n40 100")
	tmux("resize-window", "-x", "90", "-y", "50")
	tmux("send", `until [ "$(stty size)" = "50 90" ]; do sleep 0.1; done; echo re''sized`, "Enter")
	sees("resized")
	tmux("send", `sh -c 'echo sl""eeping; exec sleep 600'`, "Enter")
	sees("sleeping")
	tmux("send", "C-z")
	sees("Stopped")
	tmux("send", "bg; kill %1; wait %1; echo ended $?", "Enter")
	sees("ended 143")
	tmux("send", `sh -c 'echo ag""ain; exec sleep 600'`, "Enter")
	sees("again")
	tmux("send", "C-c")
	tmux("send", "exit", "Enter")
	sees("status 130")
	sees(" icanon ") // the terminal is as it was

	p.pipe("typed\n", "exec", "-t", "--", "sh", "-c", "test -t 0 && cat >/dev/tty").ok().says("typed\r\ntyped")
}

func TestCopy(t *testing.T) {
	p := startDaemon(t).profile("coder")
	writeFile(t, p.dir+"/src/sub dir/ünïcode", "text\n")
	writeFile(t, p.dir+"/src/run", "#!/bin/sh\necho ran\n")
	check(t, os.Chmod(p.dir+"/src/run", 0o755))
	check(t, os.Symlink("run", p.dir+"/src/link"))
	p.ctl("cp", p.dir+"/src", ":").ok()
	p.daemon.ctl("cp", p.dir+"/src/run", "coder:/tmp/renamed").ok()
	p.sh("src/link; /tmp/renamed; stat -c %U src/run").prints("ran\nran\nagent")
	p.ctl("cp", ":src", p.dir+"/back").ok()
	run(t, exec.Command("diff", "-r", "--no-dereference", p.dir+"/src", p.dir+"/back")).prints("")
	p.ctl("cp", ":missing", p.dir+"/none").fails().says("no such file")
	p.ctl("cp", p.dir+"/src/run", ":/usr/").fails().says("read-only")
	check(t, unix.Mkfifo(p.dir+"/fifo", 0o600))
	p.ctl("cp", ":src/run", p.dir+"/fifo").fails().says("special file")
	p.ctl("cp", ":src/run", p.dir+"/src/link").fails().says("is a symlink")
	run(t, exec.Command("install", "-m", "600", "-o", "4242", "/dev/null", p.dir+"/private")).ok()
	p.ctl("cp", ":src/run", p.dir+"/private").ok()
	run(t, exec.Command("stat", "-c", "%a %u %s", p.dir+"/private")).prints("600 4242 19")
	p.ctl("cp", "a", "b").fails().says(":path")

	// Nothing that a sandbox makes gets the host to write elsewhere, or to read from itself.
	writeFile(t, p.dir+"/host/file", "the host's")
	p.sh("mkdir out; ln -s " + p.dir + "/host out/dir; ln -s " + p.dir +
		"/host/file out/file; cp /bin/true out/suid; chmod 6755 out/suid").ok()
	p.ctl("cp", ":out", p.dir).ok()
	p.sh("rm out/file; echo replaced >out/file").ok()
	p.ctl("cp", ":out", p.dir).ok()
	p.sh("rm out/dir; mkdir out/dir; echo replaced >out/dir/file").ok()
	p.ctl("cp", ":out", p.dir).fails()
	if readFile(t, p.dir+"/host/file") != "the host's" || readFile(t, p.dir+"/out/file") != "replaced\n" {
		t.Error("cp wrote through a symlink")
	}
	run(t, exec.Command("find", p.dir+"/out", "-perm", "/6000")).prints("")
	p.sh("ln -s " + p.dir + "/host/file leak").ok()
	p.ctl("cp", ":leak", p.dir+"/leak").fails()
}

func TestForward(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.background("echo served >index.html; exec python3 -u -m http.server -b 127.0.0.1 3001")
	p.sh("curl -sS localhost:3001").prints("served")
	cmd := p.command("forward", "0:3001")
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	for range 3 {
		resp, err := http.Get("http://" + strings.Fields(line)[1])
		check(t, err)
		body, _ := io.ReadAll(resp.Body)
		if resp.Body.Close(); string(body) != "served\n" {
			t.Errorf("got %q", body)
		}
	}
	if len(p.audit("forward")) != 3 {
		t.Error("the connections are not on record")
	}
	p.ctl("profile", "stop").ok()
	if !endsBadly(cmd) {
		t.Error("forward ended well with its profile gone")
	}
	p.ctl("forward", "http").fails().says("not a port")
}

func TestTry(t *testing.T) {
	d, srv := startWithMounts(t)
	p := d.profile("coder", "terminal.mounts", "["+srv+"/repo:/workspace/repo:rw]")
	p.ctl("try", "diff").prints("")
	p.sh(`echo one >edit; echo x >gone; touch same tofile; mkdir -p olddir/sub redo todir.d; ` +
		`touch olddir/sub/f redo/old; ln -s edit link; ln -s olddir linkdir`).ok()
	const snapshot = `find . -printf '%p %y %m %l\n' | sort; find . -type f | sort | xargs cat`
	const edits = `printf 'two\033[2J\n' >>edit; rm -r gone olddir redo tofile todir.d linkdir; touch same todir.d; ` +
		`mkdir -p tofile redo new/ro linkdir/sub; touch redo/new new/ro/f linkdir/sub/f
		chmod 555 new/ro; chmod 700 same; ln -sfn same link; echo tried >>repo/README`
	before := p.sh(snapshot).text()

	p.shIn("--try", edits).ok()
	p.sh(snapshot).prints(before)
	p.ctl("profile", "stop").ok()
	tried := p.shIn("--try", snapshot).text() // tries add up, and last
	p.ctl("try", "diff").ok().neverSays("\033").says(
		"modified file /workspace/edit", " one\n+two", "deleted file /workspace/olddir/sub/f",
		"deleted file /workspace/redo/old",
		"added file /workspace/new/ro/f", "mode 0700, was 0644", "modified symlink /workspace/link", "+tried")
	p.ctl("-j", "try", "diff").says(`{"path":"/workspace/gone","change":"deleted","type":"file"}`)
	p.ctl("try", "discard").ok()
	p.shIn("--try", snapshot).prints(before)

	p.shIn("--try", edits).ok()
	trying, _ := p.background("echo running; sleep 600", "--try")
	p.ctl("try", "keep").fails().says("another command")
	p.ctl("try", "discard").fails().says("another command")
	check(t, trying.Process.Kill())
	eventually(t, "the changes are kept", func() bool { return p.ctl("try", "keep").status == 0 })
	p.sh(snapshot).prints(tried)
	p.ctl("try", "diff").prints("")
	onHost(t, srv+"/repo", "stat -c %u README; tail -1 README").prints("4321\ntried")

	p.shIn("--try", "echo tried >edit; touch also").ok()
	p.sh("sleep 0.05; echo meanwhile >edit").ok()
	p.ctl("try", "keep").fails().says("/workspace/edit has also changed")
	p.sh("cat edit; ls also").says("meanwhile", "No such file")
	p.ctl("try", "keep", "--force").ok()
	p.sh("cat edit").prints("tried")

	p.shIn("--try", "touch repo/pending").ok()
	p.set("terminal.mounts", "[]").ctl("try", "keep").fails().says("/workspace/repo")
	p.ctl("try", "discard").ok()
	p.shIn("--try", "rmdir repo").ok()
	p.set("terminal.mounts", "["+srv+"/repo:/workspace/repo:rw]").ctl("try", "keep", "--force").fails().
		says("mounted there since")
	p.sh("tail -1 repo/README").prints("tried")
	p.ctl("try", "discard").ok()
	p.shIn("--try", "rm -r redo").ok()
	p.sh("sleep 0.05; mv tofile redo/").ok()
	p.ctl("try", "keep").fails().says("has also changed")
}
