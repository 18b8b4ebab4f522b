package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/yamledit"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/proto/tocontrol"
)

// A config.yaml has two writers: the manifest, and people with commands such as approve always. What was
// declared earlier tells their work apart, key by key and in a list entry by entry:
//
//	declared now               it is set
//	declared only earlier      it goes, unless it has another value by now
//	never declared             it stays

// Render returns settings as the text of a config.yaml.
func Render(settings []layered.Leaf) ([]byte, error) {
	top := &yaml.Node{Kind: yaml.MappingNode}
	for _, l := range settings {
		if value := written(l); value != nil {
			if err := yamledit.Put(top, l.Path, value); err != nil {
				return nil, fmt.Errorf("%s %w", l.Name, err)
			}
		}
	}
	if top.Content == nil {
		return nil, nil
	}
	return yamlnode.Encode(top)
}

// written returns a copy of a leaf's value, or nil if it sets nothing. Each entry of a list gets a line of
// its own, so that a fault can be traced to the entry.
func written(l layered.Leaf) *yaml.Node {
	value := l.Node
	if list, ok := l.OwnList(); ok {
		value = list.Node(0)
	}
	if value == nil {
		return nil
	}
	return yamlnode.Bare(yamlnode.Unalias(value))
}

// Merge returns what the text of a config.yaml becomes, and how that differs. earlier has what was declared before.
func Merge(text []byte, settings, earlier []layered.Leaf) ([]byte, []tocontrol.Difference, error) {
	if _, err := config.Digests(text); err != nil {
		return nil, nil, yamlnode.Explain("config.yaml", text, err)
	}
	found := config.ProfileLeaves(text)
	var diffs []tocontrol.Difference
	var edits []layered.Leaf // one with no Node removes its key
	for _, k := range keysOf(found, settings, earlier) {
		next, kept := k.merge()
		changes := differences(k.found, next, kept)
		if changes != nil {
			edits = append(edits, next)
		}
		diffs = slices.Concat(diffs, changes, describe(tocontrol.DiffKeep, kept))
	}
	if edits == nil {
		return text, diffs, nil
	}
	if len(bytes.TrimSpace(text)) == 0 {
		text, err := Render(edits)
		return text, diffs, err
	}
	text, err := edit(text, slices.Concat(spelledOut(text, found), edits))
	return text, diffs, err
}

// spelledOut returns the edits that turn a short form, as agent: claude, into the key that it stands for.
func spelledOut(text []byte, found []layered.Leaf) (edits []layered.Leaf) {
	top, _ := yamlnode.ValueAt(text, nil) // it has been parsed before
	for _, l := range found {
		if _, section := yamlnode.Member(top, l.Path[0]); len(l.Path) > 1 && section != nil && section.Content == nil {
			edits = append(edits, layered.Leaf{Path: l.Path[:1]}, l)
		}
	}
	return edits
}

func edit(text []byte, edits []layered.Leaf) (_ []byte, err error) {
	for _, l := range edits {
		if text, err = yamledit.Edit(text, l.Path, written(l)); err != nil {
			return nil, errors.New("config.yaml: " + err.Error())
		}
	}
	return text, nil
}

// A key is one setting, as each side has it. A leaf with no Node is not set.
type key struct {
	found, declared layered.Leaf
	earlier         []layered.Leaf
	displaced       bool // a declared key is above or below it
}

// keysOf lists those that are only found, so that they go first, and then those that are declared.
func keysOf(found, settings, earlier []layered.Leaf) (keys []key) {
	had := map[string]layered.Leaf{}
	for _, l := range found {
		had[l.Name] = l
	}
	before := map[string][]layered.Leaf{}
	for _, l := range earlier {
		before[l.Name] = append(before[l.Name], l)
	}
	var declared []key
	for _, l := range settings {
		declared = append(declared, key{found: had[l.Name], declared: l, earlier: before[l.Name]})
		delete(had, l.Name)
	}
	for _, l := range found {
		if _, only := had[l.Name]; only {
			displaced := slices.ContainsFunc(settings, func(other layered.Leaf) bool { return overlap(l, other) })
			keys = append(keys, key{found: l, earlier: before[l.Name], displaced: displaced})
		}
	}
	return append(keys, declared...)
}

// merge returns what the key becomes, and what it keeps that was set by hand.
func (k key) merge() (next layered.Leaf, kept []item) {
	if found, isList := k.found.OwnList(); isList && !k.displaced {
		return k.mergeList(found)
	}
	if k.declared.Node != nil {
		return k.declared, nil
	}
	asDeclared := func(l layered.Leaf) bool { return sameValue(l.Node, k.found.Node) }
	if k.displaced || slices.ContainsFunc(k.earlier, asDeclared) {
		return withValue(k.found, nil), nil
	}
	return k.found, itemsOf(k.found)
}

func (k key) mergeList(found layered.OwnList) (next layered.Leaf, kept []item) {
	byHand := found
	for _, l := range k.earlier {
		earlier, _ := l.OwnList()
		// A list that was whole because it was declared so follows the one below it again.
		stillDeclared := len(earlier.Add) == 0 || slices.ContainsFunc(earlier.Add, found.Lists)
		if earlier.Whole && stillDeclared {
			byHand.Whole = false
		}
		byHand = byHand.Beyond(earlier)
	}
	merged := byHand
	if declared, ok := k.declared.OwnList(); ok {
		byHand = byHand.Beyond(declared)
		byHand.Whole = false
		merged = byHand.Over(declared)
		if merged.Whole {
			byHand.Remove = nil
		}
	}
	return withValue(k.found, merged.Node(0)), entriesOf(k.found.Name, byHand, false)
}

func withValue(l layered.Leaf, value *yaml.Node) layered.Leaf {
	l.Node = value
	return l
}

func sameValue(a, b *yaml.Node) bool { return bytes.Equal(yamlnode.JSON(a), yamlnode.JSON(b)) }
