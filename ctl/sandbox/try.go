package sandbox

import (
	"hermesd/ctl/cli"
	"hermesd/ctl/cli/relay"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
)

func diffTry(c *cli.Client, _ cli.Args) error { return review(c, toinit.TryReview, "diff") }

func keepTry(c *cli.Client, args cli.Args) error {
	option := "" // the tool takes it even if it is empty
	if args.Has("--force") {
		option = "--force"
	}
	return review(c, toinit.TryKeep, "keep", option)
}

// review runs hermesd's tool on the changes that were tried out.
func review(c *cli.Client, try toinit.Try, args ...string) error {
	req := toinit.Exec{Argv: toolArgv(c, args...), Where: toinit.Where{Try: try}}
	return runTool(c, req, func(s toinit.Streams) func(*toclient.Exit) error {
		s.Stdin.Close()
		finish := relay.Pass(cli.Stdout, s.Stdout, 0)
		return func(*toclient.Exit) error { return finish() }
	})
}

func discardTry(c *cli.Client, _ cli.Args) error {
	_, err := cli.AskWorker(c, tosandboxd.DiscardTry{})
	return err
}
