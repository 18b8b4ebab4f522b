package config

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config/backend"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// ForLog returns as much of a key's new value as may be logged. One that is not hermesd's may
// be an API key. The value has not been checked yet, so it may be a secret typed in the wrong place.
func ForLog(key, text string) string {
	k, section := schema.Lookup(schema.Split(key))
	at := strings.LastIndex(text, "@")
	mayHavePassword := key == "egress.proxy" || strings.HasSuffix(key, "_url") ||
		key == "terminal.ssh_host" && backend.CheckSSHHost(text) != nil
	switch {
	case section:
		return sectionForLog(key, text)
	case k == nil || mcpTemplate(key):
		return ""
	case k.Name == variablePrefix+"*" && dotenv.Sensitive(strings.TrimPrefix(key, variablePrefix), text):
		return ""
	case key == "terminal.ssh_key" && backend.CheckKeyName(text) != nil:
		return ""
	case k.Name == "secrets.onepassword.env.*" && !strings.HasPrefix(text, "op://"):
		return ""
	case at >= 0 && mayHavePassword:
		return "***" + text[at:]
	}
	return text
}

// sectionForLog returns the keys that a section is given, if every one of them may be logged whole.
func sectionForLog(section, text string) string {
	doc, err := yamlnode.Parse([]byte(text))
	if err != nil || len(doc.Content) == 0 || doc.Content[0].Kind != yaml.MappingNode {
		return ""
	}
	for _, e := range yamlnode.Entries(doc.Content[0]) {
		value := yamlnode.Text(e.Value)
		if value == "" || ForLog(section+"."+e.Key.Value, value) != value {
			return ""
		}
	}
	return yamlnode.Text(doc.Content[0])
}

// DescribeBudget puts in words the caps and prices that a key covers.
func (c *Config) DescribeBudget(key string) []string { return c.Budget.Describe(schema.Split(key)) }

// Unexpanded returns the configuration with each ${VAR} as it was written. It is good only for Settings.
func (c *Config) Unexpanded() *Config {
	host := c.host
	host.Getenv = func(name string) (string, bool) { return "${" + name + "}", true }
	return Compile(host, &diag.Report{}, c.layers...)
}

// Settings returns the merged leaves at or below key, or all if key is empty.
func (c *Config) Settings(key string) ([]tocontrol.Setting, error) {
	var settings []tocontrol.Setting
	for _, name := range slices.Sorted(maps.Keys(c.leaves)) {
		if l := c.leaves[name]; key == "" || layered.Within(name, key) {
			settings = append(settings, tocontrol.Setting{
				Key: name, Value: yamlnode.JSON(l.Node), Text: yamlnode.Text(l.Node),
				Layer: l.Layer.Kind.String(), Entries: l.ListEntries(), Agent: l.Key == nil,
			})
		}
	}
	if settings == nil {
		return nil, proto.NotFound.Errorf("%s is not set%s", key, schema.Suggest(strings.Split(key, ".")))
	}
	return settings, nil
}
