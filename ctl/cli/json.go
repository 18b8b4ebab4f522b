package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/failure"
	"hermesd/privsep/proto"
)

// Under -j a command prints its result with Show, and returns its error. The rest of hermesd-json(7) is done here:
// the result of a command that has none, and the form of errors and warnings.

// A shape is what a command's standard output holds under -j.
type shape int

const (
	oneValue       shape = iota
	records              // a value to a line, and maybe none
	commandRecords       // those of a sandboxed command, whose last has any error
	rawBytes             // another program's format, to which nothing may be added
)

// running is the client that Main has made, whose -j holds for all of the process.
var running = &Client{}

// console is the state of the standard streams, which all of the process shares.
var console struct {
	shape   shape
	printed atomic.Bool             // something has gone to standard output
	failure atomic.Pointer[Failure] // the latest, which waits for the exit status
}

// A Failure is an error as -j prints it.
type Failure struct {
	Error  string     `json:"error"`
	Code   proto.Code `json:"code"`
	Hint   string     `json:"hint,omitempty"`
	Note   string     `json:"note,omitempty"`
	Usage  string     `json:"usage,omitempty"`
	Status int        `json:"status,omitempty"` // ours, if this ends us
}

// FailureOf describes err.
func FailureOf(err error) Failure {
	flat := Aim(failure.Of(err))
	return Failure{Error: flat.Text, Code: flat.Code, Hint: flat.Hint, Note: Note(flat.Text, flat.Hint)}
}

type warning struct {
	Warning string     `json:"warning"`
	Code    proto.Code `json:"code,omitempty"`
	Hint    string     `json:"hint,omitempty"`
	Note    string     `json:"note,omitempty"`
}

type notice struct {
	Notice string `json:"notice"`
}

type success struct {
	OK bool `json:"ok"`
}

// Stdout is standard output, for a command that prints JSON without Show.
var Stdout io.Writer = stdout{}

type stdout struct{}

func (stdout) Write(p []byte) (int, error) {
	steps.End()
	if len(p) > 0 {
		console.printed.Store(true)
	}
	return os.Stdout.Write(p)
}

// PrintsRecords says that the command's result is a stream, which may be empty.
func PrintsRecords() { console.shape = records }

// PrintsEnd says that the last record has any error in it.
func PrintsEnd() { console.shape = commandRecords }

// PrintsBytes says that the command's standard output is not JSON, even under -j. Its standard error still is.
func PrintsBytes() { console.shape = rawBytes }

// WantsJSON reports whether standard output has to be JSON.
func WantsJSON() bool { return running.JSON && console.shape != rawBytes }

// mentionsJSON stands in for the parser, for a command line that cannot be parsed.
func mentionsJSON(argv []string) bool {
	if end := slices.Index(argv, "--"); end >= 0 {
		argv = argv[:end]
	}
	return slices.ContainsFunc(argv, func(word string) bool {
		return word == "-j" || word == "--json" || strings.HasPrefix(word, "-jp") || strings.HasPrefix(word, "-js")
	})
}

func writeJSON[T any](w io.Writer, v T) error {
	line, err := display.EncodeJSON(v)
	if err == nil {
		_, err = w.Write(line)
	}
	return err
}

// PrintJSON prints one line on standard output.
func PrintJSON[T any](v T) error { return writeJSON(Stdout, v) }

// tellJSON prints a line on standard error.
func tellJSON[T any](v T) {
	_ = writeJSON(os.Stderr, v) // there is nowhere else to say so
}

// Fail reports an error after which the command goes on, to end with an ExitStatus.
func Fail(err error) {
	if !running.JSON {
		Report(err)
		return
	}
	if earlier := console.failure.Swap(new(FailureOf(err))); earlier != nil {
		tellJSON(earlier)
	}
}

// Report prints at once an error that does not end the command, and has no bearing on its status.
func Report(err error) {
	if running.JSON {
		tellJSON(FailureOf(err))
		return
	}
	Complain(proto.ErrorFrom(err))
}

// misusedJSON is Misused under -j.
func misusedJSON(err error, usage string, status int) error {
	Fail(err)
	console.failure.Load().Usage = "hermesctl " + strings.TrimSpace(usage)
	return ExitStatus(status)
}

// concludeJSON prints what a command has left unsaid. Its error goes to standard error, and also stands in
// for a result that is missing.
func concludeJSON(err error, status int) error {
	_, explained := errors.AsType[ExitStatus](err)
	lacksResult := !console.printed.Load() && console.shape != rawBytes
	if status != 0 && (!explained || lacksResult && console.failure.Load() == nil) {
		Fail(err)
	}
	last := console.failure.Load()
	if last == nil {
		if lacksResult && console.shape == oneValue {
			return PrintJSON(success{OK: true})
		}
		return nil
	}
	last.Status = status
	onStdout := lacksResult || console.shape == commandRecords
	if !onStdout || !OutputIsOneFile() {
		tellJSON(last)
	}
	if lacksResult {
		return PrintJSON(last)
	}
	return nil
}

// NoteCode returns the code of a warning, which need not have one.
func NoteCode(e proto.Error) proto.Code {
	if e.Code == "" {
		return ""
	}
	return failure.Of(&e).Code
}

// OutputIsOneFile reports whether our standard output and standard error go to the same place.
func OutputIsOneFile() bool {
	stdout, err := os.Stdout.Stat()
	if err != nil {
		return false
	}
	stderr, err := os.Stderr.Stat()
	return err == nil && os.SameFile(stdout, stderr)
}
