package sieve

import (
	"encoding/binary"

	"hermesd/privsep/lib/bloom"
)

// roomFor is the fewest needles that a filter is sized for. The spare room is cheaper than the false alarms.
const roomFor = 32

// A filter has some grams of each needle.
type filter struct {
	bloom.Filter
	stride int // how many it has of each
}

// newFilter has the grams of part(needle, 0) to part(needle, stride-1).
func (s *Sieve) newFilter(stride int, part func(needle []byte, i int) []byte) filter {
	f := filter{Filter: bloom.New(max(len(s.needles), roomFor) * stride), stride: stride}
	for _, needle := range s.needles {
		for i := range stride {
			f.Add(s.gram(part(needle, i)))
		}
	}
	return f
}

func from(needle []byte, i int) []byte { return needle[i:] }
func upTo(needle []byte, i int) []byte { return needle[:i] }

// skip passes over the probes that the filter rules out, up to the last whole word of text.
// Nearly all of a search's time is spent here.
func (f filter) skip(text []byte, probe int, mask uint64) int {
	for ; probe+maxWidth <= len(text); probe += f.stride {
		word := text[probe : probe+maxWidth : probe+maxWidth]
		if f.MayHave(binary.LittleEndian.Uint64(word) & mask) {
			break
		}
	}
	return probe
}
