package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"hermesd/egressd/policy"
	"hermesd/egressd/sniff"
)

// longAgo is a deadline that ends a read at once.
var longAgo = time.Unix(1, 0)

// triage serves a connection that is read if it is TLS or HTTP. Any other protocol, such as ssh,
// is relayed, but only once the server has shown that it is no web server: a client's word for
// that would let it hide a Host.
func (c *client) triage(r *route, up net.Conn) {
	disown := context.AfterFunc(c.ctx, func() { up.Close() })
	server := bufio.NewReader(up)
	c.awaitEither(up, server)
	if c.r.Buffered() == 0 && server.Buffered() == 0 { // one of them has hung up
		_ = c.Close()
		return
	}
	done := c.startHandshakeTimer()
	web := sniff.IsWebClient(c.r)
	done()
	if web {
		if server.Buffered() == 0 {
			r.keep(up)
			disown()
		}
		c.intercept(r)
		return
	}

	first := c.checkFirstMessage
	if c.r.Buffered() > 0 {
		first = func(*route) ([]byte, error) { return nil, nil } // openOther sends it
	}
	c.unread.Store(true)
	if err := c.openOther(r, up, server); err != nil {
		_ = c.box.refuseUnreadable(r.event(), err)
		c.abort()
		return
	}
	c.tunnel(r, up, first)
}

// helloWait is how long a client has to begin TLS, before the server is dialled in case it speaks first.
const helloWait = 100 * time.Millisecond

// triageInherited is triage for a route that has a connection for requests already.
func (c *client) triageInherited(r *route) {
	_ = c.SetReadDeadline(time.Now().Add(helloWait))
	_, err := c.r.Peek(2)
	_ = c.SetReadDeadline(time.Time{})
	if err == nil && sniff.IsTLS(c.r) {
		c.intercept(r)
		return
	}
	up, err := r.dial(c.ctx)
	if err != nil {
		_ = c.box.fail(r.event(), err)
		c.abort()
		return
	}
	c.triage(r, up)
}

// triageCleartext reads a connection that begins with an HTTP request, and relays any other.
func (c *client) triageCleartext(r *route, up net.Conn) {
	disown := context.AfterFunc(c.ctx, func() { up.Close() })
	server := bufio.NewReader(up)
	c.awaitEither(up, server)
	if server.Buffered() == 0 && sniff.IsRequestLine(c.r) {
		r.recorded.Store(true)
		r.keep(up)
		disown()
		c.intercept(r)
		return
	}
	c.passOn(server)
	c.tunnel(r, up, c.checkFirstMessage)
}

// passOn gives the client what the server has said so far.
func (c *client) passOn(server *bufio.Reader) {
	received, _ := c.tcp.Write(sniff.Buffered(server)) // the relay meets any failure again
	c.traffic.Received.Add(int64(received))
}

// awaitEither returns once the client or the server has spoken or hung up.
func (c *client) awaitEither(up net.Conn, server *bufio.Reader) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = server.Peek(1)
		_ = c.tcp.SetReadDeadline(longAgo)
	}()
	_, _ = c.r.Peek(1)
	_ = up.SetReadDeadline(longAgo)
	<-done
	_ = up.SetReadDeadline(time.Time{})
	_ = c.tcp.SetReadDeadline(time.Time{})
}

// openOther passes on what the client has said so far, and the server's answer unless that is a web server's.
func (c *client) openOther(r *route, up net.Conn, server *bufio.Reader) error {
	// A reload from now on sees that the client is unread. One that came earlier must not be missed.
	if how, reason := r.under(c.box.policy(c.box.config.Load())).Handling(r.Target); how == policy.MustRead {
		return fmt.Errorf("the client of %s speaks neither TLS nor HTTP, and %s", r.Target, reason)
	}
	_ = up.SetDeadline(time.Now().Add(r.timeout))
	sent, writeErr := up.Write(sniff.Buffered(c.r))
	c.traffic.Sent.Add(int64(sent))
	_, _ = c.r.Discard(c.r.Buffered())
	_, readErr := server.Peek(1)
	_ = up.SetDeadline(time.Time{})
	if errors.Join(writeErr, readErr) != nil || sniff.IsWebServer(sniff.Buffered(server)) {
		return fmt.Errorf("the client of %s speaks neither TLS nor HTTP, and the server did not answer in kind",
			r.Target)
	}
	c.passOn(server)
	return nil
}
