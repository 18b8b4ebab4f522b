package sandbox

import (
	"strconv"
	"strings"
	"time"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// KillCommands list the commands that run, and end them.
var KillCommands = []cli.Command{
	{Words: "commands", Run: listCommands},
	{Words: "kill", Usage: "[--all] [id ...]", Run: kill},
}

func listCommands(c *cli.Client, _ cli.Args) error {
	s, err := c.Attach()
	if err != nil {
		return err
	}
	list, err := cli.Call(s, toworker.ListCommands{})
	if err != nil {
		return err
	}
	return cli.Show(c, list, func(t *cli.Table) {
		t.Row("ID", "STATE", "AGE", "BY", "COMMAND")
		for _, listed := range list {
			by := listed.By
			if by == "" && listed.UID != nil {
				by = "uid " + strconv.Itoa(*listed.UID)
			}
			age := time.Since(listed.Began).Round(time.Second)
			line := display.Clip(strings.Join(listed.Argv, " "), 200)
			t.Row(strconv.Itoa(listed.ID), listed.State, age.String(), by, line)
		}
	})
}

func kill(c *cli.Client, args cli.Args) error {
	req := toworker.KillCommands{All: args.Has("--all")}
	hint := "hermesctl -p " + c.Profile + " commands"
	if req.All == (len(args.Operands) > 0) {
		c.Failure = cli.StatusUsage
		return proto.Usage.Hinted(hint, "give either the ids of commands, or --all")
	}
	for _, word := range args.Operands {
		id, err := strconv.Atoi(word)
		if err != nil || id <= 0 {
			c.Failure = cli.StatusUsage
			return proto.Usage.Hinted(hint, "%.20q is not the id of a command", word)
		}
		req.IDs = append(req.IDs, id)
	}
	s, err := c.Attach()
	if err != nil {
		return err
	}
	_, err = cli.Call(s, req)
	return err
}
