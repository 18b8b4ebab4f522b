package money

import (
	"math/big"
	"testing"
)

func FuzzAmountIsExactAndReadsBack(f *testing.F) {
	for _, text := range []string{"20", "0.25", "1.5e-7", "999999999999999.9999999999999999999", "-1", "1/2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		amount, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(amount.String()); err != nil || again != amount {
			t.Fatalf("%q is %s, which reads as %s, %v", text, amount, again, err)
		}
		given, _ := new(big.Rat).SetString(text)
		kept, _ := new(big.Rat).SetString(amount.String())
		if given.Abs(given.Sub(given, kept)).Cmp(big.NewRat(1, 2*attos)) > 0 {
			t.Errorf("%q is read as %s", text, amount)
		}
	})
}
