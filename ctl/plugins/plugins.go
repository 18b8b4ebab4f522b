// Package plugins installs plugins, takes consent for what they ask, and checks MCP servers. It runs as whoever
// runs hermesctl.
package plugins

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/origin"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tomcp"
	"hermesd/privsep/proto/toworker"
)

// Commands are the rows of plugins and mcp.
var Commands = []cli.Command{
	{Words: "plugins install", Usage: "[-y] [--yes] [--force] " + origin.Options + " source", Run: pluginsInstall},
	{
		Words: "plugins consent",
		Usage: "[-y] [--yes] [--grant item] [--none] [--revoke] [--hash hash] name",
		Run:   pluginsConsent,
	},
	{Words: "plugins list", Run: pluginsList},
	{Words: "plugins remove", Usage: "name", Run: pluginsRemove},
	{Words: "plugins uninstall", Usage: "name", Run: pluginsRemove},
	{Words: "mcp check", Usage: "[--connect] [name]", Run: mcpCheck},
}

func pluginsInstall(c *cli.Client, args cli.Args) (err error) {
	if _, err := os.Stat(args.At(0)); err == nil && filepath.Base(args.At(0)) == tocontrol.PluginManifest {
		args.Operands[0] = filepath.Dir(args.At(0))
	}
	m := tocontrol.InstallPlugin{Profile: c.Profile, Force: args.Has("--force")}
	if m.Origin, err = origin.Of(args, tomcp.MaxPlugin); err != nil {
		return err
	}
	steps.Begin("fetching and checking the plugin")
	p, err := cli.Ask(c, m)
	if err == nil && p.State == tocontrol.PluginNeedsConsent && args.Has("-y", "--yes") {
		p, err = cli.Ask(c, tocontrol.ConsentToPlugin{Profile: c.Profile, Name: p.Name, Hash: p.Hash, Grant: asksOf(p)})
	}
	if err != nil {
		return err
	}
	err = showPlugin(c, p)
	if p.State == tocontrol.PluginNeedsConsent {
		cli.Complain(proto.Error{
			Text: p.Name + " is installed, and does not run until it has consent",
			Hint: "hermesctl -p " + c.Profile + " plugins consent " + p.Name,
		})
	}
	return err
}

func asksOf(p tocontrol.Plugin) (ids []string) {
	for _, a := range p.Asks {
		ids = append(ids, a.ID)
	}
	return ids
}

func showPlugin(c *cli.Client, p tocontrol.Plugin) error {
	return cli.Show(c, p, func(t *cli.Table) {
		t.Row(strings.TrimSuffix(strings.TrimSpace(p.Name+" "+p.Version)+": "+p.State+": "+p.Reason, ": "))
		if len(p.Asks) > 0 {
			t.Row("ASKS FOR", "GRANTED", "WHICH LETS IT")
		}
		for _, a := range p.Asks {
			granted := "no"
			if a.Granted {
				granted = "yes"
			}
			t.Row(a.ID, granted, a.Meaning)
		}
	})
}

// pluginsConsent sends the hash of what it has shown, so that a plugin that is replaced meanwhile gets nothing.
func pluginsConsent(c *cli.Client, args cli.Args) error {
	m := tocontrol.ConsentToPlugin{
		Profile: c.Profile,
		Name:    cmp.Or(strings.ToLower(args.At(0)), "-"),
		Revoke:  args.Has("--revoke"),
	}
	some := args.Has("--grant") || args.Has("--none")
	if m.Revoke && some || args.Has("--grant") && args.Has("--none") {
		return proto.Invalid.Errorf("give only one of --grant, --none and --revoke")
	}
	list, err := cli.Ask(c, tocontrol.ListPlugins{Profile: c.Profile, Name: m.Name})
	if err != nil {
		return err
	}
	p := list[0]
	m.Hash = p.Hash
	if args.Has("--hash") {
		m.Hash = strings.ToLower(strings.TrimSpace(args.Value("--hash")))
	}
	switch {
	case some || m.Revoke:
		for _, items := range args.Values("--grant") {
			for item := range strings.SplitSeq(items, ",") {
				m.Grant = append(m.Grant, strings.TrimSpace(item))
			}
		}
	case args.Has("-y", "--yes"):
		m.Grant = asksOf(p)
	default:
		if m.Grant, err = askConsent(c, p); err != nil {
			return err
		}
	}
	if p, err = cli.Ask(c, m); err != nil {
		return err
	}
	return showPlugin(c, p)
}

func askConsent(c *cli.Client, p tocontrol.Plugin) (grant []string, err error) {
	if err := showPlugin(c, p); err != nil {
		return nil, err
	}
	if !cli.IsTerminal() || c.JSON {
		return nil, proto.Invalid.Hinted("give --yes for all of it, or --grant for each item",
			"nothing has changed, as there is no terminal to ask on")
	}
	lines := bufio.NewReader(os.Stdin)
	answer := func(question string) string {
		fmt.Fprint(os.Stderr, question)
		line, _ := lines.ReadString('\n') // the end of input is no
		return strings.ToLower(strings.TrimSpace(line))
	}
	switch answer("Grant it? [y]es, [s]ome or [N]o: ") {
	case "y", "yes":
		return asksOf(p), nil
	case "s", "some":
		for _, id := range asksOf(p) {
			if strings.HasPrefix(answer(proto.Printable(id)+"? [y/N]: "), "y") {
				grant = append(grant, id)
			}
		}
		return grant, nil
	}
	return nil, proto.Cancelled.Errorf("nothing has changed")
}

func pluginsList(c *cli.Client, _ cli.Args) error {
	list, err := cli.Ask(c, tocontrol.ListPlugins{Profile: c.Profile})
	if err != nil {
		return err
	}
	return cli.Show(c, list, func(t *cli.Table) {
		t.Row("NAME", "VERSION", "STATE", "GRANTED", "SOURCE")
		for _, p := range list {
			granted := slices.DeleteFunc(slices.Clone(p.Asks), func(a tocontrol.PluginAsk) bool { return !a.Granted })
			share := fmt.Sprint(len(granted), " of ", len(p.Asks))
			t.Row(p.Name, cmp.Or(p.Version, "-"), p.State, share, p.Source, p.Reason)
		}
	})
}

func pluginsRemove(c *cli.Client, args cli.Args) error {
	_, err := cli.Ask(c, tocontrol.RemovePlugin{Profile: c.Profile, Name: strings.ToLower(args.At(0))})
	return err
}

func mcpCheck(c *cli.Client, args cli.Args) error {
	steps.Begin("checking MCP servers")
	checks, err := cli.Ask(c, toworker.CheckMCP{Profile: c.Profile, Name: args.At(0), Connect: args.Has("--connect")})
	if err != nil {
		return err
	}
	err = cli.Show(c, checks, func(t *cli.Table) {
		t.Row("NAME", "STATE", "DETAIL")
		for _, check := range checks {
			if check.Tools != nil {
				check.Reason = strings.TrimSuffix(fmt.Sprint(len(check.Tools), " tools; ", check.Reason), "; ")
			}
			t.Row(check.Name, check.State, check.Reason)
		}
	})
	unusable := func(check toworker.MCPCheck) bool {
		return check.State == toworker.MCPRefused || check.State == toworker.MCPFailed
	}
	if err == nil && slices.ContainsFunc(checks, unusable) {
		return cli.ExitStatus(1)
	}
	return err
}
