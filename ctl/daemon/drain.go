package daemon

import (
	"fmt"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/times"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

func drain(c *cli.Client, args cli.Args) error {
	if args.Has("--cancel") {
		if args.Has("--timeout") {
			return proto.Invalid.Errorf("--cancel takes no --timeout")
		}
		_, err := cli.Ask(c, tocontrol.CancelDrain{})
		return err
	}
	var m tocontrol.Drain
	if args.Has("--timeout") {
		timeout, err := times.ParseDuration(args.Value("--timeout"))
		if err != nil {
			return proto.Invalid.Errorf("--timeout: %w", err)
		}
		m.Timeout = &timeout
	}
	steps.Begin("draining")
	go countTurns(c)
	drained, err := cli.Ask(c, m)
	if err != nil {
		return err
	}
	return cli.Show(c, drained, func(t *cli.Table) {
		t.Row(fmt.Sprintf("drained: %d turns finished, %d were ended", drained.Finished, drained.Ended))
		t.Row("no new turn is taken until hermesd restarts, or hermesctl drain --cancel")
	})
}

// countTurns shows what the drain waits for.
func countTurns(c *cli.Client) {
	for ; steps.Shown(); time.Sleep(500 * time.Millisecond) {
		if d, _ := cli.Ask(c, toparent.Status{}); d.Drain != nil {
			left := max(time.Until(d.Drain.Deadline), 0).Round(time.Second)
			steps.Say(fmt.Sprintf("draining: waiting up to %v for turns: %d left", left, d.Drain.Turns))
		}
	}
}

// describeDrain is the line that status has for a drain.
func describeDrain(d toparent.Drain) string {
	left := max(time.Until(d.Deadline), 0).Round(time.Second)
	waiting := fmt.Sprintf("no new turns; waiting up to %v for %d that run", left, d.Turns)
	switch {
	case d.Stopping:
		return "draining, and then stopping: " + waiting
	case d.Turns > 0:
		return "draining: " + waiting + "; hermesctl drain --cancel calls it off"
	}
	return "drained: no new turns until hermesd restarts, or hermesctl drain --cancel"
}
