package checkpoint

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/patch"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// A shownChange has a patch in place of its two texts.
type shownChange struct {
	tocheckpoint.FileChange
	Patch string `json:"patch,omitempty"`
}

func showDiff(c *cli.Client, args cli.Args) error {
	conn, err := connect(c)
	if err != nil {
		return err
	}
	defer conn.Close()
	query := tocheckpoint.DiffQuery{Operands: toinit.Argv(args.Operands...), NoTexts: args.Has("--stat")}
	if _, err := call(conn, toworker.DiffCheckpoint{Query: query}); err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	all := []shownChange{}
	for {
		page, err := call(conn, toworker.ReadCheckpointDiff{})
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return cli.Show(c, all, func(*cli.Table) {})
		}
		for _, change := range page {
			if c.JSON {
				all = append(all, withPatch(change))
			} else {
				printChange(out, withPatch(change), query.NoTexts)
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
}

func withPatch(change tocheckpoint.FileChange) shownChange {
	text := patch.Make(change.Path, change.Old, change.New)
	change.Old, change.New = nil, nil
	return shownChange{change, text}
}

// printChange lets no file hide a line behind an escape, or pass one off as a heading.
func printChange(w io.Writer, c shownChange, brief bool) {
	if c.InGit > 0 {
		fmt.Fprintf(w, "%s changed in %s (give that path to see them)\n",
			tocheckpoint.CountFiles(c.InGit), proto.Printable(c.Path))
		return
	}
	fmt.Fprint(w, c.Change, " ", c.Type, " ", proto.Printable(c.Path))
	if brief && c.Added+c.Removed > 0 {
		fmt.Fprintf(w, " +%d -%d", c.Added, c.Removed)
	}
	fmt.Fprintln(w)
	if brief {
		return
	}
	switch {
	case c.OldType != "":
		fmt.Fprintln(w, "was a", c.OldType)
	case c.Mode != "":
		fmt.Fprintf(w, "mode %s, was %s\n", c.Mode, c.OldMode)
	}
	switch {
	case c.Opaque:
		fmt.Fprintln(w, "(binary, over 1 MB, or not stored)")
	case c.Patch == "" && c.Added+c.Removed > 0:
		fmt.Fprintln(w, "(only redacted text differs)")
	}
	patch.Print(w, c.Patch)
}
