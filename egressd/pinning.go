package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A probation is the time from a client's TLS hello to its first request. A client that pins
// the server's key hangs up within it, and says nothing of why. A database's client is in one while
// it is asked what it may refuse in the same way.
type probation struct {
	began time.Time
	once  sync.Once
	over  chan struct{} // closed once anything that is to be said of it has been noted
}

func (c *client) beginProbation() {
	c.probation.Store(&probation{began: time.Now(), over: make(chan struct{})})
}

// endProbation ends the client's probation, if it is in one. It first calls report, which may be nil.
func (c *client) endProbation(report func(began time.Time)) {
	p := c.probation.Load()
	if p == nil {
		return
	}
	p.once.Do(func() {
		if report != nil {
			report(p.began)
		}
		close(p.over)
	})
}

// plainAlert begins a fatal TLS alert that is not encrypted. Its last byte follows.
var plainAlert = []byte{21, 3, 3, 0, 2, 2}

// distrustAlerts are bad_certificate, certificate_unknown and unknown_ca.
var distrustAlerts = []tls.AlertError{42, 46, 48}

// noticeAlert keeps the alert with which OpenSSL refuses a certificate. It sends that in the clear
// even in TLS 1.3, where crypto/tls reports only a record that it cannot decrypt.
func (c *client) noticeAlert(read []byte) {
	if last := len(read) - 1; last > 0 && bytes.HasSuffix(read[:last], plainAlert) {
		c.alert.Store(uint32(read[last]))
	}
}

// wasSpare reports whether a handshake failed only because a command dropped a connection that it did not need.
// Such a client hangs up with no alert, and its command's requests have been served on another connection.
func (c *client) wasSpare(r *route, err error) bool {
	hangUps := []error{io.EOF, io.ErrUnexpectedEOF, unix.ECONNRESET, unix.EPIPE}
	hasHungUp := slices.ContainsFunc(hangUps, func(hangUp error) bool { return errors.Is(err, hangUp) })
	return hasHungUp && c.alert.Load() == 0 && c.box.notes.HasServed(r.Target, r.caller.Command)
}

// explainHandshake says why the client's handshake failed.
func (c *client) explainHandshake(err error) error {
	const failed = "%s is intercepted, and the client's TLS handshake failed"
	alert := tls.AlertError(c.alert.Load())
	if slices.Contains(distrustAlerts, alert) {
		return fmt.Errorf(failed+": it does not trust the profile's certificate authority (%w)", c.target, alert)
	}
	if alert != 0 {
		err = alert
	}
	return fmt.Errorf(failed+", as it does if the client has pinned a key, has its own roots or speaks no HTTP: %w",
		c.target, err)
}

// noticeNoRequest reports a client that has finished its handshake and left. Browsers and pools
// open spare connections too, but meanwhile they send their requests on another.
func (c *client) noticeNoRequest(began time.Time) {
	if c.ctx.Err() != nil || c.box.notes.ServedSince(c.target, began) {
		return
	}
	const text = "%s is intercepted, and the client left with no request, as one does that has pinned the server's key"
	_ = c.box.fail(c.latest().event(), c.latest().unreadable(fmt.Errorf(text, c.target)))
}

// awaitHangUps waits for the reports on clients that have hung up in probation. A command can
// end, and be asked about, before its connection's goroutine has run.
func (b *sandbox) awaitHangUps() {
	limit := time.After(b.timeout)
	for _, c := range b.allClients() {
		p := c.probation.Load()
		if c.box != b || p == nil || !c.hasHungUp() {
			continue
		}
		select {
		case <-p.over:
		case <-c.ctx.Done():
		case <-limit:
			return
		}
	}
}

func (c *client) hasHungUp() (gone bool) {
	raw, _ := c.tcp.SyscallConn() // fails only for a nil connection
	_ = raw.Control(func(fd uintptr) { gone = hungUp(fd) })
	return gone
}

func hungUp(fd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		if err != unix.EINTR { //nolint:errorlint // a bare errno
			return n > 0
		}
	}
}
