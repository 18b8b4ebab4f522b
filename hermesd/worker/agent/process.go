package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/tools/excerpt"
	"hermesd/privsep/lib/acp"
	"hermesd/privsep/lib/pipes"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

// Limits on what an agent prints in a turn, or between two.
const (
	maxAgentLines  = 200_000
	maxAgentBytes  = 256 << 20
	maxAgentStderr = 64 << 20
)

// A process is the agent behind a conversation. Nothing that it says is trusted.
type process struct {
	command *gate.Command // nil until it has started
	conn    *acp.Conn
	servers []acp.Server
	offers  acp.Initialized
	// loggedIn is set once authenticate has been tried.
	loggedIn bool
	// gaveUp is set if it has marked its turn as failed.
	gaveUp     atomic.Bool
	replay     atomic.Pointer[replay] // while it retells a session that it has loaded
	complaints excerpt.Buffer         // its standard error
	// name is the agent's own for the session. It is only ever handed back to the agent.
	name string
	// unproven is set from session/load until a turn shows that the agent did find the session.
	unproven             bool
	lines, bytes, stderr atomic.Int64
}

// agentSandbox builds the sandbox of one conversation. It is on this host, whatever
// terminal.backend says, since only there does egressd count calls and hold the keys.
func (as *Agents) agentSandbox(where toinit.Where, home privacy.Home) (*gate.Sandbox, error) {
	lastTry := false
	for {
		box, err := as.host.OpenSandbox(where, home)
		if !gate.IsFull(err) || lastTry {
			return box, err
		}
		lastTry = !as.conversations.makeRoom() // with none to stop, one may have just gone
	}
}

// outdated reports whether the agent would be started otherwise for a turn.
func (c *conversation) outdated(t Turn) bool {
	was := c.policy
	if len(was.Grants) > 0 {
		c.box.FollowMounts()
	}
	now := c.agents.host.Policy()
	if !reflect.DeepEqual(was.Agent, now.Agent) || was.Image != now.Image || was.Persistent != now.Persistent {
		return true
	}
	if c.depth != t.depth || !slices.Equal(c.env, t.Env) || !slices.Equal(c.absent, t.absent) {
		return true
	}
	if slices.Equal(was.Grants, now.Grants) {
		return false
	}
	// New mounts alone are not worth its background work. Its tools get them, and it does once it is idle.
	return !c.busy() || c.box.Extend(now.Grants) != nil
}

// newConversation gives the turn's session a sandbox, with no agent in it yet.
func (r *activeTurn) newConversation() (*conversation, error) {
	c := &conversation{
		agents: r.agents, store: r.store, policy: r.agents.host.Policy(), gone: make(chan struct{}), began: time.Now(),
		session: r.stored.ID, key: r.stored.Key, source: r.stored.Source, scope: r.Scope,
		cwd: r.stored.Cwd, depth: r.depth, env: r.Env, absent: r.absent,
	}
	var err error
	if c.box, err = r.agents.scopeSandbox(r.Scope); err != nil {
		return nil, err
	}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	c.box.Share() // for the turn
	r.agents.conversations.add(c)
	go c.release()
	return c, nil
}

// agentTitle names an agent's process in the list of commands.
func agentTitle(policy toworker.AgentPolicy, session string) string {
	return fmt.Sprintf("agent %s (session %s)", cmp.Or(policy.Preset, path.Base(policy.Argv[0])), session)
}

// launch starts the agent's process.
func (c *conversation) launch(o gate.Origin, dir string) error {
	cmd, streams, err := c.agents.host.Start(c.ctx, gate.ExecRequest{
		Origin: o, Sandbox: c.box, SkipApproval: true, Local: true, Env: slices.Concat(c.env, c.policy.Agent.Env),
		Exec:  toinit.Exec{Argv: toinit.Argv(c.without(c.policy.Agent.Argv...)...), Dir: []byte(dir)},
		Title: agentTitle(c.policy.Agent, c.session),
	})
	if err != nil {
		return fmt.Errorf("the agent could not start: %w", err)
	}
	cmd.Supervised = true
	c.command = cmd
	c.conn = acp.New(streams.Stdin)
	read := make(chan struct{})
	ended := make(chan struct{})
	complained := make(chan struct{})
	go func() {
		defer close(complained)
		_, _ = io.Copy(io.MultiWriter(&c.complaints, stderrMeter{c}), pipes.Whole(streams.Stderr))
	}()
	go func() {
		defer close(read)
		handlers := acp.Handlers{Line: c.meter, Note: c.noteOrReplay, Request: c.request}
		if err := c.conn.Serve(pipes.Whole(streams.Stdout), handlers); err != nil {
			if garbage, ok := errors.AsType[acp.Garbage](err); ok {
				err = fmt.Errorf("%w: %s", err, c.agents.quoteAgent(string(garbage), 80))
			}
			c.stop(fmt.Errorf("the agent %w, and was stopped", err))
		}
		time.AfterFunc(agentGrace, func() { c.stop(errors.New("the agent closed its output, and was stopped")) })
	}()
	go func() {
		defer close(ended)
		exit := cmd.Wait()
		pipes.Expire(streams, time.Second) // a child of its own may keep them open
		<-read
		<-complained
		c.stop(c.explainExit(exit))
		streams.Close()
	}()
	c.onEnd(func() {
		<-ended
		why := context.Cause(c.ctx).Error()
		event := toaudit.Event{Kind: "agent", Session: c.session, Command: cmd.ID, Reason: why}
		if err := c.agents.host.Record(event); err != nil {
			log.Printf("the end of session %s's agent is unrecorded: %v", c.session, err)
		}
	})
	return nil
}

// meter ends an agent that floods.
func (c *conversation) meter(size int) error {
	c.hear()
	if c.lines.Add(1) > maxAgentLines || c.bytes.Add(int64(size)) > maxAgentBytes {
		const format = "sent more than the limit of %d messages or %d MB in a turn"
		return fmt.Errorf(format, maxAgentLines, maxAgentBytes>>20)
	}
	return context.Cause(c.ctx)
}

// A stderrMeter ends an agent that floods its standard error.
type stderrMeter struct{ *conversation }

func (c stderrMeter) Write(p []byte) (int, error) {
	if c.stderr.Add(int64(len(p))) > maxAgentStderr {
		const format = "the agent wrote more than the limit of %d MB to its standard error in a turn, and was stopped"
		c.stop(fmt.Errorf(format, maxAgentStderr>>20))
	}
	return len(p), nil
}

// quoteAgent makes an agent's words fit for a message of hermesd's own: redacted, short, and on one line.
func (as *Agents) quoteAgent(text string, most int) string {
	text = as.host.Redact(fmt.Sprintf("%.*s", most+tosecretd.MaxSecret, text))
	text = strings.Join(strings.Fields(text), " ")
	if short := fmt.Sprintf("%.*s", most, text); short != text {
		text = short + "…"
	}
	return proto.Printable(text)
}
