package secrets

import (
	"errors"
	"fmt"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/yamledit"
	"hermesd/hermesd/shared/control/logins"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// A deletion is the edit that removes one value, and its binding.
type deletion struct {
	tocontrol.DeleteSecret
	profiles *profile.Set
	key      string // of its binding

	entryStays error  // why config.yaml could not be edited
	relying    string // a profile for whose sake the server-wide binding stays
}

// Delete removes a value or a login, and its binding.
func Delete(a profile.Admin, m tocontrol.DeleteSecret) (tocontrol.Changed, error) {
	pol, _ := a.View(m.Profile) // files with a fault still show what they hold
	source, isOAuth := pol.OAuthSource(m.Name)
	isServer := source.OAuth.Server != ""
	if !isOAuth || m.Profile == "" || isServer && pol.Env.Values()[m.Name] != "" {
		return deleteValue(a, m)
	}
	had, err := logins.Forget(a, m.Profile, source.Name)
	_, unsetErr := config.Unset(pol.Files.Config, "credentials."+m.Name)
	switch ownEntry := unsetErr == nil; {
	case isServer && !had && err == nil:
		return tocontrol.Changed{}, proto.NotFound.Errorf("%s is not logged in to %s", m.Profile, m.Name)
	case isServer:
		return tocontrol.Changed{}, err
	case had && !ownEntry: // the shared configuration has it, so only the grant is the profile's
		return tocontrol.Changed{Warnings: seedStays(pol, source.Inputs[0].Name)}, err
	}
	changed, deleteErr := deleteValue(a, m)
	if err != nil && deleteErr == nil {
		changed.Warnings = append(changed.Warnings, fmt.Sprint("its grant stays until the profile next starts: ", err))
	}
	return changed, deleteErr
}

// seedStays warns of a stored refresh token, which is used in place of a login that is forgotten.
func seedStays(pol *profile.Policy, seed string) []string {
	if pol.Env.Values()[seed] == "" {
		return nil
	}
	return []string{"the refresh token " + seed + " is still stored; delete that too"}
}

func deleteValue(a profile.Admin, m tocontrol.DeleteSecret) (tocontrol.Changed, error) {
	if err := dotenv.CheckName(m.Name); err != nil {
		return tocontrol.Changed{}, err
	}
	d := &deletion{DeleteSecret: m, profiles: a.Set, key: "credentials." + m.Name}
	e := toaudit.Event{Kind: "secret", Reason: "delete", Credentials: []string{m.Name}}
	pol, changed, err := a.Change(m.Profile, e, d.edit)
	if err != nil {
		return changed, err
	}
	if d.entryStays != nil {
		changed.Warnings = append(changed.Warnings, fmt.Sprintf(
			"the value is deleted, but %s stays in the file: %v", d.key, d.entryStays))
	}
	if d.relying != "" {
		changed.Warnings = append(changed.Warnings, fmt.Sprintf(
			"%s stays, since profile %s has a %s of its own; config unset --root %[1]s removes it",
			d.key, d.relying, m.Name))
	}
	if b := a.Base(); pol != nil && b.Config.Secrets.Origin(m.Name) != "" {
		return changed, stillSupplied(b, m.Profile, m.Name)
	}
	return changed, nil
}

func (d *deletion) edit(b profile.Base, f *store.Files) error {
	unbound, unsetErr := config.Unset(f.Config, d.key)
	if d.Profile == "" && unsetErr == nil {
		d.relying = reliesOnBinding(d.profiles, b, d.Name)
		if d.relying != "" {
			unsetErr = yamledit.ErrNotSet
		}
	}
	if unsetErr == nil {
		f.Config = unbound
	} else if !errors.Is(unsetErr, yamledit.ErrNotSet) && strings.Contains(string(f.Config), d.Name) {
		d.entryStays = unsetErr
	}
	return f.EditEnv(func(env *dotenv.File) error {
		switch {
		case env.Delete(d.Name) || unsetErr == nil:
			return nil
		case d.entryStays != nil:
			return d.entryStays
		case d.Profile != "" && b.Config.Secrets.Origin(d.Name) != "":
			return stillSupplied(b, d.Profile, d.Name)
		}
		return fmt.Errorf("%w named %s", profile.ErrNoSecret, d.Name)
	})
}

// reliesOnBinding returns a profile that has its own value for a name that the server-wide
// configuration binds. Unbound, that value would go to the name's usual hosts, or pass as a setting.
func reliesOnBinding(profiles *profile.Set, b profile.Base, name string) string {
	if origin := b.Config.Secrets.Origin(name); b.Env[name] == "" || origin != "" && origin != "root" {
		return "" // the entry itself is what is being deleted
	}
	for _, owner := range profiles.Names() {
		if env, _ := profiles.Read(owner, proto.Env); store.EnvValues(env)[name] != "" {
			return owner
		}
	}
	return ""
}

// stillSupplied is the error for a credential that a profile's own files do not give it.
func stillSupplied(b profile.Base, owner, name string) error {
	origin := b.Config.Secrets.Origin(name)
	hint := profile.ConfigCommand(owner, "set") + " credentials." + name + ".hosts []"
	if origin == "root" {
		hint = profile.ConfigCommand(owner, "set") + " credentials." + name + ".from profile"
	}
	return proto.Hinted(hint, "%s has no %s of its own now, but the shared configuration still takes it from %s",
		owner, name, origin)
}
