package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

const (
	// versionPatience bounds the wait for a daemon that hangs, which is when people look for a version to report.
	versionPatience = 5 * time.Second
	// refusalTime is how soon a daemon hangs up on a request that it does not know. After a later hang-up we
	// must not connect again, since systemd would take that as a reason to start a daemon that was just stopped.
	refusalTime = 5 * time.Second
)

// OwnVersion is that of hermesctl.
func OwnVersion() string { return cmp.Or(running.Version, "unknown") }

// DaemonVersion asks on a connection of its own. Every version answers. A tenant gets fs.ErrPermission.
func (c *Client) DaemonVersion() (string, error) {
	fresh := &Client{Rundir: c.Rundir}
	if err := fresh.Connect(); err != nil {
		return "", err
	}
	defer fresh.Control.Close()
	ctx, cancel := context.WithTimeout(context.Background(), versionPatience)
	defer cancel()
	d, err := privsep.CallContext(ctx, fresh.Control, toparent.Status{})
	if err != nil && ctx.Err() != nil {
		return "", proto.Unavailable.Errorf("hermesd does not answer")
	}
	return d.Version, err
}

// CheckVersion refuses a daemon's version that is not ours.
func CheckVersion(daemon string) error {
	if daemon == OwnVersion() {
		return nil
	}
	cure := "use version " + daemon + " of hermesctl, or finish the upgrade as CHANGELOG.md says and restart hermesd"
	return proto.Unavailable.Hinted(cure,
		"the versions differ: hermesctl is %s, and the running hermesd is %s", OwnVersion(), daemon)
}

// A mismatch is what the last comparison of versions found.
type mismatch struct {
	sync.Mutex
	err error
}

// Explainer is called before a request is sent to peer. The function that it returns passes the request's
// error on, unless the peer hung up because it has another version. Only a hang-up makes it do any work.
func (c *Client) Explainer(peer *privsep.Chan) func(error) error {
	sent := time.Now()
	wasOpen := !peer.Gone()
	return func(err error) error {
		if !errors.Is(err, privsep.ErrGone) && !errors.Is(err, errHungUp) {
			return err
		}
		c.mismatch.Lock()
		defer c.mismatch.Unlock()
		if !wasOpen { // an earlier request may have found out why
			return cmp.Or(c.mismatch.err, err)
		}
		c.mismatch.err = nil
		if time.Since(sent) > refusalTime {
			return err
		}
		version, unknown := c.DaemonVersion()
		if unknown == nil {
			c.mismatch.err = CheckVersion(version)
		} else if errors.Is(unknown, fs.ErrPermission) {
			return suspectVersion(err)
		}
		return cmp.Or(c.mismatch.err, err)
	}
}

// suspectVersion is for a tenant, who cannot ask the daemon for its version.
func suspectVersion(hangUp error) error {
	const cure = "if it recurs, ask an administrator to compare the versions, and restart hermesd if they differ"
	return reworded{proto.Unavailable.Hinted(cure,
		"%v; or the running hermesd is not version %s, as hermesctl is", hangUp, OwnVersion()), hangUp}
}
