package profile

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/privsep"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosecretd"
)

// secretNeeds is what secretd's configuration asks of the other children.
type secretNeeds struct {
	ca      []byte                // the profile's certificate, as PEM
	bound   []hostpattern.Pattern // the web servers that have a credential
	signers []tosecretd.Binding   // the credentials that are no tokens
	jobs    []jobspec.Job         // those that secretd may run

	logins map[string][]hostpattern.Pattern // by job, the MCP server that it is logged in to
}

// add notes a credential that has a value, or a reason why it has none.
func (needs *secretNeeds) add(b tosecretd.Binding) {
	if b.Kind.OverHTTP() {
		needs.bound = slices.Concat(needs.bound, b.Hosts, b.Exchange.Hosts)
	}
	if b.Kind != tosecretd.Token && len(b.Hosts) > 0 {
		needs.signers = append(needs.signers, b)
	}
}

func (p *Profile) configureSecrets(pol *Policy) (needs secretNeeds, err error) {
	p.oauth.Store(usesOAuth(pol))
	own := pol.Env.Values()
	m := tosecretd.ConfigureSecrets{
		Bindings:    pol.Secrets.Bindings,
		Sources:     pol.Secrets.Sources,
		Passthrough: pol.Secrets.Passthrough,
		Servers:     pol.Extensions.Logins,
	}
	m.Grants, m.Withheld = p.set.Grants(p.Name, pol, own)
	for _, b := range m.Bindings {
		named := func(g tosecretd.Grant) bool { return g.Name == b.Name }
		fetched := func(s tosecretd.Source) bool { return s.Name == b.Name || s.Name == "" }
		if own[b.Name] != "" || slices.ContainsFunc(m.Grants, named) || slices.ContainsFunc(m.Sources, fetched) ||
			!b.BuiltIn && slices.ContainsFunc(m.Withheld, named) {
			needs.add(b)
		}
	}
	needs.jobs = p.jobs(pol)
	for _, job := range needs.jobs {
		m.Jobs = append(m.Jobs, job.Job)
	}
	needs.jobs = slices.Concat(needs.jobs, pol.Secrets.Jobs, pol.Extensions.LoginJobs)
	if m.Env, err = privsep.Seal(pol.Files.Env); err == nil {
		needs.ca, err = privsep.Call(p.Peer("secretd"), m)
	}
	if err == nil && m.Servers != nil {
		needs.logins, err = p.serverLogins(m.Servers)
	}
	return needs, err
}

// serverLogins asks secretd which of the MCP servers are logged in to.
func (p *Profile) serverLogins(servers []tosecretd.Source) (map[string][]hostpattern.Pattern, error) {
	names, err := privsep.Call(p.Peer("secretd"), tosecretd.ListGrants{})
	logins := map[string][]hostpattern.Pattern{}
	for _, server := range servers {
		if slices.Contains(names, server.Name) {
			logins[server.Name] = server.Hosts
		}
	}
	return logins, err
}

func usesOAuth(pol *Policy) bool {
	isOAuth := func(s tosecretd.Source) bool { return s.Kind == tosecretd.OAuth }
	return pol.Extensions.Logins != nil || slices.ContainsFunc(pol.Secrets.Sources, isOAuth)
}

// Grants fetches what a profile is given from outside its own .env. Of the other server-wide
// values it returns only the names, so that a refusal can say what is missing.
func (s *Set) Grants(profile string, pol *Policy, own map[string]string) (granted, withheld []tosecretd.Grant) {
	serverWide := maps.Clone(s.Base().Env)
	for _, share := range pol.Secrets.Shares {
		granted = append(granted, s.grant(profile, share, serverWide))
		delete(serverWide, share.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(serverWide)) {
		if serverWide[name] != "" && own[name] == "" {
			withheld = append(withheld, tosecretd.Grant{Name: name, Refusal: fmt.Sprintf(
				"profile %s has no %s, and the server-wide one is shared only by credentials.%[2]s: {from: root}",
				profile, name)})
		}
	}
	return granted, withheld
}

// grant fetches one value from systemd or the server-wide .env, or says why it cannot be had.
func (s *Set) grant(profile string, share credentials.Share, serverWide map[string]string) tosecretd.Grant {
	g := tosecretd.Grant{Name: share.Name}
	if share.Systemd == "" {
		g.Value = []byte(serverWide[g.Name])
		if len(g.Value) == 0 {
			g.Refusal = fmt.Sprintf("profile %s takes %s from: root, and the server-wide .env has none; "+
				"run hermesctl secret set --root %[2]s", profile, g.Name)
		}
		return g
	}
	data, err := privsep.Call(s.Proc.Parent, toparent.ReadCredential{Name: share.Systemd})
	if err == nil {
		var value string
		value, err = SecretValue(data)
		g.Value = []byte(value)
	}
	if err != nil {
		g.Refusal = fmt.Sprintf("%s cannot be had from systemd: %v", g.Name, err)
	}
	return g
}

// SecretValue reads a file that holds one value.
func SecretValue(data []byte) (string, error) {
	value, err := dotenv.Value(data)
	if err == nil && value == "" {
		err = errors.New("the value is empty")
	} else if len(value) > tosecretd.MaxSecret {
		err = proto.Limit.Errorf("the value is longer than the limit of %d KB", tosecretd.MaxSecret>>10)
	}
	return value, err
}
