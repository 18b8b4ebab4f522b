// Package secrets answers hermesctl secret, and runs under control's uid. It edits .env files and says
// where each value may go; it gives no value back.
package secrets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/backend"
	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/lib/credkind/aws"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
)

// Set stores one value and, if hosts are given, binds it to them in the same change.
func Set(a profile.Admin, m tocontrol.SetSecret) (tocontrol.Changed, error) {
	return SetChecked(a, m, func(profile.Base, store.Files, store.Files) error { return nil })
}

// SetChecked is Set, unless check refuses what it would make of the files.
func SetChecked(
	a profile.Admin, m tocontrol.SetSecret, check func(b profile.Base, before, after store.Files) error,
) (tocontrol.Changed, error) {
	if err := dotenv.CheckName(m.Name); err != nil {
		return tocontrol.Changed{}, proto.Invalid.Wrap(err)
	}
	e := secretEvent("set", m.Name, m.Hosts)
	value, valueErr := profile.SecretValue(m.Value)
	pol, changed, err := a.Change(m.Profile, e, func(b profile.Base, f *store.Files) error {
		if valueErr != nil {
			return fmt.Errorf("%w; secret set reads it from standard input", valueErr)
		}
		before := *f
		err := f.EditEnv(func(env *dotenv.File) error { return env.Set(m.Name, value) })
		if err := cmp.Or(check(b, before, *f), err); err != nil || m.Hosts == nil {
			return err
		}
		return f.Set(b.Managed, e.Key, e.Value)
	})
	if err != nil {
		return changed, err
	}
	if pol != nil && usesAsSSHKey(pol, m.Name) {
		changed.Warnings = append(changed.Warnings, sshAdvice(a, m.Profile, pol, m.Name)...)
		return changed, nil
	}
	if pol != nil {
		changed.Warnings = append(changed.Warnings, advice(pol, m.Name, value)...)
		changed.Warnings = append(changed.Warnings, awsAdvice(pol, m.Name)...)
	} else {
		changed.Warnings = append(changed.Warnings, serverWideSSHAdvice(a.Base(), m.Name)...)
	}
	if dotenv.Suspect(m.Name, value) {
		changed.Warnings = append(changed.Warnings,
			m.Name+" has characters that are not ASCII, which no key or token has; it is stored as given")
	} else if strings.Trim(value, " \t") != value {
		changed.Warnings = append(changed.Warnings, m.Name+" begins or ends with a space; it is stored as given")
	}
	return changed, nil
}

// shortSecret is the length below which a value turns up in responses by chance.
const shortSecret = 8

// advice says what keeps a stored credential from being usable.
func advice(pol *profile.Policy, name, value string) (warnings []string) {
	b := pol.Secrets.Binding(name)
	from := pol.Secrets.Origin(name)
	if from != "" {
		return []string{fmt.Sprintf("%s comes from %s, so the value that was stored is not used", name, from)}
	}
	if isBots(pol, name) {
		return nil
	}
	if len(b.Hosts) == 0 {
		if b.Kind == tosecretd.AWS && !aws.IsSecret(name) {
			return nil // it takes the hosts of its secret access key
		}
		unseen := pol.Secrets.InSandbox(name) == credentials.Nothing
		if unseen && !pol.Secrets.IsInput(name) && !backend.IsCredential(name) {
			warnings = []string{name + " is bound to no host, so no sandbox sees it; give --host"}
		}
		return warnings
	}
	warnings = unreachable(pol, b)
	if b.Kind == tosecretd.Token && len(value) < shortSecret {
		warnings = append(warnings, name+" is so short that scrubbing it from responses may change other text")
	}
	return warnings
}

// isBots reports whether a value is for a bot alone, which has hosts of its own.
func isBots(pol *profile.Policy, name string) bool {
	return config.GatewayVariable(name) && !pol.Secrets.Mentions(name)
}

// unreachable names the hosts of a binding that the profile may not connect to.
func unreachable(pol *profile.Policy, b tosecretd.Binding) (warnings []string) {
	for _, host := range b.Hosts {
		if !Reachable(pol, host) {
			warnings = append(warnings, fmt.Sprintf(
				"%s is not in egress.allow, so %s cannot be used there; "+
					"hermesctl config add egress.allow %s allows it",
				host, b.Name, shellword.Quote(host.String())))
		}
	}
	if b.BuiltIn && len(warnings) < len(b.Hosts) {
		return nil // nobody asked for the others
	}
	return warnings
}

// Reachable reports whether the profile may connect to a host, or to any that a wildcard stands for.
func Reachable(pol *profile.Policy, host hostpattern.Pattern) bool {
	port := host.Ports()[0]
	if _, ok := pol.Reaches(hostpattern.Pattern{Host: host.Host, Wildcard: host.Wildcard}.String(), port); ok {
		return true
	}
	return slices.ContainsFunc(slices.Concat(pol.Egress.Allow, pol.Egress.Open), func(p hostpattern.Pattern) bool {
		return host.Wildcard && host.MatchesHost(hostpattern.Pattern{Host: p.Host, Wildcard: p.Wildcard}.String())
	})
}

// Load stores each value of a file in the form of .env.
func Load(a profile.Admin, m tocontrol.LoadSecrets) (tocontrol.Changed, error) {
	loaded, err := dotenv.Parse(m.Data)
	if err != nil {
		return tocontrol.Changed{}, fmt.Errorf("%s: %w", m.Name, err)
	}
	values := loaded.Values()
	names := slices.Sorted(maps.Keys(values))
	if len(names) == 0 {
		return tocontrol.Changed{}, proto.Invalid.Errorf("%s has no line of the form NAME=value", m.Name)
	}
	var blanks []string
	e := toaudit.Event{Kind: "secret", Reason: "load", Credentials: names}
	_, changed, err := a.Change(m.Profile, e, func(_ profile.Base, f *store.Files) error {
		return f.EditEnv(func(env *dotenv.File) error {
			stored := env.Values()
			for _, name := range names {
				if values[name] == "" && stored[name] != "" { // a template's blank must not erase the only copy
					blanks = append(blanks, name)
				} else if err := env.Set(name, values[name]); err != nil {
					return err
				}
			}
			return nil
		})
	})
	warnings := profile.EnvWarnings(m.Name, loaded)
	for _, name := range names {
		if slices.Contains(blanks, name) {
			warnings = append(warnings, fmt.Sprintf(
				"%s is empty in %s, so its stored value is kept; secret delete removes it", name, m.Name))
		}
	}
	changed.Warnings = append(warnings, changed.Warnings...)
	return changed, err
}
