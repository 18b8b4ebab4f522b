package postgres

import (
	"slices"
	"testing"
)

// What a sandbox gets has the stand-in for a password, and names the same user and servers.
func FuzzURLLosesItsPassword(f *testing.F) {
	f.Add("ann:p%40ss@db.test:5433,[::1]/app?sslmode=require&password=other&user=bob")
	f.Fuzz(func(t *testing.T, rest string) {
		u, err := parseURL("postgres://" + rest)
		if err != nil {
			return
		}
		given := u.with("stand-in")
		again, err := parseURL(given)
		if err != nil || again.password != "stand-in" || again.user != u.user ||
			!slices.Equal(again.servers, u.servers) {
			t.Errorf("%q is given as %q, which reads as %+v, %v", rest, given, again, err)
		}
	})
}
