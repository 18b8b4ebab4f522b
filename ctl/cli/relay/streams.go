package relay

import (
	"fmt"
	"io"
	"os"
	"time"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/lib/pipes"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// A Func copies between our standard streams and a command's. Call finish when the command has
// ended: it returns once all that the command wrote has been passed on, and may add to the notes.
type Func func(worker *cli.Worker, s toinit.Streams) (finish func(*toclient.Exit) error)

// Plain makes a Func of a function that needs only the streams. It is for a program of
// hermesd's own, which leaves nothing running.
func Plain(handle func(toinit.Streams) (finish func() error)) Func {
	return func(_ *cli.Worker, s toinit.Streams) func(*toclient.Exit) error {
		finish := handle(s)
		return func(*toclient.Exit) error { return finish() }
	}
}

// outputs are where a command's two streams go.
type outputs struct{ stdout, stderr io.Writer }

// All relays all three streams, or the terminal.
func All(worker *cli.Worker, s toinit.Streams) (finish func(*toclient.Exit) error) {
	return outputs{os.Stdout, os.Stderr}.all(worker, s)
}

func (to outputs) all(worker *cli.Worker, s toinit.Streams) (finish func(*toclient.Exit) error) {
	if s.Pty != nil {
		restore := relayTerminal(s.Pty, to.stdout)
		return func(exit *toclient.Exit) error {
			err := restore()
			detach(worker, exit)
			return err
		}
	}
	go func() {
		_, _ = io.CopyBuffer(widen(s.Stdin, s.Stdin), onlyReader{os.Stdin}, make([]byte, relayBuffer))
		s.Stdin.Close()
	}()
	return to.follow(worker, s)
}

// FollowOutput relays a command's output, and after its end that of what it left running.
func FollowOutput(worker *cli.Worker, s toinit.Streams) (finish func(*toclient.Exit) error) {
	return outputs{os.Stdout, os.Stderr}.follow(worker, s)
}

func (to outputs) follow(worker *cli.Worker, s toinit.Streams) (finish func(*toclient.Exit) error) {
	follower := pipes.NewFollower()
	follower.Copy(widen(s.Stdout, closingWriter{to.stdout, worker}), s.Stdout, relayBuffer)
	follower.Copy(widen(s.Stderr, closingWriter{to.stderr, worker}), s.Stderr, relayBuffer)
	return func(exit *toclient.Exit) error {
		cut, err := follower.Finish(exit.Linger)
		if cut && exit.Linger > 0 {
			exit.Notes = append(exit.Notes, toclient.OutputCut)
		}
		detach(worker, exit)
		return outputLost(err)
	}
}

// detach waits for the end of a sandbox that was the command's alone, so that the next command finds it gone.
func detach(worker *cli.Worker, exit *toclient.Exit) {
	if exit.Held {
		_, _ = cli.Call(worker, toworker.Detach{}) // if the profile has gone, so has the sandbox
	}
}

// A closingWriter tells the worker when a write fails, since that holds the command's output open too.
type closingWriter struct {
	to     io.Writer
	worker *cli.Worker
}

func (w closingWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if err != nil {
		_ = privsep.Send(w.worker.Chan, toworker.CloseOutput{})
	}
	return n, err
}

func outputLost(err error) error {
	if err != nil {
		return fmt.Errorf("output was lost: %w", err)
	}
	return nil
}

// Pass copies one stream. Call finish when the command has ended.
func Pass(to io.Writer, from *os.File, linger time.Duration) (finish func() error) {
	follower := pipes.NewFollower()
	follower.Copy(widen(from, to), from, relayBuffer)
	return func() error {
		_, err := follower.Finish(linger)
		return outputLost(err)
	}
}

// These hide the methods with which io.Copy would splice. A spliced page stays shared
// with the sandbox, which could change it afterwards.
type (
	onlyReader struct{ io.Reader }
	onlyWriter struct{ io.Writer }
)
