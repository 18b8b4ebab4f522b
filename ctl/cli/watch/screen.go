package watch

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/acp"
	"hermesd/privsep/lib/failure"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// A Screen shows a turn: the reply on standard output, and all else on standard error. Nothing that
// it prints can drive a terminal.
type Screen struct {
	c       *cli.Client
	tools   bool
	midLine bool
	calls   map[int]string // the line that each tool call was last shown with
}

// NewScreen returns a screen for one turn, which shows tool calls if tools is set.
func NewScreen(c *cli.Client, tools bool) *Screen {
	return &Screen{c: c, tools: tools, calls: map[int]string{}}
}

// Show shows a piece of the turn.
func (s *Screen) Show(p toworker.Piece) {
	text := string(p.Text)
	switch {
	case s.c.JSON:
	case p.Role == toworker.RoleAgent:
		fmt.Print(cli.EscapeText(text))
		s.midLine = !strings.HasSuffix(text, "\n")
	case p.Role == toworker.RoleUser:
		fmt.Fprintln(os.Stderr, Quote(text))
	case p.Role == toworker.RoleNotice:
		s.EndLine()
		cli.Complain(proto.Error{Text: s.c.Profile + ": " + text})
	case p.Role == toworker.RoleProgress && term.IsTerminal(2):
		fmt.Fprintf(os.Stderr, "  (%s)\n", proto.Printable(text))
	case p.Role == toworker.RoleTool:
		s.EndLine()
		if !strings.Contains(text, p.Detail) {
			text += ": " + p.Detail
		}
		if p.Status == "failed" {
			text += " (failed)"
		}
		if s.calls[p.Call] != text && s.tools {
			fmt.Fprintln(os.Stderr, ToolLine(text))
		}
		s.calls[p.Call] = text
	}
}

// Quote shows a prompt as it was typed.
func Quote(prompt string) string {
	return "> " + strings.ReplaceAll(cli.EscapeText(prompt), "\n", "\n> ")
}

// ToolLine shows a tool call.
func ToolLine(title string) string { return "  * " + proto.Printable(title) }

// EndLine ends a line of the reply that is unfinished.
func (s *Screen) EndLine() {
	if s.midLine {
		fmt.Println()
	}
	s.midLine = false
}

// Report says how the turn ended. The error is its cli.ExitStatus, unless that is 0.
func (s *Screen) Report(done toworker.Chatted) error {
	s.EndLine()
	done.Code = codeOfTurn(done)
	if s.c.JSON {
		if err := cli.Show(s.c, done, nil); err != nil {
			return err
		}
	} else {
		showUsage(done.Usage)
	}
	if done.Changes != nil && !s.c.JSON {
		fmt.Fprintln(os.Stderr, done.Changes)
	}
	why := cmp.Or(done.Error, stopReason(done.Stop))
	if why == "" {
		return nil
	}
	cli.Fail(&proto.Error{Text: s.c.Profile + ": " + why, Code: done.Code, Hint: done.Hint})
	if done.Stop == acp.Cancelled {
		return cli.ExitStatus(toworker.StatusCancelled)
	}
	return cli.ExitStatus(1)
}

// codeOfTurn returns "" for a turn that the agent finished.
func codeOfTurn(done toworker.Chatted) proto.Code {
	switch {
	case done.Stop == acp.Cancelled:
		return proto.Cancelled
	case done.Stop == acp.MaxTokens, done.Stop == acp.MaxCalls:
		return proto.Limit
	case done.Error != "", done.Stop == acp.Refusal:
		return failure.Of(&proto.Error{Code: done.Code}).Code
	}
	return ""
}

// stopReason says why a turn was cut short, or "" if it was not.
func stopReason(stop string) string {
	switch stop {
	case acp.Cancelled:
		return "the turn was cancelled"
	case acp.Refusal:
		return "the agent refused to go on"
	case acp.MaxTokens:
		return "the reply was cut off at the model's limit"
	case acp.MaxCalls:
		return "the agent stopped at its own limit on calls"
	}
	return ""
}
