// Package sieve searches a text for many strings at once, in a time that hardly grows with their number.
//
// A gram is a run of up to 8 bytes. A search looks at only one gram in each stride of the text. The stride
// is short enough that every occurrence of a needle has one of those grams within it. A Bloom filter says
// whether any needle could have that gram, and only then are the needles themselves compared.
//
// It runs in egressd, under that program's uid.
package sieve

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"
)

const (
	maxWidth  = 8
	maxStride = 24
	// spread is 2^64 divided by the golden ratio, which is the usual multiplier for a hash.
	spread = 0x9e3779b97f4a7c15
)

// A Sieve finds its needles.
type Sieve struct {
	needles [][]byte
	longest int
	width   int // of a gram
	stride  int
	mask    uint64 // keeps width bytes of a word

	filter    []uint64                // has the grams at the first stride places of each needle
	beginning func() map[uint64][]int // the needles, by their first gram; most searches never need it
}

// New takes one or more needles, none of them empty.
func New(needles [][]byte) *Sieve {
	s := &Sieve{needles: needles}
	shortest := math.MaxInt
	for _, needle := range needles {
		shortest = min(shortest, len(needle))
		s.longest = max(s.longest, len(needle))
	}
	s.width = min(maxWidth, (shortest+1)/2)
	s.stride = min(maxStride, shortest-s.width+1)
	s.mask = math.MaxUint64 >> (64 - 8*s.width)
	s.filter = make([]uint64, 1<<bits.Len(uint(len(needles)*s.stride))) // a word for each gram
	for _, needle := range needles {
		for at := range s.stride {
			word, marks := place(s.gram(needle[at:]), len(s.filter))
			s.filter[word] |= marks
		}
	}
	s.beginning = sync.OnceValue(func() map[uint64][]int {
		byGram := make(map[uint64][]int, len(needles))
		for i, needle := range needles {
			byGram[s.gram(needle)] = append(byGram[s.gram(needle)], i)
		}
		return byGram
	})
	return s
}

// Longest returns the length of the longest needle.
func (s *Sieve) Longest() int { return s.longest }

// gram returns the first gram of text.
func (s *Sieve) gram(text []byte) uint64 {
	var word [maxWidth]byte
	if len(text) < maxWidth {
		copy(word[:], text)
		text = word[:]
	}
	return binary.LittleEndian.Uint64(text) & s.mask
}

// place returns the two bits that stand for a gram, and their word in a filter. Words is a power of two.
func place(gram uint64, words int) (word int, marks uint64) {
	high, low := bits.Mul64(gram, spread)
	return int(high^low>>32) & (words - 1), 1<<(low>>58) | 1<<(low>>52&63)
}

// mayHave reports false only if no needle has the gram at one of its first stride places.
func (s *Sieve) mayHave(gram uint64) bool {
	word, marks := place(gram, len(s.filter))
	return s.filter[word]&marks == marks
}

// candidates lists, in order, the needles that begin with text's first gram.
func (s *Sieve) candidates(text []byte) []int {
	if gram := s.gram(text); s.mayHave(gram) {
		return s.beginning()[gram]
	}
	return nil
}

// Find returns the first place in text that has a needle, and the first needle that is there.
// If there is none, it returns len(text) and -1.
func (s *Sieve) Find(text []byte) (at, needle int) {
	for probe := s.stride - 1; probe+s.width <= len(text); probe += s.stride {
		probe = s.skip(text, probe)
		if probe+s.width > len(text) || !s.mayHave(s.gram(text[probe:])) {
			continue
		}
		for at := probe - s.stride + 1; at <= probe; at++ {
			for _, i := range s.candidates(text[at:]) {
				if bytes.HasPrefix(text[at:], s.needles[i]) {
					return at, i
				}
			}
		}
	}
	return len(text), -1
}

// skip passes over the probes that the filter rules out, up to the last whole word of text.
// Nearly all of a search's time is spent here, so it calls nothing.
func (s *Sieve) skip(text []byte, probe int) int {
	filter, mask, stride := s.filter, s.mask, s.stride
	for ; probe+maxWidth <= len(text); probe += stride {
		word, marks := place(binary.LittleEndian.Uint64(text[probe:probe+maxWidth])&mask, len(filter))
		if filter[word]&marks == marks {
			break
		}
	}
	return probe
}

// Contains reports whether text has any needle.
func (s *Sieve) Contains(text []byte) bool {
	_, needle := s.Find(text)
	return needle >= 0
}

// Unfinished returns the first place from which all the rest of text is the start of a longer needle,
// or else len(text).
func (s *Sieve) Unfinished(text []byte) int {
	for at := max(0, len(text)-s.longest+1); at < len(text); at++ {
		if s.begins(text[at:]) {
			return at
		}
	}
	return len(text)
}

// begins reports whether a longer needle begins with start.
func (s *Sieve) begins(start []byte) bool {
	isLonger := func(needle []byte) bool {
		return needle[0] == start[0] && len(needle) > len(start) && bytes.HasPrefix(needle, start)
	}
	if len(start) < s.width {
		return slices.ContainsFunc(s.needles, isLonger)
	}
	return slices.ContainsFunc(s.candidates(start), func(i int) bool { return isLonger(s.needles[i]) })
}
