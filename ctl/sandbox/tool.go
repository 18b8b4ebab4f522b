package sandbox

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/relay"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/pipes"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
)

// toolArgv runs hermesd's tool. With -j last, it writes its complaints as lines of proto.Error.
func toolArgv(c *cli.Client, args ...string) [][]byte {
	argv := append([]string{tosandboxd.Tool}, args...)
	if c.JSON {
		argv = append(argv, "-j")
	}
	return toinit.Argv(argv...)
}

// runTool runs the tool, and reports its complaints as ours.
func runTool(c *cli.Client, req toinit.Exec, transfer func(toinit.Streams) (finish func(*toclient.Exit) error)) error {
	return relay.Run(c, req, func(_ *cli.Worker, s toinit.Streams) func(*toclient.Exit) error {
		lines, stderr := io.Pipe()
		follower := pipes.NewFollower()
		follower.Copy(stderr, s.Stderr, 4096)
		reported := make(chan struct{})
		go func() {
			defer close(reported)
			reportComplaints(c, lines)
		}()
		finish := transfer(s)
		return func(exit *toclient.Exit) error {
			transferErr := finish(exit)
			_, stderrErr := follower.Finish(0)
			_ = stderr.Close()
			<-reported
			return cmp.Or(transferErr, stderrErr)
		}
	})
}

func reportComplaints(c *cli.Client, from io.Reader) {
	lines := bufio.NewReaderSize(from, 64<<10)
	for {
		line, _ := lines.ReadSlice('\n') // a longer one comes in pieces
		var complaint proto.Error
		switch {
		case len(line) == 0:
			return
		case !c.JSON:
			text := string(line)
			if strings.HasPrefix(text, "hint: ") { // the tool does not know its profile's name
				text = cli.Aim(proto.Error{Hint: text}).Hint
			}
			steps.Aside(func() { _, _ = os.Stderr.WriteString(text) })
		case json.Unmarshal(line, &complaint) != nil: // it has crashed
			cli.Complain(proto.Error{Text: string(line)})
		case complaint.Code == "":
			cli.Complain(complaint)
		default:
			cli.Fail(&complaint)
		}
	}
}
