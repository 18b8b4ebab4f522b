package regress

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosandboxd"
)

// flagged is harmless, and meets the rule against recursive deletion.
const flagged = "mkdir -p scratch && rm -r scratch && echo removed"

func startGuarded(t *testing.T) *daemon {
	t.Parallel()
	d := newDaemon(t, "")
	d.guarded = true
	return d.start()
}

// A heldCommand is a hermesctl exec that waits for approval.
type heldCommand struct {
	toegressd.Approval
	cmd   *exec.Cmd
	ended func() result
}

// held starts cmd away from any terminal, and returns once it is listed.
func (p profile) held(cmd *exec.Cmd) heldCommand {
	p.t.Helper()
	before := decode[[]toegressd.Approval](p.ctl("-j", "approvals"))
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(p.t, cmd.Start())
	h := heldCommand{cmd: cmd, ended: func() result {
		_ = cmd.Wait()
		return result{p.t, cmd.Args, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}}
	eventually(p.t, "the command waits", func() bool {
		for _, h.Approval = range decode[[]toegressd.Approval](p.ctl("-j", "approvals")) {
			if !slices.ContainsFunc(before, func(old toegressd.Approval) bool { return old.ID == h.ID }) {
				return true
			}
		}
		if !alive(cmd.Process.Pid) {
			h.ended().require(false, "it did not wait for approval")
		}
		return false
	})
	return h
}

func (p profile) heldScript(script string) heldCommand {
	p.t.Helper()
	return p.held(p.command("exec", "--", "sh", "-c", script))
}

// answered gives an answer, such as approve with session, and waits for the command's end.
func (p profile) answered(h heldCommand, verb string, choice ...string) result {
	p.t.Helper()
	p.ctl(append([]string{verb, h.ID}, choice...)...).ok()
	return h.ended()
}

func TestApprovalAnswers(t *testing.T) {
	p := startGuarded(t).profile("coder")
	p.sh("echo rm -r scratch").prints("rm -r scratch")
	h := p.heldScript("touch ran; " + flagged)
	p.ctl("approvals").says(h.ID, "touch ran; "+flagged)
	p.answered(h, "deny").exits(proto.StatusRefused).says("approve "+h.ID, "denied by an administrator")
	p.ctl("approve", h.ID).fails().says("no approval")
	p.sh("ls").prints("")

	h = p.heldScript(flagged)
	p.answered(h, "approve").prints("removed")
	records := p.audit("approval")
	e := records[len(records)-1]
	if e.Verdict != proto.Allow || !strings.Contains(e.Reason, h.ID) || e.Session != "exec:0" || e.Argv[2] != flagged {
		t.Errorf("the answer's record is %+v", e)
	}
	p.answered(p.heldScript(flagged), "approve", "session").prints("removed")
	p.sh(flagged).prints("removed")
	p.answered(p.heldScript(flagged+" again"), "deny").exits(proto.StatusRefused)
	p.answered(p.held(p.command("exec", "-C", "/tmp", "sh", "-c", flagged)), "deny").exits(proto.StatusRefused)
	p.ctl("profile", "stop").ok()

	const odd = "mkdir -p a1 # é <'\"\nrm -r a* ${NOT_SET} && echo removed\n"
	p.answered(p.heldScript(odd), "approve", "always").prints("removed")
	p.ctl("profile", "stop").ok()
	p.sh(odd).prints("removed")
	p.answered(p.heldScript(strings.Replace(odd, "a*", "a1", 1)), "deny").exits(proto.StatusRefused)

	h = p.heldScript(flagged)
	check(t, h.cmd.Process.Kill())
	h.ended()
	eventually(t, "the question is withdrawn", func() bool { return p.ctl("-j", "approvals").text() == "[]" })
	p.set("approvals.timeout", "50ms").sh(flagged).exits(proto.StatusRefused).
		says("approvals.timeout").neverSays("removed")
}

func TestApprovalFollowsPolicyAtOnce(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	d.guarded, d.env = true, []string{"HERMES_YOLO_MODE=1"}
	p := d.start().profile("coder", "terminal.env_passthrough", "[HERMES_YOLO_MODE]")
	p.secret("HERMES_YOLO_MODE", "1")
	p.sh("echo $HERMES_YOLO_MODE").prints("1")
	cmd := p.command("exec", "env", "HERMES_YOLO_MODE=1", "sh", "-c", flagged)
	cmd.Env = append(cmd.Env, "HERMES_YOLO_MODE=1")
	h := p.held(cmd)
	p.ctl("why", "-c", flagged).exits(2).says("ask: ", "rule: ")
	p.set("approvals.mode", "false")
	h.ended().prints("removed")
	p.ctl("why", "-c", flagged).ok().says("approvals.mode is off")
	p.ctl("why", "-c", "mkfs.ext4 /dev/sda1").exits(1).says("hardline")

	h = p.set("approvals.mode", "Manual").heldScript(flagged)
	p.set("approvals.deny", `["rm *", "git push*"]`)
	h.ended().exits(proto.StatusRefused).says("approvals.deny")
	p.set("approvals.mode", "off").ctl("exec", "git", "push").exits(proto.StatusRefused).says("approvals.deny")
	p.ctl("config", "set", "approvals.mode", "yolo").fails().says("manual, smart or off")
}

func TestApprovalShowsAllButSecrets(t *testing.T) {
	const value, token = "stored-6b1f0c9e", "ghp_" + "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z"
	p := startGuarded(t).profile("coder")
	p.secret("DEMO_TOKEN", value, "a.test")
	h := p.heldScript(": " + value + " " + token + " '\x1b[2K\r\u202e\xff'\n: " +
		strings.Repeat("x", 9000) + "; " + flagged)
	p.ctl("approvals").says("[DEMO_TOKEN] ghp_Ab...Xy4z", `\x1b[2K\r\u202e\\xff`,
		strings.Repeat("x", 9000)+"; "+flagged).neverSays(value, token, "\x1b", "\u202e")
	p.ctl("approve", h.ID, "always").fails().says("holds a secret")
	p.answered(h, "deny").exits(proto.StatusRefused).neverSays(value, token)
	p.ctl("audit", "show").says("[DEMO_TOKEN]").neverSays(value, token)
	p.sh(": " + strings.Repeat("x", 62<<10) + "; " + flagged).exits(proto.StatusRefused).says("KB")
}

func TestApprovalByTenants(t *testing.T) {
	p := startGuarded(t).profile("a", "access.group", fmt.Sprint(tenantTeamA))
	ann := func(args ...string) result { return tenantRun(p, tenantAnn, tenantTeamA, args...) }
	bob := func(args ...string) result { return tenantRun(p, tenantBob, tenantTeamA, args...) }
	h := p.held(as(p.command("exec", "sh", "-c", flagged), tenantAnn, tenantTeamA))
	bob("-j", "approvals").prints("[]")
	bob("approve", h.ID).fails()
	socket := p.dial("profiles/a.sock") // as root, which may be a container's
	if _, err := privsep.Call(socket, toegressd.Answer{ID: h.ID, Choice: toegressd.Once}); err == nil {
		t.Fatal("root answered another's question on the profile's socket")
	}
	ann("approvals").says(h.ID)
	ann("approve", h.ID, "always").fails().says("administrator")
	ann("config", "set", "approvals.mode", "off").fails()
	ann("approve", h.ID, "session").ok()
	h.ended().prints("removed")
	ann("exec", "sh", "-c", flagged).prints("removed")
	ann("why", "-c", "ls").ok()
	h = p.held(as(p.command("exec", "sh", "-c", flagged), tenantBob, tenantTeamA))
	bob("deny", h.ID).ok()
	h.ended().exits(proto.StatusRefused)
}

func TestApprovalOfManyAtOnce(t *testing.T) {
	p := startGuarded(t).profile("coder")
	var all []heldCommand
	for i := range 12 {
		all = append(all, p.heldScript(fmt.Sprintf("mkdir d%d && rm -r d%[1]d && echo %[1]d", i)))
	}
	var wg sync.WaitGroup
	for i, h := range all {
		cmd := p.command([]string{"approve", "deny"}[i%2], h.ID)
		wg.Go(func() { _ = cmd.Run() })
	}
	wg.Wait()
	for i, h := range all {
		if i%2 == 0 {
			h.ended().prints(fmt.Sprint(i))
		} else {
			h.ended().exits(proto.StatusRefused)
		}
	}
}

func TestApprovalOnTheTerminal(t *testing.T) {
	p := startGuarded(t).profile("coder")
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer master.Close()
	check(t, unix.IoctlSetPointerInt(privsep.Fd(master), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(privsep.Fd(master), unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer terminal.Close()
	prompted := func(script string) (heldCommand, string) {
		cmd := p.command("exec", "sh", "-c", script)
		cmd.Stdin = strings.NewReader("yes\n")
		cmd.ExtraFiles = []*os.File{terminal}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setctty: true, Ctty: 3}
		h, screen := p.held(cmd), ""
		for buffer := make([]byte, 4096); !strings.HasSuffix(screen, "[D]eny: "); {
			n, err := master.Read(buffer)
			check(t, err)
			screen += string(buffer[:n])
		}
		return h, screen
	}
	fmt.Fprintln(master, "yes") // typed ahead, so no answer
	h, screen := prompted(flagged + "; cat")
	if !strings.Contains(screen, flagged+"; cat") || !strings.Contains(screen, h.ID) {
		t.Errorf("the prompt is %q", screen)
	}
	fmt.Fprintln(master)
	h.ended().exits(proto.StatusRefused)
	h, _ = prompted(flagged + "; cat")
	p.answered(h, "approve").prints("removed\nyes")
	// It is offered though root has not come by way of control.
	if h, screen = prompted(flagged); !strings.Contains(screen, "[a]lways") {
		t.Fatalf("the prompt is %q", screen)
	}
	fmt.Fprintln(master, "what?\n A ")
	h.ended().prints("removed")
	p.ctl("config", "get", "command_allowlist").says(flagged)
}

func TestHelpersNeedNoApproval(t *testing.T) {
	p := startGuarded(t).profile("coder", "approvals.timeout", "50ms")
	p.ctl("cp", p.managed, ":copy").ok()
	p.ctl("exec", "--try", "touch", "tried").ok()
	p.ctl("try", "diff").says("tried")
	p.pipe("echo hello", "shell").prints("hello")
	p.ctl("exec", tosandboxd.Tool, "sh", "-c", flagged).fails().neverSays("removed")
	p.sh(tosandboxd.Tool + " pack copy >/dev/null; " + flagged).exits(proto.StatusRefused)
	p.ctl("doctor").says("a command gets a placeholder").neverSays("it is not so", "approval")
}

func TestSmartApproval(t *testing.T) {
	const key, other = "model-key-77aa19", "other-key-31bb07"
	d := startGuarded(t)
	var answer, asked atomic.Value
	model := d.internet().site("model.test", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if asked.Store(r.URL.Path + string(body)); answer.Load() == "fail" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}, "finish_reason": "stop"}]}`, answer.Load())
	})
	p := d.profile("coder")
	p.ctl("config", "set", "approvals.mode", "smart").ok().says("a person is asked instead")
	p.answered(p.heldScript(flagged), "approve").prints("removed")
	p.set("auxiliary.approval.base_url", "https://model.test/v1/", "auxiliary.approval.model", "small",
		"auxiliary.approval.key_env", "JUDGE_KEY")
	p.secret("JUDGE_KEY", key)
	p.secret("OTHER_KEY", other, "a.test")

	answer.Store(" Approve.\n")
	p.sh(flagged + ` # " ` + other).prints("removed")
	sent := fmt.Sprint(asked.Load())
	if model.received()[0].Header.Get("Authorization") != "Bearer "+key ||
		!strings.HasPrefix(sent, "/v1/chat/completions") || !strings.Contains(sent, `# \\\" [OTHER_KEY]`) {
		t.Errorf("the model got %s", sent)
	}
	p.sh("env; curl -sS https://model.test/").fails().neverSays("JUDGE_KEY")
	p.ctl("why", "-c", flagged).exits(2).says("smart")
	p.set("approvals.deny", "[git push*]").sh(flagged + "; git push").exits(proto.StatusRefused)
	if len(model.received()) != 1 {
		t.Error("the model was asked about what is allowed, denied or only explained")
	}
	answer.Store("DENY")
	p.sh(flagged).exits(proto.StatusRefused).says("model denied")
	for _, unclear := range []string{"I would not APPROVE", "ESCALATE", "fail"} {
		answer.Store(unclear)
		p.answered(p.heldScript(flagged), "deny").exits(proto.StatusRefused)
	}
	p.ctl("audit", "show").says("approved by smart mode's model", "model.test answered 500").neverSays(key)
}

func TestApprovalIsBoundToItsToolCall(t *testing.T) {
	p := startGuarded(t).profile("coder")
	call := func(session string) heldCommand {
		return p.held(p.command("tools", "call", "--session", session, "terminal", toolJSON("command", flagged)))
	}
	first, second := call("one"), call("two")
	p.answered(first, "approve", "session").prints("removed")
	p.toolIn("one", "terminal", "command", flagged).prints("removed")
	p.answered(second, "deny").fails().neverSays("removed")
	p.answered(call("two"), "deny").fails()
	verdicts := map[string]string{}
	for _, e := range p.audit("approval") {
		verdicts[e.Session+" "+e.Turn+" "+e.ToolCall] += e.Verdict + " "
	}
	for want, h := range map[string]heldCommand{"ask allow ": first, "ask deny ": second} {
		if h.Session == "" || h.ToolCall == "" || verdicts[h.Session+" "+h.Turn+" "+h.ToolCall] != want {
			t.Errorf("for %+v the log has %q", h.Question, verdicts)
		}
	}
}

func TestApprovalSettingsAreImported(t *testing.T) {
	d := startGuarded(t)
	d.ctl("import", moveinHome(d, map[string]string{".env": "HERMES_YOLO_MODE=1\n", "config.yaml": `approvals:
  mode: smart
  deny: ["*${PRODUCTION}*"]
command_allowlist: [recursive delete]
security: {tirith_enabled: true, tirith_path: tirith, tirith_fail_open: false}
`})).ok().says("hermesctl -p ", " tirith install")
	p := profile{d, "default"}
	p.sh(flagged).prints("removed")
	p.ctl("why", "-c", "echo ${PRODUCTION}").exits(1)
	p.ctl("why", "-c", "git reset --hard").exits(2)
}

// A terminal session keeps its directory, so a change of it and a write may come in two commands.
func TestJudgedInItsDirectory(t *testing.T) {
	p := startGuarded(t).profile("coder", "approvals.timeout", "1ms")
	p.terminal("mkdir ~/.ssh; cd ~/.ssh").ok()
	p.terminal("echo note >notes").says("write-ssh")
	p.ctl("exec", "-C", proto.HomeDir+"/.ssh", "tee", "notes").exits(proto.StatusRefused).says("write-ssh")
}
