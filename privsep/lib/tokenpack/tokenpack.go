// Package tokenpack holds a host's tokens in one run of bytes, which is searched without being decoded.
// secretd makes a pack once, and sends it with each answer. egressd decodes only the tokens that a request
// names, unless the response may repeat a value. So a request costs little more at a host that has hundreds.
//
// A pack has two numbers, a Bloom filter, some fingerprints, and a line for each token. The filter has the last
// 8 bytes of each spelling of a value, whatever their case. A fingerprint is half of those, and settles most of
// the filter's false alarms.
//
// It runs under the uid of the program that links it, which is never the parent.
package tokenpack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strings"

	"hermesd/privsep/lib/bloom"
	"hermesd/privsep/lib/placeholder"
	"hermesd/privsep/proto/tosecretd"
)

const (
	headerSize = 4 + 4 // the length of the longest spelling, and the number of fingerprints
	endSize    = 8     // of the part of a spelling that the filter has
	printSize  = 4
)

var errDamaged = errors.New("secretd's list of tokens is damaged")

// A Pack is some tokens. The zero Pack has none.
type Pack struct {
	longest int
	ends    bloom.Filter
	prints  []byte
	lines   []byte // each has a name, a placeholder, a value and a header, between tabs
}

// New packs the credentials that are plain tokens for a header, and returns the others as they are.
func New(credentials []tosecretd.Credential) (packed []byte, others []tosecretd.Credential) {
	var p Pack
	var keys []uint64
	for _, c := range credentials {
		spellings := Spellings(c.Value)
		if !isPlain(c) || slices.ContainsFunc(spellings, func(text string) bool { return len(text) < endSize }) {
			others = append(others, c)
			continue
		}
		p.lines = append(p.lines, strings.Join([]string{c.Name, c.Placeholder, c.Value, c.Header}, "\t")+"\n"...)
		for _, text := range spellings {
			p.longest = max(p.longest, len(text))
			keys = append(keys, keyOf([]byte(text[len(text)-endSize:])))
		}
	}
	if p.IsEmpty() {
		return nil, others
	}
	p.ends = bloom.New(len(keys))
	for _, key := range keys {
		p.ends.Add(key)
		p.prints = appendPrint(p.prints, key)
	}
	header := binary.LittleEndian.AppendUint32(nil, uint32(p.longest))
	header = binary.LittleEndian.AppendUint32(header, uint32(len(keys)))
	return slices.Concat(header, p.ends, p.prints, p.lines), others
}

// isPlain reports whether c is printable ASCII, may be used, goes only in a header, and has the usual stem.
func isPlain(c tosecretd.Credential) bool {
	isOdd := func(r rune) bool { return r < ' ' || r > '~' }
	return !strings.ContainsFunc(c.Name+c.Placeholder+c.Value+c.Header, isOdd) &&
		c.Refusal == "" && c.Value != "" && c.Value != c.Placeholder &&
		c.Query == "" && c.Paths == nil && c.Body == "" &&
		slices.ContainsFunc(placeholder.FindStems([]byte(c.Placeholder)), func(stem []byte) bool {
			return string(stem) == placeholder.Stem(c.Placeholder)
		})
}

// Open takes what New has packed, and copies none of it.
func Open(packed []byte) (Pack, error) {
	if len(packed) == 0 {
		return Pack{}, nil
	}
	if len(packed) < headerSize {
		return Pack{}, errDamaged
	}
	longest := binary.LittleEndian.Uint32(packed)
	count := binary.LittleEndian.Uint32(packed[4:])
	rest := packed[headerSize:]
	if count == 0 || int64(count) > int64(len(rest)/printSize) {
		return Pack{}, errDamaged
	}
	prints := bloom.Size(int(count))
	lines := prints + printSize*int(count)
	if lines >= len(rest) {
		return Pack{}, errDamaged
	}
	return Pack{longest: int(longest), ends: rest[:prints], prints: rest[prints:lines], lines: rest[lines:]}, nil
}

// IsEmpty reports whether the pack has no token.
func (p Pack) IsEmpty() bool { return len(p.lines) == 0 }

// Longest returns the length of the longest spelling of any value.
func (p Pack) Longest() int { return p.longest }

// All decodes every token.
func (p Pack) All() (tokens []tosecretd.Credential) {
	for line := range strings.Lines(string(p.lines)) {
		tokens = append(tokens, decode(line))
	}
	return tokens
}

func decode(line string) (c tosecretd.Credential) {
	line = strings.TrimSuffix(line, "\n")
	for _, field := range []*string{&c.Name, &c.Placeholder, &c.Value, &c.Header} {
		*field, line, _ = strings.Cut(line, "\t")
	}
	return c
}

// AppendNamed adds to a list each token whose placeholder's stem is in text, unless the list has it.
func (p Pack) AppendNamed(list []tosecretd.Credential, text []byte) []tosecretd.Credential {
	if p.IsEmpty() {
		return list
	}
	for _, stem := range placeholder.FindStems(text) {
		hasStem := func(c tosecretd.Credential) bool { return placeholder.Stem(c.Placeholder) == string(stem) }
		if slices.ContainsFunc(list, hasStem) {
			continue
		}
		for c := range p.mentioning(stem) {
			if hasStem(c) {
				list = append(list, c)
			}
		}
	}
	return list
}

// mentioning yields the tokens that have a stem anywhere in their lines.
func (p Pack) mentioning(stem []byte) iter.Seq[tosecretd.Credential] {
	return func(yield func(tosecretd.Credential) bool) {
		for rest := p.lines; ; {
			at := bytes.Index(rest, stem)
			if at < 0 {
				return
			}
			var line []byte
			line, rest, _ = bytes.Cut(rest[bytes.LastIndexByte(rest[:at], '\n')+1:], []byte("\n"))
			if !yield(decode(string(line))) {
				return
			}
		}
	}
}

// MayBeIn reports false only if text has no spelling of any value, in any case.
// It does not look at a text that is longer than the pack, since to decode that and build a search is quicker.
func (p Pack) MayBeIn(text []byte) bool {
	if p.IsEmpty() {
		return false
	}
	if len(text) > len(p.lines) {
		return true
	}
	var encoded [printSize]byte
	for ; len(text) >= endSize; text = text[1:] {
		if key := keyOf(text); p.ends.MayHave(key) && bytes.Contains(p.prints, appendPrint(encoded[:0], key)) {
			return true
		}
	}
	return false
}

// keyOf returns the first 8 bytes of text, in lower case.
func keyOf(text []byte) uint64 {
	const lowerCase = 0x2020202020202020
	return binary.LittleEndian.Uint64(text) | lowerCase
}

func appendPrint(prints []byte, key uint64) []byte {
	return binary.LittleEndian.AppendUint32(prints, uint32(key))
}
