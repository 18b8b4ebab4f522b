package main

import (
	"io"
	"net"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"hermesd/egressd/policy"
	"hermesd/privsep/proto/toaudit"
)

func TestSpareConnectionIsNoRefusal(t *testing.T) {
	f := newFixture(t, httptest.NewServer(nil))
	at := netip.MustParseAddrPort(f.target)
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: at.Addr().AsSlice()}))
	defer func() { _ = listener.Close() }()
	become := func(command int) {
		sole := &f.sandboxOf(1).sole
		sole.mu.Lock()
		defer sole.mu.Unlock()
		sole.caller = toaudit.Caller{Command: command}
	}
	refused := func(lastWords string) bool {
		f.denied.Store(new(""))
		conn := must(net.Dial("tcp", listener.Addr().String()))
		defer conn.Close()
		c := f.sandboxOf(1).newClient(must(listener.AcceptTCP()))
		must(io.WriteString(conn, lastWords))
		must(0, conn.(*net.TCPConn).CloseWrite())
		r, _ := c.routeTo(t.Context(), policy.Target{Host: at.Addr().String(), Port: at.Port()}, c.watchHangUp)
		c.intercept(r)
		return strings.Contains(*f.denied.Load(), "TLS handshake failed")
	}
	const halfHello = "\x16\x03\x01\x02\x00\x01"
	become(1)
	if !refused(halfHello) {
		t.Error("a command that was never served has left no record")
	}
	_, r := f.send(plainRequest + "\r\n")
	f.await(r, "404")
	if refused(halfHello) {
		t.Error("a spare connection is recorded as refused")
	}
	if !refused("\x16\x03\x01\x00\x01\x01" + string(plainAlert) + "\x30") {
		t.Error("an alert has left no record")
	}
	become(2)
	if !refused(halfHello) {
		t.Error("another command has left no record")
	}
}
