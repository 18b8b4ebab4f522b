package credential

import (
	"bytes"
	"slices"

	"hermesd/egressd/sieve"
	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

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
	all := slices.Clone(more)
	for _, c := range credentials {
		standIn := []byte(c.Placeholder)
		for _, text := range tokenpack.Spellings(c.Value) {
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
