package main

import (
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/egressd/approval"
	"hermesd/egressd/certs"
	"hermesd/egressd/handover"
	"hermesd/egressd/hostaddr"
	"hermesd/egressd/meter"
	"hermesd/egressd/outcome"
	"hermesd/egressd/sniff"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
)

// The limits that egressd(8) states. Nothing limits the length or the silence of a stream.
const (
	maxClients  = 1024 // connections from all of the profile's sandboxes
	maxRequests = 1024 // being forwarded, since one HTTP/2 connection carries many
	maxHeader   = sniff.MaxHeader
	// handshakeTimeout bounds each of: a request's header, a TLS handshake, a look-up and a dial.
	handshakeTimeout = 30 * time.Second
	// idleAfter is how long egressd has no client before it gives its memory back.
	idleAfter = 20 * time.Second
)

// peers is what a server needs of its process.
type peers interface {
	Peer(role string) *privsep.Chan
	Record(toaudit.Event) error
}

// A server is the state of this process.
type server struct {
	peers
	profile   string
	timeout   time.Duration                             // handshakeTimeout, but for tests
	config    atomic.Pointer[toegressd.ConfigureEgress] // never changed, only replaced
	requests  atomic.Int32
	approvals approval.Queue
	outcomes  *outcome.Reporter
	certs     certs.Cache
	links     handover.Shelf[linkKey, *link]
	web       *web
	meter     *meter.Meter

	mu        sync.Mutex
	sandboxes map[int]*sandbox
	clients   map[*client]bool
	idle      *time.Timer
}

func newServer(profile string, peers peers, timeout time.Duration) *server {
	audit := func() *privsep.Chan { return peers.Peer("audit") }
	s := &server{
		peers:     peers,
		profile:   profile,
		timeout:   timeout,
		sandboxes: map[int]*sandbox{},
		clients:   map[*client]bool{},
		meter:     meter.New(profile, audit),
		outcomes:  outcome.NewReporter(audit),
	}
	s.config.Store(&toegressd.ConfigureEgress{})
	s.web = newWeb(s.timeout)
	s.idle = time.AfterFunc(idleAfter, func() {
		s.certs.Forget()
		debug.FreeOSMemory()
	})
	s.idle.Stop()
	return s
}

// configure puts a policy in force, and returns once all that it refuses is closed.
func (s *server) configure(m toegressd.ConfigureEgress) (proto.OK, error) {
	s.config.Store(&m)
	s.links.Clear()
	s.certs.Forget()
	s.approvals.ApplyPolicy()
	if clients := s.allClients(); len(clients) > 0 {
		own, err := hostaddr.List()
		for _, c := range clients {
			c.applyPolicy(own, err)
			c.applyIdentities()
		}
	}
	return proto.OK{}, s.meter.Configure(m.Spending)
}

// sandboxOf returns nil if the sandbox has ended.
func (s *server) sandboxOf(id int) *sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sandboxes[id]
}

func (s *server) allClients() []*client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.clients))
}

// add counts a client in, unless there are too many.
func (s *server) add(c *client) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.clients) >= maxClients {
		return false
	}
	if c.ctx.Err() == nil { // or its sandbox has ended, and remove may have run already
		s.clients[c] = true
		s.idle.Stop()
	}
	return true
}

func (s *server) remove(c *client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, c)
	if len(s.clients) == 0 {
		s.idle.Reset(idleAfter)
	}
}
