package man

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// called are the macros that the pages call from the middle of a line. None of them is a word.
	called = strings.Fields("Ar Cm Dq Dv Em Er Ev Fl Ic Li Nm Ns Oc Oo Op Pa Pq Ql Qq Sq Sx Sy Ta Xc Xo Xr")
	// uncalled are the others that mdoc(7) would call there.
	uncalled = strings.Fields("Ac Ad An Ao Ap Aq At Bc Bo Bq Brc Bro Brq Bsx Bx Cd Dc Do Dx Ec En Eo Es Fa Fc Fn Fr " +
		"Ft Fx In Lk Ms Mt Nx Ot Ox Pc Pf Po Qc Qo Sc So St Tn Ux Va Vt")
	// plain are the macros after which text has no font that No could end.
	plain    = strings.Fields("It Ta Sh Ss D1 Dl Dq Pq Qq Sq")
	argument = regexp.MustCompile(`"[^"]*"|\S+`)
)

// lostWord returns a word on a line that mdoc would take for a macro, or "".
func lostWord(line string) string {
	words := argument.FindAllString(strings.TrimPrefix(line, "."), -1)
	if !strings.HasPrefix(line, ".") || words == nil || words[0] == `\"` || words[0] == "Nd" {
		return ""
	}
	macro, arguments := words[0], 0
	for _, word := range words[1:] {
		switch {
		case slices.Contains(uncalled, word), word == "No" && (arguments == 0 || slices.Contains(plain, macro)):
			return word
		case slices.Contains(called, word):
			macro, arguments = word, 0
		default:
			arguments++
		}
	}
	return ""
}

func TestNoWordIsTakenForAMacro(t *testing.T) {
	for line, want := range map[string]string{
		".It No pod": "No", ".It A Ta No such": "No", ".Ss In it": "In", ".Sy No way": "No", ".Dq Do it": "Do",
		`.It \&No pod`: "", ".It Pa /proc No is masked": "", "No pod": "",
	} {
		if got := lostWord(line); got != want {
			t.Errorf("%s loses %q, not %q", line, got, want)
		}
	}
	pages, _ := filepath.Glob("*.[578]")
	if pages == nil {
		t.Fatal("there are no pages")
	}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if word := lostWord(line); word != "" {
				t.Errorf(`%s:%d: mdoc takes %s for a macro; write \&%[3]s, or add it to called`, page, i+1, word)
			}
		}
	}
}
