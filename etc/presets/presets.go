// Package presets holds settings that the configuration can name. They are part of the
// program, so they need no path. Each is a YAML file with a version. They are data, read
// under the uid of whichever program links them.
package presets

import "embed"

// Files holds NAME.yaml for each preset:NAME of egress.allow: an allow list and perhaps
// rules, as in the egress section, or else read_web.
//
//go:embed *.yaml
var Files embed.FS

// Agents holds agents/NAME.yaml for each agent.preset. agentPreset, in control's config/agent, describes
// its keys. In a variable of its env, these stand for the model's settings:
//
//	<model>     model.default
//	<provider>  the agent's name for the provider, or else for "custom"
//	<url>       where the model's API is
//	<root>      the same, without the API's version
//	<base_url>  the same as <url>, but empty if the agent knows it by the provider's name
//	<key>       the variable that holds the placeholder for its key
//
// A line with <model?> or <base_url?> is left out if that is empty, and so is a variable with no line left.
//
//go:embed agents/*.yaml
var Agents embed.FS

// Providers lists the services that model.provider names.
//
//go:embed models/providers.yaml
var Providers []byte
