package profile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// aliasHead marks a script as ours to replace or remove.
const aliasHead = "#!/bin/sh\n# hermesctl profile alias, format 1\n"

// profileAlias writes a script that runs hermesctl -p. It gives no rights, so a tenant may make one.
func profileAlias(c *cli.Client, args cli.Args) error {
	profile := named(c, args)
	name := cmp.Or(args.Value("--name"), profile)
	if err := cmp.Or(proto.CheckName(profile), proto.CheckName(name)); err != nil {
		return err
	}
	dir := args.Value("--dir")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		dir = filepath.Join(home, ".local/bin")
	}
	script := filepath.Join(dir, name)
	info, err := os.Lstat(script)
	if err == nil && !isAlias(script, info) {
		return proto.Exists.Hinted("--name gives the alias another name", "%s exists, and is not an alias", script)
	}
	if args.Has("--remove") {
		return os.Remove(script)
	}
	if _, err := os.Lstat(c.Rundir + "/profiles/" + profile + ".sock"); errors.Is(err, fs.ErrNotExist) {
		if _, err := cli.Ask(c, tocontrol.ShowProfile{Profile: profile}); err != nil {
			return cmp.Or(cli.IgnorePermission(err), proto.NoProfile(profile))
		}
	}
	for _, other := range filepath.SplitList(os.Getenv("PATH")) {
		other = filepath.Join(other, name)
		if info, err := os.Stat(other); err == nil && info.Mode().IsRegular() && !isAlias(other, info) {
			return proto.Exists.Hinted("--name gives the alias another name",
				"the alias would be confused with %s", other)
		}
	}
	if err := writeAlias(dir, name, profile, c.Rundir); err != nil {
		return err
	}
	return cli.Show(c, script, func(t *cli.Table) { t.Row(script) })
}

func isAlias(name string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() || info.Size() > 64<<10 {
		return false
	}
	text, _ := os.ReadFile(name)
	return strings.HasPrefix(string(text), aliasHead)
}

func writeAlias(dir, name, profile, rundir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	rundir, err = filepath.Abs(rundir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	line := fmt.Sprintf("exec %s -s %s -p %s \"$@\"\n", shellword.Quote(self), shellword.Quote(rundir), profile)
	return privsep.WriteFile(root, name, []byte(aliasHead+line), 0o755)
}
