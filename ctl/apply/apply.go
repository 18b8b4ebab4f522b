// Package apply sends control a file that declares profiles, and shows what differs. It runs as whoever
// runs hermesctl, and does not parse the file.
package apply

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/proto/tocontrol"
)

const usage = "[-n] [--prune] [--secrets dir] [--watch] [--ready path] file"

// Commands is the row of apply.
var Commands = []cli.Command{{Words: "apply", Usage: usage, Run: run}}

func run(c *cli.Client, args cli.Args) error {
	if err := checkOptions(args); err != nil {
		return c.Misused(err)
	}
	m := tocontrol.Apply{
		Name:       args.At(0),
		SecretsDir: args.Value("--secrets"),
		DryRun:     args.Has("-n"),
		Prune:      args.Has("--prune"),
	}
	if args.Has("--watch") {
		return watch(c, m, args.Value("--ready"))
	}
	in, err := readInput(m)
	if err != nil {
		return err
	}
	steps.Begin("applying")
	applied, err := send(c, m, in)
	if err != nil {
		return err
	}
	if err := show(c, applied, cli.Fail); err != nil {
		return err
	}
	if !succeeded(applied) {
		return cli.ExitStatus(1)
	}
	return nil
}

func checkOptions(args cli.Args) error {
	switch {
	case args.Has("--secrets") && args.Value("--secrets") == "":
		return errors.New("--secrets takes a directory")
	case args.Has("--ready") && !args.Has("--watch"):
		return errors.New("--ready is for --watch; without that, the exit status says whether all went well")
	case args.Has("--watch") && args.Has("-n"):
		return errors.New("--watch changes profiles, so it takes no -n")
	case args.Has("--watch") && args.At(0) == "-":
		return errors.New("--watch reads its file again and again, so that cannot be standard input")
	}
	return nil
}

func send(c *cli.Client, m tocontrol.Apply, in input) (applied tocontrol.Applied, err error) {
	if err := c.Connect(); err != nil {
		return applied, err
	}
	if m.Manifest, err = privsep.Seal(in.manifest); err != nil {
		return applied, err
	}
	if in.secrets != nil {
		if m.Secrets, err = privsep.Seal(in.secrets); err != nil {
			m.Manifest.Close()
			return applied, err
		}
	}
	reply, err := cli.Ask(c, m)
	if errors.Is(err, privsep.ErrGone) && !m.DryRun {
		return applied, fmt.Errorf("%w, so only some profiles may have changed; apply again for the rest", err)
	}
	if err != nil {
		return applied, err
	}
	data, err := privsep.ReadAll(reply.File, math.MaxInt32)
	if err == nil {
		err = json.Unmarshal(data, &applied)
	}
	return applied, err
}

func succeeded(applied tocontrol.Applied) bool { return len(failures(applied)) == 0 }
