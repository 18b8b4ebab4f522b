package profile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/proto"
)

// A remote command gets a terminal only if all three streams are one, since a terminal
// merges its output with its errors, and changes the bytes that pass.
const chooseTerminal = "terminal=%s\nif [ -t 0 ] && [ -t 1 ] && [ -t 2 ]; then terminal=-t; fi\n"

// ssh joins its arguments for the remote user's shell, so each is quoted for that. A backslash goes
// outside the quotes too, as fish needs. The dot keeps the newlines at an argument's end.
const quoteArguments = `line=
for word in %s "$@"; do
	word=$(printf '%%s.' "$word" | LC_ALL=C sed "s/['\\\\]/'\\\\&'/g") || exit
	line="$line '${word%%.}'"
done
`

func isRemote(args cli.Args) bool { return args.Has("--ssh", "--kubectl") }

// checkRoute refuses options that do not go together, and values that ssh or kubectl would take for options.
func checkRoute(args cli.Args) error {
	switch {
	case args.Has("--ssh") && args.Has("--kubectl"):
		return proto.Invalid.Errorf("an alias goes through either --ssh or --kubectl; leave one out")
	case args.Has("--context", "--namespace", "--container") && !args.Has("--kubectl"):
		return proto.Invalid.Errorf("--context, --namespace and --container say where a pod is; name it with --kubectl")
	case args.Has("--sudo") && !args.Has("--ssh"):
		return proto.Invalid.Errorf("--sudo is for another host; name it with --ssh")
	}
	for _, option := range []string{"--ssh", "--kubectl", "--context", "--namespace", "--container"} {
		value := args.Value(option)
		if args.Has(option) && (value == "" || value[0] == '-') {
			return proto.Invalid.Errorf("%s takes a name, and %q is none", option, value)
		}
	}
	if strings.ContainsAny(args.Value("--ssh"), " \t\r\n") {
		return proto.Invalid.Errorf("--ssh takes one destination, such as user@host or ssh://user@host:2222; " +
			"other options of ssh belong in ~/.ssh/config")
	}
	return nil
}

// aliasScript returns a script that runs hermesctl for a profile, or with none for the whole server.
func aliasScript(args cli.Args, rundir, profile string) (string, error) {
	command, err := aliasCommand(args, rundir)
	if err != nil {
		return "", err
	}
	if profile != "" {
		command += " -p " + profile
	}
	switch {
	case args.Has("--ssh"):
		return aliasHead + fmt.Sprintf(chooseTerminal, "-T") + fmt.Sprintf(quoteArguments, command) +
			"exec ssh $terminal -o LogLevel=ERROR -- " + shellword.Quote(args.Value("--ssh")) + " \"$line\"\n", nil
	case args.Has("--kubectl"):
		return aliasHead + fmt.Sprintf(chooseTerminal, "") +
			"exec kubectl exec -q -i $terminal " + podArguments(args) + " -- " + command + " \"$@\"\n", nil
	}
	return aliasHead + "exec " + command + " \"$@\"\n", nil
}

// aliasCommand returns hermesctl and its -s, quoted. Another machine finds both by itself, unless -s was given.
func aliasCommand(args cli.Args, rundir string) (string, error) {
	if isRemote(args) {
		command := "hermesctl"
		if args.Has("--sudo") {
			command = "sudo " + command
		}
		if rundir != cli.DefaultRundir && rundir != os.Getenv("HERMES_RUNDIR") {
			command += " -s " + shellword.Quote(rundir)
		}
		return command, nil
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	rundir, err = filepath.Abs(rundir)
	return shellword.Quote(self) + " -s " + shellword.Quote(rundir), err
}

func podArguments(args cli.Args) string {
	words := shellword.Quote(args.Value("--kubectl"))
	for _, option := range []string{"--context", "--namespace", "--container"} {
		if args.Has(option) {
			words += " " + option + " " + shellword.Quote(args.Value(option))
		}
	}
	return words
}
