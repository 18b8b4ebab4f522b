package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/mdoc"
	"hermesd/ctl/help"
	"hermesd/man"
	"hermesd/privsep/lib/hint"
)

func readManual(t *testing.T) help.Manual {
	t.Helper()
	m, err := help.Read(man.Hermesctl)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

type outcome struct {
	status         int
	stdout, stderr string
}

// runWith runs a command line against a table, with no daemon to be found.
func runWith(t *testing.T, table []cli.Command, argv ...string) outcome {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("HERMES_RUNDIR", dir)
	capture := func(stream **os.File, name string) func() string {
		file, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		saved := *stream
		*stream = file
		return func() string {
			*stream = saved
			file.Close()
			text, _ := os.ReadFile(file.Name())
			return string(text)
		}
	}
	stdout, stderr := capture(&os.Stdout, "stdout"), capture(&os.Stderr, "stderr")
	status := cli.Main(table, "1.2.3", argv)
	return outcome{status, stdout(), stderr()}
}

func hermesctl(t *testing.T, line string) outcome {
	t.Helper()
	return runWith(t, commands, strings.Fields(line)...)
}

// rows leaves out "kanban --board", which is an option of the subject's.
func rows() []cli.Command {
	isOption := func(c cli.Command) bool { return strings.Contains(c.Words, " -") }
	return slices.DeleteFunc(slices.Clone(commands), isOption)
}

func rowOf(words string) (cli.Command, bool) {
	at := slices.IndexFunc(commands, func(c cli.Command) bool { return c.Words == words })
	if at < 0 {
		return cli.Command{}, false
	}
	return commands[at], true
}

var optionName = regexp.MustCompile(`(?:^|[\[ \x{a0}])(--?[A-Za-z][-a-z0-9]*)`)

func optionsIn(text string) (names []string) {
	for _, match := range optionName.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return names
}

func TestManualHasEveryCommand(t *testing.T) {
	m := readManual(t)
	for _, cmd := range rows() {
		words := strings.Fields(cmd.Words)
		for n := range words {
			if name := strings.Join(words[:n+1], " "); m.Find(name) == nil {
				t.Errorf("hermesctl(8) has no entry for %s: see the comment of package help", name)
			}
		}
	}
	for _, e := range m {
		if !strings.HasSuffix(e.Purpose, ".") || len(e.Purpose) > help.PurposeWidth {
			t.Errorf("%s: the purpose is not a sentence of at most %d characters", e.Words, help.PurposeWidth)
		}
		if m.Verbs(e.Words) != nil {
			continue
		}
		own, exists := rowOf(e.Words)
		for _, name := range append(e.Aliases, e.Words) {
			if row, ok := rowOf(name); !ok || !exists || row.Usage != own.Usage {
				t.Errorf("hermesctl(8) has %s, but the table has no such command, or one with another usage", name)
			}
		}
	}
}

func TestManualExplainsEveryOption(t *testing.T) {
	m := readManual(t)
	for _, e := range m {
		row, ok := rowOf(e.Words)
		if !ok {
			continue
		}
		var tags []string
		for _, option := range m.Options(e, commands) {
			tags = append(tags, option.Tag)
			if len(option.Body) == 0 {
				t.Errorf("%s: %s has no explanation", e.Words, option.Tag)
			}
		}
		want := slices.Sorted(maps.Keys(cli.ParseUsage(row.Usage).TakesValue))
		if got := optionsIn(strings.Join(tags, " ")); !slices.Equal(got, want) {
			t.Errorf("%s takes %v, and the manual explains %v", e.Words, want, got)
		}
		if got := optionsIn(e.Synopsis); !slices.Equal(got, want) {
			t.Errorf("%s takes %v, and its heading in the manual has %v", e.Words, want, got)
		}
	}
}

// calls returns the arguments of each hermesctl in a transcript, whose commands follow a prompt.
func calls(t *testing.T, transcript string) (found [][]string) {
	var script strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(transcript, "\\\n", " ")) {
		if strings.HasPrefix(line, "$ ") || strings.HasPrefix(line, "# ") {
			script.WriteString(line[2:])
		}
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script.String()), "")
	if err != nil {
		t.Fatalf("%v in\n%s", err, transcript)
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || call.Args[0].Lit() != "hermesctl" {
			continue
		}
		argv, err := expand.Fields(nil, call.Args[1:]...)
		if err != nil {
			t.Fatalf("%v in\n%s", err, transcript)
		}
		found = append(found, argv)
	}
	return found
}

// commandsIn parses a transcript's calls as hermesctl would, runs none, and returns the commands that they name.
func commandsIn(t *testing.T, transcript string) (named []string) {
	table := slices.Clone(commands)
	for i := range table {
		table[i].Run = func(*cli.Client, cli.Args) error {
			named = append(named, table[i].Words)
			return nil
		}
	}
	for _, argv := range calls(t, transcript) {
		if got := runWith(t, table, argv...); got.status != 0 {
			t.Errorf("the example %q is refused:\n%s", argv, got.stderr)
		}
	}
	return named
}

func TestExamplesParse(t *testing.T) {
	m := readManual(t)
	for _, e := range m {
		if !slices.Contains(commandsIn(t, e.Example), e.Words) && m.Verbs(e.Words) == nil {
			t.Errorf("%s has no example of itself", e.Words)
		}
	}
	blocks, _ := mdoc.Parse(man.Hermesctl)
	for _, block := range blocks {
		if block.Kind == mdoc.Display {
			commandsIn(t, block.Text)
		}
	}
}

var markup = regexp.MustCompile(`(?m)^\.[A-Z]|\b(Ar|Cm|Fl|Ic|Pa|Ev|Ns|Oo|Oc|Xr|Ql|Li)\b|\\[&e(]|\x{a0}`)

func checkLayout(t *testing.T, name, text string) {
	t.Helper()
	if left := markup.FindString(text); left != "" {
		t.Errorf("%s has %q left in it", name, left)
	}
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) > mdoc.Columns {
			t.Errorf("%s has a line of %d columns: %s", name, len(line), line)
		}
	}
}

func TestEveryWayToTheHelpAgrees(t *testing.T) {
	m := readManual(t)
	names := []string{"kanban", "kanban boards", "gateway pairing"}
	for _, cmd := range rows() {
		names = append(names, cmd.Words)
	}
	for _, name := range names {
		e := m.Find(name)
		if e == nil {
			continue // as TestManualHasEveryCommand says
		}
		want := hermesctl(t, "help "+e.Words)
		if want.status != 0 || !strings.Contains(want.stdout, e.Purpose) || !strings.Contains(want.stdout, "Example:") {
			t.Errorf("help %s gives %+v", e.Words, want)
		}
		checkLayout(t, "help "+name, want.stdout)
		if got := hermesctl(t, name+" -h"); got != want {
			t.Errorf("%s -h gives %+v", name, got)
		}
	}
	for line, same := range map[string]string{
		"help cron rm":               "help cron remove",
		"--help exec":                "help exec",
		"secret set --help":          "help secret set",
		"help secret set NAME":       "help secret set",
		"kanban --board b create -h": "help kanban create",
		"kanban --board -h":          "help kanban",
		"--help":                     "help",
	} {
		if got := hermesctl(t, line); got != hermesctl(t, same) {
			t.Errorf("%s gives %+v", line, got)
		}
	}
}

func TestOverviewFitsAScreen(t *testing.T) {
	overview, index := hermesctl(t, "-h").stdout, hermesctl(t, "help -a").stdout
	checkLayout(t, "-h", overview)
	checkLayout(t, "help -a", index)
	if n := strings.Count(overview, "\n"); n > 45 {
		t.Errorf("-h has %d lines", n)
	}
	m := readManual(t)
	for _, cmd := range rows() {
		if first := strings.Fields(cmd.Words)[0]; !regexp.MustCompile(` ` + first + `\b`).MatchString(overview) {
			t.Errorf("-h does not name %s", first)
		}
		e := m.Find(cmd.Words)
		wanted := e != nil && e.Words == cmd.Words && m.Verbs(cmd.Words) == nil
		if strings.Contains(index, "\n  "+cmd.Words+mark(cmd.Words)+"  ") != wanted {
			t.Errorf("help -a should list %s: %v", cmd.Words, wanted)
		}
	}
}

func mark(words string) string {
	if hint.Administrative(strings.Fields(words)) != "" {
		return "*"
	}
	return ""
}

func TestHelpMarksAdministratorsCommands(t *testing.T) {
	for line, wanted := range map[string][]string{
		"-h":          {"  apply* ", "  profile+ ", "  exec ", " reload*,", "* is for administrators", "+ has some"},
		"help -a":     {"  profile list* ", "  profile stop ", "* is for administrators"},
		"help secret": {"  secret bind* ", "  secret set ", "* is for administrators"},
	} {
		got := hermesctl(t, line).stdout
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", line, want, got)
			}
		}
	}
}

func TestSubjectListsItsVerbs(t *testing.T) {
	got := hermesctl(t, "help cron").stdout
	if !regexp.MustCompile(`\n  cron remove +Remove `).MatchString(got) || strings.Contains(got, "cron rm") {
		t.Errorf("help cron gives\n%s", got)
	}
	for line, text := range map[string]string{"cron": got, "": hermesctl(t, "-h").stdout} {
		if alone := hermesctl(t, line); alone != (outcome{cli.StatusUsage, "", text}) {
			t.Errorf("%q gives %+v", line, alone)
		}
	}
	var listed struct {
		Text     string
		Commands []struct{ Command, Purpose string }
	}
	err := json.Unmarshal([]byte(hermesctl(t, "-j help cron").stdout), &listed)
	if err != nil || listed.Text != got || listed.Commands[0].Command != "cron create" {
		t.Errorf("-j help cron gives %+v, %v", listed, err)
	}
}

func TestDidYouMean(t *testing.T) {
	for line, want := range map[string]string{
		"stauts":                  "did you mean status?\nhint: hermesctl help\n",
		"help stauts":             "did you mean status?",
		"STATUS":                  "did you mean status?",
		"profiles list":           "did you mean profile?",
		"conf":                    "did you mean config?",
		"create profile x":        "did you mean profile create?",
		"verify":                  "did you mean audit verify?",
		"profile crate x":         "did you mean profile create?\nhint: hermesctl help profile\n",
		"help profile crate":      "did you mean profile create?",
		"profile rm x":            "did you mean profile delete?",
		"secret add X":            "did you mean secret set?",
		"tools lst":               "did you mean tools list?",
		"try d":                   "did you mean try diff or try discard?",
		"kanban boards lsit":      "did you mean kanban boards list?",
		"kanban --board b shwo 1": "did you mean kanban show?",
		"audit show --sincr 1d":   "did you mean --since?\nhint: hermesctl help audit show\n",
		"audit show -since 1d":    "did you mean --since?",
		"--profile x status":      "did you mean -p?",
		"--versiom":               "did you mean --version?",
		"ls":                      "put one of these before the verb: profile, ",
		"stop":                    "did you mean profile stop",
		"stop ann":                "did you mean profile stop",
		"log":                     "did you mean audit show or monitor?",
		"logs -f":                 "did you mean audit show or monitor?",
		"profile -p x list":       "profile needs a verb",
		"frobnicate":              "unknown command frobnicate\n",
		"status --frobnicate":     "unknown option --frobnicate\n",
		"secret sk-0123456789":    "unknown command: secret has no such verb\n",
	} {
		got := hermesctl(t, line)
		if got.status != cli.StatusUsage || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%s gives %+v", line, got)
		}
	}
}

func TestMisuseIsShort(t *testing.T) {
	const want = "usage: hermesctl exec [option ...] [--] command ...\n" +
		"hermesctl: too few arguments\nhint: hermesctl help exec\n"
	if got := hermesctl(t, "exec"); got != (outcome{125, "", want}) {
		t.Errorf("exec gives %+v", got)
	}
	for _, cmd := range rows() {
		got := hermesctl(t, cmd.Words+" --frobnicate")
		checkLayout(t, cmd.Words, got.stderr)
		if strings.Count(got.stderr, "\n") != 3 || !strings.HasSuffix(got.stderr, "hermesctl help "+cmd.Words+"\n") {
			t.Errorf("a misuse of %s gives %+v", cmd.Words, got)
		}
	}
}

func TestVersionNeedsNoDaemon(t *testing.T) {
	for _, line := range []string{"version", "--version"} {
		got := hermesctl(t, line)
		if got.status != 0 || got.stdout != "hermesctl 1.2.3\n" || !strings.Contains(got.stderr, "not running") {
			t.Errorf("%s gives %+v", line, got)
		}
	}
	const want = `{"hermesctl":"1.2.3","unreached":"hermesd is not running"}` + "\n"
	if got := hermesctl(t, "--version -j"); got != (outcome{0, want, ""}) {
		t.Errorf("--version -j gives %+v", got)
	}
}
