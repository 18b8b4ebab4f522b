package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"hermesd/egressd/batch"
	"hermesd/egressd/policy"
	"hermesd/egressd/splice"
	"hermesd/privsep"
	"hermesd/privsep/lib/hostname"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/lib/inside"
	"hermesd/privsep/proto/tosandboxd"
)

// No value of NO_PROXY makes every client reach a server in its own sandbox directly. So the proxy
// hands such a request back, over a socket of that sandbox's. Nothing leaves, and nothing is judged.
// If no server takes it, it is judged as a request for the host's loopback.

// ownAddressesOf returns where host is in the sandbox, unless the allowlist makes it the host's.
// Port 0 stands for a look-up, where "localhost" is always loopback: its listeners are there.
func (b *sandbox) ownAddressesOf(host string, port uint16) []netip.Addr {
	addrs := inside.Addresses(host)
	if addrs == nil || port == 0 && host == "localhost" {
		return addrs
	}
	lists := func(entry hostpattern.Pattern) bool {
		matches := entry.Matches(host, port) || port == 0 && entry.MatchesHost(host)
		return matches && inside.Addresses(entry.Host) != nil // an entry for every host does not count
	}
	if slices.ContainsFunc(b.policy(b.config.Load()).Allow, lists) {
		return nil
	}
	return addrs
}

// dialInside connects to the sandbox's own server at t, or returns nil. To a job, loopback is the host's.
func (b *sandbox) dialInside(ctx context.Context, t policy.Target) *net.TCPConn {
	if b.job != "" {
		return nil
	}
	for _, addr := range b.ownAddressesOf(t.Host, t.Port) {
		if conn, err := b.dialInsideAt(ctx, netip.AddrPortFrom(addr, t.Port)); err == nil {
			return conn
		}
	}
	return nil
}

func (b *sandbox) dialInsideAt(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	socket, err := privsep.CallContext(ctx, b.Peer("sandboxd"), tosandboxd.DialInside{Sandbox: b.id, To: to})
	if err != nil {
		return nil, err
	}
	defer socket.File.Close()
	conn, err := net.FileConn(socket.File)
	if err != nil {
		return nil, err
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		conn.Close()
		return nil, unix.EPROTOTYPE
	}
	defer context.AfterFunc(ctx, func() { _ = tcp.Close() })()
	if err := awaitConnection(tcp); err != nil {
		_ = tcp.Close()
		return nil, err
	}
	return tcp, nil
}

// awaitConnection waits for the end of a connect(2) that is in progress.
func awaitConnection(conn *net.TCPConn) (failure error) {
	raw, _ := conn.SyscallConn() // fails only for a nil connection
	err := raw.Write(func(fd uintptr) (done bool) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0)
		if n > 0 {
			_, failure = unix.Getpeername(int(fd))
		}
		return n > 0
	})
	if err != nil {
		return err
	}
	return failure
}

// connectInside serves a CONNECT to a server in the sandbox, and reports whether there is one.
func (c *client) connectInside(accepted func()) bool {
	server := c.box.dialInside(c.ctx, c.target)
	if server == nil {
		return false
	}
	defer c.end()
	context.AfterFunc(c.ctx, func() { _ = server.Close() })
	accepted()
	pass := func(to, from *net.TCPConn) {
		if splice.Relay(to, from) != nil {
			c.abort()
		}
		_ = to.CloseWrite()
	}
	early, _ := c.r.Peek(c.r.Buffered())
	var both sync.WaitGroup
	both.Go(func() { pass(c.tcp, server) })
	_, _ = server.Write(early) // the relay meets the same failure
	pass(server, c.tcp)
	both.Wait()
	return true
}

// forwardInside serves a plain request for a server in the sandbox, and reports whether there is one.
func (c *client) forwardInside(w http.ResponseWriter, req *http.Request) bool {
	if c.target.Host != "" || policy.WebPorts[req.URL.Scheme] != 80 {
		return false
	}
	host, port, err := hostname.Split(req.URL.Host, 80)
	if err != nil {
		return false
	}
	server := c.box.dialInside(req.Context(), policy.Target{Host: host, Port: port})
	if server == nil {
		return false
	}
	defer func() { _ = server.Close() }()
	_ = http.NewResponseController(w).EnableFullDuplex()
	w.Header()["Content-Type"] = nil // or one would be guessed
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.RawQuery = r.In.URL.RawQuery
		},
		Transport: &http.Transport{
			DialContext:            func(context.Context, string, string) (net.Conn, error) { return server, nil },
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeader,
		},
		FlushInterval: -1,
		BufferPool:    batch.Buffers{},
		ErrorLog:      discardLog,
	}
	proxy.ServeHTTP(w, req)
	return true
}
