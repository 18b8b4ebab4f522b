package agent

import (
	"errors"

	"hermesd/hermesd/worker/agent/history"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toworker"
)

// search returns excerpts of the newest messages that viewer sees and that hold every word of query.
func (as *Agents) search(viewer privacy.Scope, query string, limit int) ([]toworker.SessionMessage, error) {
	store, err := as.history()
	if err != nil {
		return nil, err
	}
	return store.Search(viewer, query, min(max(limit, 1), toworker.MaxListed))
}

func (c *Client) SearchSessions(m toworker.SearchSessions) ([]toworker.SessionMessage, error) {
	return c.agents.search(privacy.ScopeAll, m.Query, m.Limit)
}

func (as *Agents) describeSession(s history.Session) toworker.SessionInfo {
	s.Running = as.conversations.find(s.ID) != nil
	return s.SessionInfo
}

func (c *Client) ListSessions(m toworker.ListSessions) ([]toworker.SessionInfo, error) {
	store, err := c.agents.history()
	if err != nil {
		return nil, err
	}
	found, err := store.List(privacy.ScopeAll, min(max(m.Limit, 1), toworker.MaxListed))
	list := []toworker.SessionInfo{}
	for _, s := range found {
		list = append(list, c.agents.describeSession(s))
	}
	return list, err
}

// findSession is for a person at hermesctl, who sees every session.
func (as *Agents) findSession(id string) (*history.Store, history.Session, error) {
	store, err := as.history()
	if err != nil {
		return nil, history.Session{}, err
	}
	s, err := as.lookUp(store, privacy.ScopeAll, id)
	return store, s, err
}

// lookUp finds the session that a person has named, or says how to list them.
func (as *Agents) lookUp(store *history.Store, viewer privacy.Scope, id string) (history.Session, error) {
	s, err := store.Find(viewer, id)
	if errors.Is(err, history.ErrSeveral) || errors.Is(err, history.ErrNone) {
		err = proto.CodeOf(err).Hinted("hermesctl -p "+as.host.Profile()+" sessions list", "%v", err)
	}
	return s, err
}

// discardUnused removes a session if nothing was said in it.
func (as *Agents) discardUnused(id string) {
	if store, err := as.history(); err == nil {
		_ = store.DeleteUnused(id) // one that stays is only clutter
	}
}

func (c *Client) ShowSession(m toworker.ShowSession) (toworker.Transcript, error) {
	const page = 64 << 10
	store, s, err := c.agents.findSession(m.Session)
	if err != nil {
		return toworker.Transcript{}, err
	}
	messages, err := store.Messages(s.ID, m.After, page)
	return toworker.Transcript{SessionInfo: c.agents.describeSession(s), History: messages}, err
}

// DeleteSession removes a session, and what its agent kept of it.
func (c *Client) DeleteSession(m toworker.DeleteSession) (proto.OK, error) {
	store, s, err := c.agents.findSession(m.Session)
	if err != nil {
		return proto.OK{}, err
	}
	o := c.Origin
	o.Session = s.ID
	if err := c.agents.host.Audit(o, toaudit.Event{Kind: "agent", Reason: toaudit.SessionDeleted}, nil); err != nil {
		return proto.OK{}, err
	}
	// The agent goes first, or it could write its transcript again. A turn that waited may start another.
	const deleted = dismissal("the session was deleted")
	c.agents.conversations.stop(s.ID, deleted)
	defer c.agents.conversations.stop(s.ID, deleted)
	if err := c.agents.removeTranscripts(o, store, s); err != nil {
		return proto.OK{}, err
	}
	c.agents.host.ForgetGrants(s.ID)
	return proto.OK{}, errors.Join(store.Delete(s.ID), c.agents.host.ForgetWork(s.ID))
}
