package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

// readAtOnce is small enough for an answer to fit in the socket of a client that has stopped reading.
const readAtOnce = 64 << 10

// A watch is one client's place in an item's output.
type watch struct {
	item     *Item
	controls bool  // it may type at the terminal, or cancel the turn
	joinedAt int64 // where the output ended when the watch began
	ended    sync.Once
	moved    chan struct{} // tells pace that the client has read

	// These are guarded by item.mu.
	position int64
	version  int  // the item's, when the client last heard of it
	stuck    bool // pace has given up on it, until it reads again
}

func (w *watch) end(seen bool) { w.ended.Do(func() { w.item.leave(w, seen) }) }

// controls follows the rule for approvals: a client has a say over its own work, and an administrator over all.
func (c *Client) controls(info toworker.WorkInfo) bool {
	return c.Admitted() || info.UID != nil && *info.UID == *c.UID
}

// watch makes an item the one that the client watches.
func (c *Client) watch(it *Item) toworker.Watching {
	w := &watch{item: it, controls: c.controls(it.Info()), joinedAt: it.join(), version: -1}
	w.moved = make(chan struct{}, 1)
	if earlier := c.watching.Swap(w); earlier != nil {
		earlier.end(false)
	} else {
		context.AfterFunc(c.Context(), func() { c.watching.Load().end(false) })
	}
	if c.Gone() { // perhaps before the swap
		w.end(false)
	}
	return toworker.Watching{WorkInfo: it.Info(), Controls: w.controls}
}

// WatchWork attaches the client to work that runs, or to a result that is kept.
func (c *Client) WatchWork(m toworker.WatchWork) (toworker.Watching, error) {
	it, err := c.find(m.ID)
	if err != nil {
		return toworker.Watching{}, err
	}
	// What is typed at a terminal is not recorded, so who may have typed it is.
	if info := it.Info(); info.Terminal && info.State != toworker.WorkEnded && c.controls(info) {
		if err := c.registry.host.Audit(c.Origin, toaudit.Event{Kind: "attach", Command: info.ID}, nil); err != nil {
			return toworker.Watching{}, err
		}
	}
	return c.watch(it), nil
}

func (c *Client) find(id int) (*Item, error) {
	// Of work that has ended and is stored, everybody gets the stored form.
	isLive := func(it *Item) bool { return it.id == id && (it.runs() || !it.left && !it.forgotten.Load()) }
	if found := c.registry.selected(isLive); len(found) > 0 {
		return found[0], nil
	}
	rec, err := c.registry.store.find(id)
	if err != nil {
		return nil, err
	}
	if rec == nil {
		const format = "there is nothing to attach to with the id %d"
		return nil, &proto.Error{Text: fmt.Sprintf(format, id), Status: proto.StatusNotFound}
	}
	return c.registry.load(*rec), nil
}

var errNoWatch = errors.New("the connection watches no work")

// ReadWork waits for news of the watched work.
func (c *Client) ReadWork(toworker.ReadWork) (toworker.Progress, error) {
	w := c.watching.Load()
	if w == nil {
		return toworker.Progress{}, errNoWatch
	}
	for {
		news, asked, changed := w.read()
		if changed == nil {
			news.Questions = c.answerable(asked)
			return news, nil
		}
		select {
		case <-changed:
		case <-c.Context().Done():
			return toworker.Progress{}, privsep.ErrGone
		}
	}
}

// read returns the news and the ids of the questions, or else a channel that is closed when there is some.
func (w *watch) read() (news toworker.Progress, asked []string, changed <-chan struct{}) {
	it := w.item
	it.mu.Lock()
	defer it.mu.Unlock()
	if w.position == it.output.end && w.version == it.version && it.runs() {
		if it.changed == nil {
			it.changed = make(chan struct{})
		}
		return news, nil, it.changed
	}
	news.State = it.describe().State
	from := w.position
	news.Cut, news.Pieces, w.position = it.output.read(from, readAtOnce)
	for len(news.Pieces) > 0 && news.Pieces[0].Role == toworker.RoleStdout {
		news.Output = append(news.Output, news.Pieces[0].Text...)
		news.Pieces = news.Pieces[1:]
	}
	news.Replay = from+news.Cut < w.joinedAt
	news.More = w.position < it.output.end
	if !it.runs() && !news.More {
		news.Outcome = it.outcome
	}
	w.version = it.version
	w.stuck = false
	select {
	case w.moved <- struct{}{}:
	default:
	}
	return news, slices.Clone(it.asked), nil
}

// answerable returns those of the questions that the gate lets this client see.
func (c *Client) answerable(ids []string) []toegressd.Approval {
	if len(ids) == 0 {
		return nil
	}
	open, _ := c.ListApprovals(toegressd.ListApprovals{}) // it has no failure
	return slices.DeleteFunc(open, func(q toegressd.Approval) bool { return !slices.Contains(ids, q.ID) })
}

// OutcomeSeen ends the watch, and keeps nothing for the sake of this client.
func (c *Client) OutcomeSeen(*privsep.Chan, toworker.OutcomeSeen) {
	if w := c.watching.Load(); w != nil {
		w.end(w.item.Info().State == toworker.WorkEnded)
	}
}

// CancelWork cancels the watched turn, as its client's leaving would one that does not last.
func (c *Client) CancelWork(*privsep.Chan, toworker.CancelWork) {
	w := c.watching.Load()
	if w == nil || !w.controls {
		return
	}
	if info := w.item.Info(); info.Kind == toworker.WorkTurn && info.State != toworker.WorkEnded {
		w.item.cancel(context.Canceled)
	}
}
