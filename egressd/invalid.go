package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"hermesd/egressd/sniff"
	"hermesd/privsep/proto/toaudit"
)

// stockHeader follows the status line when net/http refuses a request that it cannot read.
// No response from a handler begins so, for each has a Date.
const stockHeader = "\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n"

func (c *client) Write(p []byte) (int, error) {
	c.noticeInvalid(p)
	return c.w.Write(p)
}

// An http1 is a client's TLS, whose answers are seen before they are encrypted.
type http1 struct{ *tls.Conn }

func (conn http1) Write(p []byte) (int, error) {
	conn.NetConn().(*client).noticeInvalid(p)
	return conn.Conn.Write(p)
}

// watched leaves HTTP/2 alone, which net/http serves only on a bare *tls.Conn.
func watched(conn *tls.Conn) net.Conn {
	if conn.ConnectionState().NegotiatedProtocol == "h2" {
		return conn
	}
	return http1{conn}
}

// noticeInvalid records a refusal if answer is net/http's own. That package calls no handler
// and no hook for such a request, so what it writes is the only sign.
func (c *client) noticeInvalid(answer []byte) {
	status, ok := bytes.CutPrefix(answer, []byte("HTTP/1.1 "))
	if !ok || c.header.late.Load() { // the part of a header that came in time is not a second refusal
		return
	}
	if _, rest, _ := bytes.Cut(status, []byte("\r")); !bytes.HasPrefix(rest, []byte(stockHeader)) {
		return
	}
	c.endProbation(nil)
	err := errors.New("the request is not valid HTTP")
	if bytes.HasPrefix(status, []byte("431")) {
		err = sniff.ErrLongHeader
	}
	_ = c.box.refuseUnreadable(toaudit.Event{Host: c.target.Host, Port: c.target.Port}, err)
}

// A headerWatch tells when net/http gives up waiting for a request's header, which it does in silence.
type headerWatch struct {
	served  atomic.Bool // net/http has the connection
	awaited atomic.Bool // it has set a deadline to come, which it does only for a header
	late    atomic.Bool
}

// SetReadDeadline tells a header's deadline from one in the past, with which net/http ends a read.
func (c *client) SetReadDeadline(t time.Time) error {
	c.header.awaited.Store(c.header.served.Load() && t.After(time.Now()))
	return c.tcp.SetReadDeadline(t)
}

// noticeSlowHeader records a refusal if a read has failed at a header's deadline.
func (c *client) noticeSlowHeader(err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) && c.header.awaited.Load() && !c.header.late.Swap(true) {
		c.endProbation(nil)
		_ = c.box.refuseUnreadable(toaudit.Event{Host: c.target.Host, Port: c.target.Port}, err)
	}
}
