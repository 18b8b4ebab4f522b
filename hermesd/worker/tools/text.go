package tools

import (
	"fmt"
	"strings"

	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
)

// JSON is a tool's answer as JSON.
func JSON[T any](v T, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := display.EncodeJSON(v)
	return string(text), err
}

// IndentLines indents all lines but the first, so that none can pass for a heading.
func IndentLines(text string) string {
	return strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ")
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func describeExit(exit toclient.Exit) string {
	return fmt.Sprintf("[exit status %d]", exit.Status) + describeNotes(exit.Notes)
}

// describeNotes puts each on a line of its own.
func describeNotes(notes []proto.Error) (text string) {
	for _, note := range notes {
		text += "\nhermesd: " + explainToTool(note)
	}
	return text
}

func explainToTool(e proto.Error) string {
	if e.Hint == "" {
		return e.Text + hint.Line(e.Text)
	}
	return e.Text + "\nhint: " + e.Hint + hint.Line(e.Text, e.Hint)
}
