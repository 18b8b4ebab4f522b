package agent

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/etc/presets"
	"hermesd/etc/presets/agentfiles"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/valueof"
	"hermesd/privsep/proto/toworker"
)

// An agentPreset is a file of presets.Agents.
type agentPreset struct {
	name    string
	Version int
	Install presets.Install
	Command []string // speaks ACP

	Provider       string            // the only one whose API it speaks, if there is just one
	Providers      map[string]string // or else its names for them
	ChoosesModelAt []string          `yaml:"chooses_model_at"` // the providers at which it needs no model.default
	Keys           []string          // the variables in which it looks for its key, if env cannot tell it
	Login          string            // its method for ACP's authenticate

	Env         map[string]string
	Dir         string   // where its sessions are opened, if not where their tools work
	Session     string   // JSON, for the _meta of session/new and session/load
	ResumeModel string   `yaml:"resume_model"` // its name for the model, if a loaded session would keep its old one
	FindsTools  bool     `yaml:"finds_tools"`  // its settings name hermesd's MCP server, so ACP does not
	OmitTools   []string `yaml:"omit_tools"`   // those of hermesd's that it has a tool of its own for

	// These are scripts for sh.
	Prepare   string // puts settings in the home; its arguments are the command
	Setup     string // runs before the agent, in the agent's own shell; $agent is the program
	Interface string // starts $agent's own terminal interface, with the user's arguments
	Forget    string // has the program $1 delete the session $2
}

// noKey is a variable that stands in for the key of a server that wants none, since agents insist on one.
const noKey = "HERMESD_NO_KEY"

func readAgentPreset(v layered.Value, name string) *agentPreset {
	name = strings.TrimSuffix(strings.ReplaceAll(name, " ", "-"), "-agent")
	name = strings.TrimSuffix(strings.TrimSuffix(name, "-cli"), "-code") // as in Gemini CLI and Claude Code
	if name == "" || name == "none" {
		return nil
	}
	data, err := presets.Agents.ReadFile("agents/" + name + ".yaml")
	if err != nil {
		v.Fail("there is no preset %.40q; there are %s", name, strings.Join(presets.AgentNames(), ", "))
		return nil
	}
	preset := agentPreset{name: name}
	if yaml.Unmarshal(data, &preset) != nil || preset.Version != valueof.PresetVersion {
		v.Fail("the preset %s is damaged", name)
	}
	return &preset
}

// apply completes a policy, whose Argv is agent.command.
func (p *agentPreset) apply(a *toworker.AgentPolicy, model modelProvider) {
	given := a.Argv
	program := p.Command[0]
	if len(given) > 0 && (len(given) == 1 || path.Base(given[0]) == program) {
		program = given[0]
	}
	if len(given) < 2 { // agent.command may be only where the program is
		given = slices.Concat([]string{program}, p.Command[1:])
	}
	a.Argv = script(p.startScript(model.Key)+`exec "$agent" "$@"`, given...)
	if p.Interface != "" {
		a.Interface = script(p.startScript(model.Key)+p.Interface, program)
	}
	if p.Prepare != "" {
		a.Prepare = script(p.checkScript()+p.Prepare, given...)
	}
	if p.Forget != "" {
		a.Forget = script(p.Forget, given[0])
	}
	a.Preset = p.name
	a.Env = p.variables(model)
	a.Dir = p.Dir
	a.Login = p.Login
	a.Session = p.Session
	a.ResumeModel = p.fill(p.ResumeModel, model)
	a.FindsTools = p.FindsTools
	a.OmitTools = p.OmitTools
	a.Model = toworker.Model{Name: model.Model, Host: model.host().String(), Key: model.Key}
}

func script(text string, arguments ...string) []string {
	return append([]string{"/bin/sh", "-c", text, "sh"}, arguments...)
}

// checkScript ends the shell unless the program in $1 can run.
func (p *agentPreset) checkScript() string {
	return fmt.Sprintf("/bin/sh %s/check.sh \"$1\" %s %d || exit\n", agentfiles.Dir, p.name, p.Install.Node)
}

// startScript does all that comes before the agent, and leaves its program in $agent. It repeats
// Prepare, since the agent's home may have none of the shared one's files.
func (p *agentPreset) startScript(key string) string {
	text := p.checkScript()
	if p.Prepare != "" {
		text += strings.TrimSpace(p.Prepare) + " || exit\n"
	}
	if len(p.Keys) > 0 && !slices.Contains(p.Keys, key) {
		text += fmt.Sprintf("export %s=\"$%s\"\n", p.Keys[0], cmp.Or(key, noKey))
	}
	return text + "agent=$1; shift\nset -e\n" + p.Setup + "\nset +e\n"
}

// naming returns the agent's name for a provider, and the URL that the agent must be told with it.
func (p *agentPreset) naming(model modelProvider) (provider, baseURL string) {
	usual := slices.ContainsFunc(modelProviders(), func(known modelProvider) bool {
		return known.URL == model.URL && known.Name == model.Name
	})
	provider = p.Providers[model.Name]
	switch {
	// Most servers that stand in for a provider speak only chat completions.
	case provider == "" || !usual && model.Name != "anthropic":
		return p.Providers[customProvider], model.URL
	case usual:
		return provider, ""
	}
	return provider, model.URL
}

// picksModel reports whether the agent has a choice of its own at a provider.
func (p *agentPreset) picksModel(model modelProvider) bool {
	provider, _ := p.naming(model)
	known := p.Provider != "" || provider != p.Providers[customProvider]
	return known && slices.Contains(p.ChoosesModelAt, model.Name)
}

// fill puts the model's settings in a text, as presets.Agents describes.
func (p *agentPreset) fill(text string, model modelProvider) string {
	provider, baseURL := p.naming(model)
	const empty = "\x00"
	fill := strings.NewReplacer(
		"<model>", model.Model,
		"<model?>", cmp.Or(model.Model, empty),
		"<provider>", provider,
		"<url>", model.URL,
		"<root>", model.root(),
		"<base_url>", baseURL,
		"<base_url?>", cmp.Or(baseURL, empty),
		"<key>", cmp.Or(model.Key, noKey),
	)
	lines := strings.Split(fill.Replace(text), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, empty) })
	return strings.Join(lines, "\n")
}

func (p *agentPreset) variables(model modelProvider) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		if value := p.fill(p.Env[name], model); value != "" {
			env = append(env, name+"="+value)
		}
	}
	if model.Key == "" {
		env = append(env, noKey+"=no-key-required")
	}
	return env
}
