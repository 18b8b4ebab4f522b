// Package docker stands in for Docker's client, as far as Hermes Agent uses it: see hermes-docker(8). It runs as
// whoever runs hermesctl.
package docker

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
)

// Commands is the row of docker, which has a table of its own.
var Commands = []cli.Command{
	{Words: "docker", Usage: "[--] command ...", Run: docker},
}

// programName is the name under which hermesctl is hermesctl docker.
const programName = "hermes-docker"

const (
	streamOptions = "[-i] [--interactive] [-t] [--tty] [-e var] [--env var] [-w dir] [--workdir dir] "
	runOptions    = streamOptions +
		"[-d] [--detach] [--rm] [--init] [--name name] [-l label] [--label label] " +
		"[-u user] [--user user] [--cap-add name] [--cap-drop name] [--security-opt option] " +
		"[--network name] [--net name] [-v volume] [--volume volume] [--tmpfs dir] " +
		"[--cpus number] [-m size] [--memory size] [--pids-limit number] [--shm-size size] [--storage-opt option] " +
		refusedOptions
	// These are only ever refused. They go to the worker so that the refusal is recorded.
	refusedOptions = "[--privileged] [--device path] [--gpus list] [--mount mount] " +
		"[--pid mode] [--ipc mode] [--userns mode] [-p port] [--publish port] "
	formatOptions = "[-f format] [--format format] "
)

var verbs = []cli.Command{
	{Words: "version", Usage: formatOptions, Run: dockerInfo},
	{Words: "info", Usage: formatOptions, Run: dockerInfo},
	{Words: "image inspect", Usage: formatOptions + "image", Run: dockerImage},
	{
		Words: "ps",
		Usage: "[-a] [--all] [-q] [--quiet] [--no-trunc] [-f filter] [--filter filter] [--format format]",
		Run:   dockerList,
	},
	{Words: "inspect", Usage: formatOptions + "container ...", Run: dockerInspect},
	{Words: "create", Usage: runOptions + "[--] image [command ...]", Run: dockerCreate, Failure: proto.StatusFailed},
	{Words: "run", Usage: runOptions + "[--] image command ...", Run: dockerRun, Failure: proto.StatusFailed},
	{Words: "exec", Usage: streamOptions + "[--] container command ...", Run: dockerExec, Failure: proto.StatusFailed},
	{Words: "start", Usage: "container ...", Run: dockerChange("start")},
	{
		Words: "stop",
		Usage: "[-t seconds] [--time seconds] [--timeout seconds] container ...",
		Run:   dockerChange("stop"),
	},
	{Words: "rm", Usage: "[-f] [--force] container ...", Run: dockerChange("rm")},
}

// CommandLine gives our arguments as hermesctl's, under whichever name we were started.
func CommandLine() []string {
	if filepath.Base(os.Args[0]) == programName {
		return append([]string{"docker", "--"}, os.Args[1:]...)
	}
	return os.Args[1:]
}

// docker answers one call of Docker's client, with its exit status.
func docker(c *cli.Client, outer cli.Args) error {
	cli.PrintsBytes()
	for _, cmd := range verbs {
		words := strings.Fields(cmd.Words)
		if len(outer.Operands) < len(words) || !slices.Equal(outer.Operands[:len(words)], words) {
			continue
		}
		c.Failure = cmp.Or(cmd.Failure, c.Failure)
		args, err := cli.ParseArgs(cmd.Usage, outer.Operands[len(words):])
		if err != nil {
			c.Failure = proto.StatusFailed
			return proto.Usage.Hinted("man "+programName, "docker %s is refused: %v", cmd.Words, err)
		}
		return cmd.Run(c, args)
	}
	var known []string
	for _, cmd := range verbs {
		known = append(known, cmd.Words)
	}
	return proto.Usage.Hinted("man "+programName,
		"%.40q is not one of %s's commands: %s", outer.At(0), programName, strings.Join(known, ", "))
}
