package oauth

import (
	"os"
	"slices"
	"strings"
	"testing"

	"hermesd/secretd/store"
)

// A restored archive brings the file, so it may say anything.
func FuzzEveryStoredTokenIsMaskedOrUnused(f *testing.F) {
	f.Add(`{"version":1,"grants":{"A":{"seed":"YQ==","refresh":"r1","renew":"2030-01-01T00:00:00Z"}},` +
		`"logins":{"B":{"id":"i","refresh":"r2","access":"a2","rotations":2}}}`)
	f.Add(`{"version":1,"grants":null,"logins":{"B":null}}`)
	f.Add(`{"version":2,"grants":{"A":{"refresh":"made-up-token"}}}`)
	dir, err := os.OpenRoot(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer dir.Close()
	f.Fuzz(func(t *testing.T, text string) {
		if err := dir.WriteFile(oauthFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		k := readKeyring(dir)
		if k.file.Seeded == nil || k.file.Logins == nil {
			t.Fatal("no grant could be stored")
		}
		masked := k.secrets()
		if k.readErr != nil && (masked != nil || strings.Contains(k.readErr.Error(), "made-up-token")) {
			t.Errorf("a damaged file is used or quoted: %v", k.readErr)
		}
		for _, all := range []grants{k.file.Seeded, k.file.Logins} {
			for name, g := range all {
				if !slices.Contains(masked, store.Secret{Name: name, Value: g.Refresh}) {
					t.Errorf("the refresh token of %q is not masked", name)
				}
			}
		}
	})
}
