package regress

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// A jsonFailure is an error as hermesd-json(7) describes it.
type jsonFailure struct {
	Error, Code, Hint, Note, Usage string
	Status                         int
}

// jsonLines requires that each line of text is a value.
func jsonLines[T any](r result, text string) (values []T) {
	r.t.Helper()
	for line := range strings.Lines(text) {
		var v T
		err := json.Unmarshal([]byte(line), &v)
		r.require(err == nil, "the line %.200q is not JSON: %v", line, err)
		values = append(values, v)
	}
	return values
}

// failsWith requires an error with a code, and nothing else, on standard output, and the same on standard error.
func (r result) failsWith(code string) jsonFailure {
	r.t.Helper()
	printed, told := jsonLines[jsonFailure](r.fails(), r.stdout), jsonLines[jsonFailure](r, r.stderr)
	r.require(len(printed) == 1 && len(told) > 0 && printed[0] == told[len(told)-1], "want one error on both streams")
	e := printed[0]
	r.require(e.Code == code && e.Error != "" && e.Status == r.status, "want the code %s, a text and the status", code)
	return e
}

// commandTable returns the words of every command, as completion gives them.
func commandTable(d *daemon, begun ...string) (rows []string) {
	args := slices.Concat([]string{"-s", "/nonexistent", "complete", "--"}, begun, []string{""})
	next := strings.Fields(d.ctl(args...).text())
	if len(next) == 0 {
		return []string{strings.Join(begun, " ")}
	}
	for _, word := range next {
		words := append(slices.Clone(begun), word)
		if word == "help" || word[0] == '-' { // what follows is another command
			rows = append(rows, strings.Join(words, " "))
		} else {
			rows = append(rows, commandTable(d, words...)...)
		}
	}
	return rows
}

// Every row of the table needs a line in testdata/json.txt, unless it works with no argument.
func TestEveryCommandPrintsJSON(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("a").scripted()
	dir := t.TempDir()
	writeFile(t, dir+"/skill/SKILL.md", "---\nname: demo\ndescription: A demonstration.\n---\nSay hello.\n")
	writeFile(t, dir+"/plugin/plugin.yaml", "name: demo\ncommand: [cat]\n")
	writeFile(t, dir+"/home/config.yaml", "terminal:\n  timeout: 99\n")
	writeFile(t, dir+"/profiles.yaml", "profiles:\n  declared: {}\n")
	writeFile(t, dir+"/env", "LOADED=0123456789\n")
	writeFile(t, dir+"/image.tar", importTar(t, importFile("file", "text")))
	variables := map[string]string{"DIR": dir}

	untried := map[string]bool{}
	for _, row := range commandTable(d) {
		untried[row] = true
		if row != "help" {
			e := d.ctl(append(strings.Fields("-j "+row), "--no-such-option")...).failsWith("usage")
			if !strings.HasPrefix(e.Usage, "hermesctl ") {
				t.Errorf("%s gives the usage %q", row, e.Usage)
			}
		}
	}
	if len(untried) < 100 {
		t.Fatalf("the table has only %d rows", len(untried))
	}
	for line := range strings.Lines(readFile(t, "testdata/json.txt")) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		for end := range words {
			delete(untried, strings.Join(words[1:end+1], " "))
		}
		t.Run(strings.Join(words[1:], " "), func(t *testing.T) { tryJSON(t, p, variables, words[0], words[1:]) })
	}
	for _, row := range slices.Sorted(maps.Keys(untried)) {
		t.Run(row, func(t *testing.T) { tryJSON(t, p, variables, "value", strings.Fields(row)) })
	}
}

func tryJSON(t *testing.T, p profile, variables map[string]string, want string, words []string) {
	args := []string{"-j"}
	for _, word := range words {
		args = append(args, os.Expand(word, func(name string) string { return variables[name] }))
	}
	cmd := p.daemon.command(args...)
	cmd.Env = append(cmd.Env, "HERMES_PROFILE="+p.name)
	if want != "nothing" {
		cmd.Stdin = strings.NewReader("echo 0123456789\n")
	}
	r := run(t, cmd)
	jsonLines[struct{}](r, r.stderr)
	want, variable, _ := strings.Cut(want, "=")
	switch want {
	case "ok":
		r.prints(`{"ok":true}`)
	case "value", "verdict":
		r.require(r.status == 0 || want == "verdict", "want success").neverSays(`{"ok":true}`)
		r.require(len(jsonLines[json.RawMessage](r, r.stdout)) == 1, "want one value")
		r.require(!strings.HasPrefix(r.stdout, `{"error"`), "want a result")
	case "records":
		r.require(len(jsonLines[struct{}](r.ok(), r.stdout)) > 0, "want records").neverSays(`{"ok":true}`)
	case "nothing":
		r.prints("")
	case "bytes":
		r.ok().require(r.stdout != "" && !strings.Contains(r.stdout, `{"ok":true}`), "want only its own output")
	default:
		r.failsWith(want)
	}
	if variable != "" {
		variables[variable] = decode[struct{ ID string }](r).ID
	}
}

func TestJSONErrors(t *testing.T) {
	d := newDaemon(t, "")
	d.ctl("-j", "status").exits(1).failsWith("unavailable")
	d.ctl("-j").exits(2).failsWith("usage")
	d.ctl("-j", "frobnicate").exits(2).failsWith("usage")
	d.ctl("profile", "-j").exits(2).failsWith("usage")
	d.ctl("status", "--bogus", "-j").exits(2).failsWith("usage")
	d.ctl("-j", "exec").exits(125).failsWith("usage")
	d.ctl("kanban", "show", "--json").exits(2).failsWith("usage")
	decode[struct{ Text string }](d.ctl("-j", "status", "-h").says("status"))

	p := d.start().profile("a")
	run(t, as(d.command("-j", "profile", "create", "b"), 4242)).failsWith("denied")
	run(t, as(p.command("-j", "exec", "true"), 4242)).exits(125).failsWith("denied")

	// An error is printed once where both streams are one file, and never inside another program's format.
	both, _ := d.command("-j", "profile", "show", "nobody").CombinedOutput()
	if !json.Valid(both) {
		t.Errorf("2>&1 gives %s", both)
	}
	r := d.ctl("-j", "profile", "export", "nobody").exits(1)
	r.require(r.stdout == "" && jsonLines[jsonFailure](r, r.stderr)[0].Code == "not_found", "want only standard error")

	r = p.ctl("-j", "config", "set", "no_such_key", "1").prints(`{"ok":true}`)
	r.require(jsonLines[struct{ Warning string }](r, r.stderr)[0].Warning != "", "want a warning")

	// A result stays the one value, whatever fails after it.
	d.ctl("kanban", "init").ok()
	id := decode[struct{ ID string }](d.ctl("-j", "kanban", "create", "task")).ID
	r = d.ctl("-j", "kanban", "archive", "t_1", id, "t_2").exits(1)
	told := jsonLines[jsonFailure](r, r.stderr)
	r.require(len(jsonLines[struct{}](r, r.stdout)) == 1 && strings.Contains(r.stdout, id), "want the one task")
	r.require(len(told) == 2 && told[0].Code == "not_found" && told[1].Status == 1, "want both errors")

	p.scripted()
	d.ctl("drain").ok()
	r = p.ctl("-j", "chat", "-q", "pwd").exits(1)
	r.require(jsonLines[jsonFailure](r, r.stdout)[0].Code == "unavailable", "want the code of a drain")

	faulty := t.TempDir() + "/profiles.yaml"
	writeFile(t, faulty, "profiles:\n  b: {terminal: {timeout: soon}}\n")
	r = d.ctl("-j", "apply", faulty).exits(1)
	faults := jsonLines[struct{ Faults []string }](r, r.stdout)[0].Faults
	r.require(len(faults) == 1 && jsonLines[jsonFailure](r, r.stderr)[0].Code == "invalid", "want the fault")

	writeFile(t, p.path("config.yaml"), "terminal:\n  timeout: soon\n")
	d.ctl("-j", "reload").says("config.yaml:2").failsWith("invalid")
}
