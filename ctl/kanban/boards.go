package kanban

import (
	"cmp"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
)

var boardCommands = slices.Concat(
	[]cli.Command{
		{Words: "kanban init", Usage: "[--member profile]", Run: boardCreate},
		{Words: "kanban boards list", Usage: "[--json]", Run: boardList},
		{Words: "kanban members list", Usage: boardOption, Run: memberList},
		{Words: "kanban members add", Usage: "[--board slug] profile ...", Run: changeMembers("admit")},
	},
	cli.Synonyms("kanban members", "remove delete", "[--board slug] profile ...", changeMembers("dismiss")),
	cli.Synonyms("kanban boards", "create add", "[--name text] [--member profile] slug", boardCreate),
	cli.Synonyms("kanban boards", "remove delete rm", "[--delete] slug", boardRemove),
)

func memberList(c *cli.Client, args cli.Args) error {
	slug := cmp.Or(boardOf(args), toboard.DefaultBoard)
	boards, err := askBoards(c, toboard.ListBoards{})
	if err != nil {
		return err
	}
	at := slices.IndexFunc(boards, func(b toboard.Board) bool { return b.Slug == slug })
	if at < 0 {
		return proto.NotFound.Errorf("no board named %s", slug)
	}
	return cli.Show(c, boards[at].Members, func(t *cli.Table) {
		for _, name := range boards[at].Members {
			t.Row(name)
		}
	})
}

func boardRemove(c *cli.Client, args cli.Args) error {
	slug := strings.ToLower(args.At(0))
	if !args.Has("--delete") { // Hermes Agent would keep a copy
		cards, err := cli.Ask(c, toboard.Kanban{Action: "list", Board: slug, Archived: true})
		if err != nil {
			return err
		}
		if len(cards) > 0 {
			return proto.Conflict.Hinted("add --delete to lose them", "%s has tasks, which may be archived ones", slug)
		}
	}
	_, err := cli.Ask(c, toboard.ChangeBoard{Action: "delete", Board: toboard.Board{Slug: slug}})
	return err
}

func boardCreate(c *cli.Client, args cli.Args) error {
	b := toboard.Board{Slug: toboard.DefaultBoard, Name: args.Value("--name"), Members: args.Words("--member")}
	if len(args.Operands) > 0 {
		b.Slug = strings.ToLower(args.At(0))
	}
	_, err := cli.Ask(c, toboard.ChangeBoard{Action: "create", Board: b})
	return err
}

func changeMembers(action string) func(*cli.Client, cli.Args) error {
	return func(c *cli.Client, args cli.Args) error {
		b := toboard.Board{Slug: cmp.Or(boardOf(args), toboard.DefaultBoard), Members: cli.SplitWords(args.Operands)}
		_, err := cli.Ask(c, toboard.ChangeBoard{Action: action, Board: b})
		return err
	}
}

func boardList(c *cli.Client, _ cli.Args) error {
	boards, err := askBoards(c, toboard.ListBoards{})
	if err != nil {
		return err
	}
	return cli.Show(c, boards, func(t *cli.Table) {
		t.Row("BOARD", "MEMBERS", "NAME")
		for _, b := range boards {
			t.Row(b.Slug, cli.Commas(b.Members), b.Name)
		}
	})
}
