package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"hermesd/privsep/proto"
)

// A Command is one row of the table.
type Command struct {
	Words string
	// Usage is also how its arguments are parsed: see ParseArgs.
	Usage string
	Run   func(c *Client, args Args) error
	// Failure, unless it is 0, is the exit status for an error of ours, even one in the arguments.
	// It is for a command whose other statuses are a sandboxed program's.
	Failure int
}

// find returns the longest command that argv begins with, and the rest of argv.
func (c *Client) find(argv []string) (found *Command, rest []string) {
	rest = argv
	for i, cmd := range c.commands {
		words := strings.Fields(cmd.Words)
		if len(argv) >= len(words) && slices.Equal(argv[:len(words)], words) && len(argv)-len(words) < len(rest) {
			found = &c.commands[i]
			rest = argv[len(words):]
		}
	}
	return found, rest
}

// usage lists the commands that begin with prefix.
func (c *Client) usage(prefix string) string {
	var b strings.Builder
	for _, cmd := range c.commands {
		if prefix == "" || strings.HasPrefix(cmd.Words+" ", prefix+" ") {
			fmt.Fprintln(&b, "    "+strings.TrimSpace(cmd.Words+" "+cmd.Usage))
		}
	}
	if b.Len() == 0 {
		return ""
	}
	return "usage: hermesctl " + globalUsage + " command [argument ...]\n" + b.String()
}

func (c *Client) unknownCommand(words []string) error {
	if c.JSON {
		return misusedJSON(unknown(words), globalUsage+" command [argument ...]", StatusUsage)
	}
	text := c.usage("")
	if len(words) > 0 && c.usage(words[0]) != "" {
		text = c.usage(words[0])
	} else if len(words) > 0 {
		Complain(proto.Error{Text: "unknown command " + words[0]})
	}
	fmt.Fprint(os.Stderr, text)
	return ExitStatus(StatusUsage)
}

// Misused reports a fault in the arguments, with the usage, and returns status as an error.
func Misused(err error, usage string, status int) error {
	if console.json {
		return misusedJSON(err, usage, status)
	}
	Complain(proto.ErrorFrom(err))
	fmt.Fprintln(os.Stderr, "usage: hermesctl", strings.TrimSpace(usage))
	return ExitStatus(status)
}

// Synonyms returns a row for each of the verbs that mean the same.
func Synonyms(noun, verbs, usage string, run func(*Client, Args) error) (rows []Command) {
	for verb := range strings.FieldsSeq(verbs) {
		rows = append(rows, Command{Words: noun + " " + verb, Usage: usage, Run: run})
	}
	return rows
}
