package layered

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/mistype"
	"hermesd/hermesd/shared/control/config/yamlnode"
)

// wrapColumn is where programs that write YAML begin to wrap long values.
const wrapColumn = 72

// entryFault says why an entry of a list would not match what it seems to. style is that of the
// string that the entry was cut from, if it was.
func (kind ListKind) entryFault(entry *yaml.Node, style yaml.Style) *mistype.Fault {
	text := strings.TrimSpace(entry.Value)
	if entry.Kind != yaml.ScalarNode || text == "" {
		return nil
	}
	quoted := yamlnode.IsQuoted(style | entry.Style)
	switch kind {
	case HostKeyList, RecordList:
		return nil
	case ChatIDList:
		if text[0] != '-' || strings.IndexAny(text, "0123456789") == 1 { // a group's id is negative
			return nil
		}
		return mistype.InBullet(text)
	case AllowedCommandList, DeniedCommandList:
		if strings.HasPrefix(text, ExactCommand) {
			return nil
		}
		return mistype.InCommand(text, quoted)
	case HostList:
		return mistype.InHost(text)
	case NameList, CaselessList:
		return mistype.InWord(text, quoted)
	}
	return mistype.InPath(text, quoted)
}

// A typingCheck looks at one leaf of a file.
type typingCheck struct {
	Value
	lines []string
}

// checkTyping reports what is mistyped in a leaf, and says whether all is well.
func (l Leaf) checkTyping(lines []string, report *diag.Report) bool {
	if l.Layer.schema.KeyAt(l.Path) == nil {
		return true
	}
	before := len(report.Errors)
	c := typingCheck{Value: l.Read(report), lines: lines}
	if r, ok := mistype.Odd(l.Name); ok {
		c.Fail("the key %s", mistype.Has(r))
	}
	switch kind := l.listKind(); {
	case l.Amends(), kind.takesForAmendment(l.Node):
		c.amendment(kind)
	case kind != NotAList:
		c.entriesOf(kind, l.Node)
	default:
		c.texts(l.Node)
	}
	return len(report.Errors) == before
}

// takesForAmendment reports whether keys in place of a list can only have been meant as add and remove.
func (kind ListKind) takesForAmendment(n *yaml.Node) bool {
	if kind == NotAList || kind == RecordList || n.Kind != yaml.MappingNode || n.Content == nil {
		return false
	}
	_, isPreset := unreported(n).PresetName()
	return !isPreset
}

func (c typingCheck) amendment(kind ListKind) {
	seen := map[string]bool{}
	for _, e := range yamlnode.Entries(c.Node) {
		name := e.Key.Value
		if name != addKey && name != removeKey || seen[name] && !e.Merged {
			c.At(e.Key).Fail("a change to a list has add and remove, once each, and no %+.20q", name)
		}
		seen[name] = true
		c.entriesOf(kind, yamlnode.Resolve(e.Value))
	}
}

func (c typingCheck) entriesOf(kind ListKind, list *yaml.Node) {
	if list.Kind == yaml.ScalarNode && kind != HostKeyList && kind != ChatIDList && c.foldsEntries(list) {
		c.At(list).Fail("these lines are read as one entry: begin each with - and a plain space")
	}
	for _, entry := range kind.Split(list) {
		fault := kind.entryFault(entry, list.Style)
		switch {
		case fault != nil:
			c.At(entry).Fail("an entry %s", fault)
		case entry.Kind != yaml.ScalarNode:
			c.texts(entry)
		case kind == DeniedCommandList && strings.HasPrefix(entry.Value, ExactCommand):
			c.At(entry).Fail("an entry begins with =, which only command_allowlist takes; leave it out")
		case list.Kind == yaml.SequenceNode && kind != HostKeyList:
			c.continued(entry)
		}
	}
}

// nextLine returns the line after n's first, if YAML has joined it to that one.
func (c typingCheck) nextLine(n *yaml.Node) (first, next string, ok bool) {
	at := n.Line - 1
	if n.Style&yaml.FoldedStyle != 0 {
		at++
	} else if n.Style != 0 {
		return "", "", false
	}
	if at < 0 || at+1 >= len(c.lines) || strings.Contains(c.lines[at], strings.TrimSpace(n.Value)) {
		return "", "", false
	}
	return strings.TrimRight(c.lines[at], " \r"), strings.TrimSpace(c.lines[at+1]), true
}

// foldsEntries reports whether a list in one string has lines with no comma between them.
func (c typingCheck) foldsEntries(list *yaml.Node) bool {
	first, next, ok := c.nextLine(list)
	if !ok || next == "" || strings.HasSuffix(first, ",") || len(first) > wrapColumn {
		return false
	}
	// A wrong bullet is the likelier cause, and has its own message.
	return PathList.entryFault(list, 0) == nil && !strings.HasPrefix(strings.TrimSpace(list.Value), "[")
}

// continued refuses an entry that has swallowed the next, because that one's dash is missing or misplaced.
func (c typingCheck) continued(entry *yaml.Node) {
	first, next, ok := c.nextLine(entry)
	if ok && entry.Style == 0 && (len(first) <= wrapColumn || mistype.HasListMark(next)) {
		c.At(entry).Fail("line %d is read as part of this entry: indent it as this one, after - and a plain space, "+
			"or in [ ] put a comma between them", entry.Line+1)
	}
}

// texts checks each string in n that has no quotes around it.
func (c typingCheck) texts(n *yaml.Node) {
	n = yamlnode.Resolve(n)
	if n.Kind == yaml.ScalarNode && n.Style == 0 {
		if fault := mistype.InText(n.Value); fault != nil {
			c.At(n).Fail("the value %s", fault)
		}
	}
	for _, child := range n.Content {
		c.texts(child)
	}
}
