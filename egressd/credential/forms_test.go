package credential

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"hermesd/privsep/lib/tokenpack"
)

// Long secrets are searched for in strides, which TestAnyCut's are too short to have.
func TestAnyCutOfLongSecrets(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	word := func(length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = "ab/"[random.IntN(3)]
		}
		return string(text)
	}
	for range 300 {
		a := word(8 + random.IntN(50))
		b := a[:random.IntN(len(a))] + word(8+random.IntN(20))
		pieces := slices.Concat(tokenpack.Spellings(a), tokenpack.Spellings(b))
		var text strings.Builder
		for range 40 {
			piece := pieces[random.IntN(len(pieces))]
			text.WriteString(word(random.IntN(20)) + piece[:min(len(piece), random.IntN(3*len(piece)))])
		}
		anyCut(t, text.String(), a, b, 1+random.IntN(2<<random.IntN(12)))
	}
}
