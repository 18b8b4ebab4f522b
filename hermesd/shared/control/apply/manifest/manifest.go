// Package manifest reads the file that hermesctl apply is given, and works out what a profile's config.yaml
// must become for it. It touches no file. It runs in control, under control's uid.
package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/mistype"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/spelling"
	"hermesd/privsep/proto"
)

// maxNodes caps a file once its aliases are followed. It leaves 100 to each profile of a full default pool.
const maxNodes = 400_000

// A Manifest is a file that declares profiles.
type Manifest struct {
	Owner     string           // tells this file's profiles from another's
	Templates []*layered.Layer // in the file's order
	Profiles  []Profile        // in the file's order
}

// A Profile is one declaration. Its nodes have the lines of the manifest.
type Profile struct {
	Name     string
	Line     int
	Settings []layered.Leaf // its own, and its template's

	// Needless has the warnings to ignore. They are of removals that only take a template's entry.
	Needless []string
}

// A parser reads one manifest.
type parser struct {
	file      string
	lines     []string
	report    *diag.Report
	templates map[string]*layered.Layer
}

func (p parser) fail(line int, format string, args ...any) {
	p.report.Errorf("%s:%d: %s", p.file, line, fmt.Sprintf(format, args...))
}

// Parse reads a manifest, and reports what is wrong with its form. It does not judge the values.
func Parse(file string, data []byte, report *diag.Report) (m Manifest) {
	data, err := dotenv.Decode(data)
	if err != nil {
		report.Errorf("%s:1: %v", file, err)
		return m
	}
	doc, err := yamlnode.ParseUpTo(data, maxNodes)
	if err != nil {
		report.AddError(yamlnode.Explain(file, data, err))
		return m
	}
	p := parser{file: file, lines: layered.Lines(data), report: report, templates: map[string]*layered.Layer{}}
	before := len(report.Errors)
	var templates, profiles *yaml.Node
	for _, e := range p.entries("the file", yamlnode.Unalias(yamlnode.Top(doc))) {
		switch e.Key.Value {
		case "owner":
			m.Owner = p.name(e)
		case "templates":
			templates = e.Value
		case "profiles":
			profiles = e.Value
		default:
			p.fail(e.Key.Line, "unknown key %+.60q; the file has templates, profiles and owner, "+
				"with all else indented below them", e.Key.Value)
		}
	}
	// A file that was cut short must not read as an order to prune everything.
	if (profiles == nil || yamlnode.IsNull(profiles)) && len(report.Errors) == before {
		p.fail(1, "the file declares no profiles; if that is meant, write profiles: {}")
	}
	for _, e := range p.entries("templates", templates) {
		m.Templates = append(m.Templates, p.template(e))
	}
	for _, e := range p.entries("profiles", profiles) {
		m.Profiles = append(m.Profiles, p.profile(e))
	}
	return m
}

// entries returns a mapping's entries, each name once. n may be nil.
func (p parser) entries(what string, n *yaml.Node) (entries []yamlnode.Entry) {
	if n == nil || yamlnode.IsNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		p.fail(n.Line, "%s must hold keys, each followed by a colon and a space%s", what, oddity(n.Value))
		return nil
	}
	seen := map[string]int{}
	for _, e := range yamlnode.Entries(n) {
		if first, ok := seen[e.Key.Value]; ok {
			p.fail(e.Key.Line, "%s is already set on line %d", e.Key.Value, first)
			continue
		}
		seen[e.Key.Value] = e.Key.Line
		entries = append(entries, e)
	}
	return entries
}

// oddity names a character that only looks like the one meant. The result is to be appended to a message.
func oddity(text string) string {
	if r, ok := mistype.Odd(text); ok {
		return "; it " + mistype.Has(r)
	}
	return ""
}

// name reads a value that is one name.
func (p parser) name(e yamlnode.Entry) string {
	if e.Value.Kind != yaml.ScalarNode || yamlnode.IsNull(e.Value) || strings.TrimSpace(e.Value.Value) == "" {
		p.fail(e.Key.Line, "%s takes one name", e.Key.Value)
		return ""
	}
	return strings.TrimSpace(e.Value.Value)
}

// settings reads a template or a profile. It returns the key template apart, whose Key is nil if there is none.
func (p parser) settings(of yamlnode.Entry) (layer *layered.Layer, template yamlnode.Entry) {
	rest := &yaml.Node{Kind: yaml.MappingNode, Style: of.Value.Style, Line: of.Key.Line}
	for _, e := range p.entries(of.Key.Value, of.Value) {
		switch {
		case e.Key.Value == "template":
			template = e
		case looksLikeTemplate(e.Key.Value): // it would pass as a key of the agent's, and take the limits with it
			p.fail(e.Key.Line, "unknown key %+.60q; did you mean template, with a colon and a space?", e.Key.Value)
		default:
			rest.Content = append(rest.Content, e.Key, e.Value)
		}
	}
	layer = config.Parse(layered.Profile, p.file, nil, p.report)
	layer.Strict = true // or apply would take away the setting that was meant
	layer.Fill(rest, p.lines, p.report)
	for _, l := range layer.Leaves {
		if l.Idle() {
			l.Read(p.report).Warn("hermesd has no such key, so it has no effect")
		}
	}
	return layer, template
}

func looksLikeTemplate(key string) bool {
	key, _, _ = strings.Cut(strings.ToLower(mistype.PlainKey(key)), ":")
	return spelling.Distance("template", key) <= 2
}

func (p parser) template(e yamlnode.Entry) *layered.Layer {
	layer, template := p.settings(e)
	if template.Key != nil {
		p.fail(template.Key.Line, "only a profile can name a template; share keys between templates with << and &")
	}
	p.templates[e.Key.Value] = layer
	return layer
}

func (p parser) profile(e yamlnode.Entry) Profile {
	if err := proto.CheckName(e.Key.Value); err != nil {
		p.fail(e.Key.Line, "%v%s", err, oddity(e.Key.Value))
	}
	if e.Key.Value == "template" && e.Value.Kind == yaml.ScalarNode || isSettings(e) {
		p.fail(e.Key.Line, "%s is a key of a profile; indent it below the profile's name", e.Key.Value)
	}
	layer, template := p.settings(e)
	declared := Profile{Name: e.Key.Value, Line: e.Key.Line}
	if template.Key != nil {
		name := p.name(template)
		if below := p.templates[name]; below != nil {
			declared.Settings = slices.Clone(below.Leaves)
		} else if name != "" {
			p.fail(template.Key.Line, "templates has no %.60q%s", name, cmp.Or(oddity(name), p.listTemplates()))
		}
	}
	for _, l := range layer.Leaves {
		declared.set(l, p.report)
	}
	return declared
}

// listTemplates names those that there are. The result is to be appended to a message.
func (p parser) listTemplates() string {
	if len(p.templates) == 0 {
		return "; declare it there"
	}
	return fmt.Sprintf("; it has %.200s", strings.Join(slices.Sorted(maps.Keys(p.templates)), ", "))
}

// isSettings reports whether a supposed profile holds a key of the section that has its name.
func isSettings(e yamlnode.Entry) bool {
	inSection := func(k yamlnode.Entry) bool {
		return k.Key.Value != "template" && !config.Ours(k.Key.Value) && config.Ours(e.Key.Value+"."+k.Key.Value)
	}
	return e.Value.Kind == yaml.MappingNode && slices.ContainsFunc(yamlnode.Entries(e.Value), inSection)
}

// set puts one of a profile's own leaves over its template's, as one layer goes over another.
func (d *Profile) set(l layered.Leaf, report *diag.Report) {
	at := slices.IndexFunc(d.Settings, func(below layered.Leaf) bool { return below.Name == l.Name })
	if at < 0 {
		d.Settings = slices.DeleteFunc(d.Settings, func(below layered.Leaf) bool { return overlap(below, l) })
		d.Settings = append(d.Settings, l)
		return
	}
	if l.Name == "terminal.env.PATH" {
		l = l.StackPath(d.Settings[at])
	}
	if own, _ := l.OwnList(); l.Amends() {
		below, _ := d.Settings[at].OwnList()
		for _, removal := range own.Remove {
			if below.Lists(removal) {
				d.Needless = append(d.Needless, l.Name+": "+layered.NoEffect(removal))
			} else if below.Whole {
				l.Read(report).At(removal).Warn("%s", layered.NoEffect(removal))
			}
		}
		if both := own.Over(below).Node(l.Node.Line); both != nil {
			l.Node = both
		}
	}
	d.Settings[at] = l
}

// overlap reports whether one leaf is at or below the other, so that no file can have both.
func overlap(a, b layered.Leaf) bool {
	n := min(len(a.Path), len(b.Path))
	return slices.Equal(a.Path[:n], b.Path[:n])
}
