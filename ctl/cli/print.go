package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// Complain prints a warning, and its hint, on standard error. An error is returned, or given to Fail.
func Complain(e proto.Error) {
	e = Aim(e)
	note := Note(e.Text, e.Hint)
	if running.JSON {
		tellJSON(warning{Warning: strings.TrimPrefix(e.Text, "warning: "), Code: NoteCode(e), Hint: e.Hint, Note: note})
		return
	}
	steps.Aside(func() {
		fmt.Fprintln(os.Stderr, "hermesctl:", proto.Printable(e.Text))
		fmt.Fprint(os.Stderr, hint.Lines(e.Hint, note))
	})
}

// Inform prints a line on standard error that is neither a warning nor the result.
func Inform(line string) {
	if running.JSON {
		tellJSON(notice{line})
		return
	}
	steps.Aside(func() { fmt.Fprintln(os.Stderr, proto.Printable(line)) })
}

// Warn shows the warnings of a change, and passes its error on.
func Warn(changed tocontrol.Changed, err error) error {
	for _, warning := range changed.Warnings {
		Complain(proto.Error{Text: warning})
	}
	return err
}

// Show prints v as JSON under -j, and otherwise calls text.
func Show[T any](c *Client, v T, text func(t *Table)) error {
	if c.JSON {
		return PrintJSON(v)
	}
	var padded, trimmed strings.Builder
	t := &Table{tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)}
	text(t)
	_ = t.w.Flush() // into memory
	for line := range strings.Lines(padded.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(Stdout, trimmed.String())
	return err
}

// A table prints rows in aligned columns. No cell can forge a row or move the cursor.
type Table struct{ w *tabwriter.Writer }

// Row adds one row.
func (t *Table) Row(cells ...string) {
	for i := range cells {
		cells[i] = proto.Printable(cells[i])
	}
	fmt.Fprintln(t.w, strings.Join(cells, "\t"))
}

// Lines prints a text under a label, unless it is empty.
func (t *Table) Lines(label, text string) {
	for line := range strings.Lines(text) {
		t.Row(label, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		label = ""
	}
}

// Profiles adds the list of profiles that both status and profile list show.
func (t *Table) Profiles(profiles []toparent.Profile) {
	t.Row("PROFILE", "STATE", "RESTARTS")
	for _, p := range profiles {
		t.Row(p.Name, p.State, strconv.Itoa(p.Restarts), hint.Aim(p.Name, p.Error))
	}
}
