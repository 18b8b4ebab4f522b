package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"hermesd/hermesd/worker/agent/history"
	"hermesd/hermesd/worker/wait"
	"hermesd/privsep/proto"
)

const (
	// maxWaitingTurns caps the turns that one conversation may have, with the one that it takes.
	maxWaitingTurns = 32
	// maxIdleAgents caps the agents that wait for a next turn. Each may hold 600 MB.
	maxIdleAgents = 3
)

// conversations lets each session take one turn at a time, and stops agents that are idle.
type conversations struct {
	moving wait.Token // taken while transcripts are moved out of the shared home

	mu        sync.Mutex
	store     *history.Store
	queues    map[string]*turnQueue    // by session, while it has a turn
	running   map[string]*conversation // by session
	lastCrash map[string]error         // by session
}

type turnQueue struct {
	taking chan struct{} // full while a turn is taken
	turns  int
}

// history opens state.db on first use.
func (as *Agents) history() (*history.Store, error) {
	cs := &as.conversations
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.store == nil {
		store, err := history.Open(as.dir + "/state.db")
		if err != nil {
			return nil, err
		}
		cs.store = store
		cs.queues = map[string]*turnQueue{}
		cs.running = map[string]*conversation{}
		cs.lastCrash = map[string]error{}
	}
	return cs.store, nil
}

// enter waits until a session has no other turn.
func (cs *conversations) enter(ctx context.Context, session string) (leave func(), err error) {
	cs.mu.Lock()
	q := cs.queues[session]
	if q == nil {
		q = &turnQueue{taking: make(chan struct{}, 1)}
		cs.queues[session] = q
	}
	q.turns++
	full := q.turns > maxWaitingTurns
	cs.mu.Unlock()
	if full {
		cs.leave(session)
		return nil, proto.Limit.Errorf("the conversation has %d prompts waiting, which is the limit", maxWaitingTurns)
	}
	select {
	case q.taking <- struct{}{}:
		return func() {
			<-q.taking
			cs.leave(session)
		}, nil
	case <-ctx.Done():
		cs.leave(session)
		return nil, context.Cause(ctx)
	}
}

func (cs *conversations) leave(session string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.queues[session].turns--
	if cs.queues[session].turns > 0 {
		return
	}
	delete(cs.queues, session)
	if c := cs.running[session]; c != nil {
		c.idleSince = time.Now()
		if c.policy.Agent.Idle > 0 {
			c.idle.Reset(c.policy.Agent.Idle)
		}
	}
	if idle := cs.idleOnes(); len(idle) > maxIdleAgents {
		idle[0].stop(errAgentIdle)
	}
}

// A dismissal is a reason to stop an agent that is no fault of the agent's.
type dismissal string

func (d dismissal) Error() string { return string(d) }

const errAgentIdle = dismissal("stopped when idle")

// maxLastCrashes caps the failures that are remembered until their session's next turn.
const maxLastCrashes = 256

// takeLastCrash returns, once, why a session's agent failed, or nil.
func (cs *conversations) takeLastCrash(session string) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	defer delete(cs.lastCrash, session)
	return cs.lastCrash[session]
}

// idleOnes lists the conversations that have no turn, longest idle first. The caller holds cs.mu.
func (cs *conversations) idleOnes() []*conversation {
	idle := slices.DeleteFunc(slices.Collect(maps.Values(cs.running)), func(c *conversation) bool {
		return cs.queues[c.session] != nil || c.ctx.Err() != nil
	})
	slices.SortFunc(idle, func(a, b *conversation) int { return a.idleSince.Compare(b.idleSince) })
	return idle
}

// stopIfIdle stops a session's agent, unless it has a turn or a background process of its tools runs.
func (cs *conversations) stopIfIdle(session string) {
	c := cs.find(session)
	busy := c != nil && c.busy()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case c == nil || cs.queues[session] != nil || c.ctx.Err() != nil:
	case busy:
		c.idle.Reset(max(c.policy.Agent.Idle, time.Second))
	default:
		c.stop(errAgentIdle)
	}
}

// makeRoom waits for an agent to go, and reports whether there was one that could.
func (cs *conversations) makeRoom() bool {
	c := cs.leaving()
	if c != nil {
		<-c.gone
	}
	return c != nil
}

// leaving returns an agent with no turn that is stopping, or else stops the one that has been idle longest.
func (cs *conversations) leaving() *conversation {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.running {
		if cs.queues[c.session] == nil && c.ctx.Err() != nil {
			return c
		}
	}
	idle := cs.idleOnes()
	if len(idle) == 0 {
		return nil
	}
	idle[0].stop(errAgentIdle)
	return idle[0]
}

// find returns a session's conversation, or nil if it has no agent now.
func (cs *conversations) find(session string) *conversation {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.running[session]
}

func (cs *conversations) add(c *conversation) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.running[c.session] = c
	c.idle = time.AfterFunc(time.Hour, func() { cs.stopIfIdle(c.session) })
	c.idle.Stop()
}

func (cs *conversations) remove(c *conversation) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.idle.Stop()
	delete(cs.running, c.session)
	_, dismissed := errors.AsType[dismissal](context.Cause(c.ctx))
	if !dismissed && len(cs.lastCrash) < maxLastCrashes {
		cs.lastCrash[c.session] = context.Cause(c.ctx)
	}
}

// stop stops a session's agent, if it has one, and waits until it has gone.
func (cs *conversations) stop(session string, why error) {
	if c := cs.find(session); c != nil {
		c.stop(why)
		<-c.gone
	}
}
