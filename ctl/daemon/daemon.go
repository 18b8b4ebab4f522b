// Package daemon shows the state of hermesd as a whole, and has it reload or drain.
// It runs as whoever runs hermesctl.
package daemon

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// Commands are the rows of status, ps, reload and drain.
var Commands = []cli.Command{
	{Words: "status", Run: status},
	{Words: "ps", Run: ps},
	{Words: "reload", Run: reload},
	{Words: "drain", Usage: "[--cancel] [--timeout time]", Run: drain},
}

func status(c *cli.Client, _ cli.Args) error {
	d, err := cli.Ask(c, toparent.Status{})
	if err != nil {
		return err
	}
	return cli.Show(c, d, func(t *cli.Table) {
		uptime := time.Since(d.Started).Round(time.Second)
		t.Row(fmt.Sprintf("hermesd %s is running: pid %d, up %v", d.Version, d.PID, uptime))
		t.Row(fmt.Sprintf("state directory %s, cgroup v%d, Landlock ABI %d", d.Root, d.Cgroup, d.Landlock))
		if d.Drain != nil {
			t.Row(describeDrain(*d.Drain))
		}
		if d.Metrics != nil {
			t.Row(d.Metrics.String())
		}
		if d.Error != "" {
			t.Row("the last reload was refused: " + d.Error)
		}
		t.Row()
		t.Profiles(d.Profiles)
	})
}

func ps(c *cli.Client, _ cli.Args) error {
	processes, err := cli.Ask(c, toparent.ListProcesses{})
	if err != nil {
		return err
	}
	return cli.Show(c, processes, func(t *cli.Table) {
		t.Row("PID", "UID", "PROFILE", "ROLE", "NAMESPACES", "CONFINEMENT")
		for _, p := range processes {
			t.Row(strconv.Itoa(p.PID), strconv.Itoa(p.UID), cmp.Or(p.Profile, "-"), p.Role,
				cli.Commas(p.Namespaces), cli.Commas(confinement(p)))
		}
	})
}

func confinement(p toparent.Process) (names []string) {
	if p.Seccomp {
		names = append(names, "seccomp")
	}
	if p.Landlock > 0 {
		names = append(names, "landlock")
	}
	if p.NoNewPrivs {
		names = append(names, "no_new_privs")
	}
	if !p.Capabilities {
		names = append(names, "no_caps")
	}
	return names
}

func reload(c *cli.Client, _ cli.Args) error {
	steps.Begin("reloading")
	checked, err := cli.Ask(c, tochild.Reload{})
	showFaults(c, checked.Warnings, checked.Errors)
	if len(checked.Errors) > 0 {
		return proto.Invalid.Errorf("files with errors were not applied; the other files are in force")
	}
	return err
}

// showFaults prints each as file:line: message, as a compiler would.
func showFaults(c *cli.Client, warnings, faults []string) {
	if !c.JSON {
		for _, line := range append(warnings, faults...) {
			cli.Inform(line)
		}
		return
	}
	for _, line := range warnings {
		cli.Complain(proto.Error{Text: line})
	}
	for _, line := range faults {
		cli.Fail(proto.Invalid.Errorf("%s", line))
	}
}
