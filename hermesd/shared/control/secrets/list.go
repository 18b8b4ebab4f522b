package secrets

import (
	"context"
	"maps"
	"slices"
	"time"

	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/credkind"
	"hermesd/privsep/lib/credkind/aws"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
)

// Nowhere is the source of a name that has no value for the profile.
const Nowhere = "nowhere"

// List says of each secret where it comes from, and where it may go.
func List(a profile.Admin, m tocontrol.ListSecrets) ([]tosecretd.Secret, error) {
	pol, err := a.View(m.Profile)
	if err != nil {
		return nil, err
	}
	own := pol.Env.Values()
	byName := map[string]tosecretd.Secret{}
	for name := range own {
		byName[name] = tosecretd.Secret{From: ".env"}
	}
	if m.Profile != "" {
		others, err := fromOutside(a, m, pol)
		if err != nil {
			return nil, err
		}
		for _, s := range others {
			byName[s.Name] = s
		}
	}
	secrets := []tosecretd.Secret{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		s := byName[name]
		s.Name = name
		s.Kind = credkind.Of(pol.Secrets.Binding(name), own[name]).Name()
		s.Hosts = []string{}
		s.Sandbox = pol.Secrets.InSandbox(name)
		if s.From == ".env" && own[name] == "" && s.Sandbox == credentials.Placeholder {
			s.Sandbox = credentials.Nothing
		}
		if pol.Shadows(name) || s.Kind == tosecretd.Certificate && s.Sandbox == credentials.Placeholder {
			s.Sandbox = credentials.Nothing
		}
		hosts := pol.Secrets.Binding(name).Hosts
		if login, _ := pol.OAuthSource(name); login.Name == name && login.Hosts != nil {
			hosts = login.Hosts
		}
		for _, host := range hosts {
			s.Hosts = append(s.Hosts, host.String())
		}
		if m.Profile != "" && s.Error == "" && (s.From != ".env" || own[name] != "") {
			s.Warnings = append(unusableKey(pol, s, own[name]), obstacles(m.Profile, pol, name, byName)...)
		}
		secrets = append(secrets, s)
	}
	return WithUnset(pol, secrets), nil
}

// unusableKey says why a bound ssh key or certificate cannot sign. It may have expired, or have been
// stored by hand or by a version that took it for a token.
func unusableKey(pol *profile.Policy, s tosecretd.Secret, value string) []string {
	if s.From != ".env" || len(s.Hosts) == 0 || s.Kind != tosecretd.SSH && s.Kind != tosecretd.Certificate {
		return nil
	}
	b := pol.Secrets.Binding(s.Name)
	if err := credkind.Of(b, value).Check(b, value); err != nil {
		return []string{err.Error()}
	}
	return nil
}

// obstacles says what keeps a credential that has a value from being used. listed has all that the profile has.
func obstacles(owner string, pol *profile.Policy, name string, listed map[string]tosecretd.Secret) []string {
	if isBots(pol, name) {
		return nil
	}
	b := pol.Secrets.Binding(name)
	warnings := unpinned(owner, b)
	if b.Kind != tosecretd.AWS || aws.IsSecret(name) { // the other parts have its hosts
		warnings = append(unreachable(pol, b), warnings...)
	}
	if id, _ := aws.Companions(name); listed[id].Name == "" { // or a source supplies the id
		warnings = append(warnings, awsAdvice(pol, name)...)
	}
	return warnings
}

// sourcesTimeout outlasts a run that is under way, and the one that --refresh then starts.
const sourcesTimeout = 90 * time.Second

// fromOutside lists what a profile has, or lacks, from beyond its own .env. Of two with one name, the later counts.
func fromOutside(a profile.Admin, m tocontrol.ListSecrets, pol *profile.Policy) ([]tosecretd.Secret, error) {
	var secrets []tosecretd.Secret
	granted, withheld := a.Grants(m.Profile, pol, pol.Env.Values())
	for _, g := range withheld {
		if pol.Secrets.Mentions(g.Name) {
			secrets = append(secrets, tosecretd.Secret{Name: g.Name, From: Nowhere, Error: g.Refusal})
		}
	}
	for _, g := range granted {
		secrets = append(secrets, tosecretd.Secret{Name: g.Name, From: pol.Secrets.Origin(g.Name), Error: g.Refusal})
	}
	if len(pol.Secrets.Sources)+len(pol.Extensions.Logins) == 0 {
		return secrets, nil
	}
	secretd, done, err := a.Child(m.Profile, "secretd") // only it can run the sources
	if err != nil {
		return nil, err
	}
	defer done()
	ctx, cancel := context.WithTimeout(context.Background(), sourcesTimeout)
	defer cancel()
	fetched, err := privsep.CallContext(ctx, secretd, tosecretd.AskSources{Refresh: m.Refresh})
	return append(secrets, fetched...), err
}
