// Package agentinstall installs, lists and removes the agents that all profiles share. It runs as
// whoever runs hermesctl, and reads their npm's settings and their Node.
package agentinstall

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/tonpm"
)

// Commands are the rows of agent that are for administrators.
var Commands = []cli.Command{
	{Words: "agent install", Usage: "[-q] [--node path] [--version version] name", Run: install},
	{Words: "agent list", Run: list},
	{Words: "agent remove", Usage: "name", Run: remove},
}

func install(c *cli.Client, args cli.Args) error {
	name, version, pinned := strings.Cut(args.At(0), "@")
	minNode, err := cli.Ask(c, tocontrol.NodeForAgent{Name: cmp.Or(name, args.At(0))})
	if err != nil {
		return err
	}
	if pinned && (version == "" || args.Has("--version")) {
		return proto.Invalid.Errorf("give one version, either after @ or with --version")
	}
	m := tocontrol.InstallAgent{
		Name:     name,
		Version:  cmp.Or(version, args.Value("--version")),
		Profile:  c.Profile,
		CopyNode: args.Has("--node"),
	}
	who := findCaller()
	if m.CopyNode {
		m.CallersNode, err = who.namedNode(args.Value("--node"), minNode)
	} else {
		m.CallersNode = who.findNode(minNode)
	}
	if err != nil {
		return err
	}
	if m.Access, err = who.access(m.CallersNode); err != nil {
		return err
	}
	if m.CallersNode != "" {
		if m.Node, err = who.offerNode(m.CallersNode); err != nil {
			return err
		}
	}
	if m.Progress, err = steps.Reporter(); err != nil {
		return err
	}
	steps.Begin("installing " + name)
	agent, err := cli.Ask(c, m)
	if err != nil {
		return err
	}
	if agent.Node.Version == "" {
		cli.Complain(proto.Error{
			Text: fmt.Sprintf("warning: %s runs only in profiles that have Node %d or later on their own PATH",
				name, minNode),
			Hint: "for all profiles, install it in /usr/local, or install the agent again with --node PATH",
		})
	}
	return cli.Show(c, agent, func(t *cli.Table) {
		t.Row(fmt.Sprintf("installed %s: %s, from %s", name, packagesText(agent.Packages), agent.Registry))
		if agent.Node.Copied {
			t.Row("copied " + agent.Node.From + ", for this agent alone")
		}
		t.Row("to use it: hermesctl -p PROFILE config set agent.preset " + name)
	})
}

func list(c *cli.Client, _ cli.Args) error {
	agents, err := cli.Ask(c, tohelper.ListAgents{})
	if err != nil {
		return err
	}
	return cli.Show(c, agents, func(t *cli.Table) {
		t.Row("AGENT", "NODE", "SIZE", "INSTALLED", "PACKAGES")
		for _, a := range agents {
			node := cmp.Or(a.Node.Version, "-")
			if a.Node.Copied {
				node += " (its own)"
			}
			t.Row(a.Name, node, steps.Size(a.Size), a.Installed.Format(time.RFC3339), packagesText(a.Packages))
		}
	})
}

func packagesText(packages []tonpm.Package) string {
	var words []string
	for _, p := range packages {
		words = append(words, p.Name+"@"+p.Version)
	}
	return strings.Join(words, " ")
}

func remove(c *cli.Client, args cli.Args) error {
	_, err := cli.Ask(c, tohelper.RemoveAgent{Name: args.At(0)})
	return err
}
