package relay

import (
	"cmp"
	"fmt"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/approval"
	"hermesd/privsep/lib/failure"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toinit"
)

// Under -j a command's output is printed as records, and then its end as one more. The output is only ever
// a string inside a record, so it cannot pass for the end.

// An outputRecord has one member.
type outputRecord struct {
	Stdout       string `json:"stdout,omitempty"`
	Stderr       string `json:"stderr,omitempty"`
	StdoutBase64 []byte `json:"stdout_base64,omitempty"`
	StderrBase64 []byte `json:"stderr_base64,omitempty"`
}

// An endRecord has an error only if the command did not end of itself.
type endRecord struct {
	Status   int    `json:"status"`              // ours
	ExitCode *int   `json:"exit_code,omitempty"` // the command's own
	Signal   string `json:"signal,omitempty"`
	*cli.Failure
	Notes []note `json:"notes,omitempty"`
}

type note struct {
	Text string     `json:"text"`
	Code proto.Code `json:"code,omitempty"`
	Hint string     `json:"hint,omitempty"`
	Note string     `json:"note,omitempty"`
}

// A RecordWriter prints each write at once. It keeps only the start of a character that is cut in two.
type RecordWriter struct {
	Stderr  bool
	partial []byte
}

func (w *RecordWriter) Write(p []byte) (int, error) {
	whole, rest := splitPartial(append(w.partial, p...))
	w.partial = rest
	return len(p), w.print(whole)
}

// Flush is for the end of the stream.
func (w *RecordWriter) Flush() error {
	rest := w.partial
	w.partial = nil
	return w.print(rest)
}

func (w *RecordWriter) print(data []byte) error {
	var r outputRecord
	switch isText := utf8.Valid(data); {
	case len(data) == 0:
		return nil
	case isText && w.Stderr:
		r.Stderr = string(data)
	case isText:
		r.Stdout = string(data)
	case w.Stderr:
		r.StderrBase64 = data
	default:
		r.StdoutBase64 = data
	}
	return cli.PrintJSON(r)
}

// splitPartial cuts off the end of data if more bytes could make it a character.
func splitPartial(data []byte) (whole, rest []byte) {
	for at := len(data) - 1; at >= max(len(data)-utf8.UTFMax, 0); at-- {
		if utf8.RuneStart(data[at]) && !utf8.FullRune(data[at:]) {
			return data[:at], append([]byte(nil), data[at:]...)
		}
	}
	return data, nil
}

// PrintEnd prints the last record. The error is the cli.ExitStatus, unless that is 0.
func PrintEnd(exit toclient.Exit) error {
	cli.PrintsEnd()
	end := endRecord{Status: exit.Status, Signal: signalName(exit.Signal)}
	if exit.Cause != nil {
		end.Failure = new(cli.FailureOf(exit.Cause))
		cli.Fail(exit.Cause)
	} else if exit.Signal == 0 {
		end.ExitCode = &exit.Status
	}
	for _, n := range exit.Notes {
		if exit.Cause == nil || n != *exit.Cause {
			n = cli.Aim(n)
			end.Notes = append(end.Notes,
				note{Text: n.Text, Code: cli.NoteCode(n), Hint: n.Hint, Note: cli.Note(n.Text, n.Hint)})
		}
	}
	if err := cli.PrintJSON(end); err != nil || exit.Status == 0 {
		return err
	}
	return cli.ExitStatus(exit.Status)
}

func signalName(number int) string {
	if number == 0 {
		return ""
	}
	return cmp.Or(unix.SignalName(unix.Signal(number)), fmt.Sprint("SIG", number))
}

// PrintFailure is PrintEnd for a command whose end will not be known.
func PrintFailure(c *cli.Client, err error) error {
	return PrintEnd(toclient.Exit{Status: c.StatusFor(err), Cause: new(failure.Of(err))})
}

// runAsRecords is Interact under -j.
func runAsRecords(c *cli.Client, req proto.Request[toinit.Streams]) error {
	stdout, stderr := &RecordWriter{}, &RecordWriter{Stderr: true}
	exit, err := run(c, approval.NewPrompt(c), req, Forwarded, outputs{stdout, stderr}.all)
	if err := cmp.Or(err, stdout.Flush(), stderr.Flush()); err != nil {
		return PrintFailure(c, err)
	}
	return PrintEnd(exit)
}
