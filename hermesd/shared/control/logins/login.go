// Package logins answers hermesctl login, and sees that each OAuth grant has one profile that uses it.
// It runs under control's uid, and never has a token: the login is between secretd and its job.
package logins

import (
	"context"
	"fmt"
	"strings"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
)

// Login records a login, has secretd do it, and records how it ended.
func Login(a profile.Admin, m tocontrol.Login) (changed tocontrol.Changed, err error) {
	defer m.User.Close()
	if a.Find(m.Profile) == nil {
		return changed, proto.NoProfile(m.Profile)
	}
	pol, err := a.View(m.Profile)
	if err != nil {
		return changed, err
	}
	name, err := pol.Login(m.Profile, m.Name)
	if err != nil {
		return changed, err
	}
	e := Event(name)
	if err := a.Audit(m.Profile, e, nil); err != nil {
		return changed, err
	}
	secretd, done, err := a.Child(m.Profile, "secretd")
	if err != nil {
		return changed, a.Audit(m.Profile, e, err)
	}
	defer done()
	run := tosecretd.RunLogin{Name: name, Flow: m.Flow, User: m.User}
	if _, err := privsep.CallContext(context.Background(), secretd, run); err != nil {
		err = a.Audit(m.Profile, e, err)
		return changed, fmt.Errorf("the login to %s failed, and nothing is changed: %w", m.Name, err)
	}
	e.Reason = "logged in"
	if err := a.Audit(m.Profile, e, nil); err != nil {
		changed.Warnings = append(changed.Warnings, err.Error())
	}
	a.Refresh(m.Profile) // an MCP server is then started with its token
	changed.Warnings = append(changed.Warnings, advice(pol, m.Profile, name)...)
	return changed, nil
}

// Event is the record of an attempt to log in.
func Event(name string) toaudit.Event {
	return toaudit.Event{Kind: "secret", Reason: "login", Credentials: []string{name}}
}

// advice says what keeps a new login from being used.
func advice(pol *profile.Policy, owner, name string) []string {
	set := profile.ConfigCommand(owner, "set")
	if server, ok := strings.CutPrefix(name, proto.ServerPrefix); ok {
		if pol.Extensions.Entry(server).Disabled {
			return []string{fmt.Sprintf("%s is disabled; %s mcp_servers.%[1]s.enabled true starts it", server, set)}
		}
		return nil
	}
	if b := pol.Secrets.Binding(name); len(b.Hosts) == 0 && !b.Expose {
		return []string{fmt.Sprintf("%s is bound to no host, so no sandbox sees it; use %s credentials.%[1]s.hosts",
			name, set)}
	}
	return nil
}

// Forget logs a profile out of a credential or an MCP server, and reports whether it was logged in.
func Forget(a profile.Admin, owner, name string) (had bool, err error) {
	secretd, done, err := a.Child(owner, "secretd")
	if err != nil {
		return false, err
	}
	defer done()
	e := toaudit.Event{Kind: "secret", Reason: "log out", Credentials: []string{name}}
	if err := a.Audit(owner, e, nil); err != nil {
		return false, err
	}
	defer a.Refresh(owner)
	return privsep.Call(secretd, tosecretd.ForgetGrant{Name: name})
}
