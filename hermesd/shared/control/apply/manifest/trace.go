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
	return declaredAt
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
