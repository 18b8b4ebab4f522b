package config

import (
	"cmp"
	"crypto/x509"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/valueof"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
)

var egressKeys = []key{
	{Name: "egress.allow", BuiltIn: "[]", List: layered.HostList, Judged: true,
		Set: func(c *Config, v layered.Value) { valueof.Allowlist(v, &c.Egress) }},
	{Name: "egress.deny", BuiltIn: "[]", List: layered.HostList, Judged: true,
		Set: func(c *Config, v layered.Value) { c.Egress.Deny = valueof.Hosts(v) }},
	// Not Judged: a tunnel reaches every site on its host's server, so a stranger's file gets none.
	{Name: "egress.tunnel", BuiltIn: "[]", List: layered.HostList,
		Set: func(c *Config, v layered.Value) { c.Egress.Tunnel = valueof.HostsOrAny(v) }},
	{Name: "egress.rules", BuiltIn: "[]", List: layered.RecordList, Judged: true,
		Set: func(_ *Config, v layered.Value) { valueof.Rules(v) }}, // mergeRules puts them in force
	{Name: "egress.unlisted", BuiltIn: "deny", Judged: true,
		Set: func(c *Config, v layered.Value) {
			choice := strings.ToLower(v.Text())
			c.Egress.Ask = choice == proto.Ask
			if !c.Egress.Ask && choice != proto.Deny {
				v.Fail("%q is not deny or ask", v.Text())
			}
		}},
	{Name: "egress.ask_timeout", BuiltIn: "5m", Judged: true,
		Set: func(c *Config, v layered.Value) {
			c.Egress.AskTimeout = v.Duration()
			if c.Egress.AskTimeout == 0 {
				v.Fail("nobody can answer in no time")
			}
		}},
	{Name: "egress.proxy", BuiltIn: `""`, Judged: true,
		Set: func(c *Config, v layered.Value) { v.Check(valueof.Proxy(&c.Egress.Proxy, v.Text())) }},
	{Name: "egress.proxy_resolves", BuiltIn: "false", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Egress.Proxy.Resolves = v.Bool() }},
	{Name: "egress.proxy_bypass", BuiltIn: "[]", List: layered.HostList, Judged: true,
		Set: func(c *Config, v layered.Value) { c.Egress.Proxy.Bypass = valueof.Hosts(v) }},
	{Name: "security.allow_private_urls", BuiltIn: "false", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Egress.AllowPrivateURLs = v.Bool() }},
	{Name: "security.fake_ip_ranges", BuiltIn: "[]", List: layered.CaselessList, Judged: true,
		Set: func(c *Config, v layered.Value) { c.Egress.FakeRanges = valueof.Prefixes(v) }},
	{Name: "egress.allow_private", BuiltIn: "[]", List: layered.CaselessList, Judged: true,
		Set: func(c *Config, v layered.Value) { c.Egress.AllowPrivate = valueof.Prefixes(v) }},
	// Not Judged: a stranger's list would replace the server's.
	{Name: "egress.closed_ranges", BuiltIn: "[]", List: layered.CaselessList,
		Set: func(c *Config, v layered.Value) { c.Egress.ClosedRanges = valueof.Prefixes(v) }},
	{Name: "egress.dns", BuiltIn: "[]", List: layered.CaselessList, Judged: true,
		Set: func(c *Config, v layered.Value) { c.Egress.DNS = valueof.NameServers(v) }},
	{Name: "egress.ca_file", BuiltIn: `""`, Judged: true,
		Set: setCAFile},
}

func setCAFile(c *Config, v layered.Value) {
	path := v.Text()
	if path == "" {
		return
	}
	c.Egress.CAFile = path
	if !filepath.IsAbs(path) {
		v.Fail("%q is not an absolute path", path)
		return
	}
	var err error
	c.Egress.CA, err = c.host.Certificates(path)
	if !errors.Is(err, ErrNotTheServer) && v.Check(err) && !x509.NewCertPool().AppendCertsFromPEM(c.Egress.CA) {
		v.Fail("%s holds no certificate in PEM form", path)
	}
}

func checkProxy(c *Config, report *diag.Report) {
	if c.Egress.Proxy.Resolves && c.Egress.Proxy.Address == "" {
		c.leaves.Read("egress.proxy_resolves", report).Warn("it does nothing without egress.proxy")
	}
}

// checkTunnels warns of a host that egress.tunnel names, and that must be read all the same.
func checkTunnels(c *Config, report *diag.Report) {
	warn := func(host hostpattern.Pattern, reason string) {
		names := func(entry hostpattern.Pattern) bool {
			return !entry.Wildcard && host.Matches(entry.Host, cmp.Or(entry.Port, 443))
		}
		if i := slices.IndexFunc(c.Egress.Tunnel, names); i >= 0 {
			c.leaves.Read("egress.tunnel", report).Warn("%s is read all the same, since %s", c.Egress.Tunnel[i], reason)
		}
	}
	for _, rule := range c.Egress.Rules {
		warn(rule.Host, "it has a rule")
	}
	for _, binding := range c.Secrets.Bindings {
		for _, host := range binding.Hosts {
			if !binding.BuiltIn {
				warn(host, binding.Name+" is bound to it")
			}
		}
	}
}

// Reaches returns the entry of egress.allow that lets any request go to a host, if one does.
func (c *Config) Reaches(host string, port uint16) (hostpattern.Pattern, bool) {
	return hostpattern.Match(slices.Concat(c.Egress.Allow, c.Egress.Open), host, port)
}

// OwnRules returns those of egress.rules, whose faults have been reported.
func (c *Config) OwnRules() []toegressd.Rule {
	return valueof.Rules(c.leaves.Read("egress.rules", &diag.Report{}))
}

// mergeRules adds egress.rules to the presets'. Rules for a host replace a preset's, which
// would otherwise allow all that they were written to narrow.
func mergeRules(c *Config, _ *diag.Report) {
	own := c.OwnRules()
	replaced := func(preset toegressd.Rule) bool {
		host, port := preset.Host.Host, preset.Host.Ports()[0]
		return slices.ContainsFunc(own, func(r toegressd.Rule) bool { return r.Host.Matches(host, port) })
	}
	c.Egress.Rules = append(own, slices.DeleteFunc(c.Egress.Rules, replaced)...)
}

// checkRules refuses a rule that seems to restrict a host and does not, because the host is
// allowed only at other ports.
func checkRules(c *Config, report *diag.Report) {
	for _, rule := range c.OwnRules() {
		coversPort := func(port uint16) bool { return slices.Contains(rule.Host.Ports(), port) }
		var missed []hostpattern.Pattern
		var applies bool
		for _, entry := range c.Egress.Allow {
			sameWildcard := entry.Host == rule.Host.Host && entry.Wildcard && rule.Host.Wildcard
			if entry.MatchesHost(rule.Host.Host) || rule.Host.MatchesHost(entry.Host) || sameWildcard {
				missed = append(missed, entry)
				applies = applies || slices.ContainsFunc(entry.Ports(), coversPort)
			}
		}
		if missed != nil && !applies {
			c.failAt(report, "egress.rules",
				"the rule for %s does not cover the port of %s in egress.allow: give both the same",
				rule.Host, missed[0])
		}
	}
}

// ResolveAgent completes c.Agent, once .env is known, and lets the agent reach its model.
// A managed list is the whole list.
func (c *Config) ResolveAgent(profile string, env map[string]string) {
	hosts := c.Agent.Resolve(profile, env, &c.Secrets)
	if c.SetIn("egress.allow") != layered.Managed {
		c.Egress.Allow = append(c.Egress.Allow, hosts...)
	}
}
