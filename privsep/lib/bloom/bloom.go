// Package bloom is a Bloom filter of 64-bit keys. A key's bits are in one word, so a test is one load.
// A filter is plain bytes, which another process can use as they arrive.
//
// It runs under the uid of the program that links it, which is never the parent.
package bloom

import (
	"encoding/binary"
	"math/bits"
)

const (
	wordSize = 8
	// keysPerWord is the most that a word has on average. Under 1% of other keys then pass.
	keysPerWord = 2
	// spread is 2^64 divided by the golden ratio, which is the usual multiplier for a hash.
	spread = 0x9e3779b97f4a7c15
)

// A Filter is a set of keys, which may seem to have more than were added. Its length comes from [Size].
type Filter []byte

// Size returns the length of a filter for some keys, which is a power of two.
func Size(keys int) int { return wordSize << bits.Len(uint(keys/keysPerWord)) }

// New returns an empty filter for some keys.
func New(keys int) Filter { return make(Filter, Size(keys)) }

// Add adds a key.
func (f Filter) Add(key uint64) {
	word, marks := f.place(key)
	binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|marks)
}

// MayHave reports false only if the key was never added.
func (f Filter) MayHave(key uint64) bool {
	word, marks := f.place(key)
	return binary.LittleEndian.Uint64(word)&marks == marks
}

// place returns the bits that stand for a key, and their word.
func (f Filter) place(key uint64) (word []byte, marks uint64) {
	high, low := bits.Mul64(key, spread)
	at := int(high^low>>32) & (len(f) - wordSize)
	return f[at : at+wordSize : at+wordSize], 1<<(low>>58) | 1<<(low>>52&63)
}
