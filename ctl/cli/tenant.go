package cli

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
)

// forTenant is set if whoever reads our messages is no administrator.
var forTenant bool

// IsTenant reports whether hermesd runs, and this user is none of its administrators.
func (c *Client) IsTenant() bool {
	return errors.Is(unix.Access(c.Rundir+"/hermesd.sock", unix.W_OK), fs.ErrPermission)
}

// Note returns what this user must be told of the commands in texts, or "": see [hint.Note].
func Note(texts ...string) string {
	if !forTenant {
		return ""
	}
	return hint.Note(texts...)
}

// OwnProfiles lists the profiles whose sockets this user may open. It connects to none, which would start it.
func (c *Client) OwnProfiles() []string {
	return slices.DeleteFunc(c.profileNames(), func(name string) bool { return !c.isOwn(name) })
}

func (c *Client) isOwn(profile string) bool {
	return unix.Access(c.Rundir+"/profiles/"+profile+".sock", unix.W_OK) == nil
}

// IsRunning reports whether a profile runs, without starting it.
func (c *Client) IsRunning(profile string) bool {
	_, err := os.Lstat(c.Rundir + "/profiles/" + profile + proto.WhileRunning)
	return err == nil
}

// chooseOwnProfile spares a tenant of one profile the -p.
func (c *Client) chooseOwnProfile() {
	forTenant = c.IsTenant()
	if !forTenant || c.ProfileNamed || c.isOwn(c.Profile) {
		return
	}
	if own := c.OwnProfiles(); len(own) == 1 {
		c.Profile = own[0]
	}
}

// notOwn is the refusal for a profile whose socket this user could not open, because of cause.
func (c *Client) notOwn(cause error) error {
	own := c.OwnProfiles()
	cure := "an administrator can add you to a profile's access.group; log in again after that"
	switch {
	case c.Profile == "default" && !c.ProfileNamed && len(own) > 1:
		return proto.Invalid.Hinted("export HERMES_PROFILE="+own[0],
			"you are in the access.group of several profiles, so choose one with -p: %s", strings.Join(own, ", "))
	case errors.Is(cause, fs.ErrNotExist):
		return proto.NotFound.Hinted("hermesctl whoami", "no profile named %s", c.Profile)
	case len(own) > 0:
		cure = "hermesctl whoami"
	}
	return proto.Denied.Hinted(cure, "%s: permission denied: you are not in its access.group", c.Profile)
}
