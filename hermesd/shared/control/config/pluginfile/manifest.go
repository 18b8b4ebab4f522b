package pluginfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config/chatid"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/mcpcheck"
	"hermesd/hermesd/shared/control/config/valueof"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/lib/bundle"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/spelling"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tomcp"
)

const (
	maxManifest = 64 << 10
	maxAsks     = 64
)

// The capabilities that grant something here.
const (
	OverrideTools   = "tools.override"
	PlatformActions = "gateway.platform_actions"
)

var capabilities = []string{
	OverrideTools, PlatformActions,
	"llm.provider_override", "llm.model_override", "llm.profile_override",
	"llm.agent_id_override", "llm.task_override",
}

// A Manifest is what a plugin's files say of it.
type Manifest struct {
	Name        string        `json:"name"`
	Version     string        `json:"version"`
	Description string        `json:"description"`
	Command     []string      `json:"command"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	// Asks is all that takes consent, sorted: a capability, or host:, credential:, path:,
	// secret: or platform: and a value.
	Asks     []string `json:"asks"`
	Optional []string `json:"optional,omitempty"` // the credentials that it can start without
}

// Hash stands for Asks. For capabilities alone it is Hermes Agent's.
func (m Manifest) Hash() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(m.Asks, "\n"))))
}

func (m *Manifest) ask(kind string, values ...string) {
	for _, value := range values {
		m.Asks = append(m.Asks, kind+value)
	}
}

// ReadManifest reads the manifest among a plugin's files.
func ReadManifest(files bundle.Bundle) (m Manifest, err error) {
	file, ok := files.Find(tocontrol.PluginManifest)
	if !ok {
		file, ok = files.Find("plugin.yml")
	}
	if !ok || file.Kind == bundle.Link {
		return m, proto.Invalid.Errorf("there is no file " + tocontrol.PluginManifest + " at its top")
	}
	if len(file.Data) > maxManifest {
		return m, proto.Invalid.Errorf("%s is longer than the limit of %d KB", file.Path, maxManifest>>10)
	}
	if text, err := dotenv.Decode(file.Data); err == nil {
		file.Data = text
	}
	if err := m.readFields(file.Path, file.Data); err != nil {
		return m, err
	}
	if err := m.findProgram(files); err != nil {
		return m, fmt.Errorf("%s: %w", file.Path, err)
	}
	if err := m.check(); err != nil {
		return m, fmt.Errorf("%s: %w", file.Path, err)
	}
	return m, nil
}

func (m *Manifest) readFields(file string, data []byte) error {
	fields, err := yamlnode.Keyed(file, data)
	if err != nil {
		return err
	}
	var report diag.Report
	var args []string
	layer := &layered.Layer{File: file}
	seen := map[string]bool{}
	for _, e := range yamlnode.Entries(fields) {
		name := strings.ReplaceAll(strings.ToLower(e.Key.Value), "-", "_")
		v := layered.Leaf{Name: fmt.Sprintf("%.40s", name), Node: e.Value, Layer: layer}.Read(&report)
		switch read := manifestFields[name]; {
		case seen[name]:
			v.Fail("it is set twice")
		case yamlnode.IsNull(e.Value):
		case name == "args":
			args = valueof.Arguments(v)
		case read != nil:
			read(m, v)
		default:
			refuseSlip(v, name)
		}
		seen[name] = true
	}
	if report.Errors != nil {
		return errors.New(report.Errors[0])
	}
	if m.Command != nil {
		m.Command = append(m.Command, args...)
	}
	slices.Sort(m.Asks)
	m.Asks = slices.Compact(m.Asks)
	return nil
}

// refuseSlip passes over Hermes Agent's other fields, but not a slip in one of ours.
func refuseSlip(v layered.Value, name string) {
	for known := range manifestFields {
		if len(name) > 4 && spelling.Distance(known, name) == 1 {
			v.Fail("there is no such field; did you mean %s?", known)
		}
	}
}

var manifestFields = map[string]func(*Manifest, layered.Value){
	"name":             func(m *Manifest, v layered.Value) { m.Name = strings.ToLower(v.Text()) },
	"version":          func(m *Manifest, v layered.Value) { m.Version = fmt.Sprintf("%.40s", v.Text()) },
	"description":      func(m *Manifest, v layered.Value) { m.Description = fmt.Sprintf("%.300s", v.Text()) },
	"command":          func(m *Manifest, v layered.Value) { m.Command = valueof.Program(v) },
	"timeout":          func(m *Manifest, v layered.Value) { m.Timeout = v.Duration() },
	"manifest_version": func(_ *Manifest, v layered.Value) { v.Integer(1, 2) },
	"capabilities": func(m *Manifest, v layered.Value) {
		for _, item := range v.List() {
			name := strings.ToLower(item.Text())
			m.ask("", name)
			if !slices.Contains(capabilities, name) {
				item.Fail("%.40q is not one of %s", name, strings.Join(capabilities, ", "))
			}
		}
	},
	"hosts": func(m *Manifest, v layered.Value) {
		for _, host := range valueof.JobHosts(v) {
			m.ask("host:", host.String())
		}
	},
	"paths":        func(m *Manifest, v layered.Value) { m.ask("path:", valueof.JobMounts(v)...) },
	"credentials":  func(m *Manifest, v layered.Value) { m.ask("credential:", namedVariables(v)...) },
	"requires_env": func(m *Manifest, v layered.Value) { m.ask("credential:", namedVariables(v)...) },
	"optional_env": func(m *Manifest, v layered.Value) {
		m.Optional = namedVariables(v)
		m.ask("credential:", m.Optional...)
	},
	"provides_secrets": func(m *Manifest, v layered.Value) { m.ask("secret:", namedVariables(v)...) },
	"provides_platform": func(m *Manifest, v layered.Value) {
		name := chatid.PlatformName(v.Text())
		first, _, _ := strings.Cut(name, "_")
		if proto.CheckName(name) != nil || len(name) > 32 {
			v.Fail("a platform's name has 1 to 32 letters, digits and _")
		} else if chatid.KnownPlatform(name) || chatid.KnownPlatform(chatid.PlatformName(first)) || first == "gateway" {
			v.Fail("%s is hermesd's own; choose another name", first) // it would have that one's lists
		}
		m.ask("platform:", name)
	},
}

// namedVariables reads names, each alone or as the name of an entry.
func namedVariables(v layered.Value) (names []string) {
	for _, item := range v.List() {
		if item.Node.Kind == yaml.MappingNode {
			if _, name := yamlnode.Member(item.Node, "name"); name != nil {
				item = item.At(name)
			}
		}
		names = append(names, valueof.Variable(item))
	}
	return names
}

func (m *Manifest) findProgram(files bundle.Bundle) error {
	if _, python := files.Find("__init__.py"); m.Command == nil && python {
		return proto.Invalid.Errorf("it is a Python plugin, which Hermes Agent loads into itself, " +
			"and has no command that speaks MCP; put it in the agent's ~/.hermes/plugins")
	} else if m.Command == nil {
		return proto.Invalid.Errorf("it needs a command, which speaks MCP on its standard input and output")
	}
	name := m.Command[0]
	switch file, own := files.Find(path.Clean(name)); {
	case own && file.Kind == bundle.Plain:
		return proto.Invalid.Errorf("%.80s is not executable; chmod it, or name its interpreter first", name)
	case own:
		m.Command[0] = path.Join(tomcp.PluginDir, name)
	case strings.Contains(name, "/") && !path.IsAbs(name):
		return proto.Invalid.Errorf("%.80s is not among the plugin's files", name)
	}
	return mcpcheck.JudgeLaunch(tomcp.MCPLaunch{Argv: m.Command})
}

func (m *Manifest) check() error {
	provides := slices.ContainsFunc(m.Asks, func(ask string) bool { return strings.HasPrefix(ask, "platform:") })
	switch {
	case proto.CheckName(m.Name) != nil || len(m.Name) > 40:
		return proto.Invalid.Errorf("it needs a name of 1 to 40 letters, digits, _ and -")
	case len(m.Asks) > maxAsks:
		return proto.Invalid.Errorf("it asks for more than the limit of %d things", maxAsks)
	case provides && !slices.Contains(m.Asks, PlatformActions):
		return proto.Invalid.Errorf("provides_platform takes the capability " + PlatformActions)
	}
	return nil
}
