package agent

import (
	"context"
	"fmt"
	"time"

	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

const (
	checkPrompt = "This is a test of the connection. Use no tool, and answer with the one word: ok"
	checkCalls  = 30
	checkTime   = 3 * time.Minute
	// checkRefusals is how many calls the model may fail. Agents would go on trying for minutes.
	checkRefusals = 4
)

// CheckAgent takes a test turn. Its session is kept, so that it can be read, unless it has no message.
func (c *Client) CheckAgent(toworker.CheckAgent) (toworker.AgentChecked, error) {
	ctx, cancel := context.WithTimeoutCause(c.Context(), checkTime, proto.Timeout.Errorf(
		"no answer came in %v", checkTime))
	defer cancel()
	t := Turn{Origin: c.Origin, Prompt: checkPrompt, Source: "check", budget: checkCalls, Last: true}
	t.Scope = privacy.ScopeAll
	t.Unattended = toworker.UnattendedOther
	session, err := c.agents.sessionFor(t)
	if err != nil {
		return toworker.AgentChecked{}, err
	}
	t.resume = session.ID
	defer c.agents.discardUnused(session.ID)
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go c.agents.watchModel(ctx, session.ID, giveUp)
	res, err := c.agents.Converse(ctx, t)
	checked := toworker.AgentChecked{
		Chatted: toworker.Chatted{
			Session: res.Session, Reply: res.Text, Stop: res.Stop, Calls: res.calls, Notices: res.Notices,
		},
		Model:  c.agents.host.Policy().Agent.Model,
		Status: res.status,
	}
	if err != nil {
		flat := proto.ErrorFrom(err)
		checked.Error = flat.Text
		checked.Code = flat.Code
		checked.Hint = flat.Hint
	}
	return checked, nil
}

// watchModel gives up on a session whose model keeps failing.
func (as *Agents) watchModel(ctx context.Context, session string, giveUp context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if c := as.conversations.find(session); c != nil {
			if spent := c.box.Spent(); spent.Calls >= checkRefusals && spent.Status >= 400 {
				giveUp(fmt.Errorf("the agent was stopped after %d calls", spent.Calls))
			}
		}
	}
}
