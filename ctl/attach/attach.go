// Package attach lists a profile's turns, shells and detached commands, and takes one up again. It runs as
// whoever runs hermesctl.
package attach

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/watch"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// Commands is the row of attach.
var Commands = []cli.Command{{Words: "attach", Usage: "[id]", Run: attach, Failure: proto.StatusFailed, Brief: true}}

func attach(c *cli.Client, args cli.Args) error {
	if len(args.Operands) == 0 {
		return list(c)
	}
	id, err := strconv.Atoi(strings.TrimSpace(args.At(0)))
	if err != nil {
		return wrongID(c, args.At(0))
	}
	// Only by way of control does root have a say over the work of others.
	c.ViaControl = c.Connect() == nil
	worker, err := c.Attach()
	if err != nil {
		return err
	}
	work, err := cli.Call(worker, toworker.WatchWork{ID: id})
	if err != nil && proto.ErrorFrom(err).Status == proto.StatusNotFound {
		return wrongID(c, args.At(0))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.Profile, err)
	}
	signals := watch.Signals()
	if work.State != toworker.WorkEnded && cli.IsTerminal() && !c.JSON {
		cli.Complain(proto.Error{Text: fmt.Sprintf("%s: attached to %s %d; %s", c.Profile, work.Kind, id, keys(work))})
	}
	return watch.New(c, worker, work).Follow(signals)
}

func keys(work toworker.Watching) string {
	switch {
	case !work.Terminal:
		return "Ctrl-C leaves it running"
	case !work.Controls:
		return "only " + by(work.WorkInfo) + " or an administrator can type; Ctrl-C leaves it running"
	}
	return `Ctrl-\ leaves it running`
}

// wrongID shows what there is instead.
func wrongID(c *cli.Client, word string) error {
	if !c.JSON {
		if err := list(c); err != nil {
			return err
		}
	}
	hint := "hermesctl -p " + c.Profile + " attach"
	return proto.NotFound.Hinted(hint, "%s: there is nothing to attach to with the id %.40q", c.Profile, word)
}

func list(c *cli.Client) error {
	all, err := cli.AskWorker(c, toworker.ListWork{})
	if err != nil {
		return err
	}
	return cli.Show(c, all, func(t *cli.Table) {
		t.Row("ID", "KIND", "STATE", "BEGAN", "BY", "WATCHERS", "TITLE")
		for _, work := range all {
			state := work.State
			if state == toworker.WorkEnded && work.Status != nil {
				state = fmt.Sprint("exit ", *work.Status)
			}
			began := work.Began.Local().Format(time.DateTime)
			t.Row(strconv.Itoa(work.ID), work.Kind, state, began, by(work), strconv.Itoa(work.Watchers), work.Title)
		}
	})
}

func by(work toworker.WorkInfo) string {
	if work.By == "" && work.UID != nil {
		return "uid " + strconv.Itoa(*work.UID)
	}
	return cmp.Or(work.By, "-")
}
