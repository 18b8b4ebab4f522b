// Package config has hermesd's keys, a file to a subject, and compiles layers of them into the typed policy
// that children enforce. It runs in control, under control's uid, as do the packages below it.
//
// [Parse] each file into a layer, then [Compile] them, lowest first. Layers merge leaf by leaf. A list is one
// leaf, which replaces the one below or amends it. Every key is one row of a table: see keys.go.
package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"hermesd/hermesd/shared/control/config/agent"
	"hermesd/hermesd/shared/control/config/backend"
	"hermesd/hermesd/shared/control/config/budget"
	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

// MaxSize caps a file.
const MaxSize = 1 << 20

// A Config is the policy of one profile, with the daemon's own settings.
type Config struct {
	Pool         toparent.Pool
	AdminGroup   int // only where no layer is a profile's
	IdleTimeout  time.Duration
	DrainTimeout time.Duration
	KeepDeleted  time.Duration // in the trash; 0 is for ever
	MinFreeMB    int64

	AccessGroup int
	Limits      toparent.Limits
	Terminal    Terminal
	Egress      toegressd.Egress
	Secrets     credentials.Section
	Audit       Audit
	Guard       Guard
	Agent       agent.Section
	Budget      budget.Section
	Tools       toworker.ToolPolicy
	Kanban      Kanban
	Cron        Cron
	Gateway     Gateway
	Extensions  Extensions
	Deps        Deps
	Backend     backend.Section

	checkpoints tocheckpoint.Policy

	host   Host
	layers []*layered.Layer
	leaves layered.Merged
}

// ErrNotTheServer, from [Host.Certificates], accepts a file that only the server could read.
var ErrNotTheServer = errors.New("this machine is not the server")

// A Host answers what only the machine knows.
type Host struct {
	Getenv       layered.Getenv
	Group        func(name string) (gid int, err error)
	Certificates func(path string) (pem []byte, err error)
	Provisions
}

// Parse reads a file, and reports what is wrong with its form. Values are judged by [Compile].
func Parse(kind layered.Kind, file string, data []byte, report *diag.Report) *layered.Layer {
	return schema.Parse(kind, file, data, report)
}

// Compile merges layers over the built-in one. A nil layer is empty. The result must not
// be used if the report has errors.
func Compile(host Host, report *diag.Report, layers ...*layered.Layer) *Config {
	c := &Config{host: host, layers: layers, leaves: layered.Merged{}}
	// An overridden value is checked too, or its fault would show only when the other goes.
	for _, l := range c.merge(layers, report) {
		scratch := &Config{host: host}
		scratch.apply(l, report)
	}
	leaves := slices.SortedFunc(maps.Values(c.leaves), func(a, b layered.Leaf) int {
		return cmp.Or(
			cmp.Compare(a.Layer.Kind, b.Layer.Kind),
			cmp.Compare(a.Node.Line, b.Node.Line),
			cmp.Compare(a.Name, b.Name),
		)
	})
	// No profile has a use for the administrators' group, and each look-up reads /etc/group.
	if slices.ContainsFunc(layers, func(l *layered.Layer) bool { return l != nil && l.Kind == layered.Profile }) {
		leaves = slices.DeleteFunc(leaves, func(l layered.Leaf) bool { return l.Name == "daemon.admin_group" })
	}
	for _, l := range leaves {
		c.leaves[l.Name] = c.apply(l, report)
	}
	readOtherSpellings(c, report)
	for _, check := range crossChecks {
		check(c, report)
	}
	return c
}

// CheckValues reports the faults that a layer's values have, each by itself.
func CheckValues(host Host, layer *layered.Layer, report *diag.Report) {
	c := &Config{host: host, leaves: layered.Merged{}}
	for _, l := range layer.Leaves {
		if l.Amends() {
			l = l.Amend(layered.Leaf{}, host.Getenv, report)
		}
		c.apply(l, report)
	}
}

// merge fills c.leaves, and returns the leaves of the files that a higher layer has overridden.
func (c *Config) merge(layers []*layered.Layer, report *diag.Report) (overridden []layered.Leaf) {
	for _, layer := range append([]*layered.Layer{schema.BuiltIn()}, layers...) {
		if layer == nil {
			continue
		}
		for _, l := range layer.Leaves {
			if old, ok := c.leaves[l.Name]; ok && old.Layer.Kind != layered.BuiltIn {
				overridden = append(overridden, old)
			}
			if l.Amends() {
				l = l.Amend(c.below(l.Path), c.host.Getenv, report)
			} else if l.Name == variablePrefix+"PATH" {
				l = l.StackPath(c.leaves[l.Name])
			}
			c.leaves[l.Name] = l
		}
	}
	return overridden
}

// apply sets the leaf's key, and returns the leaf with its variables expanded.
func (c *Config) apply(l layered.Leaf, report *diag.Report) layered.Leaf {
	if l.Key == nil {
		return l
	}
	var own diag.Report
	v := l.Read(&own).Expand(c.getenvFor(l.Name))
	if own.Errors == nil {
		keyNamed[l.Key.Name].Set(c, v)
	}
	report.Add(own)
	return v.Leaf
}

// Written returns what a key that takes one value is set to.
func (c *Config) Written(name string) string {
	if l, ok := c.leaves[name]; ok {
		return strings.TrimSpace(l.Node.Value)
	}
	return ""
}

// Has reports whether any layer sets a key.
func (c *Config) Has(name string) bool { return c.leaves.Has(name) }

// SetIn returns the layer whose value has won for a key that has a default.
func (c *Config) SetIn(name string) layered.Kind { return c.leaves[name].Layer.Kind }

// failAt reports an error where the key was set.
func (c *Config) failAt(report *diag.Report, name, format string, args ...any) {
	c.leaves.Read(name, report).Fail(format, args...)
}
