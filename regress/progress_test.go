package regress

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const eraseLine = "\r\x1b[K"

// showsProgress starts hermesctl on a pty, whatever terminal the tests have.
func (p profile) showsProgress(t *testing.T, args ...string) (*chatTerminal, *exec.Cmd) {
	return onPty(t, withEnv(p.command(args...), "TERM=xterm"))
}

func withEnv(cmd *exec.Cmd, variable string) *exec.Cmd {
	cmd.Env = append(cmd.Env, variable)
	return cmd
}

// fifo returns a named pipe and its writing end, with which a test decides how long reading takes.
func fifo(t *testing.T) (string, *os.File) {
	name := filepath.Join(t.TempDir(), "image.tar")
	check(t, unix.Mkfifo(name, 0o600))
	w, err := os.OpenFile(name, os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { w.Close() })
	return name, w
}

func TestProgressIsOnlyForATerminal(t *testing.T) {
	p := startDaemon(t).profile("a")
	archive := importTar(t, importFile("file", "text"))
	var writers []*os.File
	source := func() string {
		name, w := fifo(t)
		_, err := w.WriteString(archive[:512])
		check(t, err)
		writers = append(writers, w)
		return name
	}
	var piped strings.Builder
	toPipe := withEnv(p.command("image", "import", "piped", source()), "TERM=xterm")
	toPipe.Stderr = &piped
	check(t, toPipe.Start())
	quiet, quietCmd := p.showsProgress(t, "image", "import", "-q", "quiet", source())
	asJSON, jsonCmd := p.showsProgress(t, "-j", "image", "import", "json", source())
	shown, shownCmd := p.showsProgress(t, "image", "import", "shown", source())

	shown.press("", ": 1 KB (", "s)", "s)", "s)", "s)") // by when the others could have shown theirs
	for _, w := range writers {
		_, err := w.WriteString(archive[512:])
		check(t, err)
		eventually(t, "the pipe is read", func() bool {
			unread, _ := unix.IoctlGetInt(int(w.Fd()), unix.TIOCINQ)
			return unread == 0
		})
		w.Close()
	}
	for _, cmd := range []*exec.Cmd{toPipe, quietCmd, jsonCmd, shownCmd} {
		check(t, cmd.Wait())
	}
	shown.press("", eraseLine+"shown  ")
	for start, c := range map[string]*chatTerminal{"quiet  ": quiet, `{"name":"json"`: asJSON} {
		eventually(t, "the result is all that is shown", func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return strings.HasPrefix(string(c.unread), start)
		})
	}
	if text := withoutRaceNotice(piped.String()); text != "" {
		t.Errorf("a pipe gets %q", text)
	}
}

func TestLongWorkShowsProgress(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("a")
	dir := t.TempDir()
	writeFile(t, dir+"/skill/SKILL.md", "---\nname: demo\ndescription: A demonstration.\n---\nSay hello.\n")
	writeFile(t, dir+"/home/config.yaml", "terminal:\n  timeout: 99\n")
	d.profile("b").ctl("profile", "export", "-o", dir+"/b.tar").ok()
	control := d.processes("")["control"].PID

	// Each waits for control, so it is long work for as long as the test likes.
	for _, c := range []struct{ command, during, after string }{
		{"profile export -o DIR/a.tar", "exporting a", ""},
		{"profile restore DIR/b.tar restored", "restoring: 100% of", ""},
		{"profile create --clone b cloned", "cloning b", ""},
		{"import --as moved DIR/home", "importing", "moved: a new profile"},
		{"audit verify", "verifying the audit log", "audit log OK"},
		{"skills install DIR/skill", "scanning the skill", "installed demo"},
		{"profile create --clone nobody c", "cloning nobody", "hermesctl: no profile named nobody"},
		{"backup DIR/backup", "backing up", dir + "/backup holds"},
		{"-p cloned checkpoint create", "the checkpoints of cloned", ""},
	} {
		suspend(t, control)
		screen, cmd := p.showsProgress(t, strings.Fields(strings.ReplaceAll(c.command, "DIR", dir))...)
		screen.press("", c.during)
		check(t, unix.Kill(control, unix.SIGCONT))
		_ = cmd.Wait() // what it prints tells
		screen.press("", eraseLine+c.after)
	}

	p.scripted().ctl("chat", "--detach", "-q", "sh touch /workspace/began\nsleep 600").ok()
	p.sh("until [ -e began ]; do sleep 0.05; done").ok()
	screen, cmd := p.showsProgress(t, "drain")
	screen.press("", "turns: 1 left")
	p.ctl("kill", "--all").ok()
	check(t, cmd.Wait())
	screen.press("", eraseLine+"drained:")
}
