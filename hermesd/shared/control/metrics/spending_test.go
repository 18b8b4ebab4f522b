package metrics

import (
	"strconv"
	"strings"
	"testing"
)

// Prometheus's escapes are among Go's, so a label must unquote. No two models may share one.
func FuzzModelLabel(f *testing.F) {
	f.Add("a\nb", `a\nb`)
	f.Add(`a"} 1`, `a\`)
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = strings.ToValidUTF8(a, ""), strings.ToValidUTF8(b, "") // as the ledger keeps them
		if _, err := strconv.Unquote(`"` + modelLabel(a) + `"`); err != nil {
			t.Errorf("%q has the label %s", a, modelLabel(a))
		}
		if a != b && modelLabel(a) == modelLabel(b) {
			t.Errorf("%q and %q have one label", a, b)
		}
	})
}
