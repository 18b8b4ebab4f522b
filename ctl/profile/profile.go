// Package profile makes, shows, stops, deletes, exports and restores profiles. It runs as whoever runs hermesctl.
package profile

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// Commands are the rows of profile.
var Commands = []cli.Command{
	{Words: "profile create", Usage: "[--clone from] [--checkpoint checkpoint] name", Run: profileCreate},
	{Words: "profile list", Run: profileList},
	{Words: "profile show", Usage: "[name]", Run: profileShow},
	{Words: "profile stop", Usage: "[name]", Run: profileStop},
	{Words: "profile delete", Usage: "[-y] [--yes] [--purge] name", Run: profileDelete},
	{Words: "profile trash", Run: profileTrash},
	{Words: "profile undelete", Usage: "name [new-name]", Run: profileUndelete},
	{Words: "profile alias", Usage: aliasUsage, Run: profileAlias},
	{Words: "profile export", Usage: "[--force] [-o file] [name]", Run: profileExport},
	{Words: "profile restore", Usage: "[--trust] [--max-size size] file [name]", Run: profileRestore},
}

func profileCreate(c *cli.Client, args cli.Args) error {
	m := tocontrol.CreateProfile{Profile: strings.ToLower(args.At(0)), Clone: strings.ToLower(args.Value("--clone"))}
	if args.Has("--clone") && m.Clone == "" {
		return proto.CheckName("")
	}
	m.Checkpoint = args.Value("--checkpoint")
	if args.Has("--checkpoint") && (m.Clone == "" || m.Checkpoint == "") {
		return proto.Invalid.Errorf("--checkpoint names a checkpoint of the profile that --clone does")
	}
	if m.Clone != "" {
		steps.Begin("cloning " + m.Clone)
	}
	return cli.Warn(cli.Ask(c, m))
}

func profileList(c *cli.Client, _ cli.Args) error {
	d, err := cli.Ask(c, toparent.Status{})
	if err != nil {
		return err
	}
	return cli.Show(c, d.Profiles, func(t *cli.Table) { t.Profiles(d.Profiles) })
}

func profileStop(c *cli.Client, args cli.Args) error {
	if c.IsTenant() {
		return c.StopOwn(named(c, args))
	}
	_, err := cli.Ask(c, toparent.Stop{Profile: named(c, args)})
	return err
}

// named returns the profile that the first operand names, or else the one that -p does.
// An empty operand, as from an unset shell variable, names none.
func named(c *cli.Client, args cli.Args) string {
	if len(args.Operands) == 0 {
		return c.Profile
	}
	return strings.ToLower(args.At(0))
}

func profileShow(c *cli.Client, args cli.Args) error {
	wakes := c.IsTenant() && !c.IsRunning(named(c, args)) // only the worker can answer a tenant
	p, err := cli.Ask(c, tocontrol.ShowProfile{Profile: named(c, args)})
	if err != nil {
		return err
	}
	if wakes && !c.JSON {
		p.State += " (it was stopped, and has started to answer you)"
	}
	return cli.Show(c, p, func(t *cli.Table) {
		t.Row("profile", p.Name)
		t.Row("state", p.State)
		if p.Error != "" {
			t.Row("error", hint.Aim(p.Name, p.Error))
		}
		t.Row("restarts", strconv.Itoa(p.Restarts))
		if p.Path != "" {
			t.Row("path", p.Path)
		}
		t.Row("socket", c.Rundir+"/profiles/"+p.Name+".sock")
		t.Row("uids", fmt.Sprintf("%d-%d", p.UID, p.UID+p.UIDs-1))
		t.Row("secrets", cli.Commas(p.Secrets))
		for _, s := range p.Set {
			t.Row(s.Key, cmp.Or(s.Text, `""`))
		}
	})
}
