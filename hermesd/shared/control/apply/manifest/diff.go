package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/proto/tocontrol"
)

// An item is a value, or one entry of a list.
type item struct {
	key   string // with .add or .remove, in a list that amends another
	value string // in JSON, to compare it
	shown string // empty if it may be a secret
}

func newItem(name, part string, n *yaml.Node) item {
	text := yamlnode.Text(n)
	if text == "" {
		text = `""`
	}
	return item{key: name + part, value: string(yamlnode.JSON(n)), shown: strings.TrimSpace(config.ForLog(name, text))}
}

func itemsOf(l layered.Leaf) []item {
	if l.Node == nil {
		return nil
	}
	if list, ok := l.OwnList(); ok {
		return entriesOf(l.Name, list, !list.Whole)
	}
	return []item{newItem(l.Name, "", l.Node)}
}

// entriesOf lists a list's entries. marked says that those which it adds are named as in an amendment.
func entriesOf(name string, list layered.OwnList, marked bool) (items []item) {
	if list.Whole && len(list.Add) == 0 {
		return []item{{key: name, shown: "[]"}}
	}
	part := ""
	if marked {
		part = ".add"
	}
	for _, entry := range list.Add {
		items = append(items, newItem(name, part, entry))
	}
	for _, entry := range list.Remove {
		items = append(items, newItem(name, ".remove", entry))
	}
	return items
}

// differences returns nil if two leaves of one key mean the same. It leaves out the entries that are kept,
// although they move between a whole list and an amendment.
func differences(found, next layered.Leaf, kept []item) []tocontrol.Difference {
	old, now := itemsOf(found), itemsOf(next)
	foundList, isList := found.OwnList()
	switch {
	case slices.Equal(old, now):
		return nil
	case !isList && old != nil && now != nil:
		return []tocontrol.Difference{{Op: tocontrol.DiffChange, Key: next.Name, Old: old[0].shown, New: now[0].shown}}
	}
	staying := slices.Clone(kept)
	for _, it := range kept {
		it.key += ".add"
		staying = append(staying, it)
	}
	diffs := describe(tocontrol.DiffRemove, lacking(old, slices.Concat(now, staying)))
	diffs = append(diffs, describe(tocontrol.DiffAdd, lacking(now, slices.Concat(old, staying)))...)
	declaredEmpty := entriesOf(next.Name, layered.OwnList{Whole: true}, false)
	switch nextList, _ := next.OwnList(); {
	case diffs != nil:
		return diffs
	case nextList.Whole == foundList.Whole:
		return []tocontrol.Difference{{Op: tocontrol.DiffReorder, Key: next.Name}}
	case nextList.Whole:
		return describe(tocontrol.DiffAdd, declaredEmpty)
	}
	return describe(tocontrol.DiffRemove, declaredEmpty)
}

// lacking returns the items that others does not have.
func lacking(items, others []item) []item {
	has := map[item]bool{}
	for _, other := range others {
		has[other] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(it item) bool { return has[it] })
}

func describe(op tocontrol.DiffOp, items []item) (diffs []tocontrol.Difference) {
	for _, it := range items {
		if op == tocontrol.DiffRemove {
			diffs = append(diffs, tocontrol.Difference{Op: op, Key: it.key, Old: it.shown})
		} else {
			diffs = append(diffs, tocontrol.Difference{Op: op, Key: it.key, New: it.shown})
		}
	}
	return diffs
}
