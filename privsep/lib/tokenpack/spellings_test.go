package tokenpack

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestEveryEscapedSpellingIsListed(t *testing.T) {
	for c := range 256 {
		value := "secret" + string([]byte{byte(c)})
		quoted, _ := json.Marshal(value)
		inJSON := string(quoted[1 : len(quoted)-1])
		escaped := []string{
			value, strings.TrimSpace(value), url.QueryEscape(value), url.PathEscape(value),
			inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
		}
		for _, text := range escaped {
			if !slices.Contains(Spellings(value), text) {
				t.Errorf("%q is not among the spellings of %q", text, value)
			}
		}
	}
}
