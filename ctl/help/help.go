// Package help explains hermesctl's commands. It runs as whoever runs hermesctl.
//
// The text is that of hermesctl(8), which is built in and is read only when help is asked for. A new command needs
// nothing here, unless it deserves a line in firstScreen. It needs an entry in one of the manual's outer lists:
//
//	.It Cm thing remove Oo Fl -force Oc Ar name
//	.D1 Pq also: Cm thing rm , thing delete
//	Remove a thing.
//	.Pp
//	What a newcomer must know.
//	.Pp
//	Options:
//	.Bl -tag -width Ds
//	.It Fl -force
//	Remove it even if it is in use.
//	.El
//	.Pp
//	Example:
//	.Bd -literal -offset 2n -compact
//	# hermesctl thing remove old
//	.Ed
//	.Pp
//	Limits and rare cases, which the manual has and the help leaves out.
//
// The aliases, the second paragraph, the options and the last part may be absent. The first paragraph is the purpose,
// of at most PurposeWidth characters. A subject has an entry too, as in ".It Cm thing Ar verb ...". It may explain the
// options that its verbs share. The tests in ctl/help_test.go say what an entry lacks.
package help

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/mdoc"
)

// Commands returns the row of help, given the source of hermesctl(8).
func Commands(page string) []cli.Command {
	run := func(c *cli.Client, args cli.Args) error { return help(c, args, page) }
	return []cli.Command{{Words: "help", Usage: "[-a] [--all] [command ...]", Run: run}}
}

// An answer is what help prints under -j.
type answer struct {
	Text     string    `json:"text"`
	Commands []listing `json:"commands"` // those that the text is about
}

type listing struct {
	Command string   `json:"command"`
	Purpose string   `json:"purpose"`
	Aliases []string `json:"aliases,omitempty"`
}

func help(c *cli.Client, args cli.Args, page string) error {
	m, err := Read(page)
	if err != nil {
		return err
	}
	words := strings.Fields(strings.Join(args.Operands, " "))
	text, about := m.overview(), m.commands()
	if args.Has("-a", "--all") {
		text = m.index()
	}
	if len(words) > 0 {
		e := m.topic(words)
		if e == nil {
			return c.Unknown(words)
		}
		if about = m.Verbs(e.Words); about == nil {
			about = Manual{*e}
		}
		text = m.explain(*e, c.Commands())
	}
	return show(c, text, about)
}

func show(c *cli.Client, text string, about Manual) error {
	if c.Unasked {
		fmt.Fprint(os.Stderr, text)
		return nil
	}
	if !c.JSON {
		_, err := fmt.Fprint(cli.Stdout, text)
		return err
	}
	a := answer{Text: text}
	for _, e := range about {
		a.Commands = append(a.Commands, listing{e.Words, e.Purpose, e.Aliases})
	}
	return cli.Show(c, a, nil)
}

// topic returns the entry for words, which may go on with a command's options and operands.
func (m Manual) topic(words []string) *Entry {
	for n := len(words); n > 0; n-- {
		e := m.Find(strings.Join(words[:n], " "))
		if e == nil {
			continue
		}
		if n < len(words) && m.Verbs(e.Words) != nil && !strings.HasPrefix(words[n], "-") {
			return nil // a verb that the subject lacks
		}
		return e
	}
	return nil
}

// explain returns the help of a command or a subject.
func (m Manual) explain(e Entry, table []cli.Command) string {
	blocks := append([]mdoc.Block{{Text: e.Purpose}}, e.About...)
	section := func(title string, content mdoc.Block) {
		if content.Text != "" || content.Items != nil {
			blocks = append(blocks, mdoc.Block{Text: title}, content)
		}
	}
	verbs := mdoc.Block{Kind: mdoc.List}
	for _, verb := range m.Verbs(e.Words) {
		verbs.Items = append(verbs.Items, verb.summary())
		e.Example = cmp.Or(e.Example, verb.Example)
	}
	section("Commands:", verbs)
	if verbs.Items != nil && m.mark(e.Words) != "" {
		blocks = append(blocks, mdoc.Block{Text: wholeLegend})
	}
	section("Options:", mdoc.Block{Kind: mdoc.List, Items: m.Options(e, table)})
	section("Example:", mdoc.Block{Kind: mdoc.Display, Text: e.Example})
	if e.Aliases != nil {
		blocks = append(blocks, mdoc.Block{Text: "Also called: " + strings.Join(e.Aliases, ", ") + "."})
	}
	const usage = "usage: "
	text := mdoc.Fill("hermesctl "+e.Synopsis, usage, strings.Repeat(" ", len(usage+"hermesctl ")))
	text += "\n" + mdoc.Format(blocks) + "\n" + commonOptions + "\n"
	if verbs.Items != nil {
		return text + fmt.Sprintf("'hermesctl help %s VERB' explains a command.\n", e.Words)
	}
	if e.HasMore {
		return text + fmt.Sprintf("'man hermesctl' says more, under %q.\n", e.Section)
	}
	return text
}

// Options returns a command's own options, and then those of its subject's that it takes.
func (m Manual) Options(e Entry, table []cli.Command) []mdoc.Item {
	options := slices.Clone(e.Options)
	first, _, isVerb := strings.Cut(e.Words, " ")
	subject := m.Find(first)
	at := slices.IndexFunc(table, func(cmd cli.Command) bool { return cmd.Words == e.Words })
	if !isVerb || subject == nil || at < 0 {
		return options
	}
	syntax := cli.ParseUsage(table[at].Usage)
	for _, shared := range subject.Options {
		name, _, _ := strings.Cut(shared.Tag, " ")
		if _, takes := syntax.TakesValue[name]; takes {
			options = append(options, shared)
		}
	}
	return options
}
