package auditscan

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/bits"
	"strings"
	"unicode/utf8"
)

func has(text []byte, at int, c byte) bool { return uint(at) < uint(len(text)) && text[at] == c }

// endOfString returns the place after the closing quote.
func endOfString(text []byte, at int) int {
	if !has(text, at, '"') {
		return misfit
	}
	for at++; at != misfit; at = endOfEscape(text, at) {
		if at = endOfPlain(text, at); has(text, at, '"') {
			return at + 1
		}
	}
	return misfit
}

// endOfPlain finds the next quote, backslash or control character. It tests eight bytes at a time: a
// subtraction borrows from the high bit of each byte that is too small.
func endOfPlain(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at : at+8])
		borrows := (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones) | (word - ones*' ')
		if special := borrows &^ word & highs; special != 0 {
			return at + bits.TrailingZeros64(special)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

// What may follow a backslash by itself, and what that stands for.
const (
	escaped   = `"\/bfnrt`
	unescaped = "\"\\/\b\f\n\r\t"
)

func endOfEscape(text []byte, at int) int {
	switch {
	case !has(text, at, '\\') || at+1 == len(text):
		return misfit
	case strings.IndexByte(escaped, text[at+1]) >= 0:
		return at + 2
	case text[at+1] == 'u' && at+6 <= len(text) && len(bytes.Trim(text[at+2:at+6], "0123456789abcdefABCDEF")) == 0:
		return at + 6
	}
	return misfit
}

// unquote takes a string that endOfString has passed, or nothing.
func unquote(quoted []byte) []byte {
	if len(quoted) == 0 {
		return nil
	}
	text := quoted[1 : len(quoted)-1]
	for i, c := range text {
		if c == '\\' || c >= utf8.RuneSelf {
			return unquoteRare(quoted, text[i:])
		}
	}
	return text
}

// unquoteRare is given the rest of the text, from its first byte that is not plain.
func unquoteRare(quoted, rest []byte) []byte {
	text := quoted[1 : len(quoted)-1]
	if !utf8.Valid(rest) || bytes.Contains(rest, []byte(`\u`)) {
		var decoded string
		_ = json.Unmarshal(quoted, &decoded) // it is well formed
		return []byte(decoded)
	}
	if bytes.IndexByte(rest, '\\') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for at := bytes.IndexByte(text, '\\'); at >= 0; at = bytes.IndexByte(text, '\\') {
		plain = append(append(plain, text[:at]...), unescaped[strings.IndexByte(escaped, text[at+1])])
		text = text[at+2:]
	}
	return append(plain, text...)
}

func isDigit(text []byte, at int) bool { return uint(at) < uint(len(text)) && text[at]-'0' <= 9 }

func integer(text []byte, at int) (n int64, end int) {
	sign := int64(1)
	if has(text, at, '-') {
		sign = -1
		at++
	}
	var size uint64
	for end = at; isDigit(text, end); end++ {
		size = 10*size + uint64(text[end]-'0')
	}
	const mostDigits = 19 // more could overflow size
	if digits := end - at; digits == 0 || digits > mostDigits || digits > 1 && text[at] == '0' || size > math.MaxInt64 {
		return 0, misfit
	}
	return sign * int64(size), end
}

// endOfDecimal takes a number with no exponent.
func endOfDecimal(text []byte, at int) int {
	_, end := integer(text, at)
	if has(text, end, '.') && isDigit(text, end+1) {
		for end++; isDigit(text, end); {
			end++
		}
	}
	return end
}

// endOfTrue does not know false, which hermesd leaves out.
func endOfTrue(text []byte, at int) int {
	if bytes.HasPrefix(text[at:], []byte("true")) {
		return at + len("true")
	}
	return misfit
}
