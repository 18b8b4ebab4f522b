package credential

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"hermesd/egressd/sieve"
	"hermesd/privsep/proto/tosecretd"
)

// minEncoded is the length below which a piece of base64 turns up by chance.
const minEncoded = 8

// usualSpellings is how many a value has that needs no escapes: itself, and three in base64.
const usualSpellings = 4

// A form is one spelling of a value, and what a response gets in its place.
type form struct{ secret, standIn []byte }

// forms is all the spellings of some values.
type forms struct {
	*sieve.Sieve
	list    []form // the longest first
	starred bool   // each byte of a secret is replaced with a star
}

// formsOf lists the spellings in which a server is likely to repeat the values. It returns nil for none.
func formsOf(credentials []tosecretd.Credential, more ...form) *forms {
	all := append(make([]form, 0, len(more)+usualSpellings*len(credentials)), more...)
	for _, c := range credentials {
		standIn := []byte(c.Placeholder)
		for _, text := range spellings(c.Value) {
			all = append(all, form{[]byte(text), standIn})
		}
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b form) int { return len(b.secret) - len(a.secret) })
	secrets := make([][]byte, len(all))
	for i, f := range all {
		secrets[i] = f.secret
	}
	return &forms{Sieve: sieve.New(secrets), list: all}
}

// spellings returns the distinct ways to write a value.
func spellings(value string) []string {
	texts := append(make([]string, 0, usualSpellings), value)
	if strings.ContainsFunc(value, mayBeEscaped) {
		quoted, _ := json.Marshal(value)
		inJSON := string(quoted[1 : len(quoted)-1])
		texts = append(texts, strings.TrimSpace(value), url.QueryEscape(value), url.PathEscape(value),
			inJSON, strings.ReplaceAll(inJSON, "/", `\/`))
	}
	// A user name of any length may stand before the value, which shifts its base64.
	padded := append(make([]byte, 2, 2+len(value)), value...)
	for shift := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(padded[2-shift:])
		if from, to := (8*shift+5)/6, 8*(shift+len(value))/6; to-from >= minEncoded {
			texts = append(texts, encoded[from:to])
		}
	}
	slices.Sort(texts)
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool { return text == "" })
}

// mayBeEscaped is false of the characters that URLs and JSON always have as they are.
func mayBeEscaped(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.'
	return !plain
}

// sameLength returns forms whose stand-ins move no byte, for where a length is already promised.
func (all *forms) sameLength() *forms { return &forms{Sieve: all.Sieve, list: all.list, starred: true} }

// replace appends text to out with every secret replaced. Unless text is whole, it stops
// where a secret may begin and not end, and returns that tail to be offered again.
func (all *forms) replace(out, text []byte, whole bool) (_, tail []byte) {
	pos := 0
	hold := -1 // where the tail begins, if that is not behind pos
	for {
		if hold < pos {
			hold = pos + all.tailOf(text[pos:], whole)
		}
		ahead, found := all.Find(text[pos:])
		if pos+ahead >= hold {
			return append(out, text[pos:hold]...), text[hold:]
		}
		f := all.list[found]
		if all.starred {
			f.standIn = bytes.Repeat([]byte("*"), len(f.secret))
		}
		out = append(append(out, text[pos:pos+ahead]...), f.standIn...)
		pos += ahead + len(f.secret)
	}
}

// tailOf returns where the part of text begins that cannot be judged yet.
func (all *forms) tailOf(text []byte, whole bool) int {
	if whole {
		return len(text)
	}
	return all.Unfinished(text)
}

func (all *forms) text(s string) string {
	if !all.Contains([]byte(s)) {
		return s
	}
	out, _ := all.replace(nil, []byte(s), true)
	return string(out)
}
