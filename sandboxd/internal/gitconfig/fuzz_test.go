package gitconfig

import (
	"slices"
	"testing"
)

// No value can become a setting of its own when the file is written again.
func FuzzSettingsReadBack(f *testing.F) {
	f.Add([]byte("[url \"a\\\"b\"]\r\n\tinsteadOf = \"x\\n[core]\" y\\\n z ; note\n[a.b]bare\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		settings, err := Parse(data)
		if err != nil {
			return
		}
		if again, err := Parse(Format(settings)); err != nil || !slices.Equal(again, settings) {
			t.Errorf("%q is written as %q, which reads as %+v, %v", data, Format(settings), again, err)
		}
	})
}
