package regress

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
)

// An acpEditor talks to hermesctl acp through the protocol's Go SDK.
type acpEditor struct {
	sdk.Client // nil, since no file or terminal may be asked for
	t          testing.TB
	conn       *sdk.ClientSideConnection

	mu     sync.Mutex
	shown  strings.Builder
	asked  []string
	choice sdk.PermissionOptionId // with none, no question is answered
}

func (p profile) openEditor() *acpEditor {
	p.t.Helper()
	cmd, e := p.command("acp"), &acpEditor{t: p.t}
	in, err := cmd.StdinPipe()
	check(p.t, err)
	out, err := cmd.StdoutPipe()
	check(p.t, err)
	check(p.t, cmd.Start())
	p.t.Cleanup(func() {
		in.Close()
		check(p.t, cmd.Wait())
	})
	e.conn = sdk.NewClientSideConnection(e, in, out)
	_, err = e.conn.Initialize(p.t.Context(), sdk.InitializeRequest{ProtocolVersion: 1})
	check(p.t, err)
	return e
}

func (e *acpEditor) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch u := n.Update; {
	case u.AgentMessageChunk != nil:
		e.shown.WriteString(u.AgentMessageChunk.Content.Text.Text)
	case u.AgentThoughtChunk != nil:
		e.shown.WriteString("(" + u.AgentThoughtChunk.Content.Text.Text + ")")
	case u.UserMessageChunk != nil:
		e.shown.WriteString("<" + u.UserMessageChunk.Content.Text.Text + ">")
	case u.ToolCall != nil:
		e.shown.WriteString("[" + u.ToolCall.Title + "]")
	}
	return nil
}

func (e *acpEditor) RequestPermission(
	ctx context.Context, r sdk.RequestPermissionRequest,
) (answer sdk.RequestPermissionResponse, _ error) {
	e.mu.Lock()
	choice := e.choice
	e.asked = append(e.asked, fmt.Sprint(r.ToolCall.Title))
	e.mu.Unlock()
	if choice == "" {
		<-ctx.Done()
	}
	answer.Outcome.Selected = &sdk.RequestPermissionOutcomeSelected{Outcome: "selected", OptionId: choice}
	return answer, nil
}

// take returns what has been shown since it was last called.
func (e *acpEditor) take() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.shown.Reset()
	return strings.TrimSpace(e.shown.String())
}

// answer sets the choice, and returns how many questions have come.
func (e *acpEditor) answer(choice sdk.PermissionOptionId) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.choice = choice
	return len(e.asked)
}

func (e *acpEditor) begin(dir string) sdk.SessionId {
	e.t.Helper()
	opened, err := e.conn.NewSession(e.t.Context(), sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
	check(e.t, err)
	return opened.SessionId
}

func (e *acpEditor) load(session sdk.SessionId) {
	e.t.Helper()
	_, err := e.conn.LoadSession(e.t.Context(), sdk.LoadSessionRequest{
		SessionId: session, Cwd: "/", McpServers: []sdk.McpServer{},
	})
	check(e.t, err)
}

func (e *acpEditor) try(session sdk.SessionId, text string) (sdk.StopReason, error) {
	ctx, cancel := context.WithTimeout(e.t.Context(), patience)
	defer cancel()
	done, err := e.conn.Prompt(ctx, sdk.PromptRequest{
		SessionId: session, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)},
	})
	return done.StopReason, err
}

func (e *acpEditor) prompt(session sdk.SessionId, text string) string {
	e.t.Helper()
	e.take()
	_, err := e.try(session, text)
	check(e.t, err)
	return e.take()
}

func TestEditor(t *testing.T) {
	d, srv := startWithMounts(t)
	p := d.profile("a", "approvals.mode", "manual", "approvals.deny", `["git push*"]`,
		"terminal.mounts", "["+srv+"/repo:/workspace/repo:ro]").scripted()
	e := p.openEditor()
	session := e.begin(srv + "/repo")
	want := func(prompt, end string, choice sdk.PermissionOptionId, questions int) {
		t.Helper()
		e.answer(choice)
		if reply := e.prompt(session, prompt); !strings.HasSuffix(reply, end) || e.answer("") != questions {
			t.Fatalf("%q: got %q after %q", prompt, reply, e.asked)
		}
	}
	want("think hm\n"+`announce {"toolCallId":"x","title":"look"}`+"\npwd", "(hm)[look]/workspace/repo", "", 0)
	want("ask git push origin main", "rejected", toegressd.Once, 0)
	want("ask mkfs.ext4 /dev/sda1", "rejected", toegressd.Once, 0)
	want("ask rm -rf build", "rejected", proto.Deny, 1)
	want("ask rm -rf build", "rejected", toegressd.Always, 2)
	want("ask rm -rf build", "allowed", toegressd.Once, 3)
	want("ask rm -rf build", "allowed", toegressd.Session, 4)
	want("ask rm -rf build", "allowed", proto.Deny, 4)
	p.ctl("audit", "show").ok().says("git push origin main", "approved earlier for the session")

	other, stopped := e.begin("/no/such/place"), make(chan sdk.StopReason)
	go func() {
		stop, _ := e.try(other, "ask rm -rf build")
		stopped <- stop
	}()
	eventually(t, "another session is asked", func() bool { return e.answer("") == 5 })
	check(t, e.conn.Cancel(t.Context(), sdk.CancelNotification{SessionId: other}))
	if stop := <-stopped; stop != sdk.StopReasonCancelled {
		t.Errorf("the turn ended with %q", stop)
	}
	p.ctl("-j", "approvals").prints("[]")

	e = p.openEditor()
	e.load(session)
	if replayed := e.take(); !strings.Contains(replayed, "<ask rm -rf build>allowed") {
		t.Errorf("the history is %q", replayed)
	}
	p.pipe("hello\n", "acp").exits(1).says("not ACP")
}

// A chatTerminal is hermesctl chat on a pty.
type chatTerminal struct {
	t      *testing.T
	master *os.File

	mu     sync.Mutex
	unread []byte
}

func (c *chatTerminal) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unread = append(c.unread, p...)
	return len(p), nil
}

// press types keys, and waits for each text in turn.
func (c *chatTerminal) press(keys string, texts ...string) {
	c.t.Helper()
	_, err := c.master.WriteString(keys)
	check(c.t, err)
	for _, text := range texts {
		eventually(c.t, "the terminal shows "+text, func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			_, rest, found := bytes.Cut(c.unread, []byte(text))
			if found {
				c.unread = rest
			}
			return found
		})
	}
}

// onTerminal starts hermesctl on a new pty.
func (p profile) onTerminal(t *testing.T, args ...string) (*chatTerminal, *exec.Cmd) {
	return onPty(t, p.command(args...))
}

func onPty(t *testing.T, cmd *exec.Cmd) (*chatTerminal, *exec.Cmd) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(t, err)
	c := &chatTerminal{t: t, master: os.NewFile(uintptr(fd), "pty")}
	t.Cleanup(func() { c.master.Close() })
	check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	check(t, err)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	cmd.Stdin = slave
	cmd.Stdout = slave
	cmd.Stderr = slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, cmd.Start())
	slave.Close()
	go func() { _, _ = c.master.WriteTo(c) }()
	return c, cmd
}

func TestChatOnATerminal(t *testing.T) {
	p := startDaemon(t).profile("a", "approvals.mode", "manual").scripted()
	c, cmd := p.onTerminal(t, "chat")

	c.press("", "Session ", "> ")
	c.press("pwd\\\nsleep 600\n", "/workspace") // while the turn goes on
	c.press("\x03", "cancelled", "> ")
	c.press("pwd\\\nsh until [ -e now ]; do sleep 0.05; done\\\nask rm -rf build\n", "/workspace")
	c.press("yes\n", "yes") // too early to be an answer
	p.sh("touch now").ok()
	c.press("", "rm -rf build", "Run it?")
	c.press("\n", "rejected", "> ")
	c.press("ask rm -rf build\n", "Run it?")
	c.press("o\n", "allowed", "> ")
	c.press("ask rm -rf build\n", "Run it?")
	p.ctl("approve", decode[[]toegressd.Approval](p.ctl("-j", "approvals"))[0].ID).ok()
	c.press("", "allowed", "> ")
	c.press("pwd\\\nhang\n", "/workspace")
	c.press("\x03", "cancelled", "> ")
	c.press("history\n", `"pwd\nhang"]`, "> ")
	c.press("/new\n", "Session ", "> ")
	c.press("history\n", "[]", "> ")
	c.press("\x04", "chat -r ")
	check(t, cmd.Wait())
	p.awaitAgentsStopped()
}
