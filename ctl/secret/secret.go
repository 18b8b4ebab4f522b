// Package secret stores, lists and deletes credentials, and masks them in a stream. It runs as whoever runs
// hermesctl, and never gets a stored value back.
package secret

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
)

// Commands are the rows of secret.
var Commands = []cli.Command{
	{Words: "secret set", Usage: "[--root] [--host host] name", Run: secretSet},
	{Words: "secret bind", Usage: "[--root] name [host ...]", Run: secretBind},
	{Words: "secret list", Usage: "[--root] [--refresh]", Run: secretList},
	{Words: "secret delete", Usage: "[--root] name", Run: secretDelete},
	{Words: "secret load", Usage: "[--root] file", Run: secretLoad},
}

func secretDelete(c *cli.Client, args cli.Args) error {
	return cli.Warn(cli.Ask(c, tocontrol.DeleteSecret{Profile: c.Scope(args), Name: args.At(0)}))
}

func secretBind(c *cli.Client, args cli.Args) error {
	m := tocontrol.BindSecret{Profile: c.Scope(args), Name: args.At(0), Hosts: args.Operands[1:]}
	return cli.Warn(cli.Ask(c, m))
}

func secretSet(c *cli.Client, args cli.Args) error {
	var value []byte
	var err error
	if term.IsTerminal(0) {
		fmt.Fprint(os.Stderr, "Value: ")
		value, err = term.ReadPassword(0)
		fmt.Fprintln(os.Stderr)
	} else {
		value, err = io.ReadAll(io.LimitReader(os.Stdin, tosecretd.MaxEncodedSecret))
	}
	if err != nil {
		return err
	}
	m := tocontrol.SetSecret{Profile: c.Scope(args), Name: args.At(0), Value: value, Hosts: args.Values("--host")}
	return cli.Warn(cli.Ask(c, m))
}

func secretLoad(c *cli.Client, args cli.Args) (err error) {
	f := os.Stdin
	if args.At(0) != "-" {
		if f, err = os.Open(args.At(0)); err != nil {
			return err
		}
	}
	data, err := io.ReadAll(io.LimitReader(f, 2<<20)) // past control's limit, which control names
	if err != nil {
		return err
	}
	return cli.Warn(cli.Ask(c, tocontrol.LoadSecrets{Profile: c.Scope(args), Name: f.Name(), Data: data}))
}

func secretList(c *cli.Client, args cli.Args) error {
	secrets, err := cli.Ask(c, tocontrol.ListSecrets{Profile: c.Scope(args), Refresh: args.Has("--refresh")})
	if err != nil {
		return err
	}
	err = cli.Show(c, secrets, func(t *cli.Table) {
		var rights string
		if c.IsTenant() {
			rights = "YOU MAY"
		}
		t.Row("NAME", "SOURCE", "SANDBOX", "HOSTS", "KIND", rights)
		for _, s := range secrets {
			t.Row(cmp.Or(s.Name, "-"), "from "+s.From, s.Sandbox, cli.Commas(s.Hosts), string(s.Kind), s.TenantMay)
		}
	})
	for _, s := range secrets {
		for _, text := range append(s.Warnings, s.Error) {
			if text != "" && !c.JSON {
				cli.Complain(proto.Error{Text: text})
			}
		}
	}
	return err
}
