// Package agent has the keys of the agent and model sections, and works out from them and a preset how a
// profile's agent is started. It runs in control, under control's uid.
package agent

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"hermesd/etc/presets"
	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/valueof"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// A Section is what the agent and model sections say. Resolve completes it.
type Section struct {
	toworker.AgentPolicy
	Models []hostpattern.Pattern // the hosts whose calls are counted

	preset                           *agentPreset
	model, provider, baseURL, keyEnv string
	host                             hostpattern.Pattern // of baseURL
}

// Keys is every setting of a Section.
var Keys = []layered.Row[Section]{
	{Name: "agent.preset", Judged: true,
		Set: func(a *Section, v layered.Value) {
			name, _ := v.PresetName()
			a.preset = readAgentPreset(v, name)
		}},
	{Name: "agent.command", Judged: true,
		Set: func(a *Section, v layered.Value) {
			text := strings.TrimSpace(v.Node.Value)
			scalar := v.Node.Kind == yaml.ScalarNode
			switch {
			case text == "" && v.Node.Content == nil:
			case strings.HasPrefix(text, "preset:"):
				v.Fail("that is a value for agent.preset")
			case scalar && !strings.ContainsAny(text, "\"'\\$~=;&|<>*?(`\n"):
				a.Argv = strings.Fields(text)
			default:
				a.Argv = valueof.CommandLine(v)
			}
		}},
	{Name: "agent.max_turns", BuiltIn: "500", Judged: true,
		Set: func(a *Section, v layered.Value) {
			a.Calls = math.MaxInt32
			if !slices.Contains([]string{"0", "none", "unlimited"}, strings.ToLower(v.Text())) {
				a.Calls = int(v.Integer(1, math.MaxInt32))
			}
		}},
	{Name: "agent.idle_timeout", BuiltIn: "5m", Judged: true,
		Set: func(a *Section, v layered.Value) { a.Idle = v.Duration() }},
	{Name: "agent.hang_timeout", BuiltIn: "10m", Judged: true,
		Set: func(a *Section, v layered.Value) { a.Hang = v.Duration() }},
	{Name: "model.default", Judged: true,
		Set: func(a *Section, v layered.Value) { a.model = plainWord(v) }},
	{Name: "model.provider", Judged: true,
		Set: func(a *Section, v layered.Value) { a.provider = strings.ToLower(v.Text()) }},
	{Name: "model.key_env", Judged: true,
		Set: func(a *Section, v layered.Value) {
			if v.Text() != "" {
				a.keyEnv = valueof.Variable(v)
			}
		}},
	{Name: "model.base_url", Judged: true,
		Set: func(a *Section, v layered.Value) {
			a.baseURL = strings.TrimSuffix(strings.TrimRight(plainWord(v), "/"), "/chat/completions")
			if a.baseURL == "" {
				return
			}
			var ok bool
			if a.host, ok = valueof.WebHost(a.baseURL); !ok {
				// The text is not quoted, because it may hold a password.
				v.Fail("expected an http or https URL, such as https://api.openai.com/v1")
			}
		}},
}

// Resolve completes what depends on the values in the profile's .env, and returns the hosts that the agent must
// reach. What is missing is no error of the files', which are written a key at a time, so it is told to whoever chats.
func (a *Section) Resolve(profile string, env map[string]string, secrets *credentials.Section) []hostpattern.Pattern {
	if a.baseURL != "" {
		a.Models = append(a.Models, a.host)
	}
	if a.preset == nil && len(a.Argv) == 0 {
		a.Fault = &proto.Error{
			Code: proto.Invalid,
			Text: "the profile has no agent: neither agent.preset nor agent.command is set; the presets are " +
				strings.Join(presets.AgentNames(), ", "),
			Hint: "hermesctl -p " + profile + " config set agent.preset claude",
		}
		return nil
	}
	for _, p := range modelProviders() { // or a second key would be a way round the budget
		a.Models = append(a.Models, p.host())
	}
	a.Identity = strings.Join(slices.Sorted(maps.Keys(env)), " ")
	if a.preset == nil {
		if a.baseURL == "" {
			return nil
		}
		mayHaveKey := strings.ContainsAny(a.baseURL, "@?")
		if env["OPENAI_BASE_URL"] == "" && !mayHaveKey {
			a.Env = []string{"OPENAI_BASE_URL=" + a.baseURL}
		}
		return []hostpattern.Pattern{a.host}
	}
	p, err := chooser{agent: a, secrets: secrets, profile: profile, env: env}.chooseProvider()
	if err != nil {
		a.Fault = new(proto.ErrorFrom(err))
		return nil
	}
	a.preset.apply(&a.AgentPolicy, p)
	return []hostpattern.Pattern{p.host()}
}

// plainWord reads a value that a preset may put in JSON, or on a line, as it is.
func plainWord(v layered.Value) string {
	isSpecial := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(`"\{}`, r) }
	if strings.ContainsFunc(v.Text(), isSpecial) {
		v.Fail("it may have no quote, backslash, brace or invisible character")
	}
	return v.Text()
}
