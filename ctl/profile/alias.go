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
	"hermesd/ctl/cli/pod"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// aliasHead marks a script as ours to replace or remove.
const aliasHead = "#!/bin/sh\n# hermesctl profile alias, format 1\n"

const aliasUsage = "[--dir directory] [--name alias] [--remove] [--print] [--admin] [--ssh destination] [--sudo] " +
	"[--kubectl pod] [--context context] [--namespace namespace] [--container container] [name]"

// profileAlias writes a script that runs hermesctl, here or on another machine. It gives no rights, so a
// tenant may make one.
func profileAlias(c *cli.Client, args cli.Args) error {
	profile, name, err := aliasNames(c, args)
	if err := cmp.Or(err, checkRoute(args)); err != nil {
		return err
	}
	text, err := aliasScript(args, c.Rundir, profile)
	if err != nil {
		return err
	}
	if args.Has("--print") {
		cli.PrintsBytes()
		_, err := fmt.Fprint(cli.Stdout, text)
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
	if profile != "" && !isRemote(args) {
		if err := checkExists(c, profile); err != nil {
			return err
		}
	}
	if err := checkNotOnPath(name); err != nil {
		return err
	}
	if err := writeAlias(dir, name, text); err != nil {
		return err
	}
	return cli.Show(c, script, func(t *cli.Table) { t.Row(script) })
}

// aliasNames returns the alias's profile, which is none with --admin, and its own name.
func aliasNames(c *cli.Client, args cli.Args) (profile, name string, err error) {
	if !args.Has("--admin") {
		profile = named(c, args)
		name = cmp.Or(args.Value("--name"), profile)
		return profile, name, cmp.Or(proto.CheckName(profile), proto.CheckName(name))
	}
	if len(args.Operands) > 0 {
		return "", "", proto.Invalid.Errorf("an alias with --admin is for no one profile; give its name with --name")
	}
	if args.Has("--print") {
		return "", "", nil
	}
	pod := args.Value("--kubectl")
	name = cmp.Or(args.Value("--name"), pod[strings.LastIndex(pod, "/")+1:], args.Value("--ssh"))
	if !args.Has("--name") && proto.CheckName(name) != nil {
		return "", "", proto.Invalid.Errorf("the alias needs a name; give it one with --name")
	}
	return "", name, proto.CheckName(name)
}

func checkExists(c *cli.Client, profile string) error {
	if _, err := os.Lstat(c.Rundir + "/profiles/" + profile + ".sock"); errors.Is(err, fs.ErrNotExist) {
		if _, err := cli.Ask(c, tocontrol.ShowProfile{Profile: profile}); err != nil {
			return cmp.Or(cli.IgnorePermission(err), proto.NoProfile(profile))
		}
	}
	return nil
}

func checkNotOnPath(name string) error {
	for _, other := range filepath.SplitList(os.Getenv("PATH")) {
		other = filepath.Join(other, name)
		if info, err := os.Stat(other); err == nil && info.Mode().IsRegular() && !isAlias(other, info) {
			return proto.Exists.Hinted("--name gives the alias another name",
				"the alias would be confused with %s", other)
		}
	}
	return nil
}

func isAlias(name string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() || info.Size() > 64<<10 {
		return false
	}
	text, _ := os.ReadFile(name)
	return strings.HasPrefix(string(text), aliasHead)
}

func writeAlias(dir, name, text string) error {
	if err := pod.CheckLasting(filepath.Join(dir, name), "profile alias --print ... > "+name); err != nil {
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
	return privsep.WriteFile(root, name, []byte(text), 0o755)
}
