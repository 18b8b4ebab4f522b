package checkpoints

import (
	"context"
	"slices"
	"time"

	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
)

// A Turn is a turn that runs, with or without a checkpoint.
type Turn struct {
	// Warning, if set, is for the user: the checkpoint is missing, or lacks something.
	Warning string

	keeper *Keeper
	// These are guarded by the keeper's lock.
	id     string // of its checkpoint; empty if it has none
	shared bool   // another turn has run beside it, whose start or end was not recorded
	// An agent need not announce its tool calls. Only if it has in a turn beside this one, does its
	// silence in this one mean that it has called none.
	calledTools, besideTools bool
}

// After a checkpoint that takes slowFailure to fail, turns go without one for retryFactor times as long.
const (
	slowFailure = 30 * time.Second
	retryFactor = 10
)

func (k *Keeper) running() (ids []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range k.turns {
		if t.id != "" {
			ids = append(ids, t.id)
		}
	}
	return ids
}

// BeginTurn takes the checkpoint before a turn, which goes on whatever comes of that. End must follow.
func (k *Keeper) BeginTurn(ctx context.Context, session, source string, watch Watcher) *Turn {
	t := &Turn{keeper: k}
	ctx, cancel := k.nextStop().cancels(ctx) // its agent cannot start then, and the turn says why
	defer cancel()
	err := t.begin(ctx, session, source, watch)
	if err != nil && ctx.Err() == nil { // one that is cancelled will not begin, and so is in no other's way
		k.add(t, "")
		t.Warning = k.warning("no checkpoint was taken, so this turn cannot be undone: ", err)
	}
	return t
}

func (k *Keeper) warning(outcome string, cause error) string {
	flat := proto.ErrorFrom(cause)
	if flat.Hint != "" {
		return outcome + flat.Text + " (" + hint.Aim(k.host.Profile(), flat.Hint) + ")"
	}
	return outcome + flat.Text
}

func (t *Turn) begin(ctx context.Context, session, source string, watch Watcher) error {
	k := t.keeper
	if k.host.Policy().RemoveOnly {
		return proto.Limit.Errorf("the disk is short of daemon.min_free")
	}
	h, err := k.start(ctx, false, watch)
	if err != nil {
		return err
	}
	defer h.close()
	if err := k.recentFailure(); err != nil {
		return err
	}
	began := time.Now()
	begun, err := ask(h, tocheckpoint.BeginTurn{Terms: h.terms, Session: session, Source: source})
	if err != nil {
		if ctx.Err() == nil {
			k.noteFailure(err, time.Since(began))
		}
		return err
	}
	t.Warning = begun.Warning
	k.add(t, begun.ID)
	return nil
}

func (k *Keeper) recentFailure() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Now().Before(k.retryAt) {
		return k.failure
	}
	return nil
}

// noteFailure with no error ends the pause.
func (k *Keeper) noteFailure(err error, took time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.failure = err
	if took > slowFailure {
		k.retryAt = time.Now().Add(retryFactor * took)
	}
}

func (k *Keeper) add(t *Turn, id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	t.id = id
	for _, other := range k.turns {
		t.shared = t.shared || other.id == ""
		other.shared = other.shared || id == ""
		t.besideTools = t.besideTools || other.calledTools
	}
	k.turns = append(k.turns, t)
}

func (k *Keeper) remove(t *Turn, recorded bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Contains(k.turns, t) {
		return
	}
	k.turns = slices.DeleteFunc(k.turns, func(other *Turn) bool { return other == t })
	for _, other := range k.turns {
		other.shared = other.shared || !recorded
	}
}

// NoteToolCall is told when the agent announces one. The turn may be nil.
func (t *Turn) NoteToolCall() {
	if t == nil {
		return
	}
	t.keeper.mu.Lock()
	defer t.keeper.mu.Unlock()
	t.calledTools = true
	for _, other := range t.keeper.turns {
		other.besideTools = other.besideTools || other != t
	}
}

// End stores what the turn has left, even if it was cancelled. It returns the changes, if there are any,
// or else perhaps a warning. With heardAll, NoteToolCall has been told of all that the agent announced.
func (t *Turn) End(heardAll bool) (changes *tocheckpoint.Changes, warn string) {
	if s := t.keeper.nextStop(); s.hasBegun() {
		<-s.quiet // since a command may write until its grace is over
	}
	return t.end(heardAll)
}

// EndCommand is End for a turn that is one command, which a stop waits for in its turn.
func (t *Turn) EndCommand() (changes *tocheckpoint.Changes, warn string) { return t.end(false) }

func (t *Turn) end(heardAll bool) (changes *tocheckpoint.Changes, warn string) {
	if t.id == "" {
		t.keeper.remove(t, false)
		return nil, ""
	}
	s := t.keeper.nextStop()
	var info tocheckpoint.Info
	var err error
	recorded := make(chan struct{})
	go func() {
		defer close(recorded)
		if info, err = t.record(heardAll); err != nil && !s.hasBegun() {
			// Any request gives the turn up. Or else the next start would take all until then for its work.
			_, _ = t.keeper.list(t.keeper.host.Context())
		}
	}()
	select {
	case <-recorded:
	case <-s.overdue:
		return nil, ""
	}
	if err != nil {
		return nil, t.keeper.warning("this turn cannot be undone, but checkpoint "+t.id+" can be restored: ", err)
	}
	return info.Changes, ""
}

func (t *Turn) record(heardAll bool) (info tocheckpoint.Info, err error) {
	k := t.keeper
	h, err := k.start(k.host.Context(), false, nil)
	if err == nil {
		defer h.close() // after the turn is off the list, which the next request is given
		k.mu.Lock()
		request := tocheckpoint.EndTurn{Terms: h.terms, ID: t.id, Shared: t.shared}
		request.OnlyTalked = heardAll && t.besideTools && !t.calledTools
		k.mu.Unlock()
		info, err = ask(h, request)
	}
	k.remove(t, err == nil)
	return info, err
}
