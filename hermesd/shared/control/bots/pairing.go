package bots

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/chatid"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

// A profile's worker issues pairing codes and finds the request that has one. Who has been
// approved is in a file of root's, which only an administrator's command changes.

// ReadPaired returns who has been approved in a profile, and who revoked.
func (g *Gateway) ReadPaired(name string) (toworker.PairedFile, error) {
	paired := toworker.PairedFile{
		Paired: toworker.Paired{Version: toworker.PairingVersion, Approved: []toworker.PairedUser{}},
	}
	if err := g.profiles.ReadJSON(name, proto.Pairing, toworker.PairingVersion, &paired); err != nil {
		return toworker.PairedFile{}, err
	}
	return paired, nil
}

// hasPaired reports whether anyone has ever been paired on a platform, or may have been.
func (g *Gateway) hasPaired(profile, platform string) bool {
	paired, err := g.ReadPaired(profile)
	return err != nil ||
		slices.ContainsFunc(paired.Approved, func(u toworker.PairedUser) bool { return u.Platform == platform }) ||
		slices.ContainsFunc(paired.Revoked, func(u toworker.RevokedUser) bool { return u.Platform == platform })
}

// commitPaired returns once the worker goes by the new file.
func (g *Gateway) commitPaired(p *profile.Profile, paired toworker.PairedFile) error {
	data, err := json.MarshalIndent(paired, "", "\t")
	if err == nil {
		err = g.profiles.Commit(p.Name, proto.Pairing, data)
	}
	if err == nil {
		err = g.reviewAccess(p.Name)
	}
	return err
}

// withPaired calls use with a profile locked, and its file read.
func (g *Gateway) withPaired(name string, use func(*profile.Profile, toworker.PairedFile) error) error {
	p, err := g.profiles.Acquire(name)
	if err != nil {
		return err
	}
	defer p.Unlock()
	paired, err := g.ReadPaired(name)
	if err != nil {
		return err
	}
	return use(p, paired)
}

func (g *Gateway) pendingPairings(p *profile.Profile) (toworker.PairingList, error) {
	if err := p.Run(); err != nil {
		return toworker.PairingList{}, err
	}
	return privsep.Call(p.Worker(), toworker.ListPairing{})
}

// ListPairing lists the users who wait, and those who are approved.
func (g *Gateway) ListPairing(a profile.Admin, m toworker.ListPairing) (list toworker.PairingList, err error) {
	err = g.withPaired(m.Profile, func(p *profile.Profile, paired toworker.PairedFile) error {
		list, err = g.pendingPairings(p)
		list.Pending = append([]toworker.PairingRequest{}, list.Pending...)
		list.Approved = paired.Approved
		return err
	})
	return list, err
}

// ApprovePairing approves the user who was given a code.
func (g *Gateway) ApprovePairing(a profile.Admin, m toworker.ApprovePairing) (r toworker.PairingRequest, err error) {
	if m.Platform, err = checkPlatform(m.Platform); err != nil {
		return r, err
	}
	err = g.withPaired(m.Profile, func(p *profile.Profile, paired toworker.PairedFile) error {
		if err = p.Run(); err == nil {
			r, err = privsep.Call(p.Worker(), m)
		}
		if err == nil && paired.RevokedSince(r.Platform, r.User, r.Created) {
			err = errors.New("the user has been revoked since that request was made")
		}
		e := toaudit.Event{Kind: "pairing", Reason: "approve", Key: cmp.Or(r.Platform, m.Platform), Value: r.User}
		if err := a.Audit(p.Name, e, err); err != nil {
			return err
		}
		if !g.hasPaired(p.Name, r.Platform) { // the bot comes into use, and its token leaves the sandbox
			defer p.Refresh()
		}
		user := toworker.PairedUser{Platform: r.Platform, ID: r.User, Name: r.Name, Since: time.Now().Unix()}
		paired.Approved = append(withoutPaired(paired.Approved, r.Platform, r.User), user)
		if err := g.commitPaired(p, paired); err != nil {
			return err
		}
		_, err := privsep.Call(p.Worker(), toworker.VoidPairing{Platform: r.Platform, User: r.User, Approved: true})
		return err
	})
	return r, err
}

func withoutPaired(users []toworker.PairedUser, platform, id string) []toworker.PairedUser {
	return slices.DeleteFunc(slices.Clone(users), func(u toworker.PairedUser) bool {
		return u.Platform == platform && u.ID == id
	})
}

// RevokePairing works even if the profile cannot start: the file remembers the time, which
// voids whatever the worker has issued.
func (g *Gateway) RevokePairing(a profile.Admin, m tocontrol.RevokePairing) (changed tocontrol.Changed, err error) {
	if m.Platform, err = checkPlatform(m.Platform); err != nil {
		return changed, err
	}
	var user toworker.PairedUser
	var listed bool
	err = g.withPaired(m.Profile, func(p *profile.Profile, paired toworker.PairedFile) (err error) {
		if user, err = g.findUser(p, paired, m); err != nil {
			return err
		}
		// Revoking takes power away, so it does not wait on a working audit log.
		e := toaudit.Event{Kind: "pairing", Reason: "revoke", Key: user.Platform, Value: user.ID}
		if err := a.Audit(p.Name, e, nil); err != nil {
			changed.Warnings = append(changed.Warnings, "the audit log could not be written")
		}
		err = g.revoke(p, paired, user)
		if f, readErr := a.ReadFiles(p.Name); readErr == nil {
			listed, _ = unlistUser(&f, user.Platform, user.ID)
		}
		return err
	})
	if err != nil {
		return changed, err
	}
	if listed {
		variable := config.ChatPrefix(user.Platform) + "_ALLOWED_USERS"
		e := toaudit.Event{Kind: "secret", Reason: "revoke", Credentials: []string{variable}}
		_, _, err = a.Change(m.Profile, e, func(_ profile.Base, f *store.Files) error {
			_, err := unlistUser(f, user.Platform, user.ID)
			return err
		})
		if err != nil {
			return changed, fmt.Errorf("the pairing is revoked, but the user is still in %s: %w", variable, err)
		}
		changed.Warnings = append(changed.Warnings, "the user is taken out of "+variable+" too")
	}
	if reason, ok := g.stillAdmitted(m.Profile, user); ok {
		changed.Warnings = append(changed.Warnings, "the user can still get in: "+reason)
	}
	return changed, nil
}

// findUser returns the one user, paired or waiting, whom an administrator means.
func (g *Gateway) findUser(
	p *profile.Profile, paired toworker.PairedFile, m tocontrol.RevokePairing,
) (toworker.PairedUser, error) {
	known := slices.Clone(paired.Approved)
	list, _ := g.pendingPairings(p)
	for _, r := range list.Pending {
		known = append(known, toworker.PairedUser{Platform: r.Platform, ID: r.User})
	}
	known = slices.DeleteFunc(known, func(u toworker.PairedUser) bool {
		named := u.ID == m.User || u.ID == chatid.Canonical(u.Platform, m.User)
		return !named || m.Platform != "" && u.Platform != m.Platform
	})
	if len(known) == 0 {
		return toworker.PairedUser{}, proto.NotFound.Hinted("hermesctl -p "+p.Name+" pairing list",
			"%s: no user %.64q is paired or waiting", p.Name, m.User)
	}
	if slices.ContainsFunc(known, func(u toworker.PairedUser) bool { return u.Platform != known[0].Platform }) {
		return toworker.PairedUser{}, proto.Invalid.Errorf(
			"that id is known on more than one platform; name the platform first")
	}
	return known[0], nil
}

func (g *Gateway) revoke(p *profile.Profile, paired toworker.PairedFile, user toworker.PairedUser) error {
	paired.Approved = withoutPaired(paired.Approved, user.Platform, user.ID)
	paired.Revoked = slices.DeleteFunc(paired.Revoked, func(u toworker.RevokedUser) bool {
		return u.Platform == user.Platform && u.ID == user.ID
	})
	revoked := toworker.RevokedUser{Platform: user.Platform, ID: user.ID, At: time.Now().UTC()}
	paired.Revoked = append(paired.Revoked, revoked)
	err := g.commitPaired(p, paired)
	_, _ = privsep.Call(p.Peer("worker"), toworker.VoidPairing{Platform: user.Platform, User: user.ID})
	return err
}

// stillAdmitted says why a user's message would be let in, alone or in a group.
func (g *Gateway) stillAdmitted(name string, user toworker.PairedUser) (reason string, ok bool) {
	for _, group := range []bool{false, true} {
		message := tobot.Inbound{Sender: user.ID, Group: group, Addressed: true}
		why := toworker.WhySender{Platform: user.Platform, Message: message}
		if v, err := g.judgeSender(name, g.botOf(name, user.Platform), why); err == nil && v.Verdict == proto.Allow {
			return v.Reason, true
		}
	}
	return "", false
}

// unlistUser takes a user out of the platform's list, to which Hermes Agent adds whom it
// pairs. The list never becomes empty, since the bot's owner's would then apply.
func unlistUser(f *store.Files, platform, user string) (listed bool, err error) {
	err = f.EditEnv(func(env *dotenv.File) error {
		name := config.ChatPrefix(platform) + "_ALLOWED_USERS"
		ids := chatid.Split(platform, env.Values()[name])
		listed = slices.Contains(ids, user)
		if !listed {
			return nil
		}
		others := slices.DeleteFunc(ids, func(id string) bool { return id == user })
		return env.Set(name, cmp.Or(strings.Join(others, ","), toworker.Nobody))
	})
	return listed, err
}
