// Package tenant passes a tenant's requests on to control, which judges them. It runs in the worker, under
// the profile's uid, and adds only who asked.
package tenant

import (
	"context"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
)

// A Relay serves one client.
type Relay struct {
	Control func() *privsep.Chan
	Client  *privsep.Chan
	UID     int
}

// Pass returns the handler of a request that goes to control as it is.
func Pass[Q proto.Request[R], R any](r Relay) privsep.Handler {
	return privsep.On(func(m Q) (R, error) { return ask[R](r, m) })
}

func ask[R any](r Relay, m proto.Request[R]) (R, error) {
	return privsep.CallContext(r.Client.Context(), r.Control(), m)
}

// Stop has the profile stopped.
func (r Relay) Stop(m tocontrol.OwnStop) (proto.OK, error) {
	m.UID = r.UID
	return ask(r, m)
}

// SetSecret passes the value's descriptor on, unread.
func (r Relay) SetSecret(m tocontrol.OwnSetSecret) (tocontrol.Changed, error) {
	m.UID = r.UID
	return ask(r, m)
}

// Login stands between secretd and the user, so that a login ends when its tenant is dismissed.
// No token passes here: only the prompts, and the address that is pasted.
func (r Relay) Login(m tocontrol.OwnLogin) (tocontrol.Changed, error) {
	user := privsep.NewChan(m.User, "the user", "")
	defer user.Close()
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		return tocontrol.Changed{}, err
	}
	secretd := privsep.NewChan(ours, "secretd", "")
	defer secretd.Close()
	context.AfterFunc(user.Context(), secretd.Close)
	prompt := func(p tosecretd.LoginPrompt) (string, error) { return privsep.CallContext(secretd.Context(), user, p) }
	go func() { _ = user.Serve(nil) }()
	go func() { _ = secretd.Serve(privsep.Table{privsep.On(prompt)}) }()
	m.UID = r.UID
	m.User = theirs
	return ask(r, m)
}
