// Package relay runs a command in a sandbox, and passes on its streams, its signals and its exit status. It runs
// as whoever runs hermesctl.
package relay

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/approval"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toinit"
)

// Forwarded are the signals that are the command's, not ours.
var Forwarded = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2}

// An Asker tells the user that a command waits for approval.
type Asker interface {
	Begin(worker *privsep.Chan, m toclient.Asking)
	Withdraw(worker *privsep.Chan, m toclient.Withdrawn)
	// End is called once the worker has answered or gone.
	End()
	// Interrupt is called, at any time, just before a signal ends us. It must not wait.
	Interrupt()
}

// Exec describes a command whose output will be ours. With pty, it gets a terminal like ours.
func Exec(argv []string, pty bool) toinit.Exec {
	req := toinit.Exec{Argv: toinit.Argv(argv...), Follow: true, Merged: !cli.WantsJSON() && cli.OutputIsOneFile()}
	if pty {
		req.Terminal = describeTerminal()
	}
	return req
}

// Run runs a command in a sandbox, with its streams in the hands of relay, and asks for any approval
// on the terminal. The error is the command's cli.ExitStatus, unless that is 0.
func Run(c *cli.Client, req proto.Request[toinit.Streams], relay Func) error {
	return RunWith(c, approval.NewPrompt(c), req, relay)
}

// Interact runs a command of the user's, with our streams as its own. Under -j its output and its end are records.
func Interact(c *cli.Client, req proto.Request[toinit.Streams]) error {
	if c.JSON {
		return runAsRecords(c, req)
	}
	return Run(c, req, All)
}

// RunWith is Run, with another way to ask for approval.
func RunWith(c *cli.Client, asker Asker, req proto.Request[toinit.Streams], relay Func) error {
	exit, err := run(c, asker, req, Forwarded, relay)
	for _, note := range exit.Notes {
		report := cli.Complain
		if exit.Cause != nil && note == *exit.Cause {
			report = func(cause proto.Error) { cli.Fail(&cause) }
		}
		note.Text = c.Profile + ": " + note.Text
		report(note)
	}
	if err == nil && exit.Status != 0 {
		return cli.ExitStatus(exit.Status)
	}
	return err
}

// RunQuietly is Run, but returns the command's notes and status, and leaves our signals as they are.
func RunQuietly(c *cli.Client, req proto.Request[toinit.Streams], relay Func) (toclient.Exit, error) {
	return run(c, approval.NewPrompt(c), req, nil, relay)
}

func run(
	c *cli.Client, asker Asker, req proto.Request[toinit.Streams], signals []os.Signal, relay Func,
) (exit toclient.Exit, err error) {
	exited := make(chan toclient.Exit, 1)
	s, err := c.Attach(
		privsep.Note(func(_ *privsep.Chan, exit toclient.Exit) { exited <- exit }),
		privsep.Note(asker.Begin),
		privsep.Note(asker.Withdraw),
	)
	if err != nil {
		return exit, err
	}
	var running atomic.Bool
	catching := make(chan struct{})
	// Catching signals takes three threads, which a command that ends at once can do without.
	catch := time.AfterFunc(10*time.Millisecond, func() { forwardSignals(s, asker, signals, &running, catching) })
	streams, err := cli.Call(s, req)
	asker.End()
	if err != nil {
		return exit, fmt.Errorf("%s: %w", c.Profile, err)
	}
	running.Store(true)
	if catch.Stop() {
		catch.Reset(time.Millisecond)
	}
	select { // before any output can tell the caller that the command is up
	case <-catching:
	case early := <-exited:
		if catch.Stop() { // its output may yet keep us waiting
			catch.Reset(10 * time.Millisecond)
		}
		exited <- early
	}
	finish := relay(s, streams)
	exit, err = Await(s, exited)
	running.Store(false)
	relayErr := finish(&exit)
	if err := cmp.Or(err, relayErr); err != nil {
		return exit, fmt.Errorf("%s: %w", c.Profile, err)
	}
	return exit, nil
}

// forwardSignals passes signals on while the command runs. Before and after, they end us.
func forwardSignals(s *cli.Worker, asker Asker, signals []os.Signal, running *atomic.Bool, catching chan<- struct{}) {
	caught := make(chan os.Signal, len(signals))
	for _, sig := range signals {
		if sig != unix.SIGHUP || !signal.Ignored(sig) { // as nohup left it
			signal.Notify(caught, sig)
		}
	}
	close(catching)
	for sig := range caught {
		number := int(sig.(unix.Signal))
		if !running.Load() {
			steps.End()
			asker.Interrupt()
			os.Exit(128 + number)
		}
		_ = privsep.Send(s.Chan, toinit.Signal{Number: number})
	}
}

// Await waits for a command's exit, or else says why the worker hung up.
func Await(s *cli.Worker, exited <-chan toclient.Exit) (toclient.Exit, error) {
	select {
	case exit := <-exited:
		return exit, nil
	case <-s.Done:
		if len(exited) > 0 {
			return <-exited, nil
		}
		return toclient.Exit{}, s.Lost()
	}
}
