// Package checkpoint takes, lists, compares, restores and deletes a profile's checkpoints, and undoes
// its turns. It runs as whoever runs hermesctl.
package checkpoint

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/restored"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// Commands are the rows of checkpoint and undo.
var Commands = []cli.Command{
	{Words: "checkpoint create", Usage: "[name]", Run: create},
	{Words: "checkpoint list", Run: list},
	{Words: "checkpoint diff", Usage: "[--stat] [from] [to] [path ...]", Run: showDiff},
	{Words: "checkpoint restore", Usage: "checkpoint [path ...]", Run: restore},
	{Words: "checkpoint delete", Usage: "checkpoint ...", Run: remove},
	{Words: "undo", Usage: "[--keep-changed] [session]", Run: undo},
}

// A connection is one to the worker, which shows the progress of a long scan.
type connection struct {
	*cli.Worker
	profile string
}

func connect(c *cli.Client) (conn *connection, err error) {
	conn = &connection{profile: c.Profile}
	conn.Worker, err = c.Attach(privsep.Note(showProgress))
	return conn, err
}

func showProgress(_ *privsep.Chan, p tocheckpoint.Progress) {
	steps.Say(fmt.Sprintf("taking a checkpoint: %d files, %s read", p.Files, steps.Size(p.Bytes)))
}

func call[R any](conn *connection, req proto.Request[R]) (R, error) {
	steps.Begin("working on the checkpoints of " + conn.profile)
	defer steps.End()
	reply, err := cli.Call(conn.Worker, req)
	if err != nil {
		return reply, fmt.Errorf("%s: %w", conn.profile, restored.Aim(conn.profile, err))
	}
	return reply, nil
}

func ask[R any](c *cli.Client, req proto.Request[R]) (reply R, err error) {
	conn, err := connect(c)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	return call(conn, req)
}

func create(c *cli.Client, args cli.Args) error {
	info, err := ask(c, toworker.CreateCheckpoint{Name: args.At(0)})
	if err != nil {
		return err
	}
	if info.LeftOut > 0 {
		cli.Complain(proto.Error{
			Text: fmt.Sprintf("%s: it leaves out %s that the profile may not read: %s",
				c.Profile, tocheckpoint.CountFiles(int(info.LeftOut)), info.LeftOutPaths),
		})
	}
	return cli.Show(c, info, func(t *cli.Table) { t.Row(info.ID) })
}

func list(c *cli.Client, _ cli.Args) error {
	all, err := ask(c, toworker.ListCheckpoints{})
	if err != nil {
		return err
	}
	return cli.Show(c, all, func(t *cli.Table) {
		t.Row("ID", "TAKEN", "KIND", "NAME OR SESSION", "FILES", "SIZE", "TURN")
		for _, info := range all {
			t.Row(info.ID, info.Time.Local().Format(time.DateTime), cmp.Or(info.Source, info.Kind),
				cmp.Or(info.Name, info.Session, "-"), strconv.FormatInt(info.Files, 10), steps.Size(info.Bytes),
				describeTurn(info))
		}
	})
}

func describeTurn(info tocheckpoint.Info) string {
	switch {
	case info.State != tocheckpoint.TurnEnded:
		return info.State
	case info.Changes == nil:
		return "changed nothing"
	}
	return info.Changes.String()
}

func restore(c *cli.Client, args cli.Args) error {
	done, err := ask(c, toworker.RestoreCheckpoint{Checkpoint: args.At(0), Paths: toinit.Argv(args.Operands[1:]...)})
	if err != nil {
		return err
	}
	return restored.Show(c, done)
}

func remove(c *cli.Client, args cli.Args) error {
	deleted, err := ask(c, toworker.DeleteCheckpoints{Checkpoints: args.Operands})
	if err != nil {
		return err
	}
	return cli.Show(c, deleted, func(*cli.Table) {})
}

func undo(c *cli.Client, args cli.Args) error {
	if len(args.Operands) > 0 && args.At(0) == "" { // as from an unset shell variable
		return proto.Invalid.Errorf("the session's id is empty")
	}
	done, err := ask(c, toworker.UndoTurn{Session: args.At(0), KeepChanged: args.Has("--keep-changed")})
	if err != nil {
		return err
	}
	return restored.Show(c, done)
}
