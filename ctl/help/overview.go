package help

import (
	"fmt"
	"slices"
	"strings"

	"hermesd/ctl/cli/mdoc"
	"hermesd/privsep/lib/hint"
)

// A group is one heading of the first screen.
type group struct{ title, commands string }

// firstScreen has the commands that get a line in hermesctl -h. All others are named below them.
var firstScreen = []group{
	{"Set up a profile", "profile config secret apply gateway"},
	{"Work in its sandbox", "exec shell cp attach"},
	{"Use its agent", "agent chat sessions undo cron usage"},
	{"See what happens, and why", "whoami top approvals why audit"},
	{"Look after the server", "status doctor backup version"},
}

const (
	synopsis      = "[-j] [-p PROFILE] [-s RUNDIR] COMMAND [ARGUMENT ...]"
	commonOptions = "-p chooses the profile, -j prints JSON, and -s names the directory of sockets."
	wholeLegend   = "* is for administrators only."
	partLegend    = "+ has some verbs that are."
	// PurposeWidth is the length of a purpose that still fits beside the longest command.
	PurposeWidth = 55
)

// overview is the first screen.
func (m Manual) overview() string {
	var b strings.Builder
	var listed []string
	fmt.Fprintln(&b, "usage: hermesctl", synopsis)
	for _, g := range firstScreen {
		fmt.Fprintf(&b, "\n%s:\n", g.title)
		for name := range strings.FieldsSeq(g.commands) {
			listed = append(listed, name)
			if e := m.Find(name); e != nil {
				fmt.Fprintf(&b, "  %-10s %s\n", name+m.mark(name), e.Purpose)
			}
		}
	}
	var others []string
	for _, e := range m {
		if !strings.Contains(e.Words, " ") && !slices.Contains(listed, e.Words) {
			others = append(others, e.Words+m.mark(e.Words))
		}
	}
	slices.Sort(others)
	b.WriteString("\n" + mdoc.Fill(strings.Join(others, ", "), "More: ", "  "))
	fmt.Fprintf(&b, "\n%s %s\n%s\n", wholeLegend, partLegend, commonOptions)
	fmt.Fprintln(&b, "'hermesctl help COMMAND' explains a command. 'hermesctl help -a' lists them all.")
	return b.String()
}

// mark returns the sign of a command, or of a subject, that a tenant cannot run in whole or in part.
func (m Manual) mark(words string) string {
	refused := func(e Entry) bool { return hint.Administrative(strings.Fields(e.Words)) != "" }
	switch {
	case refused(Entry{Words: words}):
		return "*"
	case slices.ContainsFunc(m.Verbs(words), refused):
		return "+"
	}
	return ""
}

// index lists every command under its section of the manual.
func (m Manual) index() string {
	var blocks []mdoc.Block
	var section string
	for _, e := range m.commands() {
		if e.Section != section {
			section = e.Section
			blocks = append(blocks, mdoc.Block{Text: section + ":"}, mdoc.Block{Kind: mdoc.List})
		}
		list := &blocks[len(blocks)-1]
		list.Items = append(list.Items, e.summary())
	}
	return mdoc.Format(append(blocks, mdoc.Block{Text: wholeLegend}))
}

// commands leaves out the subjects.
func (m Manual) commands() Manual {
	return slices.DeleteFunc(slices.Clone(m), func(e Entry) bool { return m.Verbs(e.Words) != nil })
}

// summary is an entry's line in a list.
func (e Entry) summary() mdoc.Item {
	return mdoc.Item{Tag: e.Words + Manual{}.mark(e.Words), Body: []mdoc.Block{{Text: e.Purpose}}}
}
