package sieve

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

// agree holds a sieve to a search that tries every needle at every place.
func agree(t *testing.T, needles [][]byte, text []byte) {
	t.Helper()
	wantAt, wantNeedle, wantUnfinished := len(text), -1, len(text)
	for at := len(text) - 1; at >= 0; at-- {
		for i, needle := range slices.Backward(needles) {
			if bytes.HasPrefix(text[at:], needle) {
				wantAt = at
				wantNeedle = i
			} else if bytes.HasPrefix(needle, text[at:]) {
				wantUnfinished = at
			}
		}
	}
	s := New(needles)
	if at, needle := s.Find(text); at != wantAt || needle != wantNeedle {
		t.Fatalf("%q in %q: found %d at %d, want %d at %d", needles, text, needle, at, wantNeedle, wantAt)
	}
	if at := s.Unfinished(text); at != wantUnfinished {
		t.Fatalf("%q in %q: unfinished from %d, want %d", needles, text, at, wantUnfinished)
	}
}

func TestAgreesWithPlainSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		letters := "\x00ab\xffcdefghij"[:2+random.IntN(10)]
		word := func(length int) (text []byte) {
			for range length {
				text = append(text, letters[random.IntN(len(letters))])
			}
			return text
		}
		shortest := 1 + random.IntN(40)
		needles := make([][]byte, 1+random.IntN(20))
		for i := range needles {
			needles[i] = word(shortest + random.IntN(10))
		}
		var text []byte
		for range random.IntN(4) { // whole needles and their starts, at any alignment
			needle := needles[random.IntN(len(needles))]
			text = slices.Concat(text, word(random.IntN(40)), needle[:min(len(needle), random.IntN(2*len(needle)))])
		}
		agree(t, needles, text)
		agree(t, needles, append(bytes.Repeat([]byte("-"), longText+random.IntN(maxStride)), text...))
	}
}

func FuzzSieve(f *testing.F) {
	f.Add([]byte("a-long-secret-of-some-kind another-long-one"), []byte("this has another-long-one, and a-long-s"))
	f.Fuzz(func(t *testing.T, list, text []byte) {
		if needles := bytes.Fields(list); len(needles) > 0 {
			agree(t, needles, text)
			agree(t, needles, append(make([]byte, longText), text...))
		}
	})
}
