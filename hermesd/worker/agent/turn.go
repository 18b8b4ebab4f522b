package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"hermesd/hermesd/worker/agent/history"
	"hermesd/hermesd/worker/checkpoints"
	"hermesd/hermesd/worker/gate"
	"hermesd/privsep/lib/acp"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

// agentGrace is how long an agent has to end a turn that was cancelled.
const agentGrace = 5 * time.Second

// An activeTurn is a turn while it is taken.
type activeTurn struct {
	Turn
	agents *Agents
	ctx    context.Context
	cancel context.CancelFunc
	store  *history.Store
	stored history.Session // as it was before this turn
	began  time.Time
	c      *conversation // its sandbox is held, so that the count of calls outlasts a crash
	calls  int           // that the turn may make
	spent  toegressd.Spent
	reply

	checkpoint *checkpoints.Turn // nil if it is to have none
}

// beginTurn records a turn and stores its prompt.
func (as *Agents) beginTurn(ctx context.Context, t Turn, session string) (r *activeTurn, err error) {
	r = &activeTurn{Turn: t, agents: as, began: time.Now(), calls: as.host.Policy().Agent.Calls}
	if r.store, err = as.history(); err != nil {
		return nil, err
	}
	if r.stored, err = r.store.Find(t.Scope, session); err != nil {
		return nil, err
	}
	r.Scope = r.stored.Scope.Owner()
	if t.budget > 0 {
		r.calls = max(0, t.budget-r.stored.Calls)
	}
	r.Session = session
	r.Origin.Turn = strconv.Itoa(r.stored.Messages + 1)
	if err := as.host.Audit(r.Origin, toaudit.Event{Kind: "agent", Key: r.stored.Source}, nil); err != nil {
		return nil, err
	}
	prompt := toworker.SessionMessage{Role: toworker.RoleUser, Text: t.masked}
	if err := r.store.Append(session, prompt); err != nil {
		return nil, err
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r, nil
}

// forAgent is the origin of what the agent asks for in the turn.
func (r *activeTurn) forAgent() gate.Origin {
	o := r.Origin
	o.By = "the agent"
	return o
}

// take has the agent answer the prompt, and returns its reason to stop.
func (r *activeTurn) take() (string, error) {
	recap, err := r.ensureAgent()
	if err != nil {
		return "", err
	}
	stop, err := r.ask(recap)
	// Hermes Agent loads a session that it has lost without complaint, and then refuses every prompt.
	if r.c.unproven && err == nil && stop == acp.Refusal && r.silent() {
		if recap, err = r.openSession(false); err == nil {
			stop, err = r.ask(recap)
		}
	}
	r.c.unproven = false
	return stop, err
}

func (r *activeTurn) ask(recap string) (string, error) {
	prompt := r.preface(recap) + r.Prompt
	invisible := func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsGraphic(c) }
	if !r.commands && strings.HasPrefix(strings.TrimLeftFunc(prompt, invisible), "/") {
		prompt = "Message: " + prompt
	}
	if r.ctx.Err() != nil {
		return "", context.Cause(r.ctx)
	}
	r.routeUpdates(r)
	defer r.routeUpdates(nil)
	stopped, err := r.sendPrompt(prompt)
	if !slices.Contains([]string{acp.MaxTokens, acp.MaxCalls, acp.Refusal, acp.Cancelled}, stopped.StopReason) {
		stopped.StopReason = acp.EndTurn
	}
	return stopped.StopReason, err
}

// routeUpdates says which turn takes the agent's updates. With none they are dropped, as is the
// history that session/load replays.
func (r *activeTurn) routeUpdates(playing *activeTurn) {
	r.c.lines.Store(0)
	r.c.bytes.Store(0)
	r.c.stderr.Store(0)
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	r.c.taking = playing
}

// askAgent sends a request and waits for its answer. An agent that hangs, or goes on after
// the turn is cancelled, is stopped.
func askAgent[R, P any](r *activeTurn, method string, params P) (result R, err error) {
	c := r.c
	waiting, done := context.WithCancel(c.ctx)
	defer done()
	sent := make(chan struct{})
	c.hear()
	go c.watch(waiting)
	defer context.AfterFunc(r.ctx, func() {
		if method != "session/prompt" {
			c.stop(proto.Cancelled.Errorf("the turn was cancelled while the agent started"))
			return
		}
		overdue := time.AfterFunc(agentGrace, func() {
			c.stop(proto.Cancelled.Errorf("the agent went on after the turn was cancelled, and was stopped"))
		})
		defer overdue.Stop()
		<-sent
		acp.Notify(c.conn, "session/cancel", acp.Session{SessionID: c.name})
		<-waiting.Done()
	})()
	answer := acp.Call(c.conn, method, params)
	close(sent)
	select {
	case f := <-answer:
		result, err = acp.Result[R](f)
	case <-c.ctx.Done():
		if len(answer) == 0 {
			return result, context.Cause(c.ctx)
		}
		result, err = acp.Result[R](<-answer) // it answered, and then exited
	}
	if err != nil {
		err = c.explainFailure(method, err)
	}
	return result, err
}

// watch stops the agent once it has, for agent.hang_timeout, sent nothing, called no model
// and waited for nothing of hermesd's.
func (c *conversation) watch(ctx context.Context) {
	limit := c.policy.Agent.Hang
	for wait, calls := limit, 0; limit > 0; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if spent := c.box.Spent(); spent.Calls != calls || c.waiting.Load() > 0 {
			calls = spent.Calls
			c.hear()
		}
		if wait = limit - (time.Since(c.began) - time.Duration(c.heard.Load())); wait <= 0 {
			c.stop(proto.Timeout.Errorf(
				"the agent hung: it showed no life for %v (agent.hang_timeout), and was stopped", limit))
			return
		}
	}
}

// end stores what is left of a turn, and says what came of it.
func (r *activeTurn) end(stop string, err error) (Result, error) {
	defer r.cancel()
	if r.c != nil {
		r.agents.host.UpdatePayers()
		r.spent = r.c.box.Spent()
		for _, note := range r.c.box.TakeLimitsMet() {
			r.notify(note.Text)
		}
		for _, warning := range r.spent.Warnings {
			r.notify(warning)
		}
		r.c.box.RefreshHome() // which notes the shared files that the turn has written to
		r.c.box.Release()
	}
	// After an error an agent may be in any state. Hermes Agent queues later prompts for ever.
	unfit := err
	stop, err = r.outcome(stop, err)
	r.cancel()
	res, failure := r.finish(stop, err)
	if err == nil && failure == nil {
		r.gather(&res)
	}
	if r.c != nil && (unfit != nil || r.Last) {
		r.agents.conversations.stop(r.c.session, cmp.Or(unfit, error(dismissal("its work is done"))))
		_ = r.agents.conversations.takeLastCrash(r.c.session) // this turn tells of it
	}
	if r.c != nil && r.Retried && (err != nil || stop != acp.EndTurn) {
		r.c.box.KillPaidLeftovers("its turn failed, and is to be taken again")
	}
	var unstored error
	if r.spent.Calls > 0 {
		unstored = r.store.Spend(res.Session, r.spent.Calls)
	}
	return res, cmp.Or(err, failure, unstored)
}

// outcome puts what hermesd knows of a turn's end in the place of what its agent said.
func (r *activeTurn) outcome(stop string, err error) (string, error) {
	switch {
	case r.ctx.Err() != nil:
		return acp.Cancelled, context.Cause(r.ctx)
	case r.agentKilled() != nil: // some take SIGTERM for a cancellation, or go on from a command that it ended
		return "", r.agentKilled()
	case r.spent.Refusal != nil:
		return acp.MaxCalls, r.spent.Refusal
	case r.spent.Refused > 0 && r.budget > 0:
		return acp.MaxCalls, fmt.Errorf("%w: this session may call the model %d times", errBudgetSpent, r.budget)
	case r.spent.Refused > 0:
		const format = "%w: a turn may call the model %d times (agent.max_turns); send another message to go on"
		return acp.MaxCalls, fmt.Errorf(format, errBudgetSpent, r.calls)
	case err != nil:
		if _, explained := errors.AsType[*proto.Error](err); explained {
			return "", err
		}
		if refusal := r.lastRefusal(); refusal != nil {
			return "", fmt.Errorf("%w; %w", err, refusal)
		}
		return "", err
	case r.silent():
		return stop, r.explainSilence()
	}
	return stop, nil
}

// agentKilled returns why a stop or a kill is ending the agent's process, if one is.
func (r *activeTurn) agentKilled() error {
	if r.c == nil || r.c.command == nil {
		return nil
	}
	return r.c.command.Killed()
}

// explainSilence finds why an agent said nothing. Hermes Agent does not tell that its model failed.
func (r *activeTurn) explainSilence() error {
	if r.spent.Status >= 400 {
		return fmt.Errorf("the agent said nothing, and the model's last answer had HTTP status %d", r.spent.Status)
	}
	if refusal := r.lastRefusal(); refusal != nil {
		return fmt.Errorf("the agent said nothing: %w", refusal)
	}
	return nil
}

// lastRefusal returns what may have kept the agent from its model, if that never answered.
func (r *activeTurn) lastRefusal() error {
	if r.c == nil || r.spent.Status != 0 {
		return nil
	}
	refusals := r.c.box.Refusals(r.began)
	if len(refusals) == 0 {
		return nil
	}
	return &refusals[len(refusals)-1]
}
