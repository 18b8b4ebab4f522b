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
	"slices"
	"sync"
)

const (
	maxWidth  = 8
	maxStride = 24
	// longText is the length from which a search repays the making of a filter with a stride.
	longText = 1 << 10
)

// A Sieve finds its needles.
type Sieve struct {
	needles [][]byte
	longest int
	width   int    // of a gram
	mask    uint64 // keeps width bytes of a word

	starts filter // has a stride of 1
	// These are made when first needed, which for a small response is never.
	strided   func() filter
	stubs     func() filter           // of the needles' starts that are shorter than a gram
	beginning func() map[uint64][]int // the needles, by their first gram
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
	s.mask = math.MaxUint64 >> (64 - 8*s.width)
	s.starts = s.newFilter(1, from)
	s.strided = sync.OnceValue(func() filter { return s.newFilter(min(maxStride, shortest-s.width+1), from) })
	s.stubs = sync.OnceValue(func() filter { return s.newFilter(s.width, upTo) })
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

// candidates lists, in order, the needles that begin with text's first gram.
func (s *Sieve) candidates(text []byte) []int {
	if gram := s.gram(text); s.starts.MayHave(gram) {
		return s.beginning()[gram]
	}
	return nil
}

// Find returns the first place in text that has a needle, and the first needle that is there.
// If there is none, it returns len(text) and -1.
func (s *Sieve) Find(text []byte) (at, needle int) {
	f := s.starts
	if len(text) >= longText {
		f = s.strided()
	}
	for probe := f.stride - 1; probe+s.width <= len(text); probe += f.stride {
		probe = f.skip(text, probe, s.mask)
		if probe+s.width > len(text) || !f.MayHave(s.gram(text[probe:])) {
			continue
		}
		for at := probe - f.stride + 1; at <= probe; at++ {
			for _, i := range s.candidates(text[at:]) {
				if bytes.HasPrefix(text[at:], s.needles[i]) {
					return at, i
				}
			}
		}
	}
	return len(text), -1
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
		return s.stubs().MayHave(s.gram(start)) && slices.ContainsFunc(s.needles, isLonger)
	}
	return slices.ContainsFunc(s.candidates(start), func(i int) bool { return isLonger(s.needles[i]) })
}
