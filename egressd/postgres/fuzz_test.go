package postgres

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// The server must log in the user whom egressd has judged.
func FuzzStartupNamesOneUser(f *testing.F) {
	f.Add([]byte("user\x00ann\x00database\x00user\x00\x00"))
	f.Add([]byte("user\x00ann\x00USER\x00bob\x00\x00"))
	f.Fuzz(func(t *testing.T, list []byte) {
		user, err := userOf(append(number(3<<16), list...))
		if err != nil {
			return
		}
		var users []string
		for rest := string(list); rest != "" && rest[0] != 0; { // as the server reads it
			var name, value string
			name, rest, _ = strings.Cut(rest, "\x00")
			value, rest, _ = strings.Cut(rest, "\x00")
			if strings.EqualFold(name, "user") {
				users = append(users, value)
			}
		}
		if !slices.Equal(users, []string{user}) {
			t.Errorf("%q is taken for %q, and names %q", list, user, users)
		}
	})
}

func FuzzErrorStaysOneField(f *testing.F) {
	f.Add("refused\x00C00000")
	f.Fuzz(func(t *testing.T, text string) {
		e := serverError{fatal("28000", text, "")}
		if e.field('C') != "28000" || bytes.Count(e.body, []byte{0}) != 5 {
			t.Errorf("%q is sent as %q", text, e.body)
		}
	})
}
