package layered

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/mistype"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/lib/dotenv"
)

// Parse reads a file, and reports what is wrong with its form. It does not judge the values.
func (s *Schema) Parse(kind Kind, file string, data []byte, report *diag.Report) *Layer {
	layer := &Layer{Kind: kind, File: file, schema: s}
	if text, err := dotenv.Decode(data); err == nil {
		data = text
	}
	doc, err := yamlnode.Parse(data)
	if err != nil {
		report.AddError(yamlnode.Explain(file, data, err))
	} else if len(doc.Content) > 0 {
		layer.Fill(doc.Content[0], Lines(data), report)
	}
	return layer
}

// Lines splits a file as YAML counts its lines.
func Lines(data []byte) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
}

// Fill adds the leaves below a node of the file that has these lines.
func (l *Layer) Fill(settings *yaml.Node, lines []string, report *diag.Report) {
	p := parser{schema: l.schema, layer: l, lines: lines, report: report}
	p.walk(nil, settings, settings.Line)
}

// A parser fills a layer from one file.
type parser struct {
	schema *Schema
	layer  *Layer
	lines  []string
	report *diag.Report
}

func (p parser) place(line int) string { return fmt.Sprintf("%s:%d", p.layer.File, line) }

func (p parser) fail(line int, format string, args ...any) {
	p.report.Errorf("%s: %s", p.place(line), fmt.Sprintf(format, args...))
}

// walk adds the leaves at and below path, whose key is on the given line.
func (p parser) walk(path []string, n *yaml.Node, line int) {
	n = yamlnode.Resolve(n)
	name := strings.Join(path, ".")
	key, section := p.schema.Lookup(path)
	if key == nil && !section {
		fault, fatal := p.schema.unknown(path, n.Kind == yaml.MappingNode, p.layer.Strict)
		if fatal {
			p.fail(line, "%s", fault)
			return
		}
		if fault != "" {
			p.report.Warnf(p.place(line), "%s", fault)
		}
	}
	leaf := Leaf{Path: path, Name: name, Key: key, Node: n, Layer: p.layer}
	switch meant, isShort := p.schema.ShortForms[name]; {
	case yamlnode.IsNull(n): // a key with nothing after it sets nothing
	case isShort && n.Kind == yaml.ScalarNode:
		p.walk(strings.Split(meant, "."), n, line)
	case key != nil && path[0] == p.schema.ManagedSection && p.layer.Kind != Managed:
		p.fail(line, "%s can be set only in the managed file", name)
	case key != nil || !section && n.Kind != yaml.MappingNode || leaf.Amends():
		if leaf.checkTyping(p.lines, p.report) {
			p.layer.Leaves = append(p.layer.Leaves, leaf)
		}
	case n.Kind != yaml.MappingNode:
		p.refuseValue(path, n, line)
	default:
		p.walkKeys(path, n)
	}
}

func (p parser) walkKeys(path []string, mapping *yaml.Node) {
	seen := map[string]int{} // the line of each key
	if p.splitsNumber(path, mapping) {
		return
	}
	for _, e := range yamlnode.Entries(mapping) {
		if first, ok := seen[e.Key.Value]; !ok {
			seen[e.Key.Value] = e.Key.Line
			p.walk(append(slices.Clip(path), e.Key.Value), e.Value, e.Key.Line)
		} else if !e.Merged {
			p.fail(e.Key.Line, "%s is already set on line %d", e.Key.Value, first)
		}
	}
}

// splitsNumber reports a number such as 1,000 in braces, where YAML reads it as 1 and a key named 000.
func (p parser) splitsNumber(path []string, mapping *yaml.Node) bool {
	isNumber := func(n *yaml.Node) bool { return n.Value != "" && strings.Trim(n.Value, "$.0123456789") == "" }
	entries := yamlnode.Entries(mapping)
	for i := 1; i < len(entries) && mapping.Style&yaml.FlowStyle != 0; i++ {
		before, e := entries[i-1], entries[i]
		key := append(slices.Clip(path), before.Key.Value)
		if isNumber(before.Value) && isNumber(e.Key) && yamlnode.IsNull(e.Value) && p.schema.KeyAt(key) != nil {
			p.fail(e.Key.Line, "%s: inside { }, a comma ends the value; write %s,%s with none, as in 1000 or 2.50",
				strings.Join(key, "."), before.Value.Value, e.Key.Value)
			return true
		}
	}
	return false
}

// refuseValue reports a section that has a value in place of keys. Often a colon is mistyped.
func (p parser) refuseValue(path []string, n *yaml.Node, line int) {
	section := strings.Join(path, ".")
	switch {
	case strings.Contains(n.Value, "："):
		p.fail(n.Line, "the line %s", mistype.Has('：'))
	case strings.Contains(n.Value, ":\u00a0"):
		p.fail(n.Line, "a no-break space follows the colon; write a plain one")
	case section == "":
		p.fail(line, "the file must hold keys, each followed by a colon and a space")
	case strings.Contains(n.Value, ":"):
		p.fail(n.Line, "%s must hold keys, each with a colon and a space", section)
	default:
		p.fail(line, "%s must hold keys, not a value%s", section, p.schema.suggestKeys(path))
	}
}
