package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
)

// ErrNotRunning is the error for a socket that is not there, or at which nobody listens.
var ErrNotRunning = proto.Unavailable.Errorf("hermesd is not running")

// errNotAdministrator is the refusal that a tenant meets at control's socket.
var errNotAdministrator = reworded{proto.Denied.Hinted("hermesctl whoami",
	"permission denied: only an administrator can do this: root, or a member of daemon.admin_group"), fs.ErrPermission}

// A reworded is cause in other words.
type reworded struct {
	error
	cause error
}

func (e reworded) Unwrap() []error { return []error{e.error, e.cause} }

// Ask sends control a request, and waits for as long as control is there.
// A tenant's goes by way of the profile's worker, if a tenant may make it.
func Ask[R any](c *Client, req proto.Request[R]) (reply R, err error) {
	err = c.Connect()
	if errors.Is(err, fs.ErrPermission) {
		return askAsTenant(c, req, err)
	}
	if err != nil {
		return reply, err
	}
	explain := c.Explainer(c.Control)
	reply, err = privsep.CallContext(context.Background(), c.Control, req)
	return reply, explain(err)
}

// Connect opens the channel to control, unless it is open. A tenant gets fs.ErrPermission.
func (c *Client) Connect() error {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	if c.Control != nil {
		return nil
	}
	conn, err := c.dial("hermesd.sock")
	// A daemon that has just been started in the background has no socket yet.
	const poll = 10 * time.Millisecond
	for waited := time.Duration(0); errors.Is(err, ErrNotRunning) && waited < c.Patience; waited += poll {
		time.Sleep(poll)
		conn, err = c.dial("hermesd.sock")
	}
	if errors.Is(err, fs.ErrPermission) {
		return errNotAdministrator
	}
	if err != nil {
		return err
	}
	c.Control = privsep.NewChan(conn, "hermesd", "")
	go func() { _ = c.Control.Serve(nil) }()
	return nil
}

// ControlGone reports whether a channel to control was open, and has closed.
func (c *Client) ControlGone() bool { return c.Control != nil && c.Control.Gone() }

// ControlOr returns the channel to control or, if this user is only a tenant, to the worker.
func (c *Client) ControlOr(worker *privsep.Chan) *privsep.Chan {
	if c.Connect() != nil {
		return worker
	}
	return c.Control
}

func (c *Client) dial(socket string) (*os.File, error) {
	conn, err := privsep.Dial(c.Rundir + "/" + socket)
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", ErrNotRunning, err)
	}
	return conn, err
}

// IgnorePermission returns nil for the refusal that a tenant gets at control's socket, and otherwise err.
func IgnorePermission(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
