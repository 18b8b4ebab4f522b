package main

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/egressd/policy"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosecretd"
)

const (
	// handOverWithin is how long after its last request a link may pass to another client.
	handOverWithin = 4 * time.Second
	// surelyOpenFor is less than servers keep an idle connection. Gunicorn keeps one for only 2 seconds.
	surelyOpenFor = time.Second
)

// A link is a route's connections to its server. It serves one client at a time. When that has gone,
// the sandbox's next client with an equal route takes it over, and is spared a handshake with the server.
type link struct {
	certificateAsked atomic.Bool                        // by the server, since its latest response
	certificate      atomic.Pointer[tosecretd.Identity] // what a server that asks is shown
	personal         atomic.Bool                        // it must not pass to another client

	mu         sync.Mutex
	answered   time.Time // the end of its latest request; zero if that got no response
	latest     protocol  // of its latest request
	handedOver bool      // it has had no request since it passed to another client
	spare      net.Conn  // dialled before the first request, and not yet used
	transports [numProtocols]*http.Transport
	connected  [numProtocols]chan struct{} // closed once the first request has a connection, or has failed
}

// A linkKey is all that decides where a sandbox's link leads, and what it trusts.
type linkKey struct {
	sandbox *sandbox
	config  *toegressd.ConfigureEgress
	target  policy.Target
	addrs   string
}

func (b *sandbox) linkKey(r *route) linkKey {
	addrs := slices.SortedFunc(slices.Values(r.addrs), netip.Addr.Compare)
	return linkKey{sandbox: b, config: r.config, target: r.Target, addrs: fmt.Sprint(addrs)}
}

// inherit gives a new route, which has been judged and vetted in full, a link that another has left.
func (b *sandbox) inherit(r *route) {
	if left, found := b.links.Take(b.linkKey(r)); found {
		r.link = left
		r.inherited = true
	}
}

// retire ends a client's use of its route, once the client is closed and has no request in flight.
func (b *sandbox) retire(r *route) {
	if r == nil || r.retired.Swap(true) {
		return
	}
	r.link.mu.Lock()
	until := r.answered.Add(handOverWithin)
	r.handedOver = true
	r.link.mu.Unlock()
	r.closeSpare()
	if r.personal.Load() || r.config != b.config.Load() || b.ctx.Err() != nil || time.Now().After(until) {
		r.Close()
		return
	}
	b.links.Put(b.linkKey(r), r.link, until)
}

// noteSend precedes each request. A client that has just connected expects a connection that works, and package
// http does not send a POST again. So a first request takes over no connection that its server may be closing.
func (l *link) noteSend(req *http.Request, d protocol) {
	l.mu.Lock()
	defer l.mu.Unlock()
	repeatable := (req.Method == http.MethodGet || req.Method == http.MethodHead) && !hasBody(req)
	safe := d == l.latest && (repeatable || time.Since(l.answered) < surelyOpenFor)
	if l.handedOver && !safe && l.transports[d] != nil {
		l.transports[d].CloseIdleConnections()
	}
	l.handedOver = false
	l.latest = d
}

// bodyMethods are those whose body a server is sure to expect.
var bodyMethods = []string{http.MethodPost, http.MethodPut, http.MethodPatch}

// noticeUnreadBody keeps a link to its client if the server may not have read a request's body.
// A careless server of HTTP/1 takes that for the start of the next request.
func (l *link) noticeUnreadBody(req *http.Request, resp *http.Response) {
	expected := slices.Contains(bodyMethods, req.Method) && resp.StatusCode < http.StatusMultipleChoices
	if hasBody(req) && resp.ProtoMajor == 1 && !expected {
		l.personal.Store(true)
	}
}

// connectionLogins are the schemes that authenticate a connection, not a request.
var connectionLogins = []string{"ntlm", "negotiate", "kerberos", "nego2"}

// noticeLogin keeps a link to its client if a request logs in for its whole connection.
func (l *link) noticeLogin(header http.Header) {
	for _, value := range slices.Concat(header["Authorization"], header["Proxy-Authorization"]) {
		lower := strings.ToLower(strings.TrimSpace(value))
		if slices.ContainsFunc(connectionLogins, func(scheme string) bool { return strings.HasPrefix(lower, scheme) }) {
			l.personal.Store(true)
		}
	}
}

// keep leaves a connection for the first request.
func (l *link) keep(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spare = conn
}

func (l *link) takeSpare() net.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	conn := l.spare
	l.spare = nil
	return conn
}

func (l *link) closeSpare() {
	if spare := l.takeSpare(); spare != nil {
		spare.Close()
	}
}

// noteEnd follows each request.
func (l *link) noteEnd(answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answered = time.Time{}
	if answered {
		l.answered = time.Now()
	}
}

// Close closes the connections that no request is using.
func (l *link) Close() {
	l.closeSpare()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.transports {
		if t != nil {
			t.CloseIdleConnections()
		}
	}
}
