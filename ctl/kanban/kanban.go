// Package kanban manages the shared boards, their members and their tasks. It runs as whoever runs hermesctl.
package kanban

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
)

const (
	boardOption = "[--board slug] [--json] "
	cardOptions = "[--body text] [--assignee profile] [--parent id] [--priority number] [--tenant name] " +
		"[--triage] [--idempotency-key key] [--workspace kind] [--max-runtime time] [--max-retries number] [--at time] "
	listOptions = "[--mine] [--assignee profile] [--status status] [--tenant name] [--archived]"
)

// Commands are the rows of kanban. The first lets --board come before the verb, as Hermes Agent has it.
var Commands = slices.Concat(
	[]cli.Command{
		{Words: "kanban --board", Usage: "[--] slug command ...", Run: kanbanOnBoard},
	},
	kanbanVerbs,
)

var kanbanVerbs = slices.Concat(
	cli.Synonyms("kanban", "create add", boardOption+cardOptions+"title", cardCreate),
	cli.Synonyms("kanban", "list ls", boardOption+listOptions, cardList),
	[]cli.Command{
		{Words: "kanban show", Usage: boardOption + "id", Run: cardShow},
		{
			Words: "kanban edit",
			Usage: boardOption + "[--title text] [--body text] [--priority number] id",
			Run:   cardEdit,
		},
		{Words: "kanban comment", Usage: boardOption + "id text ...", Run: withText("comment")},
		{Words: "kanban block", Usage: boardOption + "[--claim lock] id [reason ...]", Run: withText("block")},
		{Words: "kanban link", Usage: boardOption + "parent child", Run: cardLink("link")},
		{Words: "kanban unlink", Usage: boardOption + "parent child", Run: cardLink("unlink")},
		{
			Words: "kanban complete",
			Usage: boardOption + "[--claim lock] [--result text] [--summary text] id ...",
			Run:   onEach("complete"),
		},
		{Words: "kanban review", Usage: boardOption + "[--claim lock] [--result text] id ...", Run: onEach("review")},
		{Words: "kanban schedule", Usage: boardOption + "[--at time] id ...", Run: onEach("schedule")},
		{Words: "kanban unblock", Usage: boardOption + "id ...", Run: onEach("unblock")},
		{Words: "kanban promote", Usage: boardOption + "id ...", Run: onEach("promote")},
		{Words: "kanban reclaim", Usage: boardOption + "id ...", Run: onEach("reclaim")},
		{Words: "kanban archive", Usage: boardOption + "id ...", Run: onEach("archive")},
		{Words: "kanban claim", Usage: boardOption + "[--ttl time] id", Run: onEach("claim")},
		{Words: "kanban heartbeat", Usage: boardOption + "[--claim lock] [--ttl time] id", Run: onEach("heartbeat")},
		{Words: "kanban gc", Usage: boardOption, Run: removeArchived},
	},
	cli.Synonyms("kanban", "assign reassign", boardOption+"id profile", cardAssign),
	cli.Synonyms("kanban", "remove delete", boardOption+"id ...", onEach("delete")),
	boardCommands,
)

func kanbanOnBoard(c *cli.Client, args cli.Args) error {
	words := append([]string{"kanban"}, args.Operands[1:]...)
	for _, cmd := range kanbanVerbs {
		if n := len(strings.Fields(cmd.Words)); n <= len(words) && strings.Join(words[:n], " ") == cmd.Words {
			c.Command = &cmd
			inner, err := cli.ParseArgs("[-j] [-h] [--help] "+cmd.Usage, words[n:])
			if inner.Has("-h", "--help") {
				return c.Explain(words[:n])
			}
			if err != nil {
				return c.Misused(err)
			}
			inner.Options = append(inner.Options, cli.Option{Name: "--board", Value: args.At(0)})
			c.JSON = c.JSON || inner.Has("-j", "--json")
			return cmd.Run(c, inner)
		}
	}
	return c.Unknown(words)
}

// askBoards asks as the profile that was named, and otherwise as an administrator if this user is one.
func askBoards[R any](c *cli.Client, req proto.Request[R]) (R, error) {
	if !c.ProfileNamed && !errors.Is(c.Connect(), fs.ErrPermission) {
		return cli.Ask(c, req)
	}
	return cli.AskWorker(c, req)
}

func boardOf(args cli.Args) string {
	return strings.ToLower(strings.TrimSpace(cmp.Or(args.Value("--board"), os.Getenv("HERMES_KANBAN_BOARD"))))
}
