package tokenswap

import (
	"testing"
)

// A value that has been swapped is nowhere in what is sent on, however the host spelled it.
func FuzzEveryValueIsVisited(f *testing.F) {
	f.Add([]byte(`{"access_token":"a","access_token":"b","more":[{"id_token":7}],"x":null}`))
	f.Add([]byte("access_token=a&access_token=%62&scope="))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, parse := range []func([]byte) (document, bool){
			func(text []byte) (document, bool) { return parseJSON(text) },
			func(text []byte) (document, bool) { return parseForm(text) },
		} {
			if doc, ok := parse(text); ok {
				checkSwapped(t, doc, parse)
			}
		}
	})
}

func checkSwapped(t *testing.T, doc document, parse func([]byte) (document, bool)) {
	left := 0
	doc.visit(func(_, _ string) string {
		left++
		return "swapped"
	})
	again, ok := parse(doc.bytes())
	if !ok {
		t.Fatalf("%q does not read back", doc.bytes())
	}
	again.visit(func(_, value string) string {
		if value == "swapped" {
			left--
		}
		return value
	})
	if left != 0 {
		t.Errorf("%q lacks %d of the values", doc.bytes(), left)
	}
}
