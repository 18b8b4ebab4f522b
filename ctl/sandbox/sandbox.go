// Package sandbox runs and ends commands in a profile's sandbox, copies files and forwards ports to it, and
// reviews the changes that were tried out in it. It runs as whoever runs hermesctl.
package sandbox

import (
	"cmp"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/advisory"
	"hermesd/ctl/cli/relay"
	"hermesd/ctl/cli/watch"
	"hermesd/privsep/lib/environ"
	"hermesd/privsep/lib/times"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// execOptions begin the usage of exec and shell.
const execOptions = "[-C dir] [-e name=value] " + whereOptions

// whereOptions choose a sandbox.
const whereOptions = "[--fresh] [--try] [--task id]"

// Commands are the rows that use a sandbox.
var Commands = []cli.Command{
	{
		Words:   "exec",
		Usage:   execOptions + " [-t] [--detach] [--timeout time] [--] command ...",
		Run:     execCommand,
		Failure: proto.StatusFailed,
		Brief:   true,
	},
	{Words: "shell", Usage: execOptions, Run: shell, Failure: proto.StatusFailed},
	{Words: "cp", Usage: "[--task id] source destination", Run: cp},
	{Words: "forward", Usage: "[--public] [--task id] port", Run: forward},
	{Words: "mounts", Usage: whereOptions, Run: mounts},
	{Words: "try diff", Run: diffTry},
	{Words: "try keep", Usage: "[--force]", Run: keepTry},
	{Words: "try discard", Run: discardTry},
	{Words: "image reset", Run: resetImages},
}

func execCommand(c *cli.Client, args cli.Args) error {
	if args.Has("--detach") {
		return execute(c, args, args.Operands, args.Has("-t"), watch.Detach)
	}
	return execute(c, args, args.Operands, args.Has("-t"), relayAll)
}

func shell(c *cli.Client, args cli.Args) error {
	run := relayAll
	pty := cli.IsTerminal() && !c.JSON
	if pty {
		advisory.Warn(c)
		run = watch.Shell
	}
	return execute(c, args, []string{"sh", "-c", toworker.Shell}, pty, run)
}

func relayAll(c *cli.Client, req toinit.Exec) error { return relay.Interact(c, req) }

func execute(c *cli.Client, args cli.Args, argv []string, pty bool, run func(*cli.Client, toinit.Exec) error) error {
	timeout, err := times.ParseDuration(cmp.Or(args.Value("--timeout"), "0"))
	if err != nil {
		return proto.Invalid.Errorf("--timeout: %w", err)
	}
	req := relay.Exec(argv, pty)
	req.Dir = []byte(args.Value("-C"))
	req.Where = where(args)
	req.Timeout = timeout
	req.Variables = args.Values("-e")
	if err := environ.CheckAll(req.Variables); err != nil { // a message would mend what is not UTF-8
		return proto.Invalid.Errorf("-e is refused: %w", err)
	}
	return run(c, req)
}

func where(args cli.Args) toinit.Where {
	w := toinit.Where{Task: args.Value("--task"), Fresh: args.Has("--fresh")}
	if args.Has("--try") {
		w.Try = toinit.TryRun
	}
	return w
}

func mounts(c *cli.Client, args cli.Args) error {
	list, err := cli.AskWorker(c, toworker.ListMounts{Where: where(args)})
	if err != nil {
		return err
	}
	return cli.Show(c, list, func(t *cli.Table) {
		t.Row("TARGET", "MODE", "KIND", "SOURCE")
		for _, m := range list {
			mode := "ro"
			if m.Writable {
				mode = "rw"
			}
			t.Row(m.Target, mode, m.Kind, m.Source)
		}
	})
}

func resetImages(c *cli.Client, _ cli.Args) error {
	_, err := cli.AskWorker(c, tosandboxd.ResetImages{})
	return err
}
