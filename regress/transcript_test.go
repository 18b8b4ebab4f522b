package regress

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// An example is a command in a document, with the output that is shown below it.
type example struct {
	user    string // "#" for root, or else the prompt, such as "ann$"
	command string
	shown   string // "..." stands for any text; if nothing is shown, the output is not compared
}

var (
	promptLine   = regexp.MustCompile(`^(#|[a-z]*\$) (.*)$`)
	hereDocument = regexp.MustCompile(`<<'?(\w+)'?$`)
	// refusalLine marks the output of a command that must fail. Every other command must succeed.
	refusalLine = regexp.MustCompile(`(?m)^hermesctl: `)
)

// parseTranscript splits a block of prompts and output. A command goes on after a backslash, and
// to the end of a here-document.
func parseTranscript(t testing.TB, block string) (examples []example) {
	t.Helper()
	continued, delimiter := false, ""
	for line := range strings.SplitSeq(strings.Trim(block, "\n"), "\n") {
		last := len(examples) - 1
		prompt := promptLine.FindStringSubmatch(line)
		switch {
		case delimiter != "":
			examples[last].command += "\n" + line
			if line == delimiter {
				delimiter = ""
			}
			continue
		case continued:
			examples[last].command += "\n" + line
		case prompt != nil:
			examples = append(examples, example{user: prompt[1], command: prompt[2]})
		case last < 0:
			t.Fatalf("%q follows no command", line)
		default:
			examples[last].shown += line + "\n"
			continue
		}
		continued = strings.HasSuffix(line, `\`)
		if found := hereDocument.FindStringSubmatch(line); found != nil {
			delimiter = found[1]
		}
	}
	if continued || delimiter != "" {
		t.Fatalf("the last command has no end:\n%s", block)
	}
	return examples
}

// matches reports whether the example shows this output, from its first line to its last.
func (e example) matches(output string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(e.shown)), `\.\.\.`, `.*`)
	return e.shown == "" || regexp.MustCompile(`(?s)^`+pattern+`$`).MatchString(strings.TrimSpace(output))
}

// A typist follows a document's examples, each in a shell of its own, on a daemon at default settings.
type typist struct {
	*daemon
	home  string            // root's, and the directory of its commands
	vars  []string          // added to the shell's environment
	users map[string]uint32 // for each prompt but root's, the uid, which is also the gid
	// input is what the reader types into a command, by the command's last word.
	input map[string]string
}

func newTypist(d *daemon) *typist {
	d.guarded = true
	for _, dir := range []string{"/home", "/backups"} {
		check(d.t, os.Mkdir(d.dir+dir, 0o755))
	}
	return &typist{daemon: d, home: d.dir + "/home"}
}

// shell returns the command that runs an example. Root's has a /var/backups of its own.
func (y *typist) shell(e example) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	y.t.Cleanup(cancel)
	env := append([]string{"HERMES_RUNDIR=" + y.rundir, "PATH=" + y.prefix + "/bin:/usr/bin"}, y.vars...)
	if e.user == "#" {
		cmd := exec.CommandContext(ctx, "unshare", "-m", "sh", "-ec", `mount --bind "$0" /var/backups; exec "$@"`,
			y.dir+"/backups", "bash", "-o", "pipefail", "-c", e.command)
		cmd.Dir = y.home
		cmd.Env = append(env, "HOME="+y.home)
		return cmd
	}
	uid, known := y.users[e.user]
	if !known {
		y.t.Fatalf("nobody has the prompt %q", e.user)
	}
	cmd := as(exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", e.command), uid)
	cmd.Env = env
	return cmd
}

// follow runs examples in order. Each must end as the document says, and print what it shows.
func (y *typist) follow(examples ...example) {
	y.t.Helper()
	for _, e := range examples {
		cmd := y.shell(e)
		words := strings.Fields(e.command)
		cmd.Stdin = strings.NewReader(y.input[words[len(words)-1]])
		printed, err := cmd.CombinedOutput()
		output := withoutRaceNotice(string(printed))
		y.t.Logf("%s %s\n%s", e.user, e.command, output)
		if refused := refusalLine.MatchString(e.shown); refused != (err != nil) {
			y.t.Errorf("%s: its error is %v, and the document shows:\n%s", e.command, err, e.shown)
		} else if !e.matches(output) {
			y.t.Errorf("%s: the document shows other output:\n%s", e.command, e.shown)
		}
	}
}
