// Package cli is the core of hermesctl: it finds a command in the table, parses its arguments, connects to
// control or to a profile's worker, and prints the answer. It runs as whoever runs hermesctl.
//
// The packages below it hold what several subjects share.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"hermesd/ctl/cli/oneproc"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/proto"
)

const globalUsage = "[-j] [-p profile] [-s rundir]"

// DefaultRundir is where the sockets are, unless -s or HERMES_RUNDIR says otherwise.
const DefaultRundir = "/run/hermesd"

// StatusUsage is the exit status for a fault in the arguments.
const StatusUsage = 2

// briefTime is how long a Brief command stays on one processor.
const briefTime = 100 * time.Millisecond

// A Client is one run of hermesctl.
type Client struct {
	JSON         bool // -j
	Profile      string
	ProfileNamed bool // by -p or HERMES_PROFILE
	Rundir       string
	Version      string
	Patience     time.Duration // for control's socket to appear
	Failure      int           // the exit status for an error of ours
	Control      *privsep.Chan // nil until Connect has succeeded
	ViaControl   bool          // root too reaches a worker as an administrator
	Command      *Command      // the one that is being run
	Unasked      bool          // the help is shown because no command was named, and so belongs on standard error

	commands   []Command
	connecting sync.Mutex // questions from several sessions may connect at once
	own        *Worker    // through which a tenant asks control about ownProfile
	ownProfile string
	mismatch   mismatch
}

// An ExitStatus ends hermesctl with nothing more to say.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs the command that argv names, and returns the exit status.
func Main(commands []Command, version string, argv []string) int {
	c := &Client{commands: commands, Version: version, Failure: 1, Patience: time.Second}
	c.JSON = mentionsJSON(argv)
	running = c
	err := c.dispatch(argv)
	steps.End()
	status := c.StatusFor(err)
	if c.JSON {
		return cmp.Or(status, c.StatusFor(concludeJSON(err, status)))
	}
	if _, explained := errors.AsType[ExitStatus](err); err != nil && !explained {
		Fail(err)
	}
	return status
}

// StatusFor returns the exit status for what a command has returned.
func (c *Client) StatusFor(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[ExitStatus](err); ok {
		return int(status)
	}
	flat := proto.ErrorFrom(err)
	if c.Failure == proto.StatusFailed && flat.Status != 0 {
		return flat.Status
	}
	return c.Failure
}

func (c *Client) dispatch(argv []string) error {
	global, err := ParseArgs(globalUsage+" [-h] [--help] [--version] [--] [command ...]", argv)
	if err != nil {
		return c.Misused(err)
	}
	cmd, words := c.find(c.impliedWords(global))
	if cmd == nil {
		return c.Unknown(words)
	}
	c.Command = cmd
	c.Failure = cmp.Or(cmd.Failure, c.Failure)
	args, err := ParseArgs(globalUsage+" [-h] [--help] "+cmd.Usage, words)
	if args.Has("-h", "--help") {
		return c.Explain(strings.Fields(cmd.Words))
	}
	if err != nil {
		return c.Misused(err)
	}
	c.JSON = global.Has("-j") || args.Has("-j", "--json")
	steps.Quiet = c.JSON || args.Has("-q")
	chosen := strings.ToLower(cmp.Or(args.Value("-p"), global.Value("-p")))
	c.Profile = strings.ToLower(cmp.Or(chosen, os.Getenv("HERMES_PROFILE"), "default"))
	c.ProfileNamed = chosen+os.Getenv("HERMES_PROFILE") != ""
	c.Rundir = cmp.Or(args.Value("-s"), global.Value("-s"), os.Getenv("HERMES_RUNDIR"), DefaultRundir)
	if (global.Has("-p") || args.Has("-p")) && chosen == "" {
		return proto.CheckName("") // an unset shell variable must not mean the default profile
	}
	c.chooseOwnProfile()
	c.chooseSubject(args)
	if cmd.Brief {
		time.AfterFunc(briefTime, oneproc.End)
	} else {
		oneproc.End()
	}
	return cmd.Run(c, args)
}

// Scope returns the profile whose files a command is about, or "" for the server-wide ones.
func (c *Client) Scope(args Args) string {
	if args.Has("--root") {
		return ""
	}
	return c.Profile
}
