package main

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/egressd/batch"
	"hermesd/egressd/outcome"
	"hermesd/egressd/policy"
	"hermesd/egressd/quiet"
	"hermesd/egressd/refusal"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosecretd"
)

// A client is one connection from a sandbox.
type client struct {
	net.Conn
	box *sandbox
	tcp *net.TCPConn
	r   *bufio.Reader // holds what has been looked at and not yet used
	w   batch.Writer
	ctx context.Context // done once it is closed
	end func()

	opened time.Time

	// target is where the whole connection goes. It is zero on the proxy port, where
	// each plain request names its own.
	target policy.Target
	header headerWatch
	unread atomic.Bool // triage has found a protocol that is relayed

	caller  func() toaudit.Caller // findCaller, once
	traffic outcome.Traffic       // of a tunnel

	probation atomic.Pointer[probation]
	alert     atomic.Uint32 // a TLS alert that it has sent in the clear

	mu        sync.Mutex
	route     *route // the latest
	exchanges map[*exchange]bool
	logins    []tosecretd.Identity // those of its database session
}

func (b *sandbox) newClient(conn *net.TCPConn) *client {
	c := &client{Conn: quiet.New(conn), box: b, tcp: conn, opened: time.Now()}
	c.r = bufio.NewReader(c.Conn)
	c.w.To = c.Conn
	c.caller = sync.OnceValue(c.findCaller)
	c.ctx, c.end = context.WithCancel(b.ctx)
	context.AfterFunc(c.ctx, func() {
		_ = conn.Close()
		b.remove(c)
		c.retireIfDone()
	})
	return c
}

// retireIfDone gives up the route of a closed client, unless a request is still to end.
func (c *client) retireIfDone() {
	c.mu.Lock()
	done := c.ctx.Err() != nil && len(c.exchanges) == 0
	r := c.route
	c.mu.Unlock()
	if done {
		c.box.retire(r)
	}
}

func (c *client) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.noticeSlowHeader(err)
	c.noticeAlert(p[:n])
	return n, err
}

// CloseWrite lets net/http end an answer without a reset that could overtake it.
func (c *client) CloseWrite() error { return c.tcp.CloseWrite() }

func (c *client) Close() error {
	defer c.end()
	c.endProbation(c.noticeNoRequest)
	return c.tcp.Close()
}

// abort closes with a reset, so that the peer does not take a cut stream for a whole one.
func (c *client) abort() {
	c.endProbation(nil)
	_ = c.tcp.SetLinger(0)
	_ = c.Close()
}

// cut ends a client that a reload no longer lets use its route.
func (c *client) cut(r *route, why error) {
	_ = c.box.refuse(r.event(), policy.Deny("", "closed by a change of policy: %v", why))
	c.abort()
}

// startHandshakeTimer starts the clock on a handshake, and returns the function that stops it.
func (c *client) startHandshakeTimer() (done func()) {
	_ = c.SetReadDeadline(time.Now().Add(c.box.timeout))
	return func() { _ = c.SetReadDeadline(time.Time{}) }
}

// reject refuses a client past the limit. It runs in the accepting goroutine, so it
// waits for nothing that the client does.
func (c *client) reject(proxy bool) {
	defer c.end()
	v := policy.Deny("", "the profile has %d connections open, which is the limit", maxClients)
	r := c.box.refuse(toaudit.Event{}, v)
	r.Status = http.StatusServiceUnavailable
	if proxy {
		r.WriteRaw(c)
	}
}

// serveTransparent serves a client that knows nothing of the proxy.
func (c *client) serveTransparent() {
	t, ok := c.box.dialled(c.LocalAddr().(*net.TCPAddr).AddrPort())
	if !ok {
		c.abort()
		return
	}
	c.target = t
	how, _ := c.box.policy(c.box.config.Load()).Handling(t)
	if t.Port == 80 && how != policy.Tunnel { // a refusal can be given in HTTP
		c.box.web.serve(c)
	} else if c.connect(func() {}) != nil {
		c.abort()
	}
}

// connect serves a client whose target is known. It calls accepted before any byte is
// relayed; if it returns a refusal instead, the client is still the caller's.
func (c *client) connect(accepted func()) *refusal.Refusal {
	r, refused := c.routeTo(c.ctx, c.target, c.watchHangUp)
	if c.box.policy(c.box.config.Load()).IsDatabase(c.target) {
		accepted()
		c.serveDatabase(r, refused)
		return nil
	}
	if refused != nil {
		return refused
	}
	if r.handling == policy.MustRead {
		accepted()
		c.intercept(r)
		return nil
	}
	event := r.event()
	event.Request = c.box.outcomes.NewRequest()
	c.traffic.Request = event.Request
	if refused := c.box.admit(event, r.verdict); refused != nil {
		return refused
	}
	c.box.noteUnpinned(r)
	if r.inherited && r.handling == policy.Read { // the server has just answered, and need not be dialled
		accepted()
		r.recorded.Store(true)
		c.triageInherited(r)
		return nil
	}
	up, err := r.dial(c.ctx)
	if err != nil {
		return c.box.fail(r.event(), err)
	}
	accepted()
	switch {
	case r.handling == policy.Read:
		r.recorded.Store(true)
		c.triage(r, up)
	case r.policy.ReadsCleartext(r.Target):
		c.triageCleartext(r, up)
	default:
		c.tunnel(r, up, c.checkFirstMessage)
	}
	return nil
}

// watchHangUp closes the client if it hangs up before stop is called. It reads nothing.
func (c *client) watchHangUp() (stop func()) {
	raw, _ := c.tcp.SyscallConn() // fails only for a nil connection
	done := make(chan struct{})
	go func() {
		defer close(done)
		if raw.Read(hungUp) == nil {
			_ = c.Close()
		}
	}()
	return func() {
		_ = c.SetReadDeadline(longAgo)
		<-done
		_ = c.SetReadDeadline(time.Time{})
	}
}

func (c *client) latest() *route {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.route
}

// applyPolicy closes the client if the policy in force refuses anything that it is doing.
// If the host's own addresses are unknown, nothing can be vetted, and it is closed too.
func (c *client) applyPolicy(own []netip.Addr, ownErr error) {
	p := c.box.policy(c.box.config.Load())
	c.mu.Lock()
	r := c.route
	var v toegressd.Verdict
	if r != nil {
		tunnelled := c.target == r.Target && r.handling == policy.Tunnel && !c.header.served.Load()
		v = r.rejudge(p, own, tunnelled || c.unread.Load())
	}
	for x := range c.exchanges {
		if v.Verdict == proto.Allow && x.route != r { // it began before an earlier reload
			v = x.route.rejudge(p, own, false)
		}
		if v.Verdict == proto.Allow {
			v = x.judge(p)
		}
	}
	c.mu.Unlock()
	if ownErr != nil {
		v = policy.Deny("", "%v", ownErr)
	}
	if r != nil && v.Verdict != proto.Allow {
		v.Reason = "closed by a change of policy: " + v.Reason
		_ = c.box.refuse(r.event(), v)
		c.abort()
	}
}
