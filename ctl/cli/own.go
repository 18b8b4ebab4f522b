package cli

import (
	"cmp"
	"errors"
	"io"
	"os"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toegressd"
)

// ownRequest returns a tenant's form of an administrator's request, and the profile that it is about.
// own is nil if it has no such form.
func ownRequest[R any](req proto.Request[R]) (own proto.Request[R], profile string, err error) {
	var form any
	switch m := any(req).(type) {
	case toegressd.Why:
		form, profile = tocontrol.OwnWhy{Method: m.Method, URL: m.URL}, m.Profile
	case tocontrol.GetKeys:
		form, profile = tocontrol.OwnKeys{Key: m.Key}, m.Profile
	case tocontrol.GetZone:
		form, profile = tocontrol.OwnZone{}, m.Profile
	case tocontrol.ShowProfile:
		form, profile = tocontrol.OwnProfile{}, m.Profile
	case tocontrol.Verify:
		form, profile = tocontrol.OwnVerify{}, m.Profile
	case tocontrol.Login:
		form, profile = tocontrol.OwnLogin{Name: m.Name, Flow: m.Flow, User: m.User}, m.Profile
	case tocontrol.ListSecrets:
		if !m.Refresh {
			form, profile = tocontrol.OwnSecrets{}, m.Profile
		}
	case tocontrol.SetSecret:
		if m.Hosts == nil {
			set := tocontrol.OwnSetSecret{Name: m.Name}
			set.Value, err = privsep.Seal(m.Value)
			form, profile = set, m.Profile
		}
	}
	own, _ = form.(proto.Request[R])
	return own, profile, err
}

// askAsTenant is Ask for a user whom control's socket has met with refusal.
func askAsTenant[R any](c *Client, req proto.Request[R], refusal error) (reply R, err error) {
	own, profile, err := ownRequest(req)
	if err != nil || own == nil || profile == "" { // which means the server-wide files
		return reply, cmp.Or(err, refusal)
	}
	return AskOwn(c, profile, own)
}

// AskOwn sends a tenant's request to a profile's worker, which passes it on to control.
func AskOwn[R any](c *Client, profile string, req proto.Request[R]) (reply R, err error) {
	if c.own == nil || c.ownProfile != profile {
		if c.own, err = c.about(profile).Attach(); err != nil {
			return reply, err
		}
		c.ownProfile = profile
	}
	return Call(c.own, req)
}

// about returns a client for the profile that an operand may have named.
func (c *Client) about(profile string) *Client {
	return &Client{Rundir: c.Rundir, Profile: profile, ProfileNamed: c.ProfileNamed || profile != c.Profile}
}

// StopOwn stops a tenant's profile, and returns once it has stopped.
func (c *Client) StopOwn(profile string) error {
	if proto.CheckName(profile) == nil && c.isOwn(profile) && !c.IsRunning(profile) {
		return nil // and connecting would start it
	}
	stopped, done, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stopped.Close()
	if _, err := AskOwn(c, profile, tocontrol.OwnStop{Done: done}); err != nil && !errors.Is(err, errHungUp) {
		return err
	}
	if _, err := io.Copy(io.Discard, stopped); err != nil {
		return err
	}
	if c.IsRunning(profile) {
		Complain(proto.Error{Text: profile + " is running again, for a client that was waiting or after a failure"})
	}
	return nil
}
