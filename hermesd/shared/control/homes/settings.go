package homes

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/bots"
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/stranger"
	"hermesd/hermesd/shared/control/homes/hermes"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/hermesd/shared/control/withhold"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/hostname"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
)

// merge returns the profile's files with the settings and the credentials that they lack.
func (m *migration) merge(old store.Files) (store.Files, error) {
	b := m.Base()
	name := m.report.Name
	var before diag.Report
	m.Compile(b, name, old, &before)
	if err := before.Err(); err != nil {
		return store.Files{}, err
	}
	next, err := m.offered(b, old)
	if err != nil {
		return next, err
	}
	text := next.Config
	var added, kept []string
	if next.Config, added, kept, err = config.Adopt(old.Config, text); err != nil {
		return next, err
	}
	m.noteKeys(added, kept, len(text) > 0)
	next, conflicts, err := m.bots.Yield(name, next)
	if err != nil {
		return next, err
	}
	for _, c := range conflicts {
		m.unnote(c.Variable)
		m.note(tohelper.LeftOut, c.Variable, "the profile %s has the same, and a bot has one owner", c.Other)
	}
	var after diag.Report
	pol := m.Compile(b, name, next, &after)
	m.noteEffects(b, pol, added, after.Warnings)
	m.implyEgress(pol)
	return next, after.Err()
}

// offered returns what the profile may take of the home's settings. Its .env includes the profile's own.
func (m *migration) offered(b profile.Base, old store.Files) (store.Files, error) {
	name := m.report.Name
	env, err := m.mergeEnv(old.Env)
	if err != nil {
		return store.Files{}, err
	}
	var ofEnv diag.Report // faults that are no key's
	m.Compile(b, name, store.Files{Env: env}, &ofEnv)
	text, err := m.settings.ForProfile(m.keys, func(text []byte) error {
		var report diag.Report
		m.Compile(b, name, store.Files{Config: text, Env: env}, &report)
		report.Errors = slices.DeleteFunc(report.Errors, func(e string) bool {
			return slices.Contains(ofEnv.Errors, e)
		})
		return report.Err()
	})
	if err != nil {
		return store.Files{}, err
	}
	// These add to the server-wide lists, so that a home's own rules do not lift the server's.
	additive := []string{"approvals.deny", "command_allowlist", "agent.disabled_toolsets", "plugins.disabled"}
	if text, err = layered.Extend(text, additive...); err != nil {
		return store.Files{}, err
	}
	// Its routes lead only to profiles of the home, and moving its secret sources in is the purpose.
	harmless := []stranger.GrantKind{stranger.RouteGrant, stranger.SourceGrant}
	s := &withhold.Screening{Profiles: m.Set, Base: b, Name: name, Own: old, Harmless: harmless}
	screened, err := s.Screen(store.Files{Config: text, Env: env})
	if err != nil {
		return store.Files{}, err
	}
	m.noteWithheld(s.Withheld)
	return screened, nil
}

// noteKeys reports on the keys of config.yaml that the profile has gained, and on those that it has kept.
func (m *migration) noteKeys(added, kept []string, offered bool) {
	if added != nil {
		ours := slices.DeleteFunc(slices.Clone(added), func(key string) bool {
			return !config.Ours(key) && !config.GatewayKey(key)
		})
		m.note(tohelper.Imported, "config.yaml", "%d keys; hermesd reads %s",
			len(added), cmp.Or(strings.Join(ours, ", "), "none of them"))
	} else if offered && kept == nil {
		m.note(tohelper.Unchanged, "config.yaml", "")
	}
	for _, key := range kept {
		m.note(tohelper.Kept, key, "the profile has another value")
	}
	for _, item := range m.settings.Items {
		m.note(item.Outcome, item.What, "%s", item.Detail)
	}
}

// noteEffects reports what the merged files will do that an administrator should know.
func (m *migration) noteEffects(b profile.Base, pol *profile.Policy, added, warnings []string) {
	for _, bot := range bots.Runnable(pol.Gateway.Chats) {
		m.note(tohelper.Noted, bot.Platform, "hermesd runs this bot; stop Hermes Agent's own gateway")
	}
	for _, key := range added {
		if effect := importedEffect(b, pol, key); effect != "" {
			m.note(tohelper.Noted, key, "%s", effect)
		}
	}
	for _, warning := range warnings {
		if strings.HasPrefix(warning, m.Path(m.report.Name, proto.Config)) {
			_, text, _ := strings.Cut(warning, "warning: ")
			m.note(tohelper.Noted, "config.yaml", "%s", text)
		}
	}
}

func (m *migration) noteWithheld(withheld []tocontrol.Withheld) {
	for _, w := range withheld {
		m.unnote(w.Key)
		command := "config set"
		if w.Variable {
			command = "secret set"
		}
		m.note(tohelper.LeftOut, w.Key, "it %s, which only an administrator may; use %s", w.Reason, command)
	}
}

// importedEffect says what an administrator would not expect of a key that the home's owner wrote.
func importedEffect(b profile.Base, pol *profile.Policy, key string) string {
	_, managed := b.Managed.Holds(key)
	_, inRoot := b.Root.Holds(key)
	switch {
	case managed:
		return "it has no effect, since " + b.Managed.File + " sets it"
	case inRoot && config.Ours(key) && !pol.Amended(key):
		return "it overrides " + b.Root.File + "; config unset gives the profile that value"
	}
	return ""
}

func (m *migration) mergeEnv(old []byte) ([]byte, error) {
	env, err := dotenv.Parse(old)
	if err != nil {
		return nil, err
	}
	have := env.Values()
	values := m.settings.Env.Values()
	plain := 0
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		hosts, credential := m.settings.Hosts(name, value)
		switch {
		case value == "":
			continue
		case have[name] == value && credential:
			m.note(tohelper.Unchanged, name, "")
		case have[name] == value:
		case have[name] != "":
			m.note(tohelper.Kept, name, "the profile has another value; secret set replaces it")
		case hermes.HostGrant(name):
			m.note(tohelper.LeftOut, name,
				"it gives a bot a port or a directory of this host's, which only an administrator may; use secret set")
			continue
		case hosts != nil:
			m.note(tohelper.Imported, name, "a credential for %s", strings.Join(hosts, ", "))
		case credential:
			m.note(tohelper.Imported, name,
				"bound to no host, so no sandbox sees it; set credentials.%s.hosts", name)
		default:
			plain++
		}
		if have[name] == "" {
			if err := env.Set(name, value); err != nil {
				return nil, err
			}
		}
	}
	if plain > 0 {
		m.note(tohelper.Imported, ".env", "%d other variables; the agent gets those that are plainly settings", plain)
	}
	return env.Bytes()
}

// implyEgress lists the hosts that the profile needs. Allowing them is the administrator's decision.
func (m *migration) implyEgress(pol *profile.Policy) {
	var allow []string
	settings, err := pol.Settings("egress.allow")
	if err == nil && json.Unmarshal(settings[0].Value, &allow) != nil {
		allow = strings.Fields(strings.ReplaceAll(settings[0].Text, ",", " "))
	}
	for _, host := range m.settings.Egress() {
		p, err := hostname.ParsePattern(host)
		if err != nil {
			m.note(tohelper.Noted, host, "egress.allow cannot list it: %v", err)
		} else if addrs := loopback(p.Host); addrs != nil {
			m.noteLoopback(pol, host, p, addrs)
		} else if _, ok := pol.Reaches(p.Host, p.Ports()[0]); !ok {
			m.report.Egress = append(m.report.Egress, host)
		}
	}
	m.report.Allow = append(append(m.report.Allow, allow...), m.report.Egress...)
}
