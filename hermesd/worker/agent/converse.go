package agent

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"hermesd/hermesd/worker/agent/history"
	"hermesd/hermesd/worker/drain"
	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/tools"
	"hermesd/hermesd/worker/work"
	"hermesd/privsep/lib/acp"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toworker"
)

// A Turn is one prompt for a conversation, and all that its agent does about it.
type Turn struct {
	gate.Origin // Converse fills in Session and Turn, and narrows Scope to the session's
	Prompt      string
	Pictures    [][]byte // files that go with the prompt, and are not stored
	Place       string   // where the agent is talking, which it is told before the prompt; not stored

	// Key names the conversation, such as "telegram:dm:111". Turns with the same key share a
	// session until it is reset. With no key, and no resume, the session is a new one.
	Key    string
	resume string // the id of a session, in place of a key
	Source string // chat, acp, cron, kanban, subagent, or a platform
	parent string // the session that delegated this one
	Dir    string // where a new session works; /workspace if empty

	// These take effect when the agent starts.
	Env    []string // more variables, for the agent and its tools' commands
	absent []string // names of variables that neither may have
	depth  int      // 0, or for a subagent its parent's and one

	// budget caps the model calls of the whole session. With 0, each turn has agent.max_turns.
	budget int
	Last   bool // stop the agent once the turn is over
	// Retried says that a turn that fails is taken again, so what its commands left running is then killed.
	Retried bool
	// Gather, if set, is called at the end of a turn that went well, while the agent's sandbox is still
	// there to be read. It may change the result.
	Gather func(tools.Caller, *Result)
	// commands lets a prompt that begins with a slash be a command to the agent, such as /model.
	commands bool

	// update, if set, gets the reply as it comes, redacted, and thoughts, tool calls and hermesd's notices.
	// It is called in order, never after Converse returns, and the agent waits for it.
	update func(toclient.ChatUpdate)

	Watcher Watcher // nil for none

	// These are set by admit.
	work   *work.Item // lists the turn, and lets people watch it and kill it
	masked string     // the prompt, redacted
}

// A Result is what came of a turn. After an error it holds what there was so far.
type Result struct {
	Changes *tocheckpoint.Changes // to files, if there were any

	Session string
	Text    string // the whole reply, redacted
	Final   string // the part of it after the last tool call that any text followed
	Stop    string // ACP's reason; empty after most errors
	calls   int    // to the model
	status  int    // of the model's last answer
	Notices []string

	usage    *toaudit.Total // with its subagents'; nil if no model was called
	Warnings []string       // those of Notices that are about the caps on spending
}

var errBudgetSpent = proto.Limit.Errorf("the budget is spent")

// Converse takes a turn. It waits for the conversation's earlier turns, and starts its agent
// if that is not running. When ctx is done the turn is cancelled, and the error is its cause.
// Any other error is for the user to read.
func (as *Agents) Converse(ctx context.Context, t Turn) (Result, error) {
	ctx, done, err := as.count(ctx, t)
	if err != nil {
		return Result{}, err
	}
	defer done()
	t, err = as.admit(ctx, t)
	if err != nil {
		return Result{}, err
	}
	return as.run(t)
}

// count has a drain wait for a turn until done is called, or refuses the turn because of one.
func (as *Agents) count(ctx context.Context, t Turn) (_ context.Context, done func(), err error) {
	if t.depth > 0 {
		ctx = drain.Within(ctx)
	}
	ctx, done, err = as.host.Turns().Begin(ctx)
	if err != nil {
		return nil, nil, as.host.Audit(t.Origin, toaudit.Event{Kind: "agent"}, err)
	}
	return ctx, done, nil
}

// maxShownPrompt caps what a watcher is shown of a prompt.
const maxShownPrompt = 2 << 10

// admit checks a turn, finds its session, and lists it as work. The turn must then be run.
func (as *Agents) admit(ctx context.Context, t Turn) (Turn, error) {
	release, err := as.host.Hold()
	if err != nil {
		return t, err
	}
	defer release()
	if err := as.checkTurn(t); err != nil {
		return t, as.host.Audit(t.Origin, toaudit.Event{Kind: "agent"}, err)
	}
	session, err := as.sessionFor(t)
	if err != nil {
		return t, err
	}
	t.Session = session.ID
	t.masked = as.host.Redact(t.Prompt)
	shown := display.Clip(strings.TrimSpace(t.masked), maxShownPrompt)
	title := display.Clip(strings.Join(strings.Fields(shown), " "), work.MaxTitle)
	info := toworker.WorkInfo{Kind: toworker.WorkTurn, Title: title, Session: session.ID}
	if t.work, err = as.host.BeginWork(ctx, t.Origin, info); err != nil {
		return t, err
	}
	t.Ask = t.work.Asking(t.Ask)
	t.work.Tell(toworker.Piece{Role: toworker.RoleUser, Text: []byte(shown)})
	return t, nil
}

// run takes a turn that has been admitted, and tells its watchers what came of it.
func (as *Agents) run(t Turn) (Result, error) {
	res, err := as.takeInOrder(t)
	if drain.Caused(err) {
		res.Stop = "" // nobody has cancelled it
	}
	done := chatted(t.Session, res, err)
	outcome := toworker.Outcome{Status: 1, Turn: &done}
	if done.Stop == acp.Cancelled {
		outcome.Status = toworker.StatusCancelled
	} else if done.Stop == acp.EndTurn && err == nil {
		outcome.Status = 0
	}
	t.work.End(outcome)
	return res, err
}

func (as *Agents) takeInOrder(t Turn) (Result, error) {
	ctx := t.work.Context()
	leave, err := as.conversations.enter(ctx, t.Session)
	if err != nil && ctx.Err() != nil {
		return Result{Session: t.Session, Stop: acp.Cancelled}, err
	}
	if err != nil {
		return Result{Session: t.Session}, err
	}
	defer leave()
	t.work.Started()
	r, err := as.beginTurn(ctx, t, t.Session)
	if err != nil {
		return Result{Session: t.Session}, err
	}
	return r.takeWithCheckpoint()
}

func (as *Agents) checkTurn(t Turn) error {
	fault := as.host.Policy().Agent.Fault
	switch {
	case fault != nil:
		return fault
	case strings.TrimSpace(t.Prompt) == "" && len(t.Pictures) == 0:
		return proto.Invalid.Errorf("the prompt is empty")
	case len(t.Prompt) > toworker.MaxPrompt:
		return proto.Limit.Errorf("the prompt is longer than the limit of %d KB", toworker.MaxPrompt>>10)
	}
	return nil
}

func (as *Agents) sessionFor(t Turn) (history.Session, error) {
	store, err := as.history()
	switch {
	case err != nil:
		return history.Session{}, err
	case t.resume != "":
		return as.lookUp(store, t.Scope, t.resume)
	case len(t.Dir) > tools.MaxDir:
		return history.Session{}, proto.Invalid.Errorf(
			"the directory's name is longer than the limit of %d bytes", tools.MaxDir)
	}
	return store.Begin(toworker.SessionInfo{
		Source: cmp.Or(t.Source, "chat"), Key: t.Key, Scope: t.Scope.Owner(), Parent: t.parent,
		Dir: resolveDir(proto.WorkspaceDir, t.Dir),
	})
}

func resolveDir(from, dir string) string {
	if path.IsAbs(dir) {
		return path.Clean(dir)
	}
	return path.Join(from, dir)
}

// EndConversation stops the agent of the conversation with a key, and any turn that it is
// taking. The next turn resumes the session or, after a reset, begins a new one.
func (as *Agents) EndConversation(key string, reset bool) error {
	store, err := as.history()
	if err != nil {
		return err
	}
	session, err := store.Keyed(key)
	if errors.Is(err, history.ErrNone) {
		return nil
	}
	if err != nil {
		return err
	}
	if reset {
		as.host.ForgetGrants(session.ID)
		err = store.Unkey(session.ID)
	}
	as.conversations.stop(session.ID, dismissal("the conversation was ended"))
	return err
}
