package bloom

import (
	"math/rand/v2"
	"testing"
)

func TestHasEveryKeyAndFewOthers(t *testing.T) {
	const others = 100_000
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 1, 2, 100, 4095, 4096} {
		f := New(count)
		keys := make([]uint64, count)
		for i := range keys {
			keys[i] = random.Uint64() >> (i % 8 * 8) // a gram may be shorter than a word
			f.Add(keys[i])
		}
		for _, key := range keys {
			if !f.MayHave(key) {
				t.Fatalf("%x is lost among %d", key, count)
			}
		}
		passed := 0
		for range others {
			if f.MayHave(random.Uint64()) {
				passed++
			}
		}
		if passed > others/100 {
			t.Errorf("with %d keys, %d others of %d pass", count, passed, others)
		}
	}
}
