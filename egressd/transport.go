package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"time"

	"hermesd/egressd/batch"
	"hermesd/egressd/policy"
	"hermesd/egressd/quiet"
	"hermesd/egressd/upload"
	"hermesd/privsep"
	"hermesd/privsep/proto/tochild"
)

const (
	// keepIdle is how long a connection to a server is kept between requests.
	keepIdle = 90 * time.Second
	// streamBuffer is what a client that stops reading can make egressd hold of a response. It is also
	// the most that a download in HTTP/2 gets in each round trip.
	streamBuffer = 2 << 20
	// With more than crowd requests in flight, a new one gets crowdedBuffer instead. So all the
	// windows come to less than 256 MB.
	crowd         = 64
	crowdedBuffer = 128 << 10
	// maxResponseHeader is generous, because sites send long cookies and policies.
	maxResponseHeader = 4 * maxHeader
)

// A protocol is how a request is sent. It is offered HTTP/2 only if it came that way, so a
// server sees what it would have seen of the client, and nothing is translated needlessly.
type protocol int

const (
	plainHTTP protocol = iota
	secureHTTP1
	secureHTTP2
	crowdedHTTP2 // on a connection of its own, since a window is set for all of a connection's streams
	numProtocols
)

// send sends a request along the route. Its path, unless a credential has changed it, goes as sent.
func (r *route) send(req *http.Request, sent string) (*http.Response, error) {
	r.noticeLogin(req.Header)
	d := plainHTTP
	if req.URL.Scheme == "https" {
		switch {
		case req.ProtoMajor != 2:
			d = secureHTTP1
		case r.requests.Load() <= crowd:
			d = secureHTTP2
		default:
			d = crowdedHTTP2
		}
	}
	// Many proxies refuse CONNECT to port 80. One that resolves can be given the request itself.
	toProxy := d == plainHTTP && r.addrs == nil
	if toProxy { // a simple one reads only the first request, and would pass on the login in a later one
		r.personal.Store(true)
	}
	if policy.SentPath(req.URL) == sent && req.URL.EscapedPath() != sent && !strings.HasPrefix(sent, "//") {
		req.URL.Opaque = sent
		if toProxy {
			req.URL.Opaque = "//" + req.URL.Host + sent
		}
	}
	if d == secureHTTP1 && req.ContentLength > batch.TLSRecord {
		req = batch.Upload(req)
	}
	r.noteSend(req, d)
	if d >= secureHTTP2 {
		if connected := r.awaitFirst(req.Context(), d); connected != nil {
			defer connected()
			trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected() }}
			req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
		}
	}
	resp, err := r.transportFor(d).RoundTrip(req)
	if err == nil {
		r.noticeUnreadBody(req, resp)
	}
	return resp, err
}

// awaitFirst holds a request until the route's first has a connection that it may share. Package http
// would dial for each request of a burst. The first is not held, and must call connected.
func (r *route) awaitFirst(ctx context.Context, d protocol) (connected func()) {
	r.link.mu.Lock()
	first := r.connected[d] == nil
	if first {
		r.connected[d] = make(chan struct{})
	}
	signal := r.connected[d]
	r.link.mu.Unlock()
	if first {
		return sync.OnceFunc(func() { close(signal) })
	}
	select {
	case <-signal:
	case <-ctx.Done():
	}
	return nil
}

// transportFor returns the link's pool of connections, which can dial nothing but the route's addresses.
func (r *route) transportFor(d protocol) *http.Transport {
	r.link.mu.Lock()
	defer r.link.mu.Unlock()
	if r.transports[d] != nil {
		return r.transports[d]
	}
	t := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if conn := r.takeSpare(); conn != nil {
				return upload.Linger(quiet.New(conn)), nil
			}
			conn, err := r.dial(ctx)
			if err != nil {
				return nil, err
			}
			return upload.Linger(quiet.New(conn)), nil
		},
		ForceAttemptHTTP2:      d >= secureHTTP2,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: maxResponseHeader,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: streamBuffer},
		IdleConnTimeout:        keepIdle,
		ExpectContinueTimeout:  time.Second,
	}
	if d == crowdedHTTP2 {
		t.HTTP2.MaxReceiveBufferPerStream = crowdedBuffer
	}
	if d != plainHTTP {
		t.DialTLSContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return r.dialTLS(ctx, d) }
	} else if r.addrs == nil {
		proxy := &url.URL{Scheme: "http", Host: r.policy.Proxy.Address} // Dial adds any TLS
		if r.policy.Proxy.User != "" {
			proxy.User = url.UserPassword(r.policy.Proxy.User, r.policy.Proxy.Password)
		}
		t.Proxy = http.ProxyURL(proxy)
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, r.timeout)
			defer cancel()
			conn, err := r.proxy().Dial(ctx)
			if err != nil {
				return nil, unreachable{fmt.Errorf("%s cannot be reached: egress.proxy: %w", r.Target, err)}
			}
			return conn, nil
		}
	}
	r.transports[d] = t
	return t
}

// dialTLS returns a verified connection to the route's server.
func (r *route) dialTLS(ctx context.Context, d protocol) (net.Conn, error) {
	if spare := r.takeSpare(); spare != nil {
		conn, err := r.handshake(ctx, spare, d)
		_, broken := errors.AsType[*net.OpError](err)
		_, notTLS := errors.AsType[tls.RecordHeaderError](err)
		if !broken && !notTLS && !errors.Is(err, io.EOF) { // or the server may have tired of waiting
			return conn, err
		}
	}
	conn, err := r.dial(ctx)
	if err != nil {
		return nil, err
	}
	return r.handshake(ctx, conn, d)
}

func (r *route) handshake(ctx context.Context, conn net.Conn, d protocol) (net.Conn, error) {
	config := &tls.Config{
		ServerName:    r.Host,
		RootCAs:       r.certs.Roots(r.config),
		NextProtos:    []string{"http/1.1"},
		Renegotiation: tls.RenegotiateOnceAsClient, // which is how some servers ask for a certificate

		GetClientCertificate: r.showCertificate,
	}
	if d >= secureHTTP2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	secure := tls.Client(batch.NewConn(quiet.New(conn)), config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, handshakeError{err}
	}
	if secure.ConnectionState().NegotiatedProtocol == "h2" { // which package http speaks only on a bare *tls.Conn
		return secure, nil
	}
	return upload.Linger(secure), nil
}

// hostChanged retires the routes, and with them the connections and roots that were found with the
// host's old files. A route serves new requests only under the very configuration that it was made for.
func (s *server) hostChanged(*privsep.Chan, tochild.HostChanged) {
	current := s.config.Load()
	renewed := *current
	s.config.CompareAndSwap(current, &renewed) // if control was first, that has done the same
	s.links.Clear()
}

// release closes the connections that no request is using. A nil route has none, and nor has a retired one.
func (r *route) release() {
	if r != nil && !r.retired.Load() {
		r.Close()
	}
}
