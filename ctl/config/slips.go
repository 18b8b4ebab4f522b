package config

import (
	"os"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
)

// takesPatterns reports whether a key is a list of hosts or of commands, whose entries may have a star.
func takesPatterns(key string) bool {
	last := key[strings.LastIndex(key, ".")+1:]
	return slices.Contains([]string{"allow", "deny", "tunnel", "proxy_bypass", "hosts", "command_allowlist"}, last)
}

// checkGlob refuses values that the shell seems to have made from a star.
func checkGlob(key string, values []string) error {
	if !takesPatterns(key) {
		return nil
	}
	files := slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		_, err := os.Lstat(value)
		return err != nil || strings.Contains(value, "/")
	})
	if len(files) < 2 {
		return nil
	}
	return proto.Invalid.Hinted("quote the star, as '*'; if these names are meant, add them one at a time",
		"%d of the values are files in this directory, such as %q: the shell seems to have expanded a *",
		len(files), files[0])
}

// checkAssignment refuses terminal.env NAME=VALUE, and gives the command that was meant.
func checkAssignment(c *cli.Client, args cli.Args) error {
	name, value, ok := strings.Cut(args.At(1), "=")
	if args.At(0) != "terminal.env" || !ok || dotenv.CheckName(name) != nil {
		return nil
	}
	if value == "" || dotenv.Sensitive(name, value) || strings.ContainsAny(value, " \t\n'\"\\$`~*?[]{}()<>|&;#!") {
		value = "VALUE"
	}
	command := "hermesctl config set"
	if args.Has("--root") {
		command += " --root"
	} else if c.ProfileNamed {
		command = "hermesctl -p " + c.Profile + " config set"
	}
	return proto.Invalid.Hinted(command+" terminal.env."+name+" "+value, "each variable is a key of its own")
}
