package mdoc

import (
	"strings"
	"testing"
)

const sample = `.Sh NAME
Run
.Nm ,
as
.Xr sh 1
would, in
.Pa /srv/ Ns Ar name .
.\" A comment.
.Pp
Options:
.Bl -tag -width Ds
.It Fl e Ar name Ns = Ns Ar value
Not
.Ql \&. ,
and not Ctrl-\e.
.It Xo
.Cm try keep
.Op Fl y | Fl -yes
.Oo Ar from Oo Ar to Oc Oc
.Xc
Steps:
.Bl -enum
.It
Run
.Cm try diff .
.El
.El
.Bd -literal
$ echo \(aqa\(aq
.Ed
`

func TestFormat(t *testing.T) {
	const want = `NAME

Run hermesctl, as sh(1) would, in /srv/NAME.

Options:
  -e NAME=VALUE  Not '.', and not Ctrl-\.
  try keep [-y | --yes] [FROM [TO]]
                 Steps:
                   1.  Run 'try diff'.

  $ echo 'a'
`
	blocks, err := Parse(sample)
	if got := Format(blocks); err != nil || got != want {
		t.Fatalf("got %v and\n%s", err, got)
	}
	if got := blocks[3].Items[1].Command; got != "try keep" {
		t.Errorf("the command is %q", got)
	}
}

func TestWhatCannotBeRenderedIsRefused(t *testing.T) {
	for page, want := range map[string]string{
		"a\n.Lk example\n":          "line 2: ",
		".Fl a Aq b\n":              "the macro Aq",
		".br\n":                     ".br",
		`a \fBbold`:                 "the escape",
		".Bl -column\n.It a\n.El\n": "-column",
		".Bl -tag\n.It a\n":         ".El is missing",
		".Bd -literal\n":            ".Ed is missing",
		".El\n":                     "no list",
	} {
		if _, err := Parse(page); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", page, err)
		}
	}
}

func TestAnOptionStaysWithItsValue(t *testing.T) {
	blocks, err := Parse(strings.Repeat("x", Columns-len(" [-C")) + "\n.Op Fl C Ar dir\n")
	if got := Format(blocks); err != nil || !strings.HasSuffix(got, "x\n[-C DIR]\n") {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(".Bl -tag\n.It Xo\n.Xc\n.It\n.El\n.Op\n.\n.Xr a")
	f.Fuzz(func(t *testing.T, page string) {
		blocks, err := Parse(page)
		if text := Format(blocks); err == nil && text != "" && !strings.HasSuffix(text, "\n") {
			t.Errorf("%q does not end its last line", text)
		}
	})
}
