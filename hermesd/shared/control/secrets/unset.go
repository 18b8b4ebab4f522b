package secrets

import (
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/proto/tosecretd"
)

// IsBound reports whether a file names a credential's hosts. The built-in hosts of a well-known name
// do not count: no administrator has chosen them.
func IsBound(pol *profile.Policy, name string) bool {
	b := pol.Secrets.Binding(name)
	if b.BuiltIn && b.Kind == tosecretd.AWS { // an id or a session token, with the hosts of its secret access key
		return len(b.Hosts) > 0
	}
	return len(b.Hosts) > 0 && pol.Has("credentials."+name+".hosts")
}

// WithUnset adds to a list the names that are bound and wait for a stored value, and sorts it.
func WithUnset(pol *profile.Policy, list []tosecretd.Secret) []tosecretd.Secret {
	listed := map[string]bool{}
	for _, s := range list {
		listed[s.Name] = true
	}
	for _, b := range pol.Secrets.Bound() {
		origin := pol.Secrets.Origin(b.Name)
		if listed[b.Name] || !IsBound(pol, b.Name) || origin != "" && origin != "root" {
			continue
		}
		unset := tosecretd.Secret{Name: b.Name, Kind: b.Kind, From: Nowhere, Sandbox: credentials.Nothing}
		for _, host := range b.Hosts {
			unset.Hosts = append(unset.Hosts, host.String())
		}
		list = append(list, unset)
	}
	slices.SortFunc(list, func(a, b tosecretd.Secret) int { return strings.Compare(a.Name, b.Name) })
	return list
}
