package batch

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// A Conn is a connection whose writes can be joined.
type Conn struct {
	net.Conn
	w Writer
}

// NewConn returns a connection that joins nothing, except for a request from [Upload].
func NewConn(conn net.Conn) *Conn { return &Conn{Conn: conn, w: Writer{To: conn}} }

func (c *Conn) Write(p []byte) (int, error) { return c.w.Write(p) }

// Upload returns a request in HTTP/1 whose TLS records are joined, if they go to a Conn.
func Upload(req *http.Request) *http.Request {
	var writer atomic.Pointer[Writer]
	return req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			if c := below(got.Conn); c != nil {
				writer.Store(&c.w)
				c.w.Begin()
				context.AfterFunc(req.Context(), c.w.End) // one that fails early is never reported as written
			}
		},
		WroteRequest: func(httptrace.WroteRequestInfo) {
			if w := writer.Load(); w != nil {
				w.End()
			}
		},
	}))
}

// below returns the Conn that conn wraps, or nil.
func below(conn net.Conn) *Conn {
	switch conn := conn.(type) {
	case *Conn:
		return conn
	case interface{ NetConn() net.Conn }:
		return below(conn.NetConn())
	}
	return nil
}
