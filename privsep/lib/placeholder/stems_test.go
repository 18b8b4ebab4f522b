package placeholder

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func FuzzFindStems(f *testing.F) {
	stem := New(nil, "A", "value")
	for shift := range 2 * stride {
		f.Add([]byte(strings.Repeat("0", shift) + stem + mark + stem + stem + " " + stem[:len(stem)-shift%2]))
	}
	plain := regexp.MustCompile(mark + `[0-9a-f]{32}`)
	f.Fuzz(func(t *testing.T, text []byte) {
		if got, want := FindStems(text), plain.FindAll(text, -1); !reflect.DeepEqual(got, want) {
			t.Errorf("in %q: got %q, want %q", text, got, want)
		}
	})
}
