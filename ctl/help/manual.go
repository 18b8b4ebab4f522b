package help

import (
	"fmt"
	"slices"
	"strings"

	"hermesd/ctl/cli/mdoc"
)

// An Entry is what the manual says of one command, or of one subject.
type Entry struct {
	Words    string
	Synopsis string
	Section  string
	Aliases  []string
	Purpose  string
	About    []mdoc.Block // what comes between the purpose and the options
	Options  []mdoc.Item
	Example  string
	HasMore  bool // the manual goes on after the example
}

// A Manual is the entries of hermesctl(8), in their order.
type Manual []Entry

// Read finds the entries in the source of hermesctl(8).
func Read(page string) (m Manual, err error) {
	blocks, err := mdoc.Parse(page)
	if err != nil {
		return nil, fmt.Errorf("hermesctl(8): %w", err)
	}
	var section string
	for _, block := range blocks {
		if block.Kind == mdoc.Heading {
			section = block.Text
		}
		for _, item := range block.Items {
			if item.Command != "" {
				m = append(m, readEntry(item, section))
			}
		}
	}
	return m, nil
}

func readEntry(item mdoc.Item, section string) Entry {
	e := Entry{Words: item.Command, Synopsis: item.Tag, Section: section}
	for body := item.Body; len(body) > 0; body = body[1:] {
		block := body[0]
		aliases, isAliases := strings.CutPrefix(block.Text, "(also: ")
		switch {
		case isAliases:
			e.Aliases = strings.Split(strings.TrimSuffix(aliases, ")"), ", ")
		case e.Purpose == "":
			e.Purpose = block.Text
		case block.Text == "Options:" && len(body) > 1:
			body = body[1:]
			e.Options = body[0].Items
		case block.Text == "Example:" && len(body) > 1:
			e.Example = body[1].Text
			e.HasMore = len(body) > 2
			return e
		default:
			e.About = append(e.About, block)
		}
	}
	return e
}

// Find returns the entry that words name, or else the one of which they are an alias, or else nil.
func (m Manual) Find(words string) *Entry {
	at := slices.IndexFunc(m, func(e Entry) bool { return e.Words == words })
	if at < 0 {
		at = slices.IndexFunc(m, func(e Entry) bool { return slices.Contains(e.Aliases, words) })
	}
	if at < 0 {
		return nil
	}
	return &m[at]
}

// Verbs returns the commands of a subject. A command has none.
func (m Manual) Verbs(subject string) (verbs Manual) {
	for _, e := range m {
		if strings.HasPrefix(e.Words, subject+" ") && m.Verbs(e.Words) == nil {
			verbs = append(verbs, e)
		}
	}
	return verbs
}
