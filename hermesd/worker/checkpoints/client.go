package checkpoints

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/privsep/proto/toworker"
)

// A Client answers one connection from hermesctl.
type Client struct {
	*gate.Client
	keeper *Keeper

	mu   sync.Mutex
	diff *helper // while a diff is being read
}

// NewClient takes a connection.
func (k *Keeper) NewClient(c *gate.Client) *Client { return &Client{Client: c, keeper: k} }

func (c *Client) showProgress(p tocheckpoint.Progress) { _ = privsep.Send(c.Chan, p) }

// CreateCheckpoint takes one, unless the client leaves first.
func (c *Client) CreateCheckpoint(m toworker.CreateCheckpoint) (tocheckpoint.Info, error) {
	if err := c.keeper.admit(c.Origin, "create", m.Name); err != nil {
		return tocheckpoint.Info{}, err
	}
	h, err := c.keeper.start(c.Context(), false, c.showProgress)
	if err != nil {
		return tocheckpoint.Info{}, err
	}
	defer h.close()
	info, err := ask(h, tocheckpoint.Create{Terms: h.terms, Name: m.Name})
	if err == nil {
		c.keeper.noteFailure(nil, 0)
	}
	info.LeftOutPaths = c.keeper.redact(info.LeftOutPaths)
	return info, err
}

// ListCheckpoints lists those that a profile has, even if it can take no more.
func (c *Client) ListCheckpoints(toworker.ListCheckpoints) ([]tocheckpoint.Info, error) {
	return c.keeper.list(c.Context())
}

func (k *Keeper) list(ctx context.Context) ([]tocheckpoint.Info, error) {
	h, err := k.start(ctx, false, nil)
	if err != nil {
		return nil, err
	}
	defer h.close()
	all, err := ask(h, tocheckpoint.List{Terms: h.terms})
	if err == nil && len(all) == 0 && h.terms.Fault != nil {
		return nil, h.terms.Fault
	}
	return all, err
}

// DeleteCheckpoints works on a full disk too.
func (c *Client) DeleteCheckpoints(m toworker.DeleteCheckpoints) ([]tocheckpoint.Info, error) {
	if err := c.keeper.audit(c.Origin, "delete", strings.Join(m.Checkpoints, " "), nil); err != nil {
		return nil, err
	}
	h, err := c.keeper.start(c.Context(), false, nil)
	if err != nil {
		return nil, err
	}
	defer h.close()
	return ask(h, tocheckpoint.Delete{Terms: h.terms, Checkpoints: m.Checkpoints})
}

// RestoreCheckpoint puts one back.
func (c *Client) RestoreCheckpoint(m toworker.RestoreCheckpoint) (tocheckpoint.Restored, error) {
	what := bytes.Join(append([][]byte{[]byte(m.Checkpoint)}, m.Paths...), []byte(" "))
	if err := c.keeper.admit(c.Origin, "restore", c.keeper.host.Redact(string(what))); err != nil {
		return tocheckpoint.Restored{}, err
	}
	return c.keeper.change(c.showProgress, func(terms tocheckpoint.Terms) proto.Request[tocheckpoint.Restored] {
		return tocheckpoint.Restore{Terms: terms, Checkpoint: m.Checkpoint, Paths: m.Paths}
	})
}

// UndoTurn can reach any of the profile's sessions, as a client's commands can reach any of its files.
func (c *Client) UndoTurn(m toworker.UndoTurn) (_ tocheckpoint.Restored, err error) {
	if m.Session != "" {
		if m.Session, err = c.keeper.host.FindSession(privacy.ScopeAll, m.Session); err != nil {
			return tocheckpoint.Restored{}, err
		}
	}
	return c.keeper.Undo(c.Origin, m)
}

// DiffCheckpoint has the store only until it returns, so a client that reads slowly holds up no turn.
func (c *Client) DiffCheckpoint(m toworker.DiffCheckpoint) (proto.OK, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.diff != nil {
		return proto.OK{}, errors.New("a connection reads one diff")
	}
	what := c.keeper.host.Redact(string(bytes.Join(m.Query.Operands, []byte(" "))))
	if err := c.keeper.admit(c.Origin, "diff", what); err != nil {
		return proto.OK{}, err
	}
	h, err := c.keeper.start(c.Context(), false, c.showProgress)
	if err != nil {
		return proto.OK{}, err
	}
	defer h.release()
	c.diff = h
	context.AfterFunc(c.Context(), h.Close)
	return ask(h, tocheckpoint.Compare{Terms: h.terms, Query: m.Query})
}

// maxRedacting is how many files are redacted at once, so that they share the waits for secretd.
const maxRedacting = 16

// ReadCheckpointDiff redacts whole files, since a hunk may hold only a part of a secret.
func (c *Client) ReadCheckpointDiff(toworker.ReadCheckpointDiff) ([]tocheckpoint.FileChange, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.diff == nil {
		return nil, errors.New("no diff has been begun")
	}
	page, err := ask(c.diff, tocheckpoint.ReadDiff{})
	var redacting errgroup.Group
	redacting.SetLimit(maxRedacting)
	for i := range page {
		redacting.Go(func() error {
			page[i].Path = c.keeper.host.Redact(page[i].Path)
			page[i].Old = []byte(c.keeper.redact(string(page[i].Old)))
			page[i].New = []byte(c.keeper.redact(string(page[i].New)))
			return nil
		})
	}
	_ = redacting.Wait() // a text that cannot be redacted is withheld
	return page, err
}
