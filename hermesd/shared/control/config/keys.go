package config

import (
	"slices"

	"hermesd/hermesd/shared/control/config/agent"
	"hermesd/hermesd/shared/control/config/backend"
	"hermesd/hermesd/shared/control/config/budget"
	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
)

// A key is one setting. To add one, add a row to the table of its subject, the field that it sets,
// and an entry to hermesd-config(5).
type key = layered.Row[Config]

// A setter reads a key's value into the policy.
type setter = func(c *Config, v layered.Value)

// keys is every setting that hermesd has.
var keys = slices.Concat(
	daemonKeys, terminalKeys, egressKeys, auditKeys, approvalKeys, tirithKeys, smartKeys,
	toolKeys, kanbanKeys, cronKeys, gatewayKeys, platformKeys(), mcpKeys, serverLoginKeys(), depsKeys,
	checkpointKeys, peopleKeys,
	layered.Lift(agent.Keys, func(c *Config) *agent.Section { return &c.Agent }),
	layered.Lift(credentials.Keys, func(c *Config) *credentials.Section { return &c.Secrets }),
	layered.Lift(backend.Keys, func(c *Config) *backend.Section { return &c.Backend }),
	layered.Lift(budget.Keys, func(c *Config) *budget.Section { return &c.Budget }),
)

// A crossCheck completes what involves more than one key, or finds a fault in it.
type crossCheck func(*Config, *diag.Report)

// crossChecks run in this order, once every key has been read.
var crossChecks = []crossCheck{
	checkPool,
	checkMounts, checkTasks, checkTmp,
	mergeRules, checkRules, checkProxy,
	func(c *Config, report *diag.Report) { c.Secrets.Compile(c.leaves, report) },
	checkPassthrough, checkVariables,
	checkTunnels,
	compileTirith, compileSmart,
	compileMCP, compileServerLogins,
	func(c *Config, report *diag.Report) { c.Budget.Compile(c.Cron.Zone, report) },
}

var keyNamed = func() map[string]key {
	named := map[string]key{}
	for _, k := range keys {
		named[k.Name] = k
	}
	return named
}()

var schema = &layered.Schema{
	Keys:           schemaKeys(),
	ShortForms:     map[string]string{"model": "model.default", "agent": "agent.preset"}, // the first is Hermes Agent's
	ManagedSection: "daemon",
	OwnSections:    []string{"daemon", "access", "egress", "credentials", "audit", "budget"},
	DottedSection:  budget.PricesSection,
	// An administrator would expect hermesd itself to enforce these.
	Unenforced: []string{"terminal.docker_network", "terminal.docker_volumes", "security.website_blocklist"},
	UsualPath:  usualPath,
	Verbatim:   Verbatim,
}

func schemaKeys() (all []layered.Key) {
	for _, k := range keys {
		all = append(all, layered.NewKey(k.Name, k.BuiltIn, k.List))
	}
	return all
}

// Ours reports whether hermesd itself reads key, or keys below it.
func Ours(key string) bool { return schema.Has(key) }

// OwnSection reports whether Hermes Agent has no section of that name.
func OwnSection(name string) bool { return slices.Contains(schema.OwnSections, name) }

// Judged reports whether a key may be taken from a stranger's file, once what it grants has been looked at.
func Judged(k *layered.Key) bool { return keyNamed[k.Name].Judged }

// Verbatim reports whether a key holds commands, in which ${VAR} is the shell's and is not expanded.
// Nor is it where an MCP server's job expands it.
func Verbatim(key string) bool {
	return key == "approvals.deny" || key == "command_allowlist" || mcpTemplate(key)
}
