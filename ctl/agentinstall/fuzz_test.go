package agentinstall

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzValueReadsBackHoweverItIsQuoted(f *testing.F) {
	f.Add(`a;b#c\d "e"`)
	f.Fuzz(func(t *testing.T, value string) {
		value = "<" + strings.ToValidUTF8(strings.ReplaceAll(value, "\n", ""), "") + ">"
		quoted, _ := json.Marshal(value)
		escaped := strings.NewReplacer(`\`, `\\`, ";", `\;`, "#", `\#`).Replace(value)
		for _, text := range []string{string(quoted), "'" + value + "'", escaped + " ; a comment"} {
			if got := unquote(" " + text); got != value {
				t.Errorf("%s is read as %q", text, got)
			}
		}
	})
}
