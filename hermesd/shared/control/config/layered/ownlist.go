package layered

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config/yamlnode"
)

// An OwnList is a list as one file has it: whole, or as changes to the one below. Its variables are not expanded.
type OwnList struct {
	Whole       bool
	Add, Remove []*yaml.Node // Add has all the entries of a whole list

	kind ListKind
}

// OwnList returns the leaf's list, if it holds one.
func (l Leaf) OwnList() (OwnList, bool) {
	if l.Node == nil || l.listKind() == NotAList {
		return OwnList{}, false
	}
	kind := l.listKind()
	if add, remove, ok := amendment(l.Node); ok {
		return OwnList{Add: kind.cut(add), Remove: kind.cut(remove), kind: kind}, true
	}
	return OwnList{Whole: true, Add: kind.cut(l.Node), kind: kind}, true
}

// cut is Split, but an entry that is cut from a string in quotes has those quotes.
func (kind ListKind) cut(list *yaml.Node) []*yaml.Node {
	items := kind.Split(list)
	if list != nil && list.Kind == yaml.ScalarNode && yamlnode.IsQuoted(list.Style) {
		for _, item := range items {
			item.Style = list.Style
		}
	}
	return items
}

// Node returns the list with an entry to a line, or nil if it changes nothing.
func (o OwnList) Node(line int) *yaml.Node {
	if o.Whole {
		return &yaml.Node{Kind: yaml.SequenceNode, Content: o.Add, Line: line}
	}
	change := &yaml.Node{Kind: yaml.MappingNode, Line: line}
	addPart := func(name string, items []*yaml.Node) {
		if len(items) > 0 {
			key := &yaml.Node{Kind: yaml.ScalarNode, Value: name, Line: line}
			change.Content = append(change.Content, key, OwnList{Whole: true, Add: items}.Node(line))
		}
	}
	addPart(addKey, o.Add)
	addPart(removeKey, o.Remove)
	if change.Content == nil {
		return nil
	}
	return change
}

// Over returns one list that does what below and then o would.
func (o OwnList) Over(below OwnList) OwnList {
	if o.Whole {
		return o
	}
	both := OwnList{Whole: below.Whole, kind: o.kind}
	both.Add = o.kind.with(o.kind.without(below.Add, o.Remove), o.Add...)
	if !both.Whole {
		both.Remove = o.kind.with(slices.Clone(below.Remove), o.Remove...)
	}
	return both
}

// Beyond returns the entries of o about which other says nothing.
func (o OwnList) Beyond(other OwnList) OwnList {
	o.Add = o.kind.without(o.Add, slices.Concat(other.Add, other.Remove))
	o.Remove = slices.DeleteFunc(o.kind.without(o.Remove, other.Remove), other.Lists)
	return o
}

// Lists reports whether the list adds something that removing entry would take.
func (o OwnList) Lists(entry *yaml.Node) bool { return o.kind.Lists(o.Add, entry) }

// without returns a copy of items that lacks what the removals take.
func (kind ListKind) without(items, removals []*yaml.Node) []*yaml.Node {
	spelt := map[string]bool{} // nearly all go by this, which spares a long list the search
	for _, removal := range removals {
		spelt[kind.spelling(removal)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item *yaml.Node) bool {
		takes := func(removal *yaml.Node) bool { return kind.removes(removal, item) }
		return spelt[kind.spelling(item)] || slices.ContainsFunc(removals, takes)
	})
}
