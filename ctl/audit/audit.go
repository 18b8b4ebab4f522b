// Package audit shows, follows, verifies and rotates the audit logs. It runs as whoever runs hermesctl.
package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// Commands are the rows of audit, but for audit deps.
var Commands = []cli.Command{
	{
		Words: "audit show",
		Usage: "[-a] [--root] [--since time] [--until time] [--session id] [--kind kind] " +
			"[--verdict verdict] [--denied] [--raw] [--suggest]",
		Run: auditShow,
	},
	{Words: "audit tail", Usage: "[--root] [-f] [-n count]", Run: auditTail},
	{Words: "audit verify", Usage: "[--root]", Run: auditVerify},
	{Words: "audit rotate", Usage: "[--root]", Run: auditRotate},
}

func auditTail(c *cli.Client, args cli.Args) error {
	n, err := strconv.ParseUint(cmp.Or(args.Value("-n"), "10"), 10, 31)
	if err != nil {
		return proto.Invalid.Errorf("-n %s is not a count", args.Value("-n"))
	}
	cli.PrintsRecords()
	count := int64(n)
	log := &logReader{c: c, next: tocontrol.NextPart{Profile: c.Scope(args), Newest: &count}}
	var last [][]byte
	err = log.lines(func(line []byte) {
		if !c.JSON && isOutcome(line) {
			return
		}
		last = append(last, line)
		if len(last) > int(count) {
			last = last[1:]
		}
	})
	printLine := parsed(func(line []byte, e toaudit.Entry) { printEntry(c, line, e) })
	for _, line := range last {
		printLine(line)
	}
	for err == nil && args.Has("-f") {
		time.Sleep(pollInterval)
		err = log.lines(printLine)
		if c.ControlGone() {
			return proto.Unavailable.Errorf("hermesd has stopped, or its control process has restarted")
		}
	}
	return err
}

// isOutcome tells a record's kind without parsing it. In a string, the quotes would be escaped.
func isOutcome(line []byte) bool {
	return bytes.Contains(line, []byte(`,"kind":"`+toaudit.OutcomeKind+`"`))
}

func auditRotate(c *cli.Client, args cli.Args) error {
	_, err := cli.Ask(c, toaudit.TidyLog{Profile: c.Scope(args), Rotate: true})
	return err
}

func auditVerify(c *cli.Client, args cli.Args) error {
	steps.Begin("verifying the audit log")
	v, err := cli.Ask(c, tocontrol.Verify{Profile: c.Scope(args)})
	if err != nil {
		return err
	}
	err = cli.Show(c, v, func(t *cli.Table) {
		if v.OK {
			t.Row(fmt.Sprintf("audit log OK: %d records, head %s", v.Records, v.Head))
		}
		if v.OK && v.Expired > 0 {
			t.Row(fmt.Sprintf("the first %d have expired, and were removed by hermesd", v.Expired))
		}
	})
	if !v.OK {
		return fmt.Errorf("the audit log is broken: %s", v.Error)
	}
	return err
}
