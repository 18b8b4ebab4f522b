package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"hermesd/etc/presets"
	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/config/valueof"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosecretd"
)

// A modelProvider is a service that serves models.
type modelProvider struct {
	Name, Key, URL, Model string
	Also                  []string // other names
	OtherKey              string   `yaml:"other_key"` // a second usual name for its key
}

func (p modelProvider) host() hostpattern.Pattern {
	host, _ := valueof.WebHost(p.URL)
	return host
}

// root is the URL without the version of the API, which some agents add themselves.
func (p modelProvider) root() string {
	for _, version := range []string{"/v1", "/v1beta", "/v1beta/openai"} {
		if root, ok := strings.CutSuffix(p.URL, version); ok {
			return root
		}
	}
	return p.URL
}

func (p modelProvider) isNamed(name string) bool {
	return p.Name == name || slices.Contains(p.Also, name)
}

// customProvider is any server that speaks OpenAI's chat completions.
const customProvider = "custom"

var modelProviders = sync.OnceValue(func() []modelProvider {
	var file struct {
		Version   int
		Providers []modelProvider
	}
	if yaml.Unmarshal(presets.Providers, &file) != nil || file.Version != valueof.PresetVersion {
		panic("the list of providers is damaged")
	}
	return file.Providers
})

// A chooser picks one profile's model and key.
type chooser struct {
	agent   *Section
	secrets *credentials.Section
	profile string
	env     map[string]string
}

// hasSecret reports whether a credential has a value in env, or may get one from elsewhere.
func (c chooser) hasSecret(name string) bool {
	return c.env[name] != "" || c.secrets.Origin(name) != "" || c.secrets.HasSource(name)
}

// hinted returns a fault with the hermesctl command that mends it.
func (c chooser) hinted(command, format string, args ...any) error {
	return proto.Invalid.Hinted("hermesctl -p "+c.profile+" "+command, format, args...)
}

// chooseProvider says which model a preset's agent is given, and with which key.
func (c chooser) chooseProvider() (modelProvider, error) {
	p, err := c.findProvider()
	if err != nil {
		return p, err
	}
	p.URL = cmp.Or(c.agent.baseURL, p.URL)
	if c.agent.preset.picksModel(p) {
		p.Model = c.agent.model
	} else if p.Model = cmp.Or(c.agent.model, p.Model); p.Model == "" {
		return p, c.hinted("config set model.default NAME", "model.default does not name the model")
	}
	p.Key, err = c.chooseKey(p)
	return p, err
}

// findProvider goes by model.provider, or else by model.base_url, or else by the keys that the profile has.
func (c chooser) findProvider() (modelProvider, error) {
	a := c.agent
	named := a.provider != "" && a.provider != "auto"
	if a.preset.Provider != "" {
		return c.onlyProvider(named)
	}
	isMeant := func(p modelProvider) bool {
		switch {
		case named:
			return p.isNamed(a.provider)
		case a.baseURL != "":
			return p.URL == a.baseURL
		}
		return c.hasSecret(p.Key) || p.OtherKey != "" && c.hasSecret(p.OtherKey)
	}
	var names, keys []string
	for _, p := range modelProviders() {
		if isMeant(p) {
			return p, nil
		}
		names = append(names, p.Name)
		keys = append(keys, p.Key)
	}
	switch {
	case a.baseURL != "":
		return modelProvider{Name: customProvider}, nil
	case named:
		return modelProvider{}, c.hinted("config set model.base_url URL",
			"model.provider %.40q needs model.base_url; these do not: %s", a.provider, strings.Join(names, ", "))
	}
	return modelProvider{}, c.hinted("secret set "+keys[0],
		"the profile has no key for a model: it needs model.base_url, or one of %s", strings.Join(keys, ", "))
}

// onlyProvider is findProvider for an agent that speaks one provider's API, there or at model.base_url.
func (c chooser) onlyProvider(named bool) (modelProvider, error) {
	a := c.agent
	all := modelProviders()
	p := all[slices.IndexFunc(all, func(p modelProvider) bool { return p.Name == a.preset.Provider })]
	switch {
	case named && p.isNamed(a.provider):
	case a.baseURL != "" && a.baseURL != p.URL && a.baseURL != p.root():
		p.Key = "" // it is whichever is bound to that host
	case named:
		return p, c.hinted("config set model.provider "+p.Name,
			"model.provider is %.40q, and the preset %s speaks only to %s, or to a server like it at model.base_url",
			a.provider, a.preset.name, p.Name)
	}
	return p, nil
}

// chooseKey names the credential for a provider: model.key_env, or its usual one, or any that is bound to it.
func (c chooser) chooseKey(p modelProvider) (string, error) {
	s := c.secrets
	host := p.host()
	bound := func(b tosecretd.Binding) bool {
		_, ok := hostpattern.Match(b.Hosts, host.Host, host.Ports()[0])
		return ok
	}
	usable := func(b tosecretd.Binding) bool {
		return b.Kind != tosecretd.AWS && bound(b) && c.hasSecret(b.Name)
	}
	key := p.Key
	if i := slices.IndexFunc(s.Bindings, usable); i >= 0 && !usable(s.Binding(key)) {
		key = s.Bindings[i].Name
	}
	key = cmp.Or(c.agent.keyEnv, key)
	switch {
	case key == "": // a server that wants none
	case !c.hasSecret(key) && !s.HasUnnamedSource():
		command := "secret set " + key
		if !bound(s.Binding(key)) {
			command += " --host " + host.String()
		}
		return "", c.hinted(command, "the profile has no %s, which is the model's key", key)
	case !bound(s.Binding(key)) && !s.Binding(key).Expose:
		return "", c.hinted(fmt.Sprintf("config set credentials.%s.hosts %s", key, host),
			"%s is the model's key, and is not bound to %s", key, host)
	}
	return key, nil
}
