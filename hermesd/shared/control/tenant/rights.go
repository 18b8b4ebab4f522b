package tenant

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/backend"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/secrets"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosecretd"
)

// otherUse names what hermesd itself does with a value, beside putting it in a sandbox's requests.
// Whoever chose that value would choose who talks to the agent, where commands run, or what judges them.
func otherUse(pol *profile.Policy, name string) string {
	isNamed := func(in tosecretd.Input) bool { return in.Name == name }
	needs := func(s tosecretd.Source) bool { return slices.ContainsFunc(s.Inputs, isNamed) }
	switch {
	case config.GatewayVariable(name):
		return "belongs to a bot"
	case backend.IsCredential(name), strings.HasPrefix(name, "TERMINAL_"):
		return "belongs to a backend"
	case pol.Secrets.IsInput(name), slices.ContainsFunc(pol.Extensions.Logins, needs):
		return "is used to fetch other credentials"
	}
	for _, job := range slices.Concat(pol.Guard.Jobs, pol.Backend.Jobs, pol.Extensions.Jobs) {
		if slices.ContainsFunc(job.Inputs, isNamed) && !strings.HasPrefix(job.Name, proto.ServerPrefix) {
			return "is given to the job " + job.Name
		}
	}
	return ""
}

// maySupply says why a tenant may not be the one who supplies a credential, by any means.
func maySupply(pol *profile.Policy, owner, name string) error {
	if use := otherUse(pol, name); use != "" {
		return proto.Denied.Errorf("%s %s, so only an administrator can set it", name, use)
	}
	if pol.Secrets.Binding(name).Expose {
		return proto.Denied.Errorf("%s is exposed to the sandbox, so only an administrator can set it", name)
	}
	if !secrets.IsBound(pol, name) {
		cure := fmt.Sprintf("ask an administrator to run: hermesctl -p %s secret bind %s HOST", owner, name)
		return proto.Denied.Hinted(cure, "no administrator has bound %s to a host, so a tenant cannot set it", name)
	}
	return nil
}

// maySet says why a tenant may not store a value under a name.
func maySet(pol *profile.Policy, owner, name string) error {
	if err := maySupply(pol, owner, name); err != nil {
		return err
	}
	if source, found := pol.OAuthSource(name); found && source.Name == name {
		return proto.Denied.Hinted(proto.LoginCommand(owner, name),
			"%s comes from a login, and takes no stored value", name)
	}
	if pol.Secrets.Origin(name) != "" || pol.Secrets.HasSource(name) {
		return proto.Denied.Errorf(
			"%s does not come from the profile's .env, so only an administrator can change it", name)
	}
	return nil
}

// mayLogIn says why a tenant may not log in under a name. An MCP server is bound by its url.
func mayLogIn(pol *profile.Policy, owner, name string) error {
	source, err := pol.Login(owner, name)
	if err != nil || strings.HasPrefix(source, proto.ServerPrefix) {
		return err
	}
	return maySupply(pol, owner, source)
}

// changesOnly refuses a value that another line of .env takes in, as OTHER=${NAME} does.
func changesOnly(name string, before, after []byte) error {
	was := store.EnvValues(before)
	now := store.EnvValues(after)
	delete(was, name)
	delete(now, name)
	if !maps.Equal(was, now) {
		return proto.Denied.Errorf("another value in .env is made from %s, so only an administrator can set it", name)
	}
	return nil
}
