package sieve

import (
	"encoding/binary"
	"math/bits"
)

// spread is 2^64 divided by the golden ratio, which is the usual multiplier for a hash.
const spread = 0x9e3779b97f4a7c15

// A filter is a Bloom filter of some grams of each needle.
type filter struct {
	stride int      // how many it has of each
	words  []uint64 // a power of two, and at least one for each gram
}

// newFilter has the grams of part(needle, 0) to part(needle, stride-1).
func (s *Sieve) newFilter(stride int, part func(needle []byte, i int) []byte) filter {
	f := filter{stride: stride, words: make([]uint64, 1<<bits.Len(uint(len(s.needles)*stride)))}
	for _, needle := range s.needles {
		for i := range stride {
			word, marks := f.place(s.gram(part(needle, i)))
			f.words[word] |= marks
		}
	}
	return f
}

func from(needle []byte, i int) []byte { return needle[i:] }
func upTo(needle []byte, i int) []byte { return needle[:i] }

// place returns the two bits that stand for a gram, and their word.
func (f filter) place(gram uint64) (word int, marks uint64) {
	high, low := bits.Mul64(gram, spread)
	return int(high^low>>32) & (len(f.words) - 1), 1<<(low>>58) | 1<<(low>>52&63)
}

// mayHave reports false only if the gram is none of the filter's.
func (f filter) mayHave(gram uint64) bool {
	word, marks := f.place(gram)
	return f.words[word]&marks == marks
}

// skip passes over the probes that the filter rules out, up to the last whole word of text.
// Nearly all of a search's time is spent here.
func (f filter) skip(text []byte, probe int, mask uint64) int {
	for probe+maxWidth <= len(text) && !f.mayHave(binary.LittleEndian.Uint64(text[probe:probe+maxWidth])&mask) {
		probe += f.stride
	}
	return probe
}
