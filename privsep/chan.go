package privsep

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
)

const (
	// maxInFlight caps the calls that one peer may have unanswered.
	maxInFlight = 1024
	// callTimeout is how long Call waits for an answer.
	callTimeout = 30 * time.Second
	// drainTimeout is how long a peer that takes nothing more is still heard.
	drainTimeout = time.Second
)

// ErrGone is in the error of a call or send whose peer is not connected.
var ErrGone = proto.Unavailable.Errorf("is not running")

// A Chan is one end of a connection between two processes. Both ends may call, and
// many calls may be in flight. Replies arrive only while Serve runs.
type Chan struct {
	// Role and Profile name the other end. They come from whoever made the
	// socketpair, never from the peer.
	Role, Profile string

	sock    socket
	sending sync.Mutex
	spare   chan func()   // received from by a goroutine that has finished a call
	resting atomic.Bool   // there is such a goroutine
	serving chan struct{} // holds one for each call of the peer's whose answer is not out yet
	ctx     context.Context
	cancel  context.CancelCauseFunc

	mu      sync.Mutex
	lastID  uint32
	calls   map[uint32]pending
	watched bool // expire will run
}

// A pending is a call that waits for its answer.
type pending struct {
	answer   chan frame
	deadline time.Time // zero for none
}

// NewChan makes a channel of a non-blocking Unix stream socket, and owns it from now on.
// A channel made of nil is one whose peer is gone.
func NewChan(f *os.File, role, profile string) *Chan {
	c := &Chan{
		Role:    role,
		Profile: profile,
		calls:   map[uint32]pending{},
		spare:   make(chan func()),
		serving: make(chan struct{}, maxInFlight),
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.sock = socket{file: f, oob: make([]byte, unix.CmsgSpace(4*maxFiles))}
	var err error
	if c.sock.raw, err = f.SyscallConn(); err != nil {
		c.Close()
	}
	return c
}

// Label names the other end for a log.
func (c *Chan) Label() string { return strings.TrimPrefix(c.Profile+": "+c.Role, ": ") }

// Close hangs up. Calls in flight fail at both ends.
func (c *Chan) Close() {
	c.cancel(nil)
	c.sock.file.Close()
}

// Settle waits, for at most limit, until the peer's calls have been answered. A handler's
// answer is written after it returns, so a hang-up that it sets off could overtake that.
func (c *Chan) Settle(limit time.Duration) {
	deadline := time.Now().Add(limit)
	for len(c.serving) > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// Context is done once the channel is closed, by either end.
func (c *Chan) Context() context.Context { return c.ctx }

// Gone reports whether the channel is closed.
func (c *Chan) Gone() bool { return c.ctx.Err() != nil }

func (c *Chan) gone() error { return fmt.Errorf("%s %w", c.Role, ErrGone) }

// Serve reads the channel until it closes, and gives each message to its handler in t.
// It returns a [Violation] if that is why the channel closed, and otherwise nil.
func (c *Chan) Serve(t Table) error {
	if c.sock.raw == nil {
		return nil
	}
	defer c.Close()
	defer func() { CloseAll(c.sock.received) }()
	r := bufio.NewReader(&c.sock)
	for {
		f, err := readFrame(r, &c.sock)
		if err == nil {
			err = c.dispatch(t, f)
		}
		if err == nil {
			continue
		}
		if v, ok := errors.AsType[Violation](errors.Join(err, context.Cause(c.ctx))); ok {
			return v
		}
		return nil
	}
}

func (c *Chan) dispatch(t Table, f frame) error {
	if f.kind == kindReply || f.kind == kindFailure {
		return c.deliver(f)
	}
	h, ok := t.find(f)
	if !ok {
		CloseAll(f.files)
		return violation("%q is not a message that %s may send", f.name, c.Role)
	}
	m := reflect.New(h.message)
	if err := decode(f, m); err != nil {
		return err
	}
	if f.kind == kindNote {
		_, _ = h.handle(c, m)
		return nil
	}
	run := func() { c.answer(f.id, h, m) }
	select {
	case c.serving <- struct{}{}:
	default:
		CloseAll(f.files)
		return c.fail(f.id, fmt.Errorf("more than %d calls in flight", maxInFlight))
	}
	select {
	case c.spare <- run:
	default:
		go c.work(run)
	}
	return nil
}

// answer gives a call to its handler. A failed write has closed the channel, and nobody is left to tell.
func (c *Chan) answer(id uint32, h Handler, req reflect.Value) {
	var out frame
	reply, err := h.handle(c, req)
	if err == nil {
		out, err = encode(kindReply, id, reply)
	}
	if err != nil {
		_ = c.fail(id, err)
	} else {
		_ = c.write(out)
	}
}

// work answers a call. One goroutine stays for the next, since it has grown its stack.
func (c *Chan) work(run func()) {
	for {
		run()
		<-c.serving
		if !c.resting.CompareAndSwap(false, true) {
			return
		}
		select {
		case run = <-c.spare:
			c.resting.Store(false)
		case <-c.ctx.Done():
			return
		}
	}
}

// deliver hands an answer to the call that waits for it.
func (c *Chan) deliver(f frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting, ok := c.calls[f.id]
	if !ok {
		CloseAll(f.files)
		if f.id == 0 || f.id > c.lastID {
			return violation("an answer to no call")
		}
		return nil // its caller gave up
	}
	delete(c.calls, f.id)
	waiting.answer <- f
	return nil
}

// expire fails the calls that are overdue. One timer serves them all, since setting one
// for each call would wake a thread each time.
func (c *Chan) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watched = false
	for id, p := range c.calls {
		if p.deadline.IsZero() {
			continue
		}
		if time.Now().After(p.deadline) {
			delete(c.calls, id)
			close(p.answer)
		} else {
			c.watch()
		}
	}
}

// watch makes sure that expire runs soon. The caller holds c.mu.
func (c *Chan) watch() {
	if !c.watched {
		c.watched = true
		time.AfterFunc(callTimeout/10, c.expire)
	}
}

func (c *Chan) write(f frame) error {
	defer CloseAll(f.files)
	if c.Gone() {
		return c.gone()
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	err := c.sock.send(f.bytes(), f.files)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.EPIPE): // Serve is left to read why the peer hung up, and to close
		_ = c.sock.file.SetReadDeadline(time.Now().Add(drainTimeout))
		c.cancel(nil)
	default:
		c.Close() // part of a frame may be out
	}
	return fmt.Errorf("%w (%w)", c.gone(), err)
}

// fail answers a call with an error.
func (c *Chan) fail(id uint32, cause error) error {
	f, err := encode(kindFailure, id, reflect.ValueOf(proto.ErrorFrom(cause)))
	if err != nil {
		c.Close()
		return err
	}
	return c.write(f)
}

// Send sends a message that has no answer. The peer handles notes in order.
func Send[M any](c *Chan, note M) error { return c.send(reflect.ValueOf(note)) }

func (c *Chan) send(note reflect.Value) error {
	f, err := encode(kindNote, 0, note)
	if err != nil {
		return err
	}
	return c.write(f)
}

// Call sends a request and waits up to 30 seconds for its answer. An error that the
// peer's handler returned comes back as a *proto.Error.
func Call[R any](c *Chan, req proto.Request[R]) (reply R, err error) {
	err = c.call(context.Background(), time.Now().Add(callTimeout), reflect.ValueOf(req), reflect.ValueOf(&reply))
	return reply, err
}

// CallContext is Call, waiting until ctx is done.
func CallContext[R any](ctx context.Context, c *Chan, req proto.Request[R]) (reply R, err error) {
	err = c.call(ctx, time.Time{}, reflect.ValueOf(req), reflect.ValueOf(&reply))
	return reply, err
}

func (c *Chan) call(ctx context.Context, deadline time.Time, req, reply reflect.Value) error {
	answer := make(chan frame, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.calls[id] = pending{answer: answer, deadline: deadline}
	if !deadline.IsZero() {
		c.watch()
	}
	c.mu.Unlock()

	f, err := encode(kindCall, id, req)
	if err == nil {
		err = c.write(f)
	}
	if err == nil {
		select {
		case got, ok := <-answer:
			if !ok {
				return fmt.Errorf("%s did not answer %s: %w", c.Role, f.name, context.DeadlineExceeded)
			}
			return c.decodeAnswer(got, reply)
		case <-c.ctx.Done():
			err = c.gone()
		case <-ctx.Done():
			err = fmt.Errorf("%s did not answer %s: %w", c.Role, f.name, context.Cause(ctx))
		}
	}
	c.mu.Lock()
	delete(c.calls, id)
	c.mu.Unlock()
	select {
	case got, ok := <-answer:
		if ok { // the peer answered, then hung up
			return c.decodeAnswer(got, reply)
		}
	default:
	}
	return err
}

func (c *Chan) decodeAnswer(f frame, reply reflect.Value) (err error) {
	if f.kind == kindReply {
		err = decode(f, reply)
	} else {
		var failure proto.Error
		if err = decode(f, reflect.ValueOf(&failure)); err == nil {
			return &failure
		}
	}
	if err != nil {
		c.cancel(err) // for Serve to return
		c.Close()
		return fmt.Errorf("%s: %w", c.Role, err)
	}
	return nil
}
