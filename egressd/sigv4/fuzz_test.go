package sigv4

import (
	"bytes"
	"crypto/sha256"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"hermesd/privsep/proto/tosecretd"
)

func FuzzQueryIsSignedAsItIsRead(f *testing.F) {
	f.Add("b=2&Action=Assume%52ole&a+b=%zz&&c")
	f.Fuzz(func(t *testing.T, raw string) {
		q := parseQuery(raw)
		if again := parseQuery(q.canonical()); len(again) != len(q) || again.canonical() != q.canonical() {
			t.Errorf("%q is signed as %q, which reads as %q", raw, q.canonical(), again.canonical())
		}
		values, _ := url.ParseQuery(raw) // it keeps the pairs that are sound
		for _, action := range values["Action"] {
			if first, _, _ := strings.Cut(action, ","); !slices.Contains(actionsIn(raw), first) {
				t.Errorf("the action %q is missed in %q", action, raw)
			}
		}
	})
}

func FuzzChunksChangeOnlyInSignatures(f *testing.F) {
	theirs := strings.Repeat("0", 64) + "\r\n"
	f.Add("2" + chunkMark + theirs + "hi\r\n0" + chunkMark + theirs + "sum:1\r\n" + trailerMark + theirs + "\r\n")
	f.Fuzz(func(t *testing.T, body string) {
		signatures := 0
		sign := func(tosecretd.AWSSign) ([]byte, error) {
			signatures++
			return bytes.Repeat([]byte{0xff}, sha256.Size), nil
		}
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/", strings.NewReader(body))
		signed, err := io.ReadAll(newChunks(r, tosecretd.AWSSign{}, nil, sign))
		if len(signed) > len(body) || err == nil && len(signed) != len(body) {
			t.Fatalf("%q became %q", body, signed)
		}
		changed := 0
		for i, c := range signed {
			if c != body[i] {
				changed++
			}
		}
		if changed > 64*signatures {
			t.Errorf("%q became %q, with %d signatures", body, signed, signatures)
		}
	})
}
