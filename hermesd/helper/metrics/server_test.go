package main

import (
	"net"
	"net/http"
	"testing"
)

type closable struct {
	net.Conn
	closed bool
}

func (c *closable) Close() error {
	c.closed = true
	return nil
}

// A connection that is dropped in the middle of a request is reported as active, and only later as closed.
func TestDroppedConnectionsDoNotRaiseTheLimit(t *testing.T) {
	var tracker clients
	var all []*closable
	for range 5 * maxClients {
		conn := new(closable)
		all = append(all, conn)
		tracker.track(conn, http.StateNew)
		open := 0
		for _, conn := range all {
			if conn.closed {
				tracker.track(conn, http.StateActive)
			} else {
				open++
			}
		}
		if want := min(len(all), maxClients); open != want {
			t.Fatalf("%d of %d connections are open, want %d", open, len(all), want)
		}
	}
}
