// Package homeimport brings a Hermes Agent home into hermesd. It runs as whoever runs hermesctl, often root, and
// opens the home's files for control.
package homeimport

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/spool"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
)

// Commands is the row of import.
var Commands = []cli.Command{
	{Words: "import", Usage: "[-n] [--dry-run] [--as name] directory", Run: importHome},
}

// importHome lets control read a Hermes Agent home, with the rights of whoever runs hermesctl.
func importHome(c *cli.Client, args cli.Args) error {
	m := tocontrol.ImportHome{As: strings.ToLower(args.Value("--as")), DryRun: args.Has("-n", "--dry-run")}
	if args.Has("--as") {
		if err := proto.CheckName(m.As); err != nil {
			return err
		}
	} else if c.Profile != "default" {
		return proto.Invalid.Hinted("--as "+c.Profile+" imports into that profile, and prefixes the home's others",
			"import takes a whole home, not the profile of -p or HERMES_PROFILE")
	}
	if args.At(0) == spool.Stream {
		m.Dir = "standard input"
		return spool.Tree(".hermes", func(name string) error {
			dir, err := os.Open(name)
			if err != nil {
				return err
			}
			return importFrom(c, m, agentHome{dir: dir, unpacked: true})
		})
	}
	var err error
	if m.Dir, err = filepath.Abs(args.At(0)); err != nil {
		return err
	}
	dir, err := openHome(args.At(0), m.Dir)
	if err != nil {
		return err
	}
	return importFrom(c, m, agentHome{dir: dir})
}

func importFrom(c *cli.Client, m tocontrol.ImportHome, home agentHome) error {
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		return err
	}
	reader := privsep.NewChan(ours, "hermesd", "")
	go func() { _ = reader.Serve(privsep.Table{privsep.On(counted(home))}) }()
	steps.Begin("importing")
	m.Source = theirs
	reports, err := cli.Ask(c, m)
	if err == nil {
		err = cli.Show(c, reports, func(t *cli.Table) { printImported(t, reports, m.DryRun) })
	}
	unread := func(item tocontrol.ImportItem) bool { return item.Outcome == tohelper.Unread }
	for _, r := range reports {
		if r.Error != "" || slices.ContainsFunc(r.Items, unread) {
			return proto.Hinted("mend what failed, and import again", "the import of %s is incomplete", r.Name)
		}
	}
	return err
}

// counted reads a home, and shows how many files it has opened.
func counted(h agentHome) func(toclient.ReadSource) (tocontrol.HomeEntry, error) {
	var files atomic.Int64
	return func(m toclient.ReadSource) (tocontrol.HomeEntry, error) {
		entry, err := h.read(m)
		if entry.File != nil {
			steps.Say(fmt.Sprintf("importing: %d files read", files.Add(1)))
		}
		return entry, err
	}
}

func printImported(t *cli.Table, reports []tocontrol.ImportedProfile, dryRun bool) {
	for i, r := range reports {
		if i > 0 {
			t.Row()
		}
		switch {
		case r.Error != "":
			t.Row(fmt.Sprintf("%s: not imported from %s: %s", r.Name, r.From, r.Error))
			continue
		case r.Created:
			t.Row(fmt.Sprintf("%s: a new profile, from %s", r.Name, r.From))
		default:
			t.Row(fmt.Sprintf("%s: added to, from %s", r.Name, r.From))
		}
		for _, item := range r.Items {
			t.Row("  "+string(item.Outcome), item.What, item.Detail)
		}
		if len(r.Egress) > 0 {
			t.Row("  It uses " + strings.Join(r.Egress, ", ") + ", which egress.allow lacks. To allow that:")
			hosts := shellword.Quote(strings.Join(r.Egress, ","))
			t.Row("    hermesctl -p " + r.Name + " config add egress.allow " + hosts)
		}
	}
	if dryRun {
		t.Row()
		t.Row("This was a dry run: nothing has changed.")
	}
}
