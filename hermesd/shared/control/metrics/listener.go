package metrics

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"sync"
	"time"

	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
)

const (
	// longestRetry is the longest wait for a port that is in use, or after the helper's death.
	longestRetry = 5 * time.Second
	// settleTime is the wait between tries from which a failure is reported.
	settleTime = 300 * time.Millisecond
	// scrapeGap is the least time between two scrapes, so that a flood of them cannot keep control busy.
	scrapeGap = 250 * time.Millisecond
)

// A Listener keeps the metrics helper serving at daemon.metrics_listen.
type Listener struct {
	*Gatherer

	scraping   sync.Mutex
	lastScrape time.Time

	mu      sync.Mutex
	current *service // nil while it is off
}

// A service is the listener at one address.
type service struct {
	address netip.AddrPort
	ctx     context.Context
	stop    context.CancelFunc
	tried   chan struct{} // closed once it has served or failed
	fault   string        // why it does not serve; Listener.mu guards it
}

// NewListener subscribes a listener to the profiles. It is off until Follow.
func NewListener(g *Gatherer) *Listener {
	l := &Listener{Gatherer: g}
	g.profiles.Subscribe(profile.Hooks{Rebased: l.leaveOldAddress})
	return l
}

func (l *Listener) wanted() netip.AddrPort { return l.profiles.Base().Config.Egress.Metrics }

// leaveOldAddress comes before the profiles get a policy that no longer closes that address.
func (l *Listener) leaveOldAddress() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil && l.current.address != l.wanted() {
		l.current.stop()
	}
}

// Follow puts the configured address in force, and returns a warning if it cannot be served. Call it once
// the profiles have the policy that closes the address to them.
func (l *Listener) Follow() (warnings []string) {
	if s := l.replace(); s != nil {
		<-s.tried
	}
	if state := l.State(); state != nil && state.Error != "" {
		return []string{l.profiles.Setup.Managed + ": warning: " + state.Error}
	}
	return nil
}

func (l *Listener) replace() *service {
	l.mu.Lock()
	defer l.mu.Unlock()
	address := l.wanted()
	if old := l.current; old != nil {
		if old.address == address && old.ctx.Err() == nil {
			return old
		}
		old.stop()
		l.current = nil
	}
	if address.IsValid() {
		s := &service{address: address, tried: make(chan struct{})}
		s.ctx, s.stop = context.WithCancel(context.Background())
		l.current = s
		go l.supervise(s)
	}
	return l.current
}

// Stop turns the listener off, as the daemon stops.
func (l *Listener) Stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.stop()
	}
}

// State returns nil if the listener is off.
func (l *Listener) State() *toparent.MetricsListener {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		return nil
	}
	return &toparent.MetricsListener{Address: l.current.address.String(), Error: l.current.fault}
}

// supervise starts the helper again whenever it ends, until the service is stopped.
func (l *Listener) supervise(s *service) {
	tried := sync.OnceFunc(func() { close(s.tried) })
	defer tried()
	retry := privsep.Backoff{Most: longestRetry}
	for s.ctx.Err() == nil {
		err := l.serve(s, func() {
			l.setFault(s, "")
			tried()
		})
		delay := retry.Next()
		// The first tries may meet an earlier helper that has yet to end.
		if s.ctx.Err() == nil && delay > settleTime {
			l.setFault(s, err.Error())
			tried()
		}
		select {
		case <-s.ctx.Done():
		case <-time.After(delay):
		}
	}
}

func (l *Listener) setFault(s *service, fault string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if fault != "" && fault != s.fault {
		log.Printf("warning: %s", fault)
	}
	s.fault = fault
}

// serve runs one helper, calls serving once it does, and returns why it has ended.
func (l *Listener) serve(s *service, serving func()) error {
	socket, err := l.bind(s.address)
	if err != nil {
		return err
	}
	defer socket.Close()
	job, err := helper.StartServing(l.profiles.Proc.Parent, "metrics", privsep.Table{privsep.On(l.scrape)})
	if err == nil {
		defer job.Close()
		defer context.AfterFunc(s.ctx, job.Close)()
		_, err = privsep.Call(job, tohelper.ServeMetrics{Listener: socket})
	}
	if err != nil {
		return fmt.Errorf("the metrics listener cannot start: %w; see hermesd's log", err)
	}
	serving()
	<-job.Context().Done()
	if s.ctx.Err() == nil {
		log.Print("the metrics listener has ended; restarting it")
	}
	return errors.New("the metrics listener keeps ending; see hermesd's log")
}

func (l *Listener) bind(address netip.AddrPort) (*os.File, error) {
	socket, err := privsep.Call(l.profiles.Proc.Parent, toparent.Bind{Address: address.String()})
	if err != nil {
		const cure = "free that port, or set daemon.metrics_listen to a free port of one of this host's addresses " +
			"and run hermesctl reload"
		return nil, fmt.Errorf("metrics are not served: %w; %s", err, cure)
	}
	return socket.File, nil
}

// scrape is all that the helper may ask for.
func (l *Listener) scrape(m tocontrol.ReadMetrics) (proto.File, error) {
	l.scraping.Lock()
	defer l.scraping.Unlock()
	time.Sleep(time.Until(l.lastScrape.Add(scrapeGap)))
	defer func() { l.lastScrape = time.Now() }()
	return l.Read(m)
}
