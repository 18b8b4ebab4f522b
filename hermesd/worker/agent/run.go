package agent

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/tools"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// RunAgent starts the agent's own interface for a script. It ends with the client.
func (c *Client) RunAgent(m toworker.RunAgent) (toinit.Streams, error) {
	o, err := c.beginRun(&m.Exec)
	if err != nil {
		return toinit.Streams{}, err
	}
	o.Unattended = toworker.UnattendedQuery
	request, err := c.agents.prepareRun(c.Context(), o, m.Exec)
	if err != nil {
		return toinit.Streams{}, err
	}
	defer request.Sandbox.Release() // the command holds it
	return c.Begin(c.Context(), request)
}

// StartAgent starts the agent's own interface on a terminal that outlasts the client. Its questions wait
// for whoever attaches.
func (c *Client) StartAgent(m toworker.StartAgent) (toworker.Watching, error) {
	if m.Exec.Terminal == nil {
		return toworker.Watching{}, errors.New("an interface that lasts needs a terminal")
	}
	o, err := c.beginRun(&m.Exec)
	if err != nil {
		return toworker.Watching{}, err
	}
	info := toworker.WorkInfo{Kind: toworker.WorkShell, Title: "agent run", Session: o.Session, Terminal: true}
	it, err := c.agents.host.BeginWork(c.agents.host.Context(), c.Origin, info)
	if err != nil {
		return toworker.Watching{}, err
	}
	o.Ask = it.Asking(nil)
	request, err := c.agents.prepareRun(it.Context(), o, m.Exec)
	if err != nil {
		it.Fail(err)
		return toworker.Watching{}, err
	}
	defer request.Sandbox.Release() // the command holds it
	return c.watcher.StartTerminal(it, request)
}

// beginRun resolves a run's directory, and stores a session under which its tool calls are recorded.
// It returns their origin.
func (c *Client) beginRun(e *toinit.Exec) (gate.Origin, error) {
	if err := checkInterface(c.agents.host.Policy().Agent); err != nil {
		return gate.Origin{}, err
	}
	t := Turn{Origin: c.Origin, Source: "run", Dir: resolveDir(proto.WorkspaceDir, string(e.Dir))}
	t.Scope = privacy.ScopeAll
	e.Dir = []byte(t.Dir)
	s, err := c.agents.sessionFor(t)
	if err != nil {
		return gate.Origin{}, err
	}
	o := c.Origin
	o.Session = s.ID
	o.Scope = s.Scope.Owner()
	if err := c.agents.host.Audit(o, toaudit.Event{Kind: "agent", Key: s.Source}, nil); err != nil {
		return gate.Origin{}, err
	}
	o.By = "the agent"
	return o, nil
}

func checkInterface(policy toworker.AgentPolicy) error {
	if policy.Fault != nil {
		return policy.Fault
	}
	if policy.Interface == nil {
		return &proto.Error{
			Code: proto.Invalid,
			Text: "hermesd knows an agent's own interface from agent.preset, and this profile's names none",
			Hint: "hermesctl chat",
		}
	}
	return nil
}

// prepareRun makes a sandbox like that of a chat's agent, and serves the tools there until ctx is done.
// The caller must release the request's sandbox.
func (as *Agents) prepareRun(ctx context.Context, o gate.Origin, e toinit.Exec) (gate.ExecRequest, error) {
	policy := as.host.Policy().Agent
	if err := checkInterface(policy); err != nil { // or the arguments alone would be run, unjudged
		return gate.ExecRequest{}, err
	}
	as.prepareSharedHome(ctx, o)
	box, err := as.scopeSandbox(o.Scope)
	if err != nil {
		return gate.ExecRequest{}, err
	}
	box.SetOwner(o)
	user := tools.User{Agent: ownInterface{ctx, o}, Dir: string(e.Dir), Omit: policy.OmitTools}
	session, err := as.toolbox.Serve(box, user)
	if err != nil {
		box.Release()
		return gate.ExecRequest{}, err
	}
	context.AfterFunc(ctx, func() {
		session.Close()
		as.host.ForgetGrants(o.Session)
	})
	e.Argv = slices.Concat(toinit.Argv(policy.Interface...), e.Argv)
	e.Where = toinit.Where{}
	return gate.ExecRequest{
		Exec: e, Sandbox: box, SkipApproval: true, Local: true, Env: policy.Env, Title: agentTitle(policy, o.Session),
		Prologue: func() func() []proto.Error { return as.checkpointRun(ctx, o) },
	}, nil
}

// An ownInterface is an agent that a person drives directly. hermesd sees none of its turns,
// so to the tools the whole run is one.
type ownInterface struct {
	ctx    context.Context
	origin gate.Origin
}

func (a ownInterface) Current() (context.Context, gate.Origin, error) { return a.ctx, a.origin, nil }

// Working does nothing, since the person judges whether the agent hangs.
func (ownInterface) Working() (done func()) { return func() {} }

// Moved does nothing, since the agent resumes its own sessions.
func (ownInterface) Moved(string) {}

// Refused does nothing, since the interface has the screen, and shows the failed call.
func (ownInterface) Refused(json.RawMessage, error) {}
