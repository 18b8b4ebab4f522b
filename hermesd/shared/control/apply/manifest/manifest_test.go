package manifest

import (
	"fmt"
	"strings"
	"testing"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/proto/tocontrol"
)

// flat spells a config.yaml's leaves on one line.
func flat(text []byte) string {
	var parts []string
	for _, l := range config.ProfileLeaves(text) {
		parts = append(parts, l.Name+"="+strings.ReplaceAll(string(yamlnode.JSON(l.Node)), `"`, ""))
	}
	return strings.Join(parts, " ")
}

func TestProfileGoesOverTemplate(t *testing.T) {
	for _, c := range []struct{ template, own, want string }{
		{"egress: {allow: [a, b]}", "egress: {allow: [c]}", "egress.allow=[c]"},
		{"egress: {allow: 'a,b'}", "egress: {allow: {add: c, remove: a}}", "egress.allow=[b,c]"},
		{"egress: {allow: {add: [a, b]}}", "egress: {allow: {remove: a}}", "egress.allow={add:[b],remove:[a]}"},
		{"egress: {allow: {remove: a}}", "egress: {allow: {add: a}}", "egress.allow={add:[a],remove:[a]}"},
		{"egress: {allow: [a]}", "egress: {allow: []}", "egress.allow=[]"},
		{"agent: claude", "agent: {preset: codex}", "agent.preset=codex"},
		{"theirs: 1", "theirs: {now: 2}", "theirs.now=2"},
		{"terminal: {env: {PATH: '/a:$PATH'}}", "terminal: {env: {PATH: '/b:$PATH'}}", "terminal.env.PATH=/b:/a:$PATH"},
	} {
		var report diag.Report
		m := Parse("f", []byte("templates: {t: {"+c.template+"}}\nprofiles: {p: {template: t, "+c.own+"}}"), &report)
		text, err := Render(m.Profiles[0].Settings)
		if got := flat(text); got != c.want || err != nil || report.Errors != nil {
			t.Errorf("%s over %s gives %s, %v, %v", c.own, c.template, got, err, report.Errors)
		}
	}
}

func TestMergeTellsItsOwnFromPeoples(t *testing.T) {
	allow := func(list string) string { return "egress:\n  allow: " + list + "\n" }
	for _, c := range []struct{ earlier, found, declared, want string }{
		{allow("[a, b]"), allow("[a, b, h]"), allow("[a, c]"), "egress.allow=[a,c,h]"},
		{allow("[a]"), allow("[a, 'a:443']"), allow("[]"), "egress.allow=[]"},
		{allow("[a]"), allow("[]"), allow("[a]"), "egress.allow=[a]"},
		{allow("[a]"), allow("[a]"), "", ""},
		{allow("[]"), allow("[]"), "", ""},
		{allow("[a]"), allow("[a, h]"), "", "egress.allow={add:[h]}"},
		{allow("[a]"), allow("[h]"), "", "egress.allow=[h]"},
		{allow("{add: a}"), allow("[]"), "", "egress.allow=[]"},
		{allow("{add: a}"), allow("{add: a, remove: h}"), allow("{add: b}"), "egress.allow={add:[b],remove:[h]}"},
		{"", allow("{add: h}"), allow("{remove: h}"), "egress.allow={remove:[h]}"},
		{"", allow("{remove: a}"), allow("{add: a}"), "egress.allow={add:[a]}"},
		{"", "terminal: {mounts: '/a:/b:rw'}", "terminal: {mounts: '/a:/b:ro'}", "terminal.mounts=[/a:/b:ro]"},
		{"terminal: {timeout: 1}", "terminal: {timeout: 2}", "", "terminal.timeout=2"},
		{"terminal: {timeout: 1}", "terminal: {timeout: 1}", "", ""},
		{"", "agent: claude # mine\n", "agent: {preset: codex}", "agent.preset=codex"},
		{"", "theirs: 1\n", "theirs: {now: 2}", "theirs.now=2"},
	} {
		declared := config.ProfileLeaves([]byte(c.declared))
		text, _, err := Merge([]byte(c.found), declared, config.ProfileLeaves([]byte(c.earlier)))
		if got := flat(text); got != c.want || err != nil {
			t.Errorf("%q, declared as %q and then as %q, gives %q, %v", c.found, c.earlier, c.declared, got, err)
		}
		if again, _, _ := Merge(text, declared, declared); string(again) != string(text) {
			t.Errorf("%q changes again, to %q", text, again)
		}
	}
}

func TestFaultsOfForm(t *testing.T) {
	for text, want := range map[string]string{
		"profiles:\n  a:\n  a:\n":                       "f:3: a is already set on line 2",
		"profiles:\n  - a\n":                            "f:2: profiles must hold keys",
		"profiles:\n  a:\n  egress: {allow: [x]}\n":     "f:3: egress is a key of a profile",
		"profiles:\n  a:\n  terminal: {timeout: 1}\n":   "f:3: terminal is a key of a profile",
		"profiles:\n  a:\n    template:\n":              "f:3: template takes one name",
		"profiles:\n  a: {daemon: {min_free: 1}}\n":     "f:2: daemon.min_free can be set only in the managed file",
		"profiles: {}\ntemplates: {a: {template: b}}\n": "f:2: only a profile can name a template",
		"profile:\n  a:\n":                              `f:1: unknown key "profile"`,
		"profiles: &all {a: *all}":                      "once aliases are followed",
	} {
		var report diag.Report
		Parse("f", []byte(text), &report)
		if got := strings.Join(report.Errors, "\n"); !strings.Contains(got, want) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestMisspeltKeyIsAFault(t *testing.T) {
	for settings, want := range map[string]string{
		"terminal: {container_memroy: 1G}":            "did you mean terminal.container_memory?",
		"egres: {allow: [a.test]}":                    "did you mean egress?",
		"acess: {group: ann}":                         "did you mean access?",
		"container_memory: 1G":                        "indent it below terminal",
		"telegram: {dm_polcy: disabled}":              "did you mean telegram.dm_policy?",
		"platforms: {slack: {extra: {alow_from: a}}}": "did you mean platforms.slack.extra.allow_from?",
	} {
		for _, file := range []string{"profiles: {p: {%s}}", "templates: {t: {%s}}\nprofiles: {}"} {
			var report diag.Report
			Parse("f", fmt.Appendf(nil, file, settings), &report)
			if len(report.Errors) != 1 || !strings.Contains(report.Errors[0], want) {
				t.Errorf("%s gives %+v", settings, report)
			}
		}
	}
}

func TestAgentsKeyIsNoFault(t *testing.T) {
	for settings, warnings := range map[string]int{
		"display: {compact: true}":                        1,
		"terminal: {docker_image: a}":                     1,
		"security: {website_blocklist: {enabled: true}}":  1,
		"telegram: {dm_policy: disabled, allow_from: 12}": 0,
		"egress: {allow: {preset: github}}":               0,
	} {
		var report diag.Report
		Parse("f", []byte("profiles: {p: {"+settings+"}}"), &report)
		if report.Errors != nil || len(report.Warnings) != warnings {
			t.Errorf("%s gives %+v", settings, report)
		}
	}
}

func TestKeptEntryIsShownOnce(t *testing.T) {
	deny := func(list string) []byte { return []byte("egress: {deny: " + list + "}") }
	for _, c := range []struct{ earlier, found, declared, want string }{
		{"", "{add: [h]}", "[a]", "add a; keep h; "},
		{"", "{add: [h]}", "[]", "add []; keep h; "},
		{"[a]", "[a, h]", "", "remove a; keep h; "},
	} {
		declared := config.ProfileLeaves(deny(c.declared))
		_, diffs, err := Merge(deny(c.found), declared, config.ProfileLeaves(deny(c.earlier)))
		got := ""
		for _, d := range diffs {
			got += fmt.Sprintf("%s %s; ", d.Op, d.Old+d.New)
		}
		if got != c.want || err != nil {
			t.Errorf("%+v gives %s, %v", c, got, err)
		}
	}
}

func TestTraceFindsAHeading(t *testing.T) {
	p := Parse("f", []byte("profiles:\n  p:\n    terminal: {env: {A: b}}"), &diag.Report{}).Profiles[0]
	stored := []byte("terminal:\n  env:\n    A: b\n  timeout: 1\n")
	if declared, byHand := p.Trace(stored, 2, ""), p.Trace(stored, 4, ""); declared != 3 || byHand != 0 {
		t.Errorf("the declared key is traced to %d, and the other to %d", declared, byHand)
	}
}

// Whatever is declared, applying it a second time changes nothing.
func FuzzManifest(f *testing.F) {
	f.Add("templates: {t: {egress: {allow: [a, b]}}}\nprofiles: {p: {template: t, egress: {allow: {add: c}}}}", "a: 1")
	f.Add("profiles: {p: &p {agent: claude, approvals: {deny: 'a, b'}}, q: {<<: *p}}", "approvals: {deny: [c]}")
	f.Fuzz(func(t *testing.T, file, found string) {
		var report diag.Report
		for _, p := range Parse("f", []byte(file), &report).Profiles {
			text, _, err := Merge([]byte(found), p.Settings, nil)
			config.Parse(0, "", text, &report)
			if err != nil || report.Errors != nil {
				return
			}
			p.Trace(text, 1, "")
			_, diffs, err := Merge(text, p.Settings, p.Settings)
			for _, d := range diffs {
				if d.Op != tocontrol.DiffKeep || err != nil {
					t.Fatalf("%q still differs: %+v, %v", text, d, err)
				}
			}
		}
	})
}
