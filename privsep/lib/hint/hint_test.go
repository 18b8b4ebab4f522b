package hint

import (
	"strings"
	"testing"
)

func TestNote(t *testing.T) {
	for text, want := range map[string]string{
		"add a.test to egress.allow: hermesctl -p p config add egress.allow 'a.test'": "hermesctl config add",
		"a.test is not allowed; config add egress.allow a.test allows it":             "hermesctl config add",
		"hermesctl -p p secret set NAME --host a.test < FILE":                         "secret set --host",
		"run hermesctl secret set --root KEY":                                         "secret set --root",
		"KEY is not set; store it with hermesctl secret set":                          "unless secret list",
		"hermesctl reload, or hermesctl status":                                       "reload or status",

		"hermesctl -p status why https://a.test":                  "",
		"hermesctl -p p login CAL":                                "",
		"discard them with hermesctl profile stop p":              "",
		"its status is unknown":                                   "",
		"an administrator can raise it with hermesctl config set": "",
	} {
		if got := Note(text); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q has the note %q, want %q", text, got, want)
		}
	}
}

func FuzzAnnotate(f *testing.F) {
	f.Add("hermesctl -p p secret set --root")
	f.Fuzz(func(t *testing.T, text string) {
		once := Annotate(text)
		if !strings.HasPrefix(once, text) || Annotate(once) != once {
			t.Errorf("%q became %q, and then %q", text, once, Annotate(once))
		}
	})
}

func TestAim(t *testing.T) {
	for _, want := range []string{
		"if the host's owner confirms it: hermesctl -p rival config set terminal.ssh_host_keys 'k'",
		"KEY (hermesctl -p rival secret set), or hermesctl -p rival cron list; hermesctl config set --root a b",
		"hermesctl -p rival tools",
		"hermesctl -p other login CAL",
		"hermesctl agent install codex, and hermesctl reload",
		"uid 7 ran hermesctl kill",
		`"hermesctl cron list" is refused`,
		`"cd a; hermesctl cron list" is refused; see hermesctl -p rival approvals`,
		`no file "/my \" hermesctl cp notes"; the agents' host's list is in hermesctl -p rival mounts`,
		`hermesctl -p rival exec -- tar -c 'it'\''s my hermesctl cp notes'`,
		"it said `then hermesctl undo`",
		`it said "then hermesctl undo and`,
	} {
		got := Aim("rival", strings.ReplaceAll(want, "-p rival ", ""))
		if got != want || Aim("rival", got) != got {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
