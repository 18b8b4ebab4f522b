package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"hermesd/egressd/policy"
	"hermesd/privsep/proto/tosecretd"
)

func TestLinkPassesOnlyToAnEqualRoute(t *testing.T) {
	login := func(name, value string) func(*sandbox, *route, *route) *sandbox {
		return func(b *sandbox, first, _ *route) *sandbox {
			req := must(http.NewRequest(http.MethodGet, "https://"+first.String(), nil))
			req.Header.Set(name, value)
			resp, err := first.send(req, "/")
			must(0, err)
			resp.Body.Close()
			return b
		}
	}
	// Each change returns the sandbox of the next route.
	changes := map[string]func(b *sandbox, first, next *route) *sandbox{
		"none":                   login("Authorization", "Bearer x"),
		"NTLM":                   login("Authorization", "NTLM TlRMTVNTUAAB"),
		"Negotiate":              login("Authorization", "negotiate YIIC"),
		"NTLM at a site's proxy": login("Proxy-Authorization", "NTLM TlRMTVNTUAAB"),
		"a body that may be unread": func(b *sandbox, first, _ *route) *sandbox {
			req := must(http.NewRequest(http.MethodPost, "https://"+first.String(), strings.NewReader("GET /")))
			resp, err := first.send(req, "/")
			must(0, err)
			resp.Body.Close()
			return b
		},
		"a job": func(b *sandbox, _, _ *route) *sandbox {
			return &sandbox{server: b.server, job: "j"}
		},
		"a certificate": func(b *sandbox, first, _ *route) *sandbox {
			must(first.useCertificate([]tosecretd.Identity{{Kind: tosecretd.Certificate}}))
			return b
		},
		"another policy": func(b *sandbox, _, next *route) *sandbox {
			next.config = new(*next.config)
			return b
		},
		"another name": func(b *sandbox, _, next *route) *sandbox {
			next.Host = "other.test"
			return b
		},
		"another address": func(b *sandbox, _, next *route) *sandbox {
			next.addrs = []netip.Addr{next.addrs[0].Next()}
			return b
		},
		"a long pause": func(b *sandbox, first, _ *route) *sandbox {
			first.answered = time.Now().Add(-handOverWithin)
			return b
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			first := secureRoute(t, httptest.NewUnstartedServer(http.NotFoundHandler()))
			b := first.sandboxes[1]
			first.answered = time.Now().Add(time.Hour) // however slow the machine is
			next := b.newRoute(first.Target, false)
			must(0, next.resolve(t.Context()))
			heir := change(b, first, next)
			b.retire(first)
			heir.inherit(next)
			if passed := next.link == first.link; passed != (name == "none") {
				t.Errorf("the link has passed: %v", passed)
			}
			third := b.newRoute(first.Target, false)
			third.addrs = next.addrs
			if b.inherit(third); third.link == next.link {
				t.Error("two routes have one link")
			}
		})
	}
}

func TestNextClientHasTheSameConnectionUntilAReload(t *testing.T) {
	var mu sync.Mutex
	uses := map[string]int{} // by connection
	var latest string
	f := newFixture(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		latest = r.RemoteAddr
		uses[latest]++
		_, _ = io.WriteString(w, "done\n")
	})))
	reuses := func() bool {
		conn, r := f.send("GET http://TARGET/ HTTP/1.1\r\nHost: TARGET\r\n\r\n")
		defer conn.Close()
		f.await(r, "done")
		mu.Lock()
		defer mu.Unlock()
		return uses[latest] > 1
	}
	f.until("a connection serves a second client", reuses)
	f.until("the clients have gone", func() bool { return len(f.allClients()) == 0 })
	must(f.configure(*f.config.Load()))
	if reuses() {
		t.Error("a connection has outlasted its policy")
	}
}

func TestFirstPostTakesOverNoIdleConnection(t *testing.T) {
	r := secureRoute(t, httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Peer", r.RemoteAddr)
	})))
	peer := func(method string, idle time.Duration) string {
		r.handedOver = true
		r.answered = time.Now().Add(-idle)
		resp, err := r.send(must(http.NewRequest(method, "https://"+r.String(), nil)), "/")
		must(0, err)
		resp.Body.Close()
		return resp.Header.Get("Peer")
	}
	// A loaded machine may drop any one connection, so each reuse has many tries.
	f := &fixture{t: t}
	f.until("a GET takes one over", func() bool { return peer("GET", 0) == peer("HEAD", surelyOpenFor) })
	f.until("a prompt POST takes one over", func() bool { return peer("GET", 0) == peer("POST", -time.Hour) })
	if peer("GET", 0) == peer("POST", surelyOpenFor) {
		t.Error("a POST has taken over a connection that its server may be closing")
	}
}

func TestServerMaySpeakFirstOnAnInheritedRoute(t *testing.T) {
	site := httptest.NewUnstartedServer(nil)
	site.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			_, _ = io.WriteString(conn, "SSH-2.0-server\r\n")
		}
	}
	site.Start()
	f := newFixture(t, site)
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer func() { _ = listener.Close() }()
	conn := must(net.Dial("tcp", listener.Addr().String()))
	defer conn.Close()
	must(0, conn.SetDeadline(time.Now().Add(time.Minute)))
	c := f.sandboxes[1].newClient(must(listener.AcceptTCP()))
	at := netip.MustParseAddrPort(f.target)
	r, _ := c.routeTo(t.Context(), policy.Target{Host: at.Addr().String(), Port: at.Port()}, c.watchHangUp)
	go c.triageInherited(r)
	f.await(bufio.NewReader(conn), "SSH-2.0-server")
}
