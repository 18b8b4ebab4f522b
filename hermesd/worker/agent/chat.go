package agent

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"hermesd/hermesd/worker/agent/history"
	"hermesd/privsep"
	"hermesd/privsep/lib/acp"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toworker"
)

// A clientChat is the one session that a client talks in.
type clientChat struct {
	mu       sync.Mutex
	session  string
	attended bool
	lasting  bool               // it has begun a turn that may store its prompt after the client has gone
	cancel   context.CancelFunc // of the turn that is being taken
	// Calls are handled side by side, so a cancellation can overtake its turn.
	turns, cancelled int
}

// OpenChat chooses the connection's session, or begins one.
func (c *Client) OpenChat(m toworker.OpenChat) (toworker.SessionInfo, error) {
	c.chat.mu.Lock()
	defer c.chat.mu.Unlock()
	if c.chat.session != "" {
		return toworker.SessionInfo{}, errors.New("a connection has one chat")
	}
	if fault := c.agents.host.Policy().Agent.Fault; fault != nil {
		return toworker.SessionInfo{}, fault
	}
	store, err := c.agents.history()
	if err != nil {
		return toworker.SessionInfo{}, err
	}
	t := Turn{resume: m.Session, Source: "chat", Dir: m.Dir}
	t.Scope = privacy.ScopeAll
	if m.Editor {
		t.Source = "acp"
	}
	var s history.Session
	if m.Latest {
		s, err = store.Latest(t.Source)
	} else {
		s, err = c.agents.sessionFor(t)
	}
	if err != nil {
		return toworker.SessionInfo{}, err
	}
	c.chat.session = s.ID
	c.chat.attended = m.Attended
	context.AfterFunc(c.Context(), func() {
		c.agents.conversations.stopIfIdle(s.ID)
		c.chat.mu.Lock()
		defer c.chat.mu.Unlock()
		if t.resume == "" && !c.chat.lasting {
			c.agents.discardUnused(s.ID)
		}
	})
	return c.agents.describeSession(s), nil
}

// TakeTurn takes a turn in that session, for a script or an editor. Its updates go to the client as they
// come, and it is cancelled if the client goes.
func (c *Client) TakeTurn(m toworker.Chat) (toworker.Chatted, error) {
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	t, err := c.chatTurn(m.Prompt, cancel)
	if err != nil {
		return toworker.Chatted{}, err
	}
	res, err := c.agents.Converse(ctx, t)
	if c.Gone() {
		c.agents.conversations.stopIfIdle(t.resume)
	}
	c.chat.mu.Lock()
	defer c.chat.mu.Unlock()
	c.chat.cancel = nil
	return chatted(t.resume, res, err), nil
}

// chatted tells a client what came of a turn.
func chatted(session string, res Result, err error) toworker.Chatted {
	done := toworker.Chatted{
		Session: session, Reply: res.Text, Stop: cmp.Or(res.Stop, "error"), Calls: res.calls, Notices: res.Notices,
		Usage: res.usage,
	}
	if errors.Is(err, context.Canceled) {
		done.Stop = acp.Cancelled
	} else if err != nil {
		flat := proto.ErrorFrom(err)
		done.Error = flat.Text
		done.Code = flat.Code
		done.Hint = flat.Hint
	}
	done.Changes = res.Changes
	return done
}

func (c *Client) chatTurn(prompt string, cancel context.CancelFunc) (Turn, error) {
	c.chat.mu.Lock()
	defer c.chat.mu.Unlock()
	c.chat.turns++
	if c.chat.session == "" || c.chat.cancel != nil {
		return Turn{}, errors.New("a connection takes one turn at a time, in the chat that it has opened")
	}
	c.chat.cancel = cancel
	if c.chat.cancelled == c.chat.turns {
		cancel()
	}
	t := Turn{Origin: c.Origin, Prompt: prompt, resume: c.chat.session, commands: true}
	t.Pictures = c.pictures.take()
	t.Scope = privacy.ScopeAll
	if c.chat.attended {
		t.Ask = c.ShowPrompt
	} else {
		t.Unattended = toworker.UnattendedQuery
	}
	t.update = func(u toclient.ChatUpdate) { _ = privsep.Send(c.Chan, u) } // a client that has gone cancels the turn
	return t, nil
}

// CancelTurn cancels a turn, even one that has not arrived yet.
func (c *Client) CancelTurn(_ *privsep.Chan, m toworker.CancelChat) {
	c.chat.mu.Lock()
	defer c.chat.mu.Unlock()
	c.chat.cancelled = m.Turn
	if m.Turn == c.chat.turns && c.chat.cancel != nil {
		c.chat.cancel()
	}
}
