package main

import (
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	maxClients   = 64
	maxHeader    = 8 << 10
	readTimeout  = 10 * time.Second
	writeTimeout = 40 * time.Second // which includes the wait for control
	idleTimeout  = 5 * time.Minute
)

// newServer returns a server of GET /metrics. Requests that arrive together share one call of figures.
func newServer(figures func() ([]byte, error)) *http.Server {
	var shared singleflight.Group
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		answer, err, _ := shared.Do("", func() (any, error) { return figures() })
		if err != nil {
			http.Error(w, "hermesd: "+err.Error()+"\nhint: hermesctl doctor", http.StatusServiceUnavailable)
			return
		}
		text := answer.([]byte)
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
		_, _ = w.Write(text) // the client has gone
	})
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "hermesd: there is no such page; the metrics are at /metrics", http.StatusNotFound)
	})
	return &http.Server{
		Handler:        mux,
		MaxHeaderBytes: maxHeader,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ConnState:      new(clients).track,
	}
}

// clients holds the connections to maxClients. A new one takes the place of an old one, rather than wait:
// otherwise those who send nothing would keep Prometheus out.
type clients struct {
	mu       sync.Mutex
	waiting  []net.Conn // for the whole of a request; the oldest is first
	answered []net.Conn
}

func (c *clients) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasHeld := c.forget(conn)
	// The server still reports on a connection that was dropped. If that were listed again, it could be
	// dropped in place of an open one.
	if state != http.StateNew && !wasHeld {
		return
	}
	if c.count() >= maxClients {
		c.dropOldest()
	}
	switch state {
	case http.StateNew, http.StateIdle:
		c.waiting = append(c.waiting, conn)
	case http.StateActive:
		c.answered = append(c.answered, conn)
	}
}

func (c *clients) count() int { return len(c.waiting) + len(c.answered) }

// forget reports whether conn was in a list.
func (c *clients) forget(conn net.Conn) bool {
	before := c.count()
	same := func(other net.Conn) bool { return other == conn }
	c.waiting = slices.DeleteFunc(c.waiting, same)
	c.answered = slices.DeleteFunc(c.answered, same)
	return c.count() < before
}

// dropOldest takes from the longer list, so that neither kind of slow client crowds out the other list.
func (c *clients) dropOldest() {
	list := &c.waiting
	if len(c.answered) > len(c.waiting) {
		list = &c.answered
	}
	_ = (*list)[0].Close()
	*list = slices.Delete(*list, 0, 1)
}
