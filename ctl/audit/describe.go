package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

// printEntry prints a record as it is written. In words, it leaves out those that only have outcomes.
func printEntry(c *cli.Client, line []byte, e toaudit.Entry) {
	if c.JSON || e.Kind != toaudit.OutcomeKind {
		_, _ = cli.Stdout.Write(appendRecord(c, nil, record{line: line, Entry: &e}))
	}
}

// appendRecord adds a record to text: under -j its line, and otherwise in words.
func appendRecord(c *cli.Client, text []byte, r record) []byte {
	switch {
	case !c.JSON:
		return appendInWords(text, r)
	case r.outcome != nil:
		outcome, _ := display.EncodeJSON(r.outcome) // it has nothing that JSON refuses
		stored := bytes.TrimSuffix(bytes.TrimSpace(r.line), []byte("}"))
		return fmt.Appendf(text, `%s,"outcome":%s}`+"\n", stored, bytes.TrimSpace(outcome))
	}
	return append(text, r.line...)
}

func appendInWords(text []byte, r record) []byte {
	start := len(text)
	text = append(r.Time.AppendFormat(text, time.RFC3339), ' ')
	text = appendColumn(text, r.Kind, 7)
	text = appendColumn(text, cmp.Or(r.Verdict, "-"), 5)
	text = appendEvent(text, r.Event)
	text = appendFigures(text, r)
	text = append(text, describeCount(r.Entry)...)
	if !isPlain(text[start:]) {
		text = append(text[:start], proto.Printable(string(text[start:]))...)
	}
	return append(text, '\n')
}

// isPlain reports whether text is all printable ASCII.
func isPlain(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}

func appendColumn(text []byte, word string, width int) []byte {
	return append(append(text, word...), strings.Repeat(" ", 1+max(width-utf8.RuneCountInString(word), 0))...)
}

// appendJoined is strings.Join with no string of its own.
func appendJoined(text []byte, words []string, separator string) []byte {
	for i, word := range words {
		if i > 0 {
			text = append(text, separator...)
		}
		text = append(text, word...)
	}
	return text
}

// appendFigures says whose a record is, and what came of a request, or what a command has used.
func appendFigures(text []byte, r record) []byte {
	parts := make([]string, 0, 4)
	if r.Kind == "egress" && r.Command != 0 {
		parts = append(parts, "#"+strconv.Itoa(r.Command))
	}
	if toaudit.IsConversation(r.Session) {
		parts = append(parts, "session "+r.Session)
	}
	if r.outcome != nil {
		parts = append(parts, describeOutcome(*r.outcome))
	}
	for _, o := range r.Outcomes {
		parts = append(parts, fmt.Sprintf("request %d: %s", o.Request, describeOutcome(o)))
	}
	if r.PeakMemory != 0 {
		parts = append(parts, fmt.Sprintf("CPU %.2fs, peak memory %s", r.CPU, steps.Size(r.PeakMemory)))
	}
	if len(parts) == 0 {
		return text
	}
	return append(appendJoined(append(text, " ["...), parts, "; "), ']')
}

func describeOutcome(o toaudit.Outcome) string {
	text := fmt.Sprintf("%d bytes sent, %d received", o.Sent, o.Received)
	if o.Status != 0 {
		text = fmt.Sprintf("HTTP %d, %s", o.Status, text)
	}
	if u := o.Usage; u != nil {
		text += fmt.Sprintf("; model %q, %d tokens, %s", u.Model, u.Sum(), u.Total().Cost())
	}
	return text
}

// describeCount says how many events a record stands for, if it is a count.
func describeCount(e *toaudit.Entry) string {
	switch e.Count {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf(" [1 time, at %s]", e.Since.Format(time.RFC3339))
	}
	return fmt.Sprintf(" [%d times since %s]", e.Count, e.Since.Format(time.RFC3339))
}

func appendEvent(text []byte, e toaudit.Event) []byte {
	words := make([]string, 0, 16)
	add := func(when bool, word string) {
		if when {
			words = append(words, word)
		}
	}
	add(e.Command != 0 && e.Kind != "egress", "#"+strconv.Itoa(e.Command))
	if e.UID != nil {
		add(true, "uid "+strconv.Itoa(*e.UID))
	}
	if e.Status != nil {
		add(true, "status "+strconv.Itoa(*e.Status))
	}
	if e.Argv != nil { // before the arguments, which could otherwise pass for these
		add(e.Key+e.Value != "", strings.Trim(strconv.Quote(e.Key), `"`))
		add(e.Dir != "", "-C "+strconv.Quote(e.Dir))
		if e.Wrapper > 0 && e.Wrapper < len(e.Argv) {
			add(true, "wrapped")
			e.Argv = e.Argv[e.Wrapper:]
		}
		add(true, "--")
		e.Key, e.Value = "", ""
	}
	for _, arg := range e.Argv {
		if arg == "" || strings.ContainsAny(arg, " \"'()\\") {
			arg = strconv.Quote(arg)
		}
		add(true, arg)
	}
	add(e.Job != "", "job "+e.Job)
	add(e.Method != "", e.Method)
	if e.Host != "" && e.Port != 0 {
		add(true, hostpattern.Pattern{Host: e.Host, Port: e.Port}.String()+e.Path)
	}
	add(e.Host != "" && e.Port == 0, e.Host)
	add(e.Host == "" && e.Path != "", e.Path)
	add(e.Address != "", "at "+e.Address)
	add(e.Credentials != nil, cli.Commas(e.Credentials))
	add(e.Key+e.Value != "", strings.TrimSpace(e.Key+" "+e.Value))
	add(e.Reason != "", "("+e.Reason+")")
	return appendJoined(text, words, " ")
}
