// Package config reads and changes the settings of a profile, or the server-wide ones. It runs as whoever runs
// hermesctl.
package config

import (
	"cmp"
	"encoding/json"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto/tocontrol"
)

// Commands are the rows of config.
var Commands = []cli.Command{
	{Words: "config get", Usage: "[--root] key", Run: configGet},
	{Words: "config set", Usage: "[--root] key value", Run: configSet},
	{Words: "config add", Usage: "[--root] key value ...", Run: configAdd},
	{Words: "config remove", Usage: "[--root] key value ...", Run: configRemove},
	{Words: "config unset", Usage: "[--root] key", Run: configUnset},
	{Words: "config show", Usage: "[--root] [key]", Run: configShow},
}

func configSet(c *cli.Client, args cli.Args) error {
	if err := checkAssignment(c, args); err != nil {
		return err
	}
	value, err := localPresets(args.At(0), args.At(1))
	if err != nil {
		return err
	}
	changed, err := cli.Ask(c, tocontrol.SetKey{Profile: c.Scope(args), Key: args.At(0), Value: value})
	for _, line := range changed.Understood {
		cli.Inform(line)
	}
	return cli.Warn(changed, err)
}

func configUnset(c *cli.Client, args cli.Args) error {
	return cli.Warn(cli.Ask(c, tocontrol.UnsetKey{Profile: c.Scope(args), Key: args.At(0)}))
}

func configAdd(c *cli.Client, args cli.Args) error {
	if err := cmp.Or(checkAssignment(c, args), checkGlob(args.At(0), args.Operands[1:])); err != nil {
		return err
	}
	return editList(c, args, false)
}

func configRemove(c *cli.Client, args cli.Args) error { return editList(c, args, true) }

func editList(c *cli.Client, args cli.Args, remove bool) error {
	m := tocontrol.EditList{Profile: c.Scope(args), Key: args.At(0), Remove: remove}
	for _, value := range args.Operands[1:] {
		value, err := localPresets(m.Key, value)
		if err != nil {
			return err
		}
		m.Values = append(m.Values, value)
	}
	return cli.Warn(cli.Ask(c, m))
}

func configGet(c *cli.Client, args cli.Args) error {
	key := args.At(0)
	settings, err := cli.Ask(c, tocontrol.GetKeys{Profile: c.Scope(args), Key: key})
	if err != nil {
		return err
	}
	if settings[0].Key == key {
		return cli.Show(c, settings[0].Value, func(t *cli.Table) { t.Row(settings[0].Text) })
	}
	section := map[string]json.RawMessage{}
	for _, s := range settings {
		section[strings.TrimPrefix(s.Key, key+".")] = s.Value
	}
	return cli.Show(c, section, func(t *cli.Table) {
		for _, s := range settings {
			t.Row(strings.TrimPrefix(s.Key, key+".") + ": " + s.Text)
		}
	})
}

func configShow(c *cli.Client, args cli.Args) error {
	settings, err := cli.Ask(c, tocontrol.GetKeys{Profile: c.Scope(args), Key: args.At(0)})
	if err != nil {
		return err
	}
	return cli.Show(c, settings, func(t *cli.Table) {
		t.Row("KEY", "LAYER", "VALUE")
		for _, s := range settings {
			if s.Agent {
				s.Layer += " (unused)"
			}
			t.Row(s.Key, s.Layer, s.Text)
			for _, entry := range s.Entries {
				if entry.Removed {
					t.Row("", "  "+entry.Layer, "- "+entry.Text)
				} else {
					t.Row("", "  "+entry.Layer, "+ "+entry.Text)
				}
			}
		}
	})
}
