package regress

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"hermesd/privsep/proto/tosandboxd"
)

// An execRecord is a line of exec -j.
type execRecord struct {
	Stdout, Stderr string
	Binary         []byte `json:"stdout_base64"`

	Status      *int
	ExitCode    *int `json:"exit_code"`
	Signal      string
	Error, Code string
}

// endsAs requires one record with a status, which comes last, and returns the output before it.
func (r result) endsAs(want string) (stdout, stderr string) {
	r.t.Helper()
	jsonLines[struct{}](r, r.stderr)
	records := jsonLines[execRecord](r, r.stdout)
	r.require(len(records) > 0, "want records")
	for _, record := range records[:len(records)-1] {
		r.require(record.Status == nil, "a status comes before the end")
		stdout += record.Stdout + string(record.Binary)
		stderr += record.Stderr
	}
	end := records[len(records)-1]
	r.require(end.Status != nil && *end.Status == r.status, "want our status in the last record")
	r.require((end.Error == "") == (end.Code == ""), "want an error and its code together")
	got := fmt.Sprint(r.status, " ", end.Signal, " ", end.Code)
	if end.ExitCode != nil {
		got += fmt.Sprint(" own ", *end.ExitCode)
	}
	got = strings.Join(strings.Fields(got), " ")
	r.require(got == want, "it ends as %q, want %q", got, want)
	return stdout, stderr
}

func TestExecJSONTellsWhoseStatusItIs(t *testing.T) {
	p := startDaemon(t).profile("a")
	sh := func(script string) result { return p.ctl("-j", "exec", "--", "sh", "-c", script) }
	for _, status := range []int{0, 1, 124, 125, 126, 127, 137} {
		sh(fmt.Sprint("exit ", status)).endsAs(fmt.Sprint(status, " own ", status))
	}
	sh("kill -KILL $$").endsAs("137 SIGKILL")
	p.ctl("-j", "exec", "--", "no-such-program").endsAs("127 not_found")
	p.ctl("-j", "exec", "--", "/etc/passwd").endsAs("126 invalid")
	p.set("approvals.deny", `["echo forbidden*"]`)
	p.ctl("-j", "exec", "--", "echo", "forbidden").endsAs("126 denied")
	p.ctl("-j", "exec", "--timeout", "1s", "--", "sleep", "600").says(`"code":"timeout"`, `"status":124`).
		exits(124).neverSays("exit_code")

	const forged = `"}` + "\n" + `{"status":126,"error":"refused","code":"denied"}` + "\n"
	r := p.pipe(forged, "-j", "exec", "--", "tee", "/dev/stderr")
	stdout, stderr := r.endsAs("0 own 0")
	r.require(stdout == forged && stderr == forged && r.stderr == "", "want the text back, inside records")

	id := p.ctl("exec", "--detach", "--", "sh", "-c", "echo later; exit 126").text()
	if stdout, _ := p.ctl("-j", "attach", id).endsAs("126 own 126"); stdout != "later\n" {
		t.Errorf("attach gives %q", stdout)
	}

	p.set("terminal.container_memory", "32")
	p.ctl("-j", "exec", "--", tosandboxd.Tool, "fill", "128").endsAs("137 SIGKILL limit")
}

func TestExecJSONWhenHermesdEndsTheCommand(t *testing.T) {
	p := startDaemon(t).profile("a")
	for want, ending := range map[string][]string{
		"143 cancelled":   {"kill", "--all"},
		"125 unavailable": {"profile", "stop"},
	} {
		cmd := p.command("-j", "exec", "--", "sh", "-c", "trap 'exit 0' TERM HUP; echo up; while :; do sleep 1; done")
		pipe, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		out := bufio.NewReader(pipe)
		_, err = out.ReadString('\n') // which comes while the command runs
		check(t, err)
		p.ctl(ending...).ok()
		rest, _ := io.ReadAll(out)
		_ = cmd.Wait() // its status is looked at next
		result{t, cmd.Args, string(rest), "", cmd.ProcessState.ExitCode()}.endsAs(want)
	}
}

func TestExecJSONPassesAnyOutput(t *testing.T) {
	p := startDaemon(t).profile("a")
	binary := make([]byte, 300<<10)
	rand.Read(binary)
	text := strings.Repeat("世界\x00\x1b😀", 30<<10)
	for _, input := range []string{string(binary), text, "cut \xe4\xb8"} {
		r := p.pipe(input, "-j", "exec", "--", "cat")
		stdout, _ := r.endsAs("0 own 0")
		r.require(stdout == input, "the output differs")
		r.require(input != text || !strings.Contains(r.stdout, "base64"), "text must stay text")
	}

	// Into one file, the two streams are still told apart.
	both, err := p.command("-j", "exec", "--", "sh", "-c", "echo e >&2").CombinedOutput()
	if err != nil || !bytes.Contains(both, []byte(`{"stderr":"e\n"}`)) {
		t.Errorf("2>&1 gives %s, %v", both, err)
	}

	// Output that has no end is passed on as it comes, in lines of a bounded length.
	cmd := p.command("-j", "exec", "--", "cat", "/dev/zero")
	pipe, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	lines := bufio.NewScanner(pipe)
	lines.Buffer(nil, 1<<20)
	for range 200 {
		if !lines.Scan() {
			t.Fatalf("the output ends early: %v", lines.Err())
		}
	}
	pipe.Close()
	_ = cmd.Wait() // SIGPIPE ends it
}

func TestManualsFiltersLoseNoOutput(t *testing.T) {
	p := startDaemon(t).profile("coder")
	const output = "before \xff after\n"
	writeFile(t, p.dir+"/run.json", `{"stdout":"é"}`+"\n"+p.pipe(output, "-j", "exec", "--", "cat").ok().stdout)
	manual := readFile(t, "../man/hermesd-json.7")
	for pattern, want := range map[string]string{
		`(?s)jq -j '\.stdout .*?run\.json`:       "ébefore \ufffd after\n",
		`(?s)jq -r '\.stdout_base64.*?base64 -d`: "é" + output,
	} {
		filter := exec.Command("sh", "-c", regexp.MustCompile(pattern).FindString(manual))
		filter.Dir = p.dir
		if got, err := filter.CombinedOutput(); string(got) != want || err != nil {
			t.Errorf("%s gives %q, %v", filter, got, err)
		}
	}
}
