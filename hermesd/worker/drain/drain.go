// Package drain counts a profile's turns, so that the daemon can let them finish before it stops.
// It runs in the worker, as the profile's uid.
//
// Whoever has something to store or send after a turn begins it here first, and is done only after that.
package drain

import (
	"context"
	"errors"
	"sync"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// An Error says why a turn was refused or ended. It is no fault of the turn's.
type Error string

func (e Error) Error() string { return string(e) }

// Unwrap gives the error its code.
func (e Error) Unwrap() error { return &proto.Error{Text: string(e), Code: proto.Unavailable} }

// Caused reports whether err is, or wraps, an Error.
func Caused(err error) bool {
	_, ok := errors.AsType[Error](err)
	return ok
}

// Turns holds the turns that run. The zero value admits any.
type Turns struct {
	mu      sync.Mutex
	rule    toworker.TurnRule
	running map[*turn]bool
	resumed chan struct{} // nil unless turns are refused
}

type turn struct{ cancel context.CancelCauseFunc }

// counted marks the context of a turn that has been begun.
type counted struct{}

// Begin counts a turn until done is called, or returns an Error. The turn must obey the context that it
// gets. What is begun with that context is part of the same turn, and is never refused.
func (ts *Turns) Begin(ctx context.Context) (_ context.Context, done func(), err error) {
	if ctx.Value(counted{}) != nil {
		return ctx, func() {}, nil
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.rule.Refusal != "" {
		return ctx, nil, Error(ts.rule.Refusal)
	}
	t := &turn{}
	ctx, t.cancel = context.WithCancelCause(Within(ctx))
	if ts.running == nil {
		ts.running = map[*turn]bool{}
	}
	ts.running[t] = true
	return ctx, func() {
		t.cancel(nil)
		ts.mu.Lock()
		defer ts.mu.Unlock()
		delete(ts.running, t)
	}, nil
}

// Within marks a context as that of work for a turn which runs already, as a subagent's is.
func Within(ctx context.Context) context.Context { return context.WithValue(ctx, counted{}, true) }

// Rule puts a rule in force, and returns how many turns run.
func (ts *Turns) Rule(m toworker.RuleTurns) (int, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if m.Rule.Serial < ts.rule.Serial {
		return len(ts.running), nil
	}
	ts.rule = m.Rule
	switch refusing := m.Rule.Refusal != ""; {
	case refusing && ts.resumed == nil:
		ts.resumed = make(chan struct{})
	case !refusing && ts.resumed != nil:
		close(ts.resumed)
		ts.resumed = nil
	}
	if m.Rule.Ending != "" {
		for t := range ts.running {
			t.cancel(Error(m.Rule.Ending))
		}
	}
	return len(ts.running), nil
}

// Refusing reports whether new turns are refused.
func (ts *Turns) Refusing() bool { return ts.resumption() != nil }

// Await returns once they are not.
func (ts *Turns) Await() {
	if resumed := ts.resumption(); resumed != nil {
		<-resumed
	}
}

func (ts *Turns) resumption() <-chan struct{} {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.resumed
}
