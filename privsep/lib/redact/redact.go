// Package redact masks secrets in text, by their look ([Patterns]) or by their value ([Values]).
//
//	out := redact.NewWriter(os.Stdout, new(redact.Patterns).Step)
//	io.Copy(out, os.Stdin)
//	out.Close()
//
// The result is the same however the text is cut into writes. The time is linear, and at most
// some kilobytes are held back, never past the end of a line. A terminal's escapes, such as colours
// and links, hide no secret and are kept.
//
// It runs under the uid of the program that links it, which is never the parent. Nearly every program does,
// so its lists of words are literals, which cost nothing at the start.
package redact

import (
	"io"
	"path"
	"strings"
	"unicode/utf8"
)

// A Step appends to out the masked form of text[:used]. If more is set, it may leave a tail that
// it cannot judge yet, which must begin the text of the next call.
type Step func(out, text []byte, more bool) (_ []byte, used int, err error)

// A Writer masks what passes through it. It is not for use by two goroutines at once.
type Writer struct {
	to        io.Writer
	step      Step
	held, out []byte
}

// NewWriter returns a Writer that writes to w what step makes of its input.
func NewWriter(w io.Writer, step Step) *Writer { return &Writer{to: w, step: step} }

// maxStep caps the new bytes that one Step is given.
const maxStep = 256 << 10

func (w *Writer) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		part := p[n:min(n+maxStep, len(p))]
		w.held = append(w.held, part...)
		n += len(part)
		err = w.pass(true)
	}
	return n, err
}

// Close writes what was held back. It leaves the other writer open.
func (w *Writer) Close() error { return w.pass(false) }

func (w *Writer) pass(more bool) error {
	if len(w.held) == 0 {
		return nil
	}
	out, used, err := w.step(w.out[:0], w.held, more)
	if err != nil {
		return err
	}
	w.out = out
	w.held = append(w.held[:0], w.held[used:]...)
	if len(out) > 0 {
		_, err = w.to.Write(out)
	}
	return err
}

// Text masks what looks like a secret.
func Text(text string) string { return new(Patterns).all(text) }

// Command is Text for a command that someone is to judge. No mask covers white space or the
// shell's punctuation, so none can hide a second command.
func Command(text string) string { return (&Patterns{command: true}).all(text) }

// Arguments is Command for each of a command's arguments, and for the value of an option such as --password.
func Arguments(argv []string) (masked []string) {
	var program string // the last client that was named, and a space
	for i, arg := range argv {
		before := program
		if i > 0 && strings.HasPrefix(argv[i-1], "-") && masked[i-1] == argv[i-1] {
			before += argv[i-1] + " "
		}
		if value, ok := strings.CutPrefix(Command(before+arg), before); ok && before != "" {
			arg = value
		}
		masked = append(masked, Command(arg))
		if c := clientNamed([]byte(path.Base(argv[i]))); c != nil {
			program = c.name + " "
		}
	}
	return masked
}

func (p *Patterns) all(text string) string {
	out, _, _ := p.Step(nil, []byte(text), false)
	return string(out)
}

// Log is a writer for package log, each of whose writes is a whole message.
type Log struct{ To io.Writer }

func (l Log) Write(line []byte) (int, error) {
	_, err := io.WriteString(l.To, Text(string(line)))
	return len(line), err
}

const (
	stars = "***"
	// A value of at least recognisable bytes keeps its head and tail, so that people can tell which it is.
	recognisable, head, tail = 18, 6, 4
)

func abbreviate(value []byte) string {
	if len(value) == head+3+tail && string(value[head:head+3]) == "..." {
		return string(value) // it has been here before
	}
	if len(value) < recognisable || utf8.RuneCount(value) != len(value) {
		return stars
	}
	return string(value[:head]) + "..." + string(value[len(value)-tail:])
}
