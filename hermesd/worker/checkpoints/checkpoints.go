// Package checkpoints has a profile's checkpoints taken before its turns, and answers its clients about
// them. It records each request and redacts each answer; sandboxd/checkpoint does the work.
// It runs in the worker, as the profile's uid.
package checkpoints

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/privsep/proto/toworker"
)

// A Host is all that the package needs of the rest of the worker.
type Host interface {
	Profile() string
	Policy() toworker.ConfigureWorker
	Context() context.Context
	Hold() (release func(), err error)
	Audit(o gate.Origin, e toaudit.Event, refusal error) error
	Redact(text string) string
	OpenCheckpoints(restore bool) (*os.File, error)
	FindSession(scope privacy.Scope, id string) (string, error)
}

// A Keeper knows which turns run, and has the store used for one request at a time.
type Keeper struct {
	host Host
	busy chan struct{} // holds a token for the request that has the store

	mu      sync.Mutex
	turns   []*Turn
	stop    *stop
	failure error     // of the last checkpoint before a turn, if it took long to fail
	retryAt time.Time // until when turns go without, rather than wait for the same
}

// New returns a keeper, which starts nothing until it is asked to.
func New(host Host) *Keeper {
	return &Keeper{host: host, busy: make(chan struct{}, 1), stop: newStop()}
}

// A Watcher is told of a long scan's progress. It may be nil.
type Watcher func(tocheckpoint.Progress)

// A helper is the checkpoint program, while it has the store.
type helper struct {
	*privsep.Chan
	keeper *Keeper
	ctx    context.Context
	terms  tocheckpoint.Terms
	// release lets the next request have the store. It may be called again.
	release func()
}

// start waits for the store. The program is ended once ctx is done.
func (k *Keeper) start(ctx context.Context, restore bool, watch Watcher) (*helper, error) {
	select {
	case k.busy <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	h := &helper{keeper: k, ctx: ctx, release: sync.OnceFunc(func() { <-k.busy })}
	h.terms = tocheckpoint.Terms{Policy: k.host.Policy().Checkpoints, Running: k.running()}
	socket, err := k.host.OpenCheckpoints(restore)
	if err != nil {
		h.release()
		return nil, err
	}
	h.Chan = privsep.NewChan(socket, "the checkpoint program", "")
	go func() {
		err := h.Serve(privsep.Table{privsep.Note(func(_ *privsep.Chan, p tocheckpoint.Progress) {
			if watch != nil {
				watch(p)
			}
		})})
		if err != nil {
			log.Printf("the checkpoint program broke the protocol: %.200s", err)
		}
	}()
	return h, nil
}

func (h *helper) close() {
	h.Close()
	h.release()
}

// ask takes as long as the trees are large. Its error is redacted, since it may name files.
func ask[R any](h *helper, req proto.Request[R]) (R, error) {
	reply, err := privsep.CallContext(h.ctx, h.Chan, req)
	switch {
	case err == nil:
		return reply, nil
	case h.ctx.Err() != nil:
		return reply, context.Cause(h.ctx)
	case errors.Is(err, privsep.ErrGone):
		return reply, proto.Hinted("try again; hermesd's log has the cause",
			"the checkpoint program was stopped; a restore that it had begun will be finished")
	}
	flat := proto.ErrorFrom(err)
	flat.Text = h.keeper.host.Redact(flat.Text)
	return reply, &flat
}

// admit records a request that reads or changes files, unless the profile cannot do that now.
func (k *Keeper) admit(o gate.Origin, verb, object string) error {
	policy := k.host.Policy()
	var refusal error
	if fault := policy.Checkpoints.Fault; fault != nil {
		refusal = fault
	} else if policy.RemoveOnly && verb != "diff" {
		refusal = proto.Limit.Hinted("remove files, or checkpoints with hermesctl checkpoint delete",
			"the disk is short of daemon.min_free, so the profile may only remove files")
	}
	return k.audit(o, verb, object, refusal)
}

func (k *Keeper) audit(o gate.Origin, verb, object string, refusal error) error {
	return k.host.Audit(o, toaudit.Event{Kind: "checkpoint", Key: verb, Value: fmt.Sprintf("%.1000s", object)}, refusal)
}

// change has the program restore files. Neither a client that leaves nor an idle profile ends that.
func (k *Keeper) change(
	watch Watcher, request func(tocheckpoint.Terms) proto.Request[tocheckpoint.Restored],
) (tocheckpoint.Restored, error) {
	release, err := k.host.Hold()
	if err != nil {
		return tocheckpoint.Restored{}, err
	}
	defer release()
	h, err := k.start(k.host.Context(), true, watch)
	if err != nil {
		return tocheckpoint.Restored{}, err
	}
	defer h.close()
	done, err := ask(h, request(h.terms))
	done.Incomplete = k.redact(done.Incomplete)
	done.Kept = k.redact(done.Kept)
	return done, err
}

func (k *Keeper) redact(text string) string {
	if text == "" {
		return ""
	}
	return k.host.Redact(text)
}

// Undo takes back the last turn that changed something, of a session that o may see, or with none of any.
func (k *Keeper) Undo(o gate.Origin, m toworker.UndoTurn) (tocheckpoint.Restored, error) {
	o.Session = m.Session
	if err := k.admit(o, "undo", ""); err != nil {
		return tocheckpoint.Restored{}, err
	}
	if !k.host.Policy().Checkpoints.BeforeTurns { // or it would pass over the turns since then
		return tocheckpoint.Restored{}, proto.Conflict.Hinted("hermesctl config set checkpoints.enabled true",
			"nothing to undo: checkpoints.enabled is off, so turns have no checkpoints")
	}
	return k.change(nil, func(terms tocheckpoint.Terms) proto.Request[tocheckpoint.Restored] {
		return tocheckpoint.Undo{Terms: terms, Session: m.Session, KeepChanged: m.KeepChanged}
	})
}
