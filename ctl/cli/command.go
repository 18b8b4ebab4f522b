package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"hermesd/privsep/proto"
)

// A Command is one row of the table. Its help is its entry in hermesctl(8): package help says how to write that.
type Command struct {
	Words string
	// Usage is also how its arguments are parsed: see ParseArgs.
	Usage string
	Run   func(c *Client, args Args) error
	// Failure, unless it is 0, is the exit status for an error of ours, even one in the arguments.
	// It is for a command whose other statuses are a sandboxed program's.
	Failure int
	// Brief marks a command that mostly waits, and is often over within milliseconds. See package oneproc.
	Brief bool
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
	// tools is both a command and a subject: in tools lst, the last word is a verb that it lacks.
	if found != nil && found.Usage == "" && len(rest) > 0 && !looksLikeOption(rest[0]) &&
		c.nextWords(strings.Fields(found.Words)) != nil {
		return nil, argv
	}
	return found, rest
}

// Commands returns the table.
func (c *Client) Commands() []Command { return c.commands }

// impliedWords returns the words of a command line. The options that stand for help and version become those words.
func (c *Client) impliedWords(global Args) []string {
	words := global.Operands
	if global.Has("--version") {
		return append([]string{"version"}, words...)
	}
	if global.Has("-h", "--help") {
		return append([]string{"help", "--"}, words...)
	}
	if cmd, rest := c.find(words); cmd == nil { // a subject, such as kanban, has no row to take -h
		subject, _ := c.subjectOf(rest)
		if subject != nil && slices.ContainsFunc(rest, func(w string) bool { return w == "-h" || w == "--help" }) {
			return append([]string{"help", "--"}, subject...)
		}
	}
	return words
}

// Explain runs the command help for words.
func (c *Client) Explain(words []string) error {
	help, _ := c.find([]string{"help"})
	if help == nil {
		return c.Misused(errors.New("this program is run by hermesctl, not by hand"))
	}
	return help.Run(c, Args{Operands: words})
}

// Misused reports a fault in the arguments. It prints one line of usage, and returns err with the way to the help.
func (c *Client) Misused(err error) error {
	c.Failure = max(c.Failure, StatusUsage)
	cmd := cmp.Or(c.Command, &Command{Usage: globalUsage + " command [argument ...]"})
	err = proto.Usage.Hinted(strings.TrimSpace("hermesctl help "+cmd.Words), "%v", err)
	if c.JSON {
		return misusedJSON(err, cmd.Words+" "+cmd.Usage, c.Failure)
	}
	fmt.Fprintln(os.Stderr, cmd.shortUsage())
	return err
}

// shortUsage leaves out the options if they would not fit on one line of a terminal.
func (cmd Command) shortUsage() string {
	const columns = 80
	line := strings.Join(strings.Fields("usage: hermesctl "+cmd.Words+" "+cmd.Usage), " ")
	if len(line) <= columns {
		return line
	}
	operands := strings.TrimSpace(cmd.Usage)
	for strings.HasPrefix(operands, "[-") && !strings.HasPrefix(operands, "[--]") {
		_, operands, _ = strings.Cut(operands, "]")
		operands = strings.TrimSpace(operands)
	}
	return strings.TrimSpace("usage: hermesctl " + cmd.Words + " [option ...] " + operands)
}

// Synonyms returns a row for each of the verbs that mean the same.
func Synonyms(noun, verbs, usage string, run func(*Client, Args) error) (rows []Command) {
	for verb := range strings.FieldsSeq(verbs) {
		rows = append(rows, Command{Words: noun + " " + verb, Usage: usage, Run: run})
	}
	return rows
}
