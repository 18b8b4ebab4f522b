// Package display prepares text for a terminal, a log or a chat.
//
// It runs under the uid of the program that links it, which is never the parent.
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Cut returns the whole characters in the first limit bytes of text. It drops any that are not UTF-8.
func Cut(text string, limit int) string { return strings.ToValidUTF8(text[:min(len(text), limit)], "") }

// Clip cuts text to limit bytes, and marks the cut.
func Clip(text string, limit int) string {
	const mark = " [cut]"
	if len(text) <= limit {
		return text
	}
	return Cut(text, limit-len(mark)) + mark
}

// EncodeJSON returns v as one line of JSON in which, as after Printable, nothing can affect
// a terminal. It leaves <, > and & as they are, so that grep finds what was typed.
func EncodeJSON[T any](v T) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(b.Bytes(), func(c byte) bool { return c > '~' }) {
		return b.Bytes(), nil
	}
	var line []byte
	for _, r := range b.String() {
		if r <= '~' || unicode.IsGraphic(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return line, nil
}
