package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/parent/internal/jail"
	"hermesd/hermesd/parent/internal/service"
	"hermesd/privsep"
	"hermesd/privsep/cgroup"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// A daemon is the parent's process table.
type daemon struct {
	options
	state   *state
	pool    toparent.Pool
	cgroup  *cgroup.Group
	socket  *os.File
	etc     *etcCopies
	started time.Time
	ctx     context.Context // done once the daemon is stopping
	alive   sync.RWMutex    // held for reading by each child, from before its start to its end
	helpers atomic.Int64    // how many have been started, which numbers their cgroups

	mountRoots mountRoots
	lasting    atomic.Pointer[jail.Process] // the latest helper whose role is lasting

	joining sync.Mutex // held while a shared child joins the others; take it before mu

	mu     sync.Mutex
	shared map[string]*jail.Process // by role
	units  map[string]*unit         // by profile
}

// run is the life of the daemon.
func run(o options) error {
	// These stay caught for good: a second one ends the drain, and must not cut the rest of the stop short.
	stops := make(chan os.Signal, 2)
	signal.Notify(stops, unix.SIGTERM, unix.SIGINT)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, unix.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // a lost log reader must not end the daemon
	unix.Umask(0o077)

	d := &daemon{
		options: o,
		ctx:     ctx,
		started: time.Now(),
		shared:  map[string]*jail.Process{},
		units:   map[string]*unit{},
	}
	go func() {
		d.awaitStop(stops)
		cancel()
	}()
	var err error
	if d.state, err = readState(o); err != nil {
		return err
	}
	if err := d.checkAtStart(serverWide); err != nil {
		return err
	}
	lock, err := claimRundir(o.rundir)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer clearRundir(o.rundir)
	if err := d.state.claim(); err != nil {
		return err
	}
	uidLock, err := d.lockUIDs()
	if err != nil {
		return err
	}
	defer uidLock.Close()
	if d.etc, err = d.copyEtc(); err != nil {
		return err
	}
	defer d.etc.remove()
	own, err := cgroup.Own()
	if err != nil {
		return err
	}
	id := sha256.Sum256([]byte(d.state.path))
	if d.cgroup, err = own.Claim(fmt.Sprintf("hermesd-%x", id[:6]), service.Waiting()...); err != nil {
		return err
	}
	cgroup.RemoveFreezers(d.freezerPrefix())
	defer func() {
		cancel()
		d.stopAll()
		if err := own.Release(d.cgroup); err != nil {
			log.Print(err)
		}
	}()
	if err := d.begin(); err != nil {
		return err
	}
	if err := service.Ready(o.rundir, func(name string) bool { return d.state.block(name) != 0 }); err != nil {
		return err
	}
	log.Printf("ready, version %s, root %s", version, o.stateDir)
	go service.Watch(ctx, d.status)
	for {
		select {
		case <-hangup:
			service.Reloading(d.reload)
		case <-ctx.Done():
			d.announceStop()
			return nil
		}
	}
}

func (d *daemon) reload() {
	d.reloadManaged() // even if control never asks for it
	if _, err := privsep.Call(d.peer("control"), tochild.Reload{}); err != nil {
		log.Printf("reload: %v", err)
	}
}

// announceStop lets control wind up. It waits for the profiles' commands, and may have to wait for a cloud.
func (d *daemon) announceStop() {
	service.ExtendStop()
	log.Print("stopping")
	ctx, cancel := context.WithTimeout(context.Background(), tochild.MaxStopGrace+15*time.Second)
	defer cancel()
	_, _ = privsep.CallContext(ctx, d.peer("control"), tochild.Stopping{}) // the daemon stops in any case
}

// begin opens the sockets and starts the shared children.
func (d *daemon) begin() (err error) {
	if d.socket, err = service.Listen(d.rundir + "/hermesd.sock"); err != nil {
		return err
	}
	for _, name := range d.state.profiles() {
		if err := d.addUnit(name); err != nil {
			return err
		}
	}
	for _, r := range rolesOf(sharedRole) {
		c, err := d.startShared(r)
		if err != nil {
			return err
		}
		go d.superviseShared(r, c)
	}
	return nil
}

// stopAll stops the profiles first, so that audit is there for their last records.
func (d *daemon) stopAll() {
	d.eachUnit((*unit).stop)
	for _, r := range slices.Backward(rolesOf(sharedRole)) {
		if c := d.sharedChild(r.name); c != nil {
			c.Stop()
		}
	}
	d.alive.Lock() // for good: it waits for those that were starting, and lets no more start
}

// eachUnit visits the units side by side, so that one that is stuck holds up no other.
func (d *daemon) eachUnit(visit func(*unit)) {
	var wg sync.WaitGroup
	slots := make(chan struct{}, 128) // few enough that a shared child takes all their calls at once
	for _, u := range d.allUnits() {
		slots <- struct{}{}
		wg.Go(func() {
			visit(u)
			<-slots
		})
	}
	wg.Wait()
}

func (d *daemon) allUnits() []*unit {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.units))
}

func (d *daemon) unit(name string) (*unit, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if u := d.units[name]; u != nil {
		return u, nil
	}
	return nil, proto.NoProfile(name)
}

// violated ends a child that broke a peer's table.
func (d *daemon) violated(reporter *privsep.Chan, m toparent.Violated) {
	log.Print(proto.Printable(fmt.Sprintf("%s: %s broke the protocol: %.200s", reporter.Label(), m.Role, m.Reason)))
	if reporter.Profile != "" {
		d.violatedInProfile(reporter, m.Role)
		return
	}
	if u, err := d.unit(m.Profile); err == nil {
		for _, c := range u.running() {
			c.Close()
		}
		return
	}
	if accused := d.sharedChild(m.Role); accused != nil {
		accused.Close()
	}
}

// maxDisputes is how often a profile's children may accuse a shared one before the profile is restarted.
const maxDisputes = 8

// violatedInProfile acts on the word of a profile's child. Nothing can prove that against a shared
// child, so it ends only their channels: the profile gets new ones, and its policy, a few times.
// Otherwise the reporter is ended, and takes its whole unit with it.
func (d *daemon) violatedInProfile(reporter *privsep.Chan, role string) {
	accused := d.sharedChild(role)
	u, err := d.unit(reporter.Profile)
	if err != nil || accused == nil || u.disputes.Add(1) > maxDisputes {
		reporter.Close()
		return
	}
	go func() {
		u.reconnect(accused)
		u.wake(true)
	}()
}

// pause sleeps, and reports whether the daemon is still running.
func (d *daemon) pause(delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-d.ctx.Done():
	}
	return d.ctx.Err() == nil
}
