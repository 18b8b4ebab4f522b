package config

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ForLog returns as much of a key's new value as may be logged. One that is not hermesd's
// may be an API key, and a URL may have a password.
func ForLog(key, text string) string {
	if k, _ := lookup(strings.Split(key, ".")); k == nil || mcpTemplate(key) {
		return ""
	}
	return withoutPassword(key, text)
}

// withoutPassword returns the value of a config set as it may be logged.
func withoutPassword(key, value string) string {
	if at := strings.LastIndex(value, "@"); at >= 0 && within("egress.proxy", key) {
		return "***" + value[at:]
	}
	return value
}

// toText returns a value on one line, in the form that Set takes.
func toText(n *yaml.Node) string {
	if n = resolve(n); n.Kind == yaml.ScalarNode && !strings.Contains(n.Value, "\n") {
		return n.Value
	}
	text, _ := yaml.Marshal(flow(n))
	return strings.TrimSpace(string(text))
}

// flow returns a copy of n in flow style, without comments or aliases.
func flow(n *yaml.Node) *yaml.Node {
	n = resolve(n)
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: yaml.FlowStyle}
	if strings.Contains(n.Value, "\n") {
		out.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		out.Content = append(out.Content, flow(child))
	}
	return out
}

func toJSON(n *yaml.Node) json.RawMessage {
	var out []byte
	switch n = resolve(n); n.Kind {
	case yaml.SequenceNode:
		items := []json.RawMessage{}
		for _, child := range n.Content {
			items = append(items, toJSON(child))
		}
		out, _ = json.Marshal(items)
	case yaml.MappingNode:
		fields := map[string]json.RawMessage{}
		for _, e := range entries(n) {
			if fields[e.key.Value] == nil {
				fields[e.key.Value] = toJSON(e.value)
			}
		}
		out, _ = json.Marshal(fields)
	default:
		if out = []byte(n.Value); n.ShortTag() == "!!str" || !json.Valid(out) {
			out, _ = json.Marshal(n.Value)
		}
	}
	return out
}
