// Package credentials has the keys of the credentials and secrets sections, a file to a kind or a source,
// and compiles them into secretd's bindings and sources.
package credentials

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/valueof"
	"hermesd/hermesd/shared/control/config/wellknown"
	"hermesd/privsep/lib/credkind"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto/tosecretd"
)

// A Section is what the credentials and secrets sections say.
type Section struct {
	Bindings    []tosecretd.Binding // sorted by name, with every well-known one
	Shares      []Share
	Sources     []tosecretd.Source
	Jobs        []jobspec.Job // those of the sources
	Passthrough []string

	credentials map[string]*credential
	managers    managers
}

// A Share is a value that control hands to a profile.
type Share struct {
	Name    string
	Systemd string // the name of a systemd credential; empty for the server-wide .env
}

// A credential is one entry of the credentials section, as it is being read.
type credential struct {
	tosecretd.Binding
	root    bool
	systemd string
	command commandSource
	oauth   OAuth
	app     githubAppSource
}

var (
	pathSlot    = regexp.MustCompile(`^/[\w./~:@=-]*$`)
	systemdName = regexp.MustCompile(`^\w[\w.@-]{0,254}$`)
)

type key = layered.Row[Section]

// Keys is every setting of a Section.
var Keys = slices.Concat(
	bindingKeys, sourceKeys, awsKeys, sshKeys, postgresKeys, githubAppKeys, oauthKeys(), exchangeKeys,
)

// Compile completes what involves more than one key, once every key has been read.
func (s *Section) Compile(merged layered.Merged, report *diag.Report) {
	s.compileBindings(merged, report)
	s.compileAWS(merged)
	s.compileGitHubApps(merged, report)
	s.compileSources(merged, report)
	s.compileHostKeys(merged, report)
	s.compileExchanges(merged, report)
}

var bindingKeys = []key{
	{Name: "credentials.*.hosts", List: layered.HostList, Judged: true,
		Set: func(s *Section, v layered.Value) { s.credential(v).Hosts = valueof.Hosts(v) }},
	{Name: "credentials.*.kind", Judged: true,
		Set: func(s *Section, v layered.Value) {
			var names []string
			for _, kind := range credkind.All {
				names = append(names, string(kind.Name()))
			}
			name := strings.ToLower(v.Text())
			s.credential(v).Kind = tosecretd.Kind(name)
			if !slices.Contains(names, name) {
				v.Fail("%q is not one of %s", v.Text(), strings.Join(names, ", "))
			}
		}},
	{Name: "credentials.*.header", Judged: true,
		Set: func(s *Section, v layered.Value) {
			s.credential(v).Header = v.Text()
			if !httpguts.ValidHeaderFieldName(v.Text()) {
				v.Fail("%q is not the name of a header", v.Text())
			}
		}},
	{Name: "credentials.*.query", Judged: true,
		Set: func(s *Section, v layered.Value) {
			s.credential(v).Query = v.Text()
			if v.Text() == "" || strings.ContainsAny(v.Text(), "?&= ") {
				v.Fail("%q is not the name of a query parameter, such as api_key", v.Text())
			}
		}},
	{Name: "credentials.*.path", List: layered.PathList, Judged: true,
		Set: func(s *Section, v layered.Value) {
			for _, item := range v.List() {
				if !pathSlot.MatchString(item.Text()) {
					item.Fail("%q is not what a path has before the credential, such as /bot", item.Text())
				}
				s.credential(v).Paths = append(s.credential(v).Paths, item.Text())
			}
		}},
	{Name: "credentials.*.body", Judged: true,
		Set: func(s *Section, v layered.Value) {
			s.credential(v).Body = v.Text()
			if v.Text() == "" || strings.ContainsAny(v.Text(), "?&=\" \r\n") {
				v.Fail("%q is not the name of a field, such as api_key", v.Text())
			}
		}},
	{Name: "credentials.*.expose", Judged: true,
		Set: func(s *Section, v layered.Value) { s.credential(v).Expose = v.Bool() }},
	{Name: "credentials.*.from", Judged: true,
		Set: func(s *Section, v layered.Value) {
			from := strings.ToLower(v.Text())
			s.credential(v).root = from == "root"
			if from != "root" && from != "profile" {
				v.Fail("%q is not root or profile", v.Text())
			}
		}},
	{Name: "credentials.*.systemd", Judged: true,
		Set: func(s *Section, v layered.Value) {
			s.credential(v).systemd = v.Text()
			if !systemdName.MatchString(v.Text()) {
				v.Fail("%q is not the name that LoadCredential gives a credential", v.Text())
			}
		}},
	{Name: "terminal.env_passthrough", BuiltIn: "[]", List: layered.NameList, Judged: true,
		Set: func(s *Section, v layered.Value) { s.Passthrough = valueof.Variables(v) }},
}

// credential returns the entry that v is a part of.
func (s *Section) credential(v layered.Value) *credential {
	name := v.Path[1]
	if s.credentials == nil {
		s.credentials = map[string]*credential{}
	}
	if s.credentials[name] == nil {
		v.Check(dotenv.CheckName(name))
		s.credentials[name] = &credential{Binding: tosecretd.Binding{Name: name}}
	}
	return s.credentials[name]
}

// compileBindings fills in what is built in. Naming hosts, even none, replaces the built-in ones.
func (s *Section) compileBindings(merged layered.Merged, report *diag.Report) {
	names := append(s.Names(), wellknown.Names()...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		entry := cmp.Or(s.credentials[name], &credential{Binding: tosecretd.Binding{Name: name, BuiltIn: true}})
		b := entry.Binding
		prefix := "credentials." + name + "."
		if !merged.Has(prefix + "hosts") {
			for _, host := range wellknown.Hosts(name) {
				b.Hosts = append(b.Hosts, hostpattern.Pattern{Host: host})
			}
		}
		if b.IsUsual() {
			b.Slots = wellknown.Slots(name)
		}
		if b.Expose {
			b.Hosts = nil
		}
		s.Bindings = append(s.Bindings, b)
		if entry.root || entry.systemd != "" {
			s.Shares = append(s.Shares, Share{name, entry.systemd})
		}
		if origins := entry.origins(); len(origins) > 1 {
			merged.Read(prefix+origins[1].key, report).Fail(
				"%s already comes from %s, and can have only one origin", name, origins[0].label)
		}
	}
}

type origin struct{ key, label string }

func (e *credential) origins() (origins []origin) {
	if e.root {
		origins = append(origins, origin{"from", "root"})
	}
	if e.systemd != "" {
		origins = append(origins, origin{"systemd", "systemd"})
	}
	if e.command.argv != nil {
		origins = append(origins, origin{"command.run", string(tosecretd.Command)})
	}
	if e.oauth.TokenURL != "" {
		origins = append(origins, origin{"oauth.token_url", string(tosecretd.OAuth)})
	} else if e.oauth.Issuer != "" {
		origins = append(origins, origin{"oauth.issuer", string(tosecretd.OAuth)})
	}
	if e.app.ID != "" {
		origins = append(origins, origin{"github_app.app_id", string(tosecretd.FromGitHubApp)})
	}
	return origins
}

// Binding returns the binding of a name, which is empty if it has none.
func (s *Section) Binding(name string) tosecretd.Binding {
	if at, found := s.findBinding(name); found {
		return s.Bindings[at]
	}
	return tosecretd.Binding{Name: name}
}

func (s *Section) findBinding(name string) (at int, found bool) {
	return slices.BinarySearchFunc(s.Bindings, name, func(b tosecretd.Binding, name string) int {
		return strings.Compare(b.Name, name)
	})
}

// Origin names where a credential's entry says that it comes from. It is empty for the profile's .env.
func (s *Section) Origin(name string) string {
	if entry := s.credentials[name]; entry != nil && entry.origins() != nil {
		return entry.origins()[0].label
	}
	return ""
}

// Names lists the entries of the credentials section, sorted.
func (s *Section) Names() []string { return slices.Sorted(maps.Keys(s.credentials)) }

// HasSource reports whether a source is set up to supply the named value.
func (s *Section) HasSource(name string) bool {
	return slices.ContainsFunc(s.Sources, func(source tosecretd.Source) bool { return source.Name == name })
}

// HasUnnamedSource reports whether there is a source, such as Bitwarden, that may supply any value.
func (s *Section) HasUnnamedSource() bool { return s.HasSource("") }

// IsInput reports whether a source needs the named value.
func (s *Section) IsInput(name string) bool {
	return slices.ContainsFunc(s.Sources, func(source tosecretd.Source) bool {
		return slices.ContainsFunc(source.Inputs, func(in tosecretd.Input) bool { return in.Name == name })
	})
}

// Mentions reports whether the configuration asks for the named value.
func (s *Section) Mentions(name string) bool {
	return s.credentials[name] != nil || s.IsInput(name) || slices.Contains(s.Passthrough, name)
}

// What a command finds in a variable.
const (
	Placeholder = "placeholder"
	Value       = "value"
	Nothing     = "nothing"
)

// InSandbox says what a command finds in the named variable, if it has a value.
func (s *Section) InSandbox(name string) string {
	switch b := s.Binding(name); {
	case len(b.Hosts) > 0:
		return Placeholder
	case b.Expose, slices.Contains(s.Passthrough, name) && !s.IsInput(name) && s.Origin(name) == "":
		return Value
	}
	return Nothing
}

// Bound lists the credentials for which a command gets a placeholder, if they have a value.
func (s *Section) Bound() []tosecretd.Binding {
	return slices.DeleteFunc(slices.Clone(s.Bindings), func(b tosecretd.Binding) bool { return len(b.Hosts) == 0 })
}

// TakeFromRoot shares a value of the server-wide .env, as credentials.NAME.from would.
func (s *Section) TakeFromRoot(name string) {
	if s.credentials == nil {
		s.credentials = map[string]*credential{}
	}
	s.credentials[name] = cmp.Or(s.credentials[name], &credential{Binding: s.Binding(name)})
	s.credentials[name].root = true
	s.Shares = append(s.Shares, Share{Name: name})
}
