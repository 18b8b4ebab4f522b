package kanban

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/times"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
)

// askCards sends a request, with what the options that several commands share add to it.
func askCards(c *cli.Client, args cli.Args, m toboard.Kanban) (_ []toboard.Card, err error) {
	m.Board = boardOf(args)
	m.Claim = args.Value("--claim")
	m.Card.ID = cardID(m.Card.ID)
	for i, id := range m.Parents {
		m.Parents[i] = cardID(id)
	}
	if m.Lease, err = spanOption(args, "--ttl"); err != nil {
		return nil, err
	}
	if args.Has("--at") {
		text := args.Value("--at")
		at, err := times.ParseMoment(text, time.Local)
		if wait, notSpan := times.ParseSpan(text); notSpan == nil {
			at = time.Now().Add(wait)
		} else if err != nil {
			return nil, proto.Invalid.Wrap(err)
		}
		m.Card.ScheduledAt = at.Unix()
	}
	return askBoards(c, m)
}

func cardID(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func assignee(name string) string {
	if name = strings.ToLower(strings.TrimSpace(name)); name == "none" || name == "-" {
		return ""
	}
	return name
}

// spanOption reads a number of seconds, or a time with units.
func spanOption(args cli.Args, name string) (time.Duration, error) {
	if n, err := args.Number(name); err == nil {
		return time.Duration(n) * time.Second, nil
	}
	span, err := times.ParseSpan(args.Value(name))
	return span, proto.Invalid.Wrap(err)
}

// changeCards sends a request for each id, and goes on past those that fail.
func changeCards(c *cli.Client, args cli.Args, m toboard.Kanban, ids ...string) (failed error) {
	var changed []toboard.Card
	for _, id := range ids {
		m.Card.ID = id
		cards, err := askCards(c, args, m)
		changed = append(changed, cards...)
		if err != nil && len(ids) == 1 {
			return err
		}
		if err != nil {
			cli.Fail(err)
			failed = cli.ExitStatus(1)
		}
	}
	for _, card := range changed {
		if m.Action == "delete" {
			card.Status = "deleted"
		}
		err := cli.Show(c, card, func(t *cli.Table) { t.Row(card.ID, card.Status, card.Claim) })
		failed = cmp.Or(failed, err)
	}
	return failed
}

func onEach(action string) func(*cli.Client, cli.Args) error {
	return func(c *cli.Client, args cli.Args) error {
		text := strings.TrimSpace(args.Value("--summary") + "\n\n" + args.Value("--result"))
		return changeCards(c, args, toboard.Kanban{Action: action, Text: text}, args.Operands...)
	}
}

func withText(action string) func(*cli.Client, cli.Args) error {
	return func(c *cli.Client, args cli.Args) error {
		text := strings.Join(args.Operands[1:], " ")
		return changeCards(c, args, toboard.Kanban{Action: action, Text: text}, args.At(0))
	}
}

func cardLink(action string) func(*cli.Client, cli.Args) error {
	return func(c *cli.Client, args cli.Args) error {
		return changeCards(c, args, toboard.Kanban{Action: action, Parents: []string{args.At(0)}}, args.At(1))
	}
}

func cardAssign(c *cli.Client, args cli.Args) error {
	card := toboard.Card{Assignee: assignee(args.At(1))}
	return changeCards(c, args, toboard.Kanban{Action: "assign", Card: card}, args.At(0))
}

func removeArchived(c *cli.Client, args cli.Args) error {
	gone, err := askCards(c, args, toboard.Kanban{Action: "gc"})
	if err != nil {
		return err
	}
	return cli.Show(c, len(gone), func(t *cli.Table) { t.Row(fmt.Sprint("archived tasks removed: ", len(gone))) })
}

func cardCreate(c *cli.Client, args cli.Args) error {
	card := toboard.Card{
		Title:          args.At(0),
		Body:           args.Value("--body"),
		Assignee:       assignee(args.Value("--assignee")),
		Tenant:         args.Value("--tenant"),
		IdempotencyKey: args.Value("--idempotency-key"),
	}
	card.WorkspaceKind, card.WorkspacePath, _ = strings.Cut(args.Value("--workspace"), ":")
	if args.Has("--triage") {
		card.Status = toboard.CardTriage
	}
	runtime, err := spanOption(args, "--max-runtime")
	if err != nil {
		return err
	}
	card.MaxRuntime = int64((runtime + time.Second - 1) / time.Second)
	if card.Priority, err = args.Number("--priority"); err != nil {
		return err
	}
	if card.MaxRetries, err = args.Number("--max-retries"); err != nil {
		return err
	}
	return changeCards(c, args, toboard.Kanban{Action: "create", Card: card, Parents: args.Values("--parent")}, "")
}

func cardEdit(c *cli.Client, args cli.Args) error {
	priority, err := args.Number("--priority")
	if err != nil {
		return err
	}
	if args.Has("--priority") {
		card := toboard.Card{ID: args.At(0), Priority: priority}
		if _, err := askCards(c, args, toboard.Kanban{Action: "prioritize", Card: card}); err != nil {
			return err
		}
	}
	card := toboard.Card{Title: args.Value("--title"), Body: args.Value("--body")}
	return changeCards(c, args, toboard.Kanban{Action: "edit", Card: card}, args.At(0))
}

func cardList(c *cli.Client, args cli.Args) error {
	want := toboard.Card{
		Assignee: assignee(args.Value("--assignee")),
		Status:   strings.ToLower(args.Value("--status")),
		Tenant:   args.Value("--tenant"),
	}
	if args.Has("--mine") {
		want.Assignee = c.Profile
	}
	cards, err := askCards(c, args, toboard.Kanban{Action: "list", Card: want, Archived: args.Has("--archived")})
	if err != nil {
		return err
	}
	return cli.Show(c, cards, func(t *cli.Table) {
		t.Row("ID", "STATUS", "ASSIGNEE", "PRIORITY", "TITLE")
		for _, card := range cards {
			t.Row(card.ID, card.Status, cmp.Or(card.Assignee, "-"), strconv.Itoa(card.Priority), card.Title)
		}
	})
}

func epochText(seconds int64) string {
	if seconds == 0 {
		return ""
	}
	return time.Unix(seconds, 0).Format(time.RFC3339)
}

func cardShow(c *cli.Client, args cli.Args) error {
	cards, err := askCards(c, args, toboard.Kanban{Action: "show", Card: toboard.Card{ID: args.At(0)}})
	if err != nil {
		return err
	}
	card := cards[0]
	return cli.Show(c, card, func(t *cli.Table) {
		t.Lines("id", card.ID)
		t.Lines("board", card.Board)
		t.Lines("title", card.Title)
		t.Lines("status", card.Status)
		t.Lines("reason", card.Reason)
		t.Lines("assignee", card.Assignee)
		t.Lines("priority", strconv.Itoa(card.Priority))
		t.Lines("tenant", card.Tenant)
		t.Lines("workspace", card.WorkspacePath)
		t.Lines("not before", epochText(card.ScheduledAt))
		t.Lines("claimed until", epochText(card.ClaimExpires))
		t.Lines("children", strings.Join(card.Children, " "))
		t.Lines("body", card.Body)
		t.Lines("result", card.Result)
		for _, parent := range card.Parents {
			t.Row("parent", parent.ID+" ("+parent.Status+") "+parent.Title)
		}
		for _, comment := range card.Comments {
			t.Lines("comment", epochText(comment.CreatedAt)+" "+comment.Author+": "+comment.Body)
		}
		for _, event := range card.Events {
			t.Row("event", epochText(event.CreatedAt)+" "+event.By+": "+event.Kind+" "+event.Detail)
		}
	})
}
