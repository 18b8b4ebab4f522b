package placeholder

import "bytes"

// StemSize is the length of a stem.
const StemSize = len(mark) + digits

const (
	digits = 2 * stemBytes
	// A search probes some bytes in each stride, which is so short that a stem's digits hold a whole probe.
	probe  = 8
	stride = digits - probe + 1
)

var isDigit = [256]byte{
	'0': 1, '1': 1, '2': 1, '3': 1, '4': 1, '5': 1, '6': 1, '7': 1, '8': 1, '9': 1,
	'a': 1, 'b': 1, 'c': 1, 'd': 1, 'e': 1, 'f': 1,
}

// FindStems returns every part of text that has the shape of a stem, in order.
func FindStems(text []byte) (stems [][]byte) {
	for at := 0; at+probe <= len(text); at += stride {
		p := (*[probe]byte)(text[at:])
		if isDigit[p[0]]&isDigit[p[1]]&isDigit[p[2]]&isDigit[p[3]]&
			isDigit[p[4]]&isDigit[p[5]]&isDigit[p[6]]&isDigit[p[7]] == 0 {
			continue
		}
		from := max(0, at-(stride-1)-len(mark))
		ahead := bytes.LastIndex(text[from:at], []byte(mark))
		if ahead < 0 || from+ahead+StemSize > len(text) {
			continue
		}
		stem := text[from+ahead:][:StemSize]
		if len(bytes.TrimLeft(stem[len(mark):], "0123456789abcdef")) == 0 {
			stems = append(stems, stem)
		}
	}
	return stems
}
