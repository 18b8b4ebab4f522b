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
