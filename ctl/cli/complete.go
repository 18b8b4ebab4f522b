package cli

import (
	"maps"
	"os"
	"slices"
	"strings"

	"hermesd/privsep/proto"
)

// CompleteCommands is the row of complete.
var CompleteCommands = []Command{
	{Words: "complete", Usage: "[--] [word ...]", Run: complete},
}

// complete serves the shells' completion scripts. The last word is the one being typed.
// It never connects, so that a tab can neither wait nor start anything.
func complete(c *Client, args Args) error {
	typed, begun := args.Operands, ""
	if n := len(typed); n > 0 {
		typed, begun = typed[:n-1], typed[n-1]
	}
	found := slices.DeleteFunc(c.candidates(typed, begun), func(word string) bool {
		return !strings.HasPrefix(word, begun)
	})
	slices.Sort(found)
	found = append([]string{}, slices.Compact(found)...)
	return Show(c, found, func(t *Table) {
		for _, word := range found {
			t.Row(word)
		}
	})
}

// candidates returns the words that may follow those typed.
func (c *Client) candidates(typed []string, begun string) []string {
	var words []string // those that are not options or their values
	var cmd *Command
	allowed := ParseUsage(globalUsage)
	for i := 0; i < len(typed); i++ {
		word, last := typed[i], i == len(typed)-1
		switch {
		case allowed.TakesValue[word] && last && word == "-p":
			return c.profileNames()
		case allowed.TakesValue[word] && last, word == "--":
			return nil
		case allowed.TakesValue[word]:
			i++
			if word == "-s" {
				c.Rundir = typed[i]
			}
		case !looksLikeOption(word):
			words = append(words, word)
			var operands []string
			if cmd, operands = c.find(words); cmd == nil {
				continue
			}
			allowed = ParseUsage(globalUsage + " " + cmd.Usage)
			if allowed.verbatim && len(operands) > 0 {
				return nil
			}
		}
	}
	if strings.HasPrefix(begun, "-") {
		allowed.TakesValue["--help"] = false
		if words == nil {
			allowed.TakesValue["--version"] = false
		}
		return slices.Collect(maps.Keys(allowed.TakesValue))
	}
	if cmd != nil && allowed.most > 0 && takesExistingProfile(words) {
		return c.profileNames()
	}
	if len(words) > 0 && words[0] == "help" {
		return c.nextWords(words[1:])
	}
	return c.nextWords(words)
}

// takesExistingProfile reports whether words are a verb of profile, other than those that make one.
func takesExistingProfile(words []string) bool {
	if len(words) != 2 || words[0] != "profile" {
		return false
	}
	return !slices.Contains([]string{"create", "restore", "undelete"}, words[1])
}

// nextWords returns the next word of each command that begins with words.
func (c *Client) nextWords(words []string) (found []string) {
	for _, cmd := range c.commands {
		its := strings.Fields(cmd.Words)
		if len(its) > len(words) && slices.Equal(its[:len(words)], words) && cmd.Words != "complete" {
			found = append(found, its[len(words)])
		}
	}
	return found
}

func (c *Client) profileNames() (names []string) {
	sockets, _ := os.ReadDir(c.Rundir + "/profiles")
	for _, socket := range sockets {
		if name, ok := strings.CutSuffix(socket.Name(), ".sock"); ok && proto.CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names
}
