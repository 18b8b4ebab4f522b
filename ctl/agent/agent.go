// Package agent starts an agent's own terminal interface in a profile's sandbox, and checks that the
// profile's agent works. It runs as whoever runs hermesctl.
package agent

import (
	"fmt"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/advisory"
	"hermesd/ctl/cli/relay"
	"hermesd/ctl/cli/watch"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// Commands are the rows of agent run and agent check.
var Commands = []cli.Command{
	{Words: "agent run", Usage: "[-C dir] [--] [argument ...]", Run: run, Failure: proto.StatusFailed},
	{Words: "agent check", Run: check},
}

func run(c *cli.Client, args cli.Args) error {
	command := relay.Exec(args.Operands, cli.IsTerminal() && !c.JSON)
	command.Dir = []byte(args.Value("-C"))
	if command.Terminal == nil {
		return relay.Interact(c, toworker.RunAgent{Exec: command})
	}
	advisory.Warn(c)
	worker, err := c.Attach()
	if err != nil {
		return err
	}
	work, err := cli.Call(worker, toworker.StartAgent{Exec: command})
	if err != nil {
		return fmt.Errorf("%s: %w", c.Profile, err)
	}
	return watch.New(c, worker, work).Follow(watch.Signals())
}
