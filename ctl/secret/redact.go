package secret

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/relay"
	"hermesd/privsep"
	"hermesd/privsep/lib/redact"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toworker"
)

// RedactCommands is the row of redact.
var RedactCommands = []cli.Command{
	{Words: "redact", Run: redactStream},
}

// redactStream masks its input: stored values in secretd, and then patterns here.
func redactStream(c *cli.Client, _ cli.Args) error {
	cli.PrintsBytes()
	c.Patience = 0
	exited := make(chan toclient.Exit, 1)
	s, err := c.Attach(privsep.Note(func(_ *privsep.Chan, exit toclient.Exit) { exited <- exit }))
	if errors.Is(err, cli.ErrNotRunning) {
		const text = "hermesd is not running, so stored values are not covered; masking by patterns alone"
		cli.Complain(proto.Error{Text: text})
		return maskPatterns(os.Stdin)
	}
	if err != nil {
		return err
	}
	stream, err := cli.Call(s, toworker.OpenMask{})
	if err != nil {
		return err
	}
	sent := make(chan error, 1)
	go func() {
		_, err := io.Copy(struct{ io.Writer }{stream.File}, struct{ io.Reader }{os.Stdin})
		sent <- err
		if raw, err := stream.File.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
		}
	}()
	if err := maskPatterns(stream.File); err != nil {
		return err
	}
	exit, err := relay.Await(s, exited)
	if len(exit.Notes) > 0 {
		err = &exit.Notes[0]
	}
	if err != nil {
		return fmt.Errorf("%s: the output is incomplete: %w", c.Profile, err)
	}
	return <-sent
}

func maskPatterns(in io.Reader) error {
	out := redact.NewWriter(os.Stdout, new(redact.Patterns).Step)
	_, err := io.CopyBuffer(out, struct{ io.Reader }{in}, make([]byte, 128<<10))
	closeErr := out.Close()
	return cmp.Or(err, closeErr)
}
