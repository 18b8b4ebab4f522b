package relay

import (
	"bytes"
	"slices"
	"testing"
	"unicode/utf8"
)

// Wherever text is cut, it stays text; and whatever is cut, little is held back and nothing is lost.
func FuzzSplitPartial(f *testing.F) {
	for cut := range 11 {
		f.Add([]byte("aé世😀"), uint(cut))
		f.Add([]byte("\xf0\xf0\x9f\xff\x80\x80\x80\x80\xe4\xb8"), uint(cut))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		head := data[:cut%uint(len(data)+1)]
		whole, rest := splitPartial(head)
		if !bytes.Equal(slices.Concat(whole, rest), head) || len(rest) >= utf8.UTFMax {
			t.Errorf("%q is split into %q and %q", head, whole, rest)
		}
		if utf8.Valid(data) && !utf8.Valid(whole) {
			t.Errorf("%q is no longer text", whole)
		}
	})
}
