package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// A Worker is a connection to the profile's worker.
type Worker struct {
	*privsep.Chan
	Done      chan struct{} // closed once nothing more can arrive
	client    *Client
	dismissal *proto.Error
	admission func() error // waits for control's answer
}

// Attach connects to the profile's worker: as an administrator if this user is one, and
// otherwise as a tenant. The worker may send the notes in table.
func (c *Client) Attach(table ...privsep.Handler) (*Worker, error) {
	ours, theirs, err := c.reachWorker()
	if err != nil {
		return nil, err
	}
	s := &Worker{
		Chan:      privsep.NewChan(ours, "the profile", ""),
		Done:      make(chan struct{}),
		client:    c,
		admission: func() error { return nil },
	}
	if theirs != nil { // the first request need not wait for the answer
		s.admission = sync.OnceValue(func() error {
			_, err := Ask(c, tocontrol.Attach{Profile: c.Profile, Channel: theirs})
			return err
		})
		go func() { _ = s.admission() }()
	}
	go func() {
		defer close(s.Done)
		_ = s.Serve(append(table, privsep.Note(func(_ *privsep.Chan, why proto.Error) {
			s.dismissal = &why
			s.Close()
		})))
	}()
	return s, nil
}

// reachWorker returns a connection and, if control must take it to the worker, its other end.
func (c *Client) reachWorker() (ours, theirs *os.File, err error) {
	if conn := c.dialAsRoot(); conn != nil {
		return conn, nil, nil
	}
	err = c.Connect()
	if err == nil {
		return privsep.Socketpair()
	}
	if errors.Is(err, fs.ErrPermission) {
		ours, err = c.dialProfile()
	}
	return ours, nil, err
}

// dialAsRoot returns nil unless we are root and the profile runs. Root can open any profile's
// socket, and needs control only to start the profile.
func (c *Client) dialAsRoot() *os.File {
	if os.Geteuid() != 0 || c.ViaControl || proto.CheckName(c.Profile) != nil {
		return nil
	}
	socket := "profiles/" + c.Profile + proto.WhileRunning
	// The root of a user namespace is not the host's, and sees the socket as nobody's.
	var st unix.Stat_t
	if err := unix.Stat(c.Rundir+"/"+socket, &st); err != nil || st.Uid != 0 {
		return nil
	}
	conn, err := c.dial(socket)
	if err != nil {
		return nil
	}
	return conn
}

func (c *Client) dialProfile() (*os.File, error) {
	if err := proto.CheckName(c.Profile); err != nil {
		return nil, err
	}
	conn, err := c.dial("profiles/" + c.Profile + ".sock")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, c.notOwn(err)
	}
	return conn, err
}

var errHungUp = proto.Unavailable.Errorf("the profile was stopped, or has failed")

// Lost says why the worker hung up.
func (s *Worker) Lost() error {
	if err := s.admission(); err != nil {
		return err
	}
	<-s.Done
	if s.dismissal != nil {
		return s.dismissal
	}
	return errHungUp
}

// Call sends the worker a request.
func Call[R any](s *Worker, req proto.Request[R]) (R, error) {
	explain := s.client.Explainer(s.Chan)
	reply, err := privsep.CallContext(context.Background(), s.Chan, req)
	if errors.Is(err, privsep.ErrGone) {
		err = explain(s.Lost())
	}
	return reply, err
}

// AskWorker sends the profile's worker one request.
func AskWorker[R any](c *Client, req proto.Request[R]) (reply R, err error) {
	s, err := c.Attach()
	if err != nil {
		return reply, err
	}
	defer s.Close()
	if reply, err = Call(s, req); err != nil {
		return reply, fmt.Errorf("%s: %w", c.Profile, err)
	}
	return reply, nil
}
