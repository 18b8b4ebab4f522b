package tokenpack

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// MinEncoded is the length below which a piece of base64 turns up by chance.
const MinEncoded = 8

// usualSpellings is how many a value has that needs no escapes: itself, and three in base64.
const usualSpellings = 4

// Spellings returns the distinct ways in which a server is likely to repeat a value.
func Spellings(value string) []string {
	texts := append(make([]string, 0, usualSpellings), value)
	if strings.ContainsFunc(value, mayBeEscaped) {
		quoted, _ := json.Marshal(value)
		inJSON := string(quoted[1 : len(quoted)-1])
		texts = append(texts, strings.TrimSpace(value), url.QueryEscape(value), url.PathEscape(value),
			inJSON, strings.ReplaceAll(inJSON, "/", `\/`))
	}
	// A user name of any length may stand before the value, which shifts its base64.
	padded := append(make([]byte, 2, 2+len(value)), value...)
	for shift := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(padded[2-shift:])
		if from, to := (8*shift+5)/6, 8*(shift+len(value))/6; to-from >= MinEncoded {
			texts = append(texts, encoded[from:to])
		}
	}
	slices.Sort(texts)
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool { return text == "" })
}

// mayBeEscaped is false of the characters that URLs and JSON always have as they are.
func mayBeEscaped(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.'
	return !plain
}
