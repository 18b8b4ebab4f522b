package store

import (
	"testing"

	"hermesd/privsep/lib/placeholder"
)

func TestRememberedPlaceholderFollowsItsValue(t *testing.T) {
	p := placeholders{salt: []byte("salt")}
	for _, value := range []string{"ghp_1", "ghp_1", "sk-2", "", "ghp_1"} {
		if got, want := p.of("KEY", value), placeholder.New(p.salt, "KEY", value); got != want {
			t.Errorf("for %q: got %s, want %s", value, got, want)
		}
	}
}
