package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/approval"
	"hermesd/ctl/cli/survey"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
)

// ApprovalCommands list the questions that wait for a person, and answer them.
var ApprovalCommands = []cli.Command{
	{Words: "approvals", Usage: "[-a]", Run: approvals},
	{Words: "approve", Usage: "id [once|session|always]", Run: approve},
	{Words: "deny", Usage: "id", Run: deny},
}

func approve(c *cli.Client, args cli.Args) error {
	choice := strings.ToLower(cmp.Or(args.At(1), toegressd.Once))
	if choice == proto.Deny {
		return proto.Invalid.Errorf("%q is not once, session or always", choice)
	}
	return answer(c, args.At(0), choice)
}

func deny(c *cli.Client, args cli.Args) error { return answer(c, args.At(0), proto.Deny) }

// askEither sends a request to control or, if this user is only a tenant, to the profile's worker.
func askEither[R any](c *cli.Client, req proto.Request[R]) (reply R, err error) {
	err = c.Connect()
	if err == nil {
		return cli.Ask(c, req)
	}
	if !errors.Is(err, fs.ErrPermission) {
		return reply, err
	}
	s, err := c.Attach()
	if err != nil {
		return reply, err
	}
	defer s.Close()
	return cli.Call(s, req)
}

func approvals(c *cli.Client, args cli.Args) error {
	if args.Has("-a") {
		return allApprovals(c)
	}
	list, err := askEither(c, toegressd.ListApprovals{Profile: c.Profile})
	if err != nil {
		return err
	}
	return cli.Show(c, list, func(t *cli.Table) {
		t.Row(approvalHeadings()...)
		for _, q := range list {
			t.Row(approvalCells(q)...)
		}
	})
}

func allApprovals(c *cli.Client) error {
	list, faults, err := survey.Approvals(c)
	if err != nil {
		return err
	}
	err = cli.Show(c, list, func(t *cli.Table) {
		t.Row(append([]string{"PROFILE"}, approvalHeadings()...)...)
		for _, q := range list {
			t.Row(append([]string{q.Profile}, approvalCells(q.Approval)...)...)
		}
	})
	return cmp.Or(err, faults.Report())
}

func approvalHeadings() []string {
	return []string{"ID", "WAITING", "FROM", "REASON", "HOST OR COMMAND"}
}

func approvalCells(q toegressd.Approval) []string {
	waiting := time.Since(q.Since).Round(time.Second).String()
	if q.Host == "" {
		return []string{q.ID, waiting, asker(q), q.Reason, approval.CommandLine(q)}
	}
	host := hostpattern.Pattern{Host: q.Host, Port: q.Port}
	return []string{q.ID, waiting, "connections: " + strconv.Itoa(q.Waiting), "unlisted host", host.String()}
}

func answer(c *cli.Client, id, choice string) error {
	_, err := askEither(c, toegressd.Answer{Profile: c.Profile, ID: id, Choice: choice})
	return err
}

func asker(q toegressd.Approval) string {
	if q.By == "" && q.UID != nil {
		return fmt.Sprint("uid ", *q.UID)
	}
	return q.By
}
