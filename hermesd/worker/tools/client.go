package tools

import (
	"context"
	"errors"
	"fmt"

	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tomcp"
	"hermesd/privsep/proto/toworker"
)

// maxKeptSessions caps the sessions that hermesctl tools call has begun.
const maxKeptSessions = 16

func (c *Client) ListTools(toworker.ListTools) (toworker.Tools, error) {
	c.toolbox.servers.NeedAllTools(c.Context())
	list, _ := c.toolbox.registry.list(false)
	return list, nil
}

// toolSessionID has the uid in it, so that no user reaches another's session or its approvals.
func (c *Client) toolSessionID(name string) string {
	return fmt.Sprint(toaudit.ToolsSession, *c.UID, ":", name)
}

// CallTool makes a call for a person, in a session that lasts only if it is named.
func (c *Client) CallTool(m toworker.CallTool) (tomcp.ToolResult, error) {
	if !c.Busy.TryTake() {
		return tomcp.ToolResult{}, errors.New("a connection makes one call at a time")
	}
	defer c.Busy.Release()
	o := c.Origin
	o.Session = c.toolSessionID(m.Session)
	o.Ask = c.ShowPrompt
	o.Scope = privacy.ScopeAll
	s, err := c.toolSession(m.Session)
	if err != nil {
		return tomcp.ToolResult{}, err
	}
	if s.oneCall {
		defer s.Close()
	}
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	return s.call(ctx, o, m.Name, m.Arguments), nil
}

func (c *Client) toolSession(name string) (*Session, error) {
	if name == "" {
		s := c.toolbox.newSession(c.Context(), User{})
		s.oneCall = true
		return s, nil
	}
	if toworker.CheckTask(name) != nil {
		return nil, proto.Invalid.Errorf("a session's name has 1 to 64 letters, digits, _ and -")
	}
	return c.toolbox.keptSession(c.toolSessionID(name))
}

// keptSession returns the session with an id, and begins it if there is none.
func (tb *Toolbox) keptSession(id string) (*Session, error) {
	if s, _ := tb.findKept(id); s != nil {
		return s, nil
	}
	tb.beginning.Take()
	defer tb.beginning.Release()
	s, count := tb.findKept(id)
	if s != nil {
		return s, nil
	}
	if count >= maxKeptSessions {
		const hint = "hermesctl tools close NAME"
		return nil, proto.Limit.Hinted(hint,
			"the profile keeps %d sessions for tools, which is the limit", maxKeptSessions)
	}
	s = tb.newSession(context.Background(), User{})
	if !tb.host.Policy().Persistent {
		box, err := tb.host.OpenSandbox(toinit.Where{Fresh: true}, "")
		if err != nil {
			return nil, err
		}
		s.box = box
		context.AfterFunc(s.ctx, box.Release)
	}
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.kept[id] = s
	return s, nil
}

func (tb *Toolbox) findKept(id string) (s *Session, count int) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return tb.kept[id], len(tb.kept)
}

func (c *Client) CloseTools(m toworker.CloseTools) (proto.OK, error) {
	tb := c.toolbox
	id := c.toolSessionID(m.Session)
	tb.mu.Lock()
	defer tb.mu.Unlock()
	s := tb.kept[id]
	if s == nil {
		return proto.OK{}, proto.NotFound.Errorf("you have no session %.70q", m.Session)
	}
	delete(tb.kept, id)
	s.Close()
	c.toolbox.host.ForgetGrants(id)
	return proto.OK{}, nil
}
