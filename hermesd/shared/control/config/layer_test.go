package config

import (
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
)

var numberedGroups = Host{
	Getenv:       func(string) (string, bool) { return "", false },
	Group:        strconv.Atoi,
	Certificates: func(string) ([]byte, error) { return nil, nil },
}

func compileProfileText(text string) (*Config, diag.Report) {
	var report diag.Report
	return Compile(numberedGroups, &report, Parse(layered.Profile, "f", []byte(text), &report)), report
}

func TestYAMLAsPeopleTypeIt(t *testing.T) {
	const clean = "access:\n  group: 100\nterminal:\n  container_memory: 2048\n  timeout: 90\n" +
		"egress:\n  allow: [a.example.com, b.example.com]\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	with := func(old, new string) string { return strings.Replace(clean, old, new, 1) }
	const list = "[a.example.com, b.example.com]"
	for _, text := range []string{
		clean, "\ufeff" + clean, string(wide), strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.TrimSpace(clean), "---\n" + clean + "---\n",
		with("100", `"100"`), with("2048", "2G"), with("2048", "2_048"), with("2048", "2048.0"),
		with("2048", "'2048 MB'"), with("90", "1m30s"),
		with(list, "a.example.com, b.example.com,"), with(list, `'["a.example.com", "b.example.com"]'`),
		with(list, "\n  - a.example.com\n  -\n  - B.example.com"),
		with(list, "|\n    a.example.com\n    b.example.com"),
		"usual: &usual {timeout: 90}\n" + with("timeout: 90", "<<: *usual"),
	} {
		c, report := compileProfileText(text)
		if report.Errors != nil || report.Warnings != nil || c.AccessGroup != 100 || c.Limits.MemoryMB != 2048 ||
			c.Terminal.Timeout != 90*time.Second || len(c.Egress.Allow) != 2 ||
			c.Egress.Allow[1].Host != "b.example.com" {
			t.Errorf("%q: %+v", text, report)
		}
	}
}

func TestOffStaysAWord(t *testing.T) {
	c, _ := compileProfileText("approvals: {mode: off}\nusers: [0123, 12345678901234567890]")
	for key, want := range map[string]string{"approvals.mode": `"off"`, "users": `["0123",12345678901234567890]`} {
		if got, err := c.Settings(key); err != nil || string(got[0].Value) != want {
			t.Errorf("%s is %+v, %v; want %s", key, got, err, want)
		}
	}
}

func TestSlipsAreNamedWithTheirLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += "a" + strconv.Itoa(i+1) + ": &a" + strconv.Itoa(i+1) + " [" +
			strings.Repeat("*a"+strconv.Itoa(i)+", ", 8) + "]\n"
	}
	for _, slip := range []struct{ text, want string }{
		{"terminal:\ncontainer_memory: 64",
			"f:2: warning: hermesd has no key container_memory; indent it below terminal"},
		{"terminal:\n\u00a0\u00a0container_memory: 64",
			"f:2: \"\\u00a0\\u00a0container_memory\" begins or ends with an invisible character"},
		{"terminal: {container_memory:64}", "f:1: write a colon and a space"},
		{"terminal.container_memory: 64", "f:1: write terminal.container_memory as keys nested"},
		{"Terminal: {}", "did you mean terminal?"},
		{"terminal: docker", "f:1: terminal must hold keys"},
		{"a: 1\n\na: 2", "f:3: a is already set on line 1"},
		{"a: 1\n---\nb: 2", "f:2: a second document"},
		{"a: 1\n# caf\xe9\n", "f:2: a byte here is not text"},
		{"terminal: {container_pids: 1.5e1, timeout: -1}", "f:1: terminal.timeout:"},
		{"terminal: {docker_network: no}",
			"f:1: warning: this version of hermesd does not act on terminal.docker_network"},
		{"```yaml\na: 1\n```", "f:1: remove the ``` lines"},
		{"a:\n  b:\u00a01\n  c: 2", "line 2 has a no-break space"},
		{"egress:\n  allow: [${HOST}]", "f:2: inside [ ] or { }, a variable needs quotes"},
		{"access:\n  group:\u00a0adm", "f:2: a no-break space follows the colon"},
		{"egress:\n  allow: {ad: [a.test]}", `egress.allow: a change to a list has add and remove, once each`},
		{"terminal: {mounts: {remov: /a}}", "has add and remove"},
		{"a:\n  b: 1\n\n\tc: 2\n\td: 3", "f:4: this line is indented with a tab"},
		{"a: |\n  text\n  \tits own\nb:\n  c: 1\n\td: 2", "f:6: this line is indented with a tab"},
		{"a: 1\nb: |\n  text\n\tmore", "f:4: this line is indented with a tab"},
		{"a:\n  b:\n\tc: 2", "f:3: "},
		{"a: &a [*a]", "once aliases are followed"},
		{bomb, "once aliases are followed"},
	} {
		_, report := compileProfileText(slip.text)
		if got := strings.Join(append(report.Errors, report.Warnings...), "\n"); !strings.Contains(got, slip.want) {
			t.Errorf("%.60q: got %q; want %q", slip.text, got, slip.want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, seed := range editSamples {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, report := compileProfileText(text)
		for _, line := range append(report.Errors, report.Warnings...) {
			number, _, _ := strings.Cut(strings.TrimPrefix(line, "f:"), ":")
			if strings.Trim(number, "0123456789") != "" {
				t.Errorf("%q has no file and line", line)
			}
		}
		if _, err := c.Settings(""); err != nil {
			t.Error(err)
		}
	})
}
