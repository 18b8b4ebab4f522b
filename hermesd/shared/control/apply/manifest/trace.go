package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/yamlnode"
)

// Trace returns the manifest's line for a message about a line of the config.yaml that [Merge] has made.
// It is 0 if no declaration put anything there.
func (d Profile) Trace(text []byte, line int, message string) (declaredAt int) {
	for _, stored := range config.ProfileLeaves(text) {
		at := slices.IndexFunc(d.Settings, func(l layered.Leaf) bool { return l.Name == stored.Name })
		if at < 0 {
			continue
		}
		found := trace(stored.Node, d.Settings[at], line)
		if found != 0 && (declaredAt == 0 || strings.HasPrefix(message, stored.Name+":")) {
			declaredAt = found
		}
	}
	if declaredAt == 0 {
		top, _ := yamlnode.ValueAt(text, nil) // it has been parsed before
		return d.traceHeading(top, nil, line)
	}
	return declaredAt
}

// traceHeading is Trace for a line that has only a key, with its value on the lines below.
func (d Profile) traceHeading(n *yaml.Node, path []string, line int) int {
	if n == nil || n.Kind != yaml.MappingNode {
		return 0
	}
	for _, e := range yamlnode.Entries(n) {
		heading := layered.Leaf{Path: append(slices.Clip(path), e.Key.Value)}
		at := slices.IndexFunc(d.Settings, func(l layered.Leaf) bool { return overlap(l, heading) })
		if at < 0 {
			continue
		}
		if e.Key.Line == line && e.Value.Line > line {
			return d.Settings[at].Node.Line
		}
		if found := d.traceHeading(e.Value, heading.Path, line); found != 0 {
			return found
		}
	}
	return 0
}

func trace(stored *yaml.Node, declared layered.Leaf, line int) int {
	list, isList := declared.OwnList()
	if !isList {
		return traceParts(stored, declared.Node, line)
	}
	storedList, _ := withValue(declared, stored).OwnList()
	wanted := slices.Concat(list.Add, list.Remove)
	for _, entry := range slices.Concat(storedList.Add, storedList.Remove) {
		if !spans(entry, line) {
			continue
		}
		at := slices.IndexFunc(wanted, func(n *yaml.Node) bool { return yamlnode.Same(n, entry) })
		if at < 0 {
			return 0
		}
		return traceParts(entry, wanted[at], line)
	}
	if stored.Line == line {
		return declared.Node.Line
	}
	return 0
}

// traceParts walks two nodes that hold the same values.
func traceParts(stored, declared *yaml.Node, line int) int {
	if stored.Line == line {
		return declared.Line
	}
	for i := range min(len(stored.Content), len(declared.Content)) {
		if found := traceParts(stored.Content[i], declared.Content[i], line); found != 0 {
			return found
		}
	}
	return 0
}

// spans reports whether n or a part of it begins on a line.
func spans(n *yaml.Node, line int) bool { return traceParts(n, n, line) != 0 }
