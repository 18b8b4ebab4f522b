package lineedit

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"unicode"
)

func FuzzPasteIsOnlyText(f *testing.F) {
	f.Add("one\r\ntwo\x03\x1b[2J\u009b漢")
	f.Fuzz(func(t *testing.T, pasted string) {
		pasted, _, _ = strings.Cut(pasted, pasteEnd)
		in := bufio.NewReader(strings.NewReader(pasteStart + pasted + pasteEnd))
		keys, err := io.ReadAll(&keyboard{in: in, hasInput: func() bool { return true }})
		text, began := strings.CutPrefix(string(keys), pasteStart)
		text, ended := strings.CutSuffix(text, pasteEnd)
		if err != nil || !began || !ended || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("%q is typed as %q, %v", pasted, keys, err)
		}
	})
}
