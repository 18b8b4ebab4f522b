// Package restored shows what a restore or an undo has done. It runs as whoever runs hermesctl.
package restored

import (
	"errors"
	"fmt"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
)

// Show prints the outcome. It returns an error if something was not put back.
func Show(c *cli.Client, done tocheckpoint.Restored) error {
	err := cli.Show(c, done, func(t *cli.Table) {
		if done.Session != "" {
			t.Row(fmt.Sprintf("Undid a turn of session %s: %s", done.Session, done.Changes))
		} else {
			t.Row(fmt.Sprintf("Restored checkpoint %s: %s", done.Checkpoint, done.Changes))
		}
		if done.Kept != "" {
			t.Row(done.KeptLine())
		}
		if done.Saved != "" {
			t.Row(fmt.Sprintf("To go back: hermesctl -p %s checkpoint restore %s", c.Profile, done.Saved))
		}
	})
	if err == nil && done.Incomplete != "" {
		return fmt.Errorf("%s: %s", c.Profile, done.Incomplete)
	}
	return err
}

// Aim names the profile in the commands that the hint of an error about its checkpoints gives.
func Aim(profile string, err error) error {
	if hinted, ok := errors.AsType[*proto.Error](err); ok {
		hinted.Hint = hint.Aim(profile, hinted.Hint)
	}
	return err
}
