package layered

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/proto/tocontrol"
)

// The two keys of an amendment, which is a list given as changes to the one below it.
const (
	addKey    = "add"
	removeKey = "remove"
)

// amendment returns the two parts of n, if it has either.
func amendment(n *yaml.Node) (add, remove *yaml.Node, ok bool) {
	if n.Kind != yaml.MappingNode {
		return nil, nil, false
	}
	for _, e := range yamlnode.Entries(n) {
		if e.Key.Value == addKey && add == nil {
			add = yamlnode.Resolve(e.Value)
		} else if e.Key.Value == removeKey && remove == nil {
			remove = yamlnode.Resolve(e.Value)
		}
	}
	return add, remove, add != nil || remove != nil
}

func (l Leaf) listKind() ListKind { return l.Layer.schema.ListAt(l.Path) }

// Amended reports whether the leaf is what [Leaf.Amend] has made.
func (l Leaf) Amended() bool { return l.merged != nil }

// Amends reports whether the leaf changes the list below it, and does not replace it.
func (l Leaf) Amends() bool {
	_, _, ok := amendment(l.Node)
	return ok && l.listKind() != NotAList
}

// A mergedList is how amendments made a leaf's list.
type mergedList struct {
	origins map[*yaml.Node]*Layer // of each entry, whose variables have been expanded
	removed []tocontrol.ListEntry
}

// expanded returns a copy of the entries of a part of the leaf, with their variables expanded.
func (l Leaf) expanded(part *yaml.Node, getenv Getenv, report *diag.Report) []*yaml.Node {
	if part == nil {
		return nil
	}
	var items []*yaml.Node
	for _, item := range l.listKind().Split(l.Read(report).At(part).Expand(getenv).Node) {
		items = append(items, new(*item)) // an alias may share it with another list
	}
	return items
}

// Amend returns the leaf with the whole list that it makes of the one below, which may be the zero leaf.
func (l Leaf) Amend(below Leaf, getenv Getenv, report *diag.Report) Leaf {
	kind := l.listKind()
	merged := &mergedList{origins: map[*yaml.Node]*Layer{}}
	var items []*yaml.Node
	switch {
	case below.merged != nil:
		items = slices.Clone(below.Node.Content)
		merged.removed = below.merged.removed
	case below.Node != nil:
		items = below.expanded(below.Node, getenv, report)
	}
	for _, item := range items {
		merged.origins[item] = below.origin(item)
	}
	add, remove, _ := amendment(l.Node)
	for _, removal := range l.expanded(remove, getenv, report) {
		before := len(items)
		items = slices.DeleteFunc(items, func(item *yaml.Node) bool { return kind.removes(removal, item) })
		if len(items) == before {
			v := l.Read(report).At(removal)
			v.Warn("%s", NoEffect(removal))
		}
		entry := tocontrol.ListEntry{Text: yamlnode.Text(removal), Layer: l.Layer.Kind.String(), Removed: true}
		merged.removed = append(merged.removed, entry)
	}
	for _, item := range l.expanded(add, getenv, report) {
		if !kind.has(items, item) {
			items = append(items, item)
			merged.origins[item] = l.Layer
		}
	}
	l.Node = &yaml.Node{Kind: yaml.SequenceNode, Line: l.Node.Line, Content: items}
	l.merged = merged
	return l
}

// NoEffect is the warning about a removal that takes nothing.
func NoEffect(removal *yaml.Node) string {
	return yamlnode.Text(removal) + " is not in the list below, so removing it has no effect"
}

// origin returns the layer that wrote a part of the leaf.
func (l Leaf) origin(n *yaml.Node) *Layer {
	if l.merged != nil && l.merged.origins[n] != nil {
		return l.merged.origins[n]
	}
	return l.Layer
}

// ListEntries says where each entry of an amended list comes from, and what was removed.
func (l Leaf) ListEntries() (list []tocontrol.ListEntry) {
	if l.merged == nil {
		return nil
	}
	for _, item := range l.Node.Content {
		list = append(list, tocontrol.ListEntry{Text: yamlnode.Text(item), Layer: l.origin(item).Kind.String()})
	}
	return append(list, l.merged.removed...)
}
