package backup

import (
	"golang.org/x/term"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/spool"
	"hermesd/privsep/lib/tarcopy"
	"hermesd/privsep/proto"
)

// backupToOutput writes a new backup's directory to standard output, as a tar archive.
func backupToOutput(c *cli.Client, args cli.Args) error {
	if term.IsTerminal(1) {
		return proto.Invalid.Errorf("a backup is not written to a terminal; redirect it to a file, or name a directory")
	}
	if c.JSON {
		return proto.Invalid.Errorf("standard output cannot take both the backup and the report of -j; leave out -j")
	}
	return spool.Dir(func(dir string) error {
		done, err := update(c, args, dir)
		if err != nil {
			return err
		}
		if err := tarcopy.Pack(cli.Stdout, dir, func(string) {}); err != nil {
			return err
		}
		return show(c, done, true)
	})
}
