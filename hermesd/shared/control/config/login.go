package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

func serverLoginKeys() (all []key) {
	for _, k := range credentials.ServerKeys {
		all = append(all, key{Name: "mcp_servers.*.oauth." + k.Name, List: k.List, Judged: k.Judged,
			Set: inEntry(func(e *MCPEntry, v layered.Value) { k.Set(&e.oauth, v) })})
	}
	return all
}

// compileServerLogins gives each MCP server that could be logged in to a source, though it be disabled.
// None runs until somebody logs in.
func compileServerLogins(c *Config, _ *diag.Report) {
	x := &c.Extensions
	for _, e := range x.Entries {
		host, err := c.loginHost(e)
		if err != nil {
			continue
		}
		source, job := e.oauth.ServerSource(e.Name, e.Launch.URL, host)
		x.Logins = append(x.Logins, source)
		x.LoginJobs = append(x.LoginJobs, job)
	}
}

// loginHost returns the host to which a server's token would go, or why it can have none.
func (c *Config) loginHost(e *MCPEntry) (host hostpattern.Pattern, err error) {
	address := e.Launch.URL
	secret := e.oauth.ClientSecret
	switch {
	case toworker.CheckTask(e.Name) != nil:
		return host, errors.New("a server's name has only letters, digits, _ and -")
	case !strings.HasPrefix(strings.ToLower(address), "https:"):
		return host, errors.New("a login needs a url that begins with https://")
	case layered.Variable.MatchString(address):
		return host, errors.New("a login needs a url with no ${...} in it")
	}
	if host, err = serverHost(address); err != nil || secret == "" || slices.Contains(e.credentials, secret) {
		return host, err
	}
	if why := c.keptFrom(secret, nil, address); why != "" {
		err = fmt.Errorf("%s %s; to hand it over, list it in mcp_servers.%s.credentials", secret, why, e.Name)
	}
	return host, err
}

// checkRequiredLogin refuses a server that cannot be started without a login, and can have none.
func (c *Config) checkRequiredLogin(e *MCPEntry) error {
	if !e.oauth.Required || e.Launch.URL == "" {
		return nil
	}
	_, err := c.loginHost(e)
	return err
}

// OAuthSource returns the source of the credential, or else of the MCP server, that a user calls name.
func (c *Config) OAuthSource(name string) (source tosecretd.Source, found bool) {
	for _, source := range slices.Concat(c.Secrets.Sources, c.Extensions.Logins) {
		if source.Kind == tosecretd.OAuth && (source.Name == name || source.Name == proto.ServerPrefix+name) {
			return source, true
		}
	}
	return source, false
}

// Login returns the name of the source that a user means to log in to, or why they cannot.
func (c *Config) Login(profile, name string) (string, error) {
	source, found := c.OAuthSource(name)
	o := source.OAuth
	set := "hermesctl -p " + profile + " config set credentials." + name + ".oauth.issuer URL"
	switch e := c.Extensions.Entry(name); {
	case !found && e != nil:
		_, err := c.loginHost(e)
		return "", fmt.Errorf("cannot log in to %s: %w", name, err)
	case !found:
		return "", proto.NotFound.Hinted(set,
			"%s has no MCP server %.80q, and no such credential with oauth", profile, name)
	case cmp.Or(o.Server, o.Issuer, o.AuthorizationURL, o.DeviceURL) == "":
		return "", proto.Invalid.Hinted(set, "a login needs issuer, device_authorization_url or authorization_url in "+
			"credentials.%s.oauth; without one, store a refresh token as %s", name, source.Inputs[0].Name)
	}
	return source.Name, nil
}
