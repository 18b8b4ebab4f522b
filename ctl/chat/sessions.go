package chat

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/relay"
	"hermesd/ctl/cli/survey"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

func deleteSession(c *cli.Client, args cli.Args) error {
	_, err := cli.AskWorker(c, toworker.DeleteSession{Session: args.At(0)})
	return err
}

func sessionExec(c *cli.Client, args cli.Args) error {
	c.Failure = proto.StatusFailed
	argv := args.Operands[1:]
	if argv[0] == "--" {
		argv = argv[1:]
	}
	req := toworker.SessionExec{Session: args.At(0), Exec: relay.Exec(argv, args.Has("-t"))}
	return relay.Interact(c, req)
}

func sessionCount(args cli.Args, usual string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(args.Value("-n"), usual))
	if err != nil || n < 1 || n > toworker.MaxListed {
		return 0, proto.Invalid.Errorf("-n: %q is not a number from 1 to %d", args.Value("-n"), toworker.MaxListed)
	}
	return n, nil
}

func listSessions(c *cli.Client, args cli.Args) error {
	limit, err := sessionCount(args, "50")
	if err != nil {
		return err
	}
	if args.Has("-a") {
		return listAllSessions(c, limit)
	}
	list, err := cli.AskWorker(c, toworker.ListSessions{Limit: limit})
	if err != nil {
		return err
	}
	return cli.Show(c, list, func(t *cli.Table) {
		t.Row(sessionHeadings()...)
		for _, s := range list {
			t.Row(sessionCells(s)...)
		}
	})
}

func listAllSessions(c *cli.Client, limit int) error {
	list, faults, err := survey.Sessions(c, limit)
	if err != nil {
		return err
	}
	err = cli.Show(c, list, func(t *cli.Table) {
		t.Row(append([]string{"PROFILE"}, sessionHeadings()...)...)
		for _, s := range list {
			t.Row(append([]string{s.Profile}, sessionCells(s.SessionInfo)...)...)
		}
	})
	return cmp.Or(err, faults.Report())
}

func sessionHeadings() []string {
	return []string{"SESSION", "SOURCE", "UPDATED", "MESSAGES", "AGENT", "COST", "TITLE"}
}

func sessionCells(s toworker.SessionInfo) []string {
	agent := "stopped"
	if s.Running {
		agent = "running"
	}
	updated := s.Updated.Local().Format(time.DateTime)
	return []string{s.ID, s.Source, updated, strconv.Itoa(s.Messages), agent, survey.Cost(s.Usage), s.Title}
}

// transcript gathers a session's messages, which may not fit one reply.
func transcript(c *cli.Client, session string) (toworker.Transcript, error) {
	s, err := c.Attach()
	if err != nil {
		return toworker.Transcript{}, err
	}
	defer s.Close()
	all, err := cli.Call(s, toworker.ShowSession{Session: session})
	page := all
	for err == nil && len(page.History) > 0 {
		last := all.History[len(all.History)-1]
		page, err = cli.Call(s, toworker.ShowSession{Session: all.ID, After: last.ID})
		all.History = append(all.History, page.History...)
	}
	return all, err
}

func showSession(c *cli.Client, args cli.Args) error {
	all, err := transcript(c, args.At(0))
	if err != nil {
		return err
	}
	if c.JSON {
		return cli.Show(c, all, nil)
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	// The text is indented, so that none of it can pass for a heading.
	for _, m := range all.History {
		text := strings.ReplaceAll(cli.EscapeText(strings.TrimSpace(m.Text)), "\n", "\n    ")
		fmt.Fprintf(out, "%s %s\n    %s\n", m.Time.Local().Format(time.DateTime), m.Role, text)
	}
	return out.Flush()
}

func searchSessions(c *cli.Client, args cli.Args) error {
	limit, err := sessionCount(args, "20")
	if err != nil {
		return err
	}
	found, err := cli.AskWorker(c, toworker.SearchSessions{Query: strings.Join(args.Operands, " "), Limit: limit})
	if err != nil {
		return err
	}
	return cli.Show(c, found, func(t *cli.Table) {
		t.Row("SESSION", "TIME", "ROLE", "TEXT")
		for _, m := range found {
			t.Row(m.Session, m.Time.Local().Format(time.DateTime), m.Role, m.Text)
		}
	})
}
