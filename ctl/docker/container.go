package docker

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/relay"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// useLabel takes the profile from Hermes Agent's label, unless the caller has named one.
func useLabel(c *cli.Client, labels []string, prefix string) {
	for _, label := range labels {
		if name, ok := strings.CutPrefix(label, prefix+"hermes-profile="); ok && !c.ProfileNamed {
			c.Profile = strings.ToLower(name)
		}
	}
}

// containerID puts the profile in an id, since no call but run and ps has a label.
func containerID(c *cli.Client, id string) string { return id + "@" + c.Profile }

// resolveContainer takes the profile from an id, and returns what the worker knows the container by.
func resolveContainer(c *cli.Client, name string) string {
	id, profile, ok := strings.Cut(name, "@")
	if !ok || id == "" || c.ProfileNamed && profile != c.Profile {
		return cmp.Or(name, `""`)
	}
	c.Profile = profile
	return id
}

// environment gives the variables of -e. One with no value has ours, if we have it.
func environment(args cli.Args) (env []string) {
	for _, variable := range args.Values("-e", "--env") {
		if strings.Contains(variable, "=") {
			env = append(env, variable)
		} else if value, ok := os.LookupEnv(variable); ok {
			env = append(env, variable+"="+value)
		}
	}
	return env
}

func workdir(args cli.Args) string { return args.Value("-w", "--workdir") }

// hostDirs are where Hermes Agent may take itself to be working, the likeliest first.
// We have its directory and its environment.
func hostDirs(args cli.Args) []string {
	cwd, _ := unix.Getwd()
	return slices.DeleteFunc([]string{os.Getenv("TERMINAL_CWD"), cwd, workdir(args)}, func(dir string) bool {
		info, err := os.Stat(dir)
		return err != nil || !info.IsDir()
	})
}

// describeContainer also chooses the profile. A container that is detached runs nothing by itself.
func describeContainer(c *cli.Client, args cli.Args, detached bool) (toworker.CreateContainer, error) {
	idle := []string{"", "sleep infinity", "tail -f /dev/null"}
	if detached && !slices.Contains(idle, strings.Join(args.Operands[1:], " ")) {
		return toworker.CreateContainer{}, errors.New(
			"a detached container's command is refused unless it is sleep infinity; use exec for others")
	}
	useLabel(c, args.Values("-l", "--label"), "")
	req := toworker.CreateContainer{Env: environment(args), Image: args.At(0), HostDirs: hostDirs(args)}
	for _, option := range args.Options {
		if option.Name != "-e" && option.Name != "--env" {
			req.Flags = append(req.Flags, [2]string{option.Name, option.Value})
		}
	}
	return req, nil
}

func dockerCreate(c *cli.Client, args cli.Args) error {
	req, err := describeContainer(c, args, true)
	if err != nil {
		return err
	}
	made, err := cli.AskWorker(c, req)
	if err != nil {
		return err
	}
	fmt.Println(containerID(c, made.ID))
	return nil
}

// dockerRun keeps one connection open, by which the worker stops the container if we are killed.
func dockerRun(c *cli.Client, args cli.Args) error {
	detached := args.Has("-d", "--detach")
	req, err := describeContainer(c, args, detached)
	if err != nil {
		return err
	}
	s, err := c.Attach()
	if err != nil {
		return err
	}
	defer s.Close()
	made, err := cli.Call(s, req)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Profile, err)
	}
	if _, err := cli.Call(s, toworker.ChangeContainer{Container: made.ID, Verb: "start"}); err != nil {
		_, _ = cli.Call(s, toworker.ChangeContainer{Container: made.ID, Verb: "rm"}) // with --rm it is gone already
		return fmt.Errorf("%s: %w", c.Profile, err)
	}
	if detached {
		fmt.Println(containerID(c, made.ID))
		return nil
	}
	err = containerExec(c, made.ID, args, nil)
	_, stopErr := cli.Call(s, toworker.ChangeContainer{Container: made.ID, Verb: "stop"})
	return cmp.Or(err, stopErr)
}

func dockerExec(c *cli.Client, args cli.Args) error {
	return containerExec(c, resolveContainer(c, args.At(0)), args, environment(args))
}

func containerExec(c *cli.Client, id string, args cli.Args, env []string) error {
	req := toworker.ContainerExec{
		Container: id,
		Exec:      relay.Exec(args.Operands[1:], args.Has("-t", "--tty")),
		Env:       env,
		HostDirs:  hostDirs(args),
	}
	req.Exec.Dir = []byte(workdir(args))
	return relay.RunWith(c, announcer{c}, req, func(worker *cli.Worker, s toinit.Streams) func(*toclient.Exit) error {
		if s.Pty != nil || args.Has("-i", "--interactive") {
			return relay.All(worker, s)
		}
		s.Stdin.Close()
		return relay.FollowOutput(worker, s)
	})
}

func dockerChange(verb string) func(*cli.Client, cli.Args) error {
	return func(c *cli.Client, args cli.Args) error {
		return eachContainer(c, args, func(name, id string) error {
			req := toworker.ChangeContainer{Container: id, Verb: verb, Force: args.Has("-f", "--force")}
			_, err := cli.AskWorker(c, req)
			if err == nil {
				fmt.Println(name)
			}
			return err
		})
	}
}

// eachContainer goes on after a failure, as Docker does.
func eachContainer(c *cli.Client, args cli.Args, do func(name, id string) error) (status error) {
	profile := c.Profile
	for _, name := range args.Operands {
		c.Profile = profile
		if err := do(name, resolveContainer(c, name)); err != nil {
			cli.Fail(err)
			status = cli.ExitStatus(1)
		}
	}
	return status
}
