// Package upload lets a server answer before all of a request's body has come. That answer must reach the
// client, as it does in a tunnel. It runs in egressd, under that program's uid.
package upload

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/egressd/batch"
)

const (
	// smallUpload is what a client of HTTP/2 sends at once, before any answer can come.
	smallUpload = 64 << 10
	// resetDelay is how long a client has to read why its upload is refused, before its stream is reset.
	resetDelay = 250 * time.Millisecond
	// LingerTime is how long a server that takes no more is still read.
	LingerTime = time.Second
)

// A Body is the body of a request in HTTP/2.
//
// The transport ends no stream while it waits in Read, and a client such as gRPC's may send no more
// until its stream has ended. The body's own Close ends that wait, which ReverseProxy's wrapper does not.
type Body struct {
	io.ReadCloser
	small bool
	whole atomic.Bool // it has been read to its end
}

// Of returns nil unless req is in HTTP/2 and has a body.
func Of(req *http.Request) *Body {
	if req.ProtoMajor != 2 || req.ContentLength == 0 {
		return nil
	}
	return &Body{ReadCloser: req.Body, small: 0 < req.ContentLength && req.ContentLength <= smallUpload}
}

func (b *Body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.whole.Store(err == io.EOF) //nolint:errorlint // as io.Reader specifies
	return n, err
}

// DelayReset follows an answer that refuses the upload. The handler's return resets a stream that
// is still open, and curl drops an answer that arrives together with a reset.
func (b *Body) DelayReset(ctx context.Context, w http.ResponseWriter) {
	if b == nil || b.small || b.whole.Load() {
		return
	}
	_ = http.NewResponseController(w).Flush()
	select {
	case <-ctx.Done():
	case <-time.After(resetDelay):
	}
}

// A lingering is a connection to a server of HTTP/1, on which a write does not fail until what the server
// said before it hung up has been read. Package http would drop that answer for the write's error.
type lingering struct {
	net.Conn
	over chan struct{} // closed once nothing more will be read
	end  func()
}

// Linger returns conn as a lingering connection.
func Linger(conn net.Conn) net.Conn {
	over := make(chan struct{})
	return &lingering{Conn: conn, over: over, end: sync.OnceFunc(func() { close(over) })}
}

func (l *lingering) Write(p []byte) (int, error) {
	n, err := l.Conn.Write(p)
	if err != nil {
		select {
		case <-l.over:
		case <-time.After(LingerTime):
			l.end()
		}
	}
	return n, err
}

// ReadFrom spares package http a new buffer for each body.
func (l *lingering) ReadFrom(body io.Reader) (int64, error) {
	var pool batch.Buffers
	buffer := pool.Get()
	defer pool.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{l}, body, buffer)
}

// NetConn returns the connection that it wraps.
func (l *lingering) NetConn() net.Conn { return l.Conn }

// CloseWrite passes on a WebSocket's half-close.
func (l *lingering) CloseWrite() error { return l.Conn.(interface{ CloseWrite() error }).CloseWrite() }

func (l *lingering) Close() error {
	l.end()
	return l.Conn.Close()
}
