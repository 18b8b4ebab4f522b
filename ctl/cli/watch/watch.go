// Package watch shows work that belongs to the daemon: a turn, a shell or a detached command. It replays what
// is kept, follows, puts the work's questions, and leaves the work running if the user goes. It runs as whoever
// runs hermesctl.
package watch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/approval"
	"hermesd/ctl/cli/relay"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

// A Watch follows the work that a connection watches.
type Watch struct {
	// Cancels makes Ctrl-C cancel the turn. Otherwise it only ends the watch.
	Cancels bool
	// Typed says that the turn's prompt is on the screen already.
	Typed bool

	c        *cli.Client
	worker   *cli.Worker
	work     toworker.Watching
	screen   *Screen
	terminal *terminal
	prompt   *approval.Prompt
	records  relay.RecordWriter // for a command's output under -j
	midLine  bool               // the work's terminal has an unfinished line, such as a prompt
	asking   string             // the id of the question that is being put
	unask    func()             // takes it away
}

// New returns a watch of the work that worker has described.
func New(c *cli.Client, worker *cli.Worker, work toworker.Watching) *Watch {
	work.Terminal = work.Terminal && !c.JSON // records are no screen to type at
	return &Watch{
		c: c, worker: worker, work: work, screen: NewScreen(c, true),
		terminal: newTerminal(worker, work.Controls), prompt: approval.NewPrompt(c).OrStdin(),
	}
}

// Signals catches those that Follow must be given. A hang-up ends hermesctl, and so the watch alone.
func Signals() <-chan os.Signal {
	caught := make(chan os.Signal, 2)
	signal.Notify(caught, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	return caught
}

// A Left is the error of a watch that the user ended. It wraps hermesctl's exit status.
type Left struct{ Status cli.ExitStatus }

func (Left) Error() string { return "the work was left running" }

func (l Left) Unwrap() error { return l.Status }

// Follow returns when the work has ended, with its cli.ExitStatus unless that is 0, or else with a Left.
func (w *Watch) Follow(signals <-chan os.Signal) error {
	shown := make(chan error, 1)
	go func() { shown <- w.show() }() // apart, since it may be stuck behind a pager
	cancels := w.Cancels && w.work.Controls
	for {
		select {
		case err := <-shown:
			return err
		case <-w.terminal.detached:
			return w.leave(0)
		case sig := <-signals:
			if sig == unix.SIGQUIT { // the detach key, where the terminal is not raw
				return w.leave(0)
			}
			if sig != unix.SIGINT || !cancels {
				return w.leave(128 + int(sig.(unix.Signal)))
			}
			cancels = false // a second one gives up waiting for that
			_ = privsep.Send(w.worker.Chan, toworker.CancelWork{})
		}
	}
}

func (w *Watch) leave(status int) error {
	w.terminal.close(w.work.Terminal)
	w.prompt.Interrupt()
	if status != 128+int(unix.SIGTERM) { // nobody may be reading
		w.newline()
		Explain(w.c, w.work.WorkInfo, "was left running")
	}
	return Left{cli.ExitStatus(status)}
}

func (w *Watch) newline() {
	if !w.c.JSON {
		fmt.Fprintln(os.Stderr)
	}
}

// Explain says what has become of work, and how to get back to it.
func Explain(c *cli.Client, work toworker.WorkInfo, what string) {
	cli.Complain(proto.Error{
		Text: fmt.Sprintf("%s: %s %d %s", c.Profile, work.Kind, work.ID, what),
		Hint: fmt.Sprintf("hermesctl -p %s attach %d, or kill %[2]d", c.Profile, work.ID),
	})
}

// show reads the work's progress to its end. Output waits while a question is open, so that none can
// be taken for a part of it.
func (w *Watch) show() error {
	var unshown []toworker.Progress
	for {
		news, err := cli.Call(w.worker, toworker.ReadWork{})
		if err != nil {
			w.endQuestion()
			w.terminal.close(w.work.Terminal)
			w.screen.EndLine()
			return fmt.Errorf("%s: %w", w.c.Profile, err)
		}
		if len(news.Output) > 0 {
			news.Pieces = slices.Insert(news.Pieces, 0, toworker.Piece{Role: toworker.RoleStdout, Text: news.Output})
		}
		unshown = append(unshown, news)
		isOpen := func(q toegressd.Approval) bool { return q.ID == w.asking }
		if slices.ContainsFunc(news.Questions, isOpen) && news.Outcome == nil {
			continue
		}
		w.endQuestion()
		runs := news.State == toworker.WorkRunning || news.State == toworker.WorkWaiting && len(news.Pieces) > 0
		if w.work.Terminal && runs {
			w.terminal.open()
		}
		if err := w.print(unshown); err != nil {
			w.terminal.close(false)
			return fmt.Errorf("%s: output was lost: %w", w.c.Profile, err)
		}
		unshown = nil
		if news.Outcome != nil {
			return w.conclude(*news.Outcome)
		}
		if len(news.Questions) > 0 && !news.More {
			w.beginQuestion(news.Questions[0])
		}
	}
}

func (w *Watch) beginQuestion(q toegressd.Approval) {
	w.screen.EndLine()
	w.asking = q.ID
	if w.terminal.isRaw() {
		w.unask = w.terminal.ask(w.c, q)
		return
	}
	w.prompt.Begin(w.worker.Chan, toclient.Asking{Approval: q})
	w.unask = w.prompt.End
}

func (w *Watch) endQuestion() {
	if w.asking != "" {
		w.unask()
	}
	w.asking = ""
}

func (w *Watch) print(all []toworker.Progress) error {
	for _, news := range all {
		if news.Cut > 0 && w.c.JSON {
			cli.Complain(proto.Error{Text: fmt.Sprintf("output was cut: %d bytes are left out", news.Cut)})
		} else if news.Cut > 0 {
			w.screen.EndLine()
			const format = "hermesctl: %s: output was cut: %d bytes are left out here, since only the latest are kept%s"
			fmt.Fprintf(os.Stderr, format, w.c.Profile, news.Cut, w.terminal.newline())
		}
		for _, p := range news.Pieces {
			if err := w.printPiece(p, news.Replay); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Watch) printPiece(p toworker.Piece, replay bool) (err error) {
	if w.work.Terminal {
		w.terminal.track(p.Text)
		w.midLine = !bytes.HasSuffix(p.Text, []byte("\n"))
	}
	switch {
	case p.Role == toworker.RoleStdout && w.c.JSON:
		_, err = w.records.Write(p.Text)
	case p.Role == toworker.RoleStdout && w.work.Terminal && replay:
		_, err = os.Stdout.Write(withoutQueries(p.Text))
	case p.Role == toworker.RoleStdout:
		_, err = os.Stdout.Write(p.Text)
	case p.Role != toworker.RoleUser || !w.Typed:
		w.screen.Show(p)
	}
	return err
}

// concludeRecords is conclude for a command under -j.
func (w *Watch) concludeRecords(outcome toworker.Outcome) error {
	if err := w.records.Flush(); err != nil {
		return err
	}
	exit := toclient.Exit{Status: outcome.Status, Notes: outcome.Notes, Signal: outcome.Signal, Cause: outcome.Cause}
	err := relay.PrintEnd(exit)
	if err == nil || errors.As(err, new(cli.ExitStatus)) {
		_ = privsep.Send(w.worker.Chan, toworker.OutcomeSeen{}) // at worst the result is kept
	}
	return err
}

func (w *Watch) conclude(outcome toworker.Outcome) error {
	if w.c.JSON && outcome.Turn == nil {
		return w.concludeRecords(outcome)
	}
	w.terminal.close(w.work.Terminal && len(outcome.Notes) > 0) // a program that was killed has not tidied up
	if w.midLine && len(outcome.Notes) > 0 {
		fmt.Fprintln(os.Stderr)
	}
	for _, note := range outcome.Notes {
		note.Text = w.c.Profile + ": " + note.Text
		cli.Complain(note)
	}
	if outcome.Turn != nil {
		if err := w.screen.Report(*outcome.Turn); err != nil && !errors.As(err, new(cli.ExitStatus)) {
			return err
		}
	}
	_ = privsep.Send(w.worker.Chan, toworker.OutcomeSeen{}) // at worst the result is kept
	if outcome.Status != 0 {
		return cli.ExitStatus(outcome.Status)
	}
	return nil
}
