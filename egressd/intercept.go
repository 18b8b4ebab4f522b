package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"hermesd/egressd/policy"
	"hermesd/egressd/refusal"
	"hermesd/egressd/sniff"
	"hermesd/privsep/proto"
)

// uploadBuffer is what egressd holds of a request in HTTP/2 whose server stops reading.
const uploadBuffer = 512 << 10

// discardLog is the log of net/http, whose messages quote what clients and servers send.
var discardLog = log.New(io.Discard, "", 0)

// intercept ends the client's TLS, if it speaks any, and has its requests served.
func (c *client) intercept(r *route) {
	done := c.startHandshakeTimer()
	if _, err := c.r.Peek(1); err != nil {
		_ = c.Close()
		return
	}
	if !sniff.IsTLS(c.r) {
		done()
		c.box.web.serve(c)
		return
	}
	c.beginProbation()
	conn := tls.Server(c, &tls.Config{
		NextProtos:             []string{"h2", "http/1.1", "http/1.0"},
		SessionTicketsDisabled: true, // so that every handshake's SNI is checked
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if hello.ServerName != "" {
				if v := policy.Agrees(r.Target, "SNI", hello.ServerName); v.Verdict != proto.Allow {
					return nil, c.box.refuse(r.event(), v)
				}
			}
			return c.box.certs.Leaf(c.box.Peer("secretd"), r.Host)
		},
	})
	err := conn.Handshake()
	done()
	if err == nil {
		c.box.web.serve(watched(conn))
		return
	}
	c.endProbation(func(time.Time) {
		if _, refused := errors.AsType[*refusal.Refusal](err); !refused && !c.wasSpare(r, err) {
			_ = c.box.refuseUnreadable(r.event(), c.explainHandshake(err))
		}
	})
	_ = c.Close()
}

// A web is the HTTP server for every client, and the listener through which it gets them.
type web struct{ conns chan net.Conn }

type clientKey struct{}

func newWeb(timeout time.Duration) *web {
	w := &web{conns: make(chan net.Conn)}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Context().Value(clientKey{}).(*client).forward(w, r)
		}),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
				conn = secure.NetConn()
			}
			c := conn.(*client)
			c.header.served.Store(true)
			ctx, cancel := context.WithCancel(context.WithValue(ctx, clientKey{}, c))
			context.AfterFunc(c.ctx, cancel)
			return ctx
		},
		ReadHeaderTimeout:            timeout,
		MaxHeaderBytes:               maxHeader,
		DisableGeneralOptionsHandler: true,
		// One stream whose server has stopped reading must not take all of its connection's window.
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerStream:     uploadBuffer,
			MaxReceiveBufferPerConnection: 7 * uploadBuffer,
		},
		ErrorLog: discardLog,
	}
	go func() { log.Fatal(server.Serve(w)) }()
	return w
}

// serve takes over a *client, or TLS on one.
func (w *web) serve(conn net.Conn) { w.conns <- conn }

func (w *web) Accept() (net.Conn, error) { return <-w.conns, nil }
func (*web) Close() error                { return nil }
func (*web) Addr() net.Addr              { return &net.TCPAddr{} }
