package regress

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toworker"
)

func (p profile) sessions() []toworker.SessionInfo {
	p.t.Helper()
	return decode[[]toworker.SessionInfo](p.ctl("-j", "sessions", "list"))
}

func (p profile) awaitAgentsStopped() {
	p.t.Helper()
	eventually(p.t, "no agent runs", func() bool {
		return !slices.ContainsFunc(p.sessions(), func(s toworker.SessionInfo) bool { return s.Running })
	})
}

func TestChat(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("a", "access.group", fmt.Sprint(tenantTeamA))
	p.chat("hello").exits(1).says("has no agent", "codex, gemini", "config set agent.preset claude")
	p.set("agent.command", "no-such-agent acp").chat("hello").exits(1).says("no-such-agent")
	p.scripted()
	p.chat(" ").exits(1).says("empty")
	p.pipe(strings.Repeat("x", toworker.MaxPrompt+1), "chat").exits(1).says("limit of 512 KB")
	p.ctl("chat", "-r", "nothing", "-q", "hello").exits(1).says("no such session")

	first := decode[toworker.Chatted](p.ctl("-j", "chat", "-q", "say 你好，世界\npwd"))
	if first.Reply != "你好，世界\n/workspace\n" || first.Stop != "end_turn" {
		t.Errorf("got %+v", first)
	}
	p.pipe("\ufeffpwd\r\nsay one\r\n", "chat", "-C", "/tmp").prints("/tmp\none")
	p.chatOn("pwd", "history").prints("/tmp\n" + `["pwd\nsay one\n"]`)
	p.chat("say \x1b[2J\u202eclear").prints(`\x1b[2J\u202eclear`)

	// The agent's own session is loaded, and what it replays is not taken for the reply.
	d.stop()
	d.start()
	p.ctl("chat", "-r", first.Session[len(first.Session)-8:], "-q", "history").prints(`["say 你好，世界\npwd"]`)
	p.awaitAgentsStopped()
	p.ctl("sessions", "exec", first.Session, "--", "sh", "-c", "rm -r ~/.scripted").ok()
	p.chatOn("history", "say again").ok().says("could not load", "again")
	p.chatOn("history").ok().says(`assistant: 你好，世界`).neverSays("could not load")

	for _, query := range []string{"好", "世界", "你好 WORKSPACE", `"世界"*`} {
		p.ctl("sessions", "search", query).ok().says(first.Session)
	}
	p.ctl("sessions", "search", "世界 OR one").ok().neverSays(first.Session)
	p.ctl("sessions", "show", first.Session).ok().says("user\n    say 你好，世界", "assistant\n    你好，世界")
	tenantRun(p, tenantAnn, tenantTeamA, "chat", "-q", "say mine").prints("mine")
	tenantRun(p, tenantBob, tenantTeamB, "sessions", "list").fails().says("access.group")
	tenantRun(p, tenantAnn, tenantTeamA, "sessions", "delete", first.Session).ok()
	p.ctl("-j", "sessions", "search", "世界").prints("[]")
	p.ctl("sessions", "show", first.Session).exits(1).says("no such session")
	isAnns := func(e toaudit.Entry) bool { return e.UID != nil && *e.UID == tenantAnn && e.Turn == "1" }
	if turns := p.audit("agent"); !slices.ContainsFunc(turns, isAnns) {
		t.Errorf("the tenant's turn is not in the log: %+v", turns)
	}
}

func TestChatIsRedactedAndApproved(t *testing.T) {
	const secret = "plain-value-7c1d90aa55"
	p := startDaemon(t).profile("a", "approvals.mode", "manual", "approvals.deny", `["git push*"]`).scripted()
	p.secret("DEMO_TOKEN", secret, "api.test")
	p.chat("spell it is "+secret+" today", `announce {"toolCallId":"1","title":"`+secret+`"}`, "crash "+secret).
		exits(1).says("it is", "today").neverSays(secret)
	p.ctl("-j", "sessions", "show", p.sessions()[0].ID).ok().says("today").neverSays(secret)
	p.ctl("audit", "show").ok().neverSays(secret)

	p.chat("/model other").prints("/model other")
	p.chat(`tool delegate_task {"goal":" /model other"}`).ok().says("Message:  /model other")

	permit := func(call string) result { return p.chat("permit " + call) }
	p.chat("ask ls", "ask rm -rf build", "ask git push origin main").prints("allowed\nrejected\nrejected").
		says("single_query_mode", "git push")
	permit(`{"toolCallId":"1","kind":"execute","title":"List them"}`).prints("reject_once").says("names no command")
	permit(`{"toolCallId":"1","title":"ls"}`).prints("reject_once")
	permit(`{"toolCallId":"1","kind":"read","title":"ls","rawInput":{"command":["sh",` +
		`"-c","git push"],"Command":"ls"}}`).prints("reject_once")
	permit(`{"toolCallId":"1","kind":"edit","title":"notes.txt"}`).prints("allow_once")
	permit(`{"toolCallId":"1","kind":"edit","locations":[{"path":"../home/agent/.bashrc"}]}`).
		prints("reject_once").says("deny list")
	permit(`{"toolCallId":"1","kind":"edit","rawInput":{"command":"str_replace","path":"~/.bashrc"}}`).
		prints("reject_once").says("deny list")
	p.chat(`announce {"toolCallId":"1","kind":"execute","rawInput":{"command":"ls"}}`, `permit {"toolCallId":"1"}`).
		prints("allow_once")
	permit(`{"toolCallId":"1","rawInput":{"command":"ls"},"options":[{"optionId":"a",` +
		`"kind":"allow_always"},{"optionId":"r","kind":"reject_always"}]}`).prints("cancelled")
	p.set("approvals.single_query_mode", "approve").chat("ask rm -rf build", "ask git push").prints("allowed\nrejected")
}

func TestAgentThatMisbehavesEndsOnlyItsSession(t *testing.T) {
	p := startDaemon(t).profile("a", "approvals.mode", "manual").scripted()
	bystander := p.openEditor()
	calm := bystander.begin("/")
	pid := bystander.prompt(calm, "pid")
	for step, reason := range map[string]string{
		"crash":        "exited with status 3: scripted crash",
		"garbage":      `not ACP: \x1b[2JTraceback`,
		"oversize":     "longer than the limit of 8 MB",
		"flood":        "limit of 200000 messages",
		"flood text":   "limit of 512 KB",
		"flood stderr": "limit of 64 MB",
		"flood tools":  "limit of 5000 tool calls",
		"fail badly":   "failed at session/prompt: Internal error: RuntimeError('badly')",
	} {
		p.chat("say so far", step).exits(1).says("so far", reason)
		p.ctl("sessions", "show", p.sessions()[0].ID).ok().says("assistant\n    so far", reason)
		p.chatOn("history").prints(fmt.Sprintf(`["say so far\n%s"]`, step))
	}
	_, err := bystander.try(bystander.begin("/"), "flood requests")
	if err == nil || !strings.Contains(err.Error(), "32 requests") {
		t.Errorf("after a flood of requests: %v", err)
	}
	if again := bystander.prompt(calm, "pid"); again != pid {
		t.Errorf("another session's agent went from %s to %s", pid, again)
	}
	bystander.prompt(calm, "sh (until [ -e now ]; do sleep 0.05; done; kill -9 $PPID) >/dev/null 2>&1 &")
	p.sh("touch now").ok()
	p.awaitAgentsStopped()
	reply := bystander.prompt(calm, "say back")
	if !strings.Contains(reply, "since the last turn, the agent exited with status 137") ||
		!strings.HasSuffix(reply, "back") {
		t.Errorf("after a crash between turns: %q", reply)
	}
	p.set("agent.hang_timeout", "1s").chat("hang").exits(1).says("agent.hang_timeout")
}

func TestChatWaitsForTheRoomOfAnAgentThatIsStopping(t *testing.T) {
	p := startDaemon(t).profile("a", "terminal.max_sandboxes", "2").scripted()
	for range 30 {
		p.chat("hello").ok()
	}
}

func TestAgentIsStoppedWhenIdle(t *testing.T) {
	p := startDaemon(t).profile("a", "terminal.max_sandboxes", "3").scripted()
	e := p.openEditor()
	one := e.begin("/")
	pid := e.prompt(one, "pid")
	e.prompt(one, "sh touch /tmp/mine")
	if e.prompt(one, "pid") != pid {
		t.Error("the agent was not kept between turns")
	}
	for range 3 { // more than there is room for, so idle ones give way
		if seen := e.prompt(e.begin("/"), "sh ls -A /tmp; echo end"); seen != "end" {
			t.Errorf("another conversation's sandbox has %q", seen)
		}
	}
	p.set("agent.idle_timeout", "0.1s")
	two := e.begin("/")
	pid = e.prompt(two, "pid")
	eventually(t, "the idle agent is stopped", func() bool { return !p.sessions()[0].Running })
	if reply := e.prompt(two, "pid\nhistory"); strings.Contains(reply, pid) || !strings.HasSuffix(reply, `["pid"]`) {
		t.Errorf("after a stop: %q", reply)
	}
}

func TestBudget(t *testing.T) {
	d := startDaemon(t)
	const call = "model https://model.test/v1/chat/completions "
	model := d.internet().site("model.test", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "served") })
	d.internet().site("other.test", nil)
	p := d.profile("a", "model.base_url", "https://model.test/v1", "egress.allow", "[model.test, other.test]",
		"agent.max_turns", "3").scripted()
	p.ctl("-j", "why", "https://model.test/").ok().says(`"intercepted":true`)
	p.chat(call+"3", "model https://other.test/ 4", "sh curl -sS https://model.test/v1/models").
		prints("200 200 200\n200 200 200 200\nserved")
	p.chatOn(call+"5").exits(1).says("200 200 200 402 402", "the budget is spent", "3 times")
	if got := len(model.received()); got != 7 {
		t.Errorf("the model got %d requests", got)
	}
	p.chat(call+"4", "crash").exits(1).says("the budget is spent")
	// One that ignores the proxy, or hides a prompt in a GET, is counted too, and has no stream to hide calls in.
	p.chatOn(call+"2", "sh curl -sS --noproxy '*' -X GET -d x https://model.test/; curl -sS -d x http://model.test/").
		exits(1).says("served", "call budget spent")
	p.chat("sh curl -sS --http1.1 -H 'Connection: upgrade' -H 'Upgrade: websocket' https://model.test/").ok().
		says("cannot be counted")

	e := p.openEditor()
	session := e.begin("/")
	var both sync.WaitGroup
	both.Go(func() { p.chat(call + "3").prints("200 200 200") })
	for range 2 { // each turn has its own, as has each conversation
		if reply := e.prompt(session, call+"3"); reply != "200 200 200" {
			t.Errorf("got %q", reply)
		}
	}
	both.Wait()
	reply := e.prompt(session, call+"4")
	if !strings.Contains(reply, "402") || !strings.Contains(reply, "the budget is spent") {
		t.Errorf("through hermesctl acp: %q", reply)
	}
	p.ctl("audit", "show", "--denied").ok().says("call budget spent")
}

func TestBudgetCoversTools(t *testing.T) {
	d := startDaemon(t)
	model := d.internet().site("model.test", nil)
	p := d.profile("a", "model.base_url", "https://model.test/v1", "agent.max_turns", "3",
		"delegation.max_iterations", "1").scripted()
	const post = `for i in 1 2 3 4; do curl -so /dev/null -w '%{http_code} ' -d x https://model.test/; done`
	const free = "200 200 200 200"
	p.chat("model https://model.test/ 1", toolStep("terminal", "command", post)).exits(1).
		says("200\n200 200 402 402", "the budget is spent")
	if got := len(model.received()); got != 3 {
		t.Errorf("the model got %d calls", got)
	}
	p.sh(post).prints(free)
	p.chat(toolStep("terminal", "command", "true"), delegateStep(toolStep("terminal", "command", post)),
		toolStep("terminal", "command", post)).
		says("  200 402 402 402", "\n200 200 402 402")

	// What is left behind stays on the budget, after the agent has gone and beside a person's commands.
	p.chat(toolStep("terminal", "command", "setsid sh >late 2>&1 <<'END' &\nuntil [ -e go ]; do sleep 0.05; done; "+
		post+"; echo end\nEND")).ok()
	p.awaitAgentsStopped()
	p.sh("touch go; until grep -q end late; do sleep 0.05; done; cat late").prints("200 200 200 402 end")
	eventually(t, "a person's calls are free again", func() bool { return p.sh(post).text() == free })

	p.ctl("cron", "create", "every 1h", "--name", "job", "--command", post).ok()
	p.ctl("cron", "run", "job", "--wait").says(free)
	p.chat(toolStep("cronjob", "action", "update", "job_id", "job", "command", post)).ok()
	p.ctl("cron", "run", "job", "--wait").says("200 200 200 402")
}

// An agent may have no session/load, no rawInput and no use for MCP.
func TestPlainestAgent(t *testing.T) {
	d := startDaemon(t)
	d.internet().site("model.test", nil)
	p := d.profile("a", "approvals.deny", `["git push*"]`, "model", "{base_url: https://model.test/v1}").scripted()
	p.set("agent", "{command: [/usr/bin/python3, -S, /home/agent/scripted.py, forgetful], max_turns: 500}")
	p.chat(`sh curl -so /dev/null -w '%{http_code}' -d x "$OPENAI_BASE_URL/chat/completions"`).prints("200")
	p.awaitAgentsStopped()
	p.chatOn("say again").prints("again").says("could not load")
	titled := func(title string) string {
		return "permit " + toolJSON("toolCallId", "1", "kind", "execute", "title", title)
	}
	p.chat(titled("Run the user's tests (all"), titled("`git push origin main`")).
		prints("allow_once\nreject_once").says("git push")
	p.set("approvals.mode", "manual").chat(titled("List them")).prints("reject_once").says("single_query_mode")
	p.set("approvals.single_query_mode", "approve").chat(titled("List them"), titled("git push")).
		prints("allow_once\nreject_once")
	p.set("egress.deny", "[model.test]").chat("model https://model.test/v1").exits(1).
		says("the agent failed", "egress.deny")
}

// The production root here is an empty one, in a mount namespace of the test's own.
func TestProductionRootIsRefusedUnderTest(t *testing.T) {
	t.Parallel()
	for _, root := range []string{"", "-r /var/lib/hermes/profiles/a", "-r /var/lib/link/"} {
		script := "mount -t tmpfs none /var/lib && mkdir /var/lib/hermes && ln -s hermes /var/lib/link && env -i " +
			prefix + "/sbin/hermesd -n " + root
		run(t, exec.Command("unshare", "-m", "sh", "-c", script)).exits(1).
			says("/var/lib/hermes is the production state directory", "go test")
	}
}
