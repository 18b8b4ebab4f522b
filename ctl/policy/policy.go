// Package policy explains the verdict that a URL or a command would get, and answers the questions that wait for
// approval. It runs as whoever runs hermesctl.
package policy

import (
	"cmp"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

// WhyCommands is the row of why.
var WhyCommands = []cli.Command{
	{Words: "why", Usage: "[-c] [-X method] url|command", Run: why},
}

// verdictStatus is the exit status of why.
var verdictStatus = map[string]cli.ExitStatus{proto.Allow: 0, proto.Deny: 1, proto.Ask: 2}

func why(c *cli.Client, args cli.Args) error {
	c.Failure = proto.StatusFailed // 1 is a verdict
	if args.Has("-c") {
		return whyCommand(c, args.At(0))
	}
	e, err := cli.Ask(c, toegressd.Why{Profile: c.Profile, Method: args.Value("-X"), URL: args.At(0)})
	if err != nil {
		return err
	}
	err = cli.Show(c, e, func(t *cli.Table) {
		line := func(label, text string) {
			if text != "" {
				t.Row(label + ": " + text)
			}
		}
		line(e.Verdict.Verdict, e.Reason)
		line("fix", e.Fix)
		line("note", cli.Note(e.Reason, e.Fix, e.SSH, e.Handling))
		if e.Verdict.Verdict != proto.Allow {
			return
		}
		for _, addr := range e.Addresses {
			line("address", addr.String())
		}
		line("warning", e.Unresolved)
		line("proxy", e.Proxy)
		line("ssh", e.SSH)
		if e.Intercepted {
			line("intercepted", e.Handling)
		} else {
			line("tunnel", e.Handling)
		}
	})
	return cmp.Or(err, error(verdictStatus[e.Verdict.Verdict]))
}

func whyCommand(c *cli.Client, script string) error {
	s, err := c.Attach()
	if err != nil {
		return err
	}
	j, err := cli.Call(s, toworker.WhyCommand{Script: []byte(script)})
	if err != nil {
		return err
	}
	err = cli.Show(c, j, func(t *cli.Table) {
		t.Row(j.Verdict.Verdict + ": " + j.Reason)
		if j.Hardline {
			t.Row("rule: " + j.Rule + " (hardline)")
		} else if j.Rule != "" {
			t.Row("rule: " + j.Rule)
		}
		if j.Fix != "" {
			t.Row("fix: " + j.Fix)
		}
		if note := cli.Note(j.Fix); note != "" {
			t.Row("note: " + note)
		}
		for _, other := range j.Also {
			t.Row("also: " + other)
		}
		if j.Verdict.Verdict == proto.Ask && j.Mode == toworker.ModeSmart {
			t.Row("mode: smart, so a model may approve it before a person is asked")
		}
	})
	return cmp.Or(err, error(verdictStatus[j.Verdict.Verdict]))
}
