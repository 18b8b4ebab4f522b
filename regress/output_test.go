package regress

import (
	"bytes"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// lateWriter prints its output from a process that outlives the command.
const lateWriter = `exec > >(sleep 1; cat); echo hi`

func TestLateOutputArrives(t *testing.T) {
	p := startDaemon(t).profile("coder")
	for _, options := range [][]string{nil, {"--fresh"}, {"--try"}} {
		args := append(append([]string{"exec"}, options...), "--", "bash", "-c", lateWriter)
		p.ctl(args...).prints("hi").neverSays("hermesctl")
	}
	p.ctl("try", "keep").ok() // the try's sandbox has ended with hermesctl
	p.terminal(lateWriter).prints("hi")
}

// daemonScript leaves a process that holds the command's output, and writes to it when it is told to.
const daemonScript = `(until [ -e go ]; do sleep 0.05; done; seq 100000 && ` +
	`seq 100000 >&2 && touch survived) & echo started`

func TestDaemonOutlivesItsOutput(t *testing.T) {
	d := startDaemon(t)
	ways := map[string]func(p profile) result{
		"client": func(p profile) result { return p.sh(daemonScript) },
		"tool":   func(p profile) result { return p.terminal(daemonScript) },
	}
	for name, start := range ways {
		p := d.profile(name)
		start(p).ok().says("started", "its later output is dropped")
		p.sh("touch go").ok()
		eventually(t, "the daemon has written", func() bool { return p.sh("test -e survived").status == 0 })
	}
}

func TestChattyDaemonDoesNotHangTheCaller(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh("true").ok() // or the making of the sandbox would count towards the time
	p.ctl("exec", "--timeout", "5", "--", "sh", "-c", "while sleep 0.1; do echo more; done &").ok().
		says("more", "is dropped")
}

// mergedOutput runs cmd with one pipe for both of its output streams.
func mergedOutput(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	check(t, cmd.Run())
	return output.String()
}

// keepsOrder checks that lines written to the two streams in turn arrive so.
func (p profile) keepsOrder(t testing.TB) {
	t.Helper()
	var want strings.Builder
	for i := 1; i <= 500; i++ {
		want.WriteString("out" + strconv.Itoa(i) + "\nerr" + strconv.Itoa(i) + "\n")
	}
	got := mergedOutput(t,
		p.command("exec", "--", "sh", "-c", `for i in $(seq 500); do echo out$i; echo err$i >&2; done`))
	if got != want.String() {
		t.Errorf("the output is out of order: %.200q", got)
	}
}

func TestOneFileKeepsTheOrderOfOutput(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.keepsOrder(t)
	if r := p.sh("echo a; echo b >&2").ok(); r.stdout != "a\n" || r.stderr != "b\n" {
		t.Errorf("two files got %q and %q", r.stdout, r.stderr)
	}
}
