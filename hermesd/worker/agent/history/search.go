package history

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// maxQuery caps the characters in a query.
const maxQuery = 256

// Search returns excerpts of the newest messages that viewer sees and that hold every word of query.
func (s *Store) Search(viewer privacy.Scope, query string, limit int) ([]toworker.SessionMessage, error) {
	if utf8.RuneCountInString(query) > maxQuery {
		return nil, proto.Invalid.Errorf("the query is longer than the limit of %d characters", maxQuery)
	}
	wanted := pieces(query)
	if len(wanted) == 0 {
		return nil, proto.Invalid.Errorf("the query has no letter or digit to search for")
	}
	cut := func(m *toworker.SessionMessage) bool {
		m.Text = excerpt(m.Text, wanted)
		return true
	}
	// CROSS JOIN keeps the tables in this order, so that the index of words is read from its end, and no further.
	return s.messages(cut, `WHERE id IN (
		SELECT words.rowid FROM words
		CROSS JOIN messages m ON m.id = words.rowid
		CROSS JOIN sessions s ON s.id = m.session
		WHERE words MATCH ? AND sees(?, s.scope) ORDER BY words.rowid DESC LIMIT ?
	) ORDER BY id DESC`, match(wanted), viewer, limit)
}

// unspaced reports whether r is of a script in which spaces do not mark off words.
func unspaced(r rune) bool {
	if r < 0xe00 {
		return false
	}
	isKana := r == 'ー' || unicode.In(r, unicode.Hiragana, unicode.Katakana)
	return isKana || unicode.In(r, unicode.Han, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer)
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) }

// fold gives a character the spelling that the index has. Chinese keyboards type wide Latin letters.
func fold(r rune) rune {
	if r >= '！' && r <= '～' {
		r += '!' - '！'
	}
	return unicode.ToLower(r)
}

// pieces cuts text at spaces, and where a run of unspaced characters begins or ends. What
// is neither in such a run nor in a word becomes a space inside its piece, so that a path
// or an address stays one phrase, and no piece can hold the syntax of a query.
func pieces(text string) (all [][]rune) {
	var piece []rune
	end := func() {
		if slices.ContainsFunc(piece, inWord) {
			all = append(all, piece)
		}
		piece = nil
	}
	for _, r := range text {
		if unicode.Is(unicode.Cf, r) || unicode.Is(unicode.Variation_Selector, r) {
			continue
		}
		r = fold(r)
		if unicode.IsSpace(r) || piece != nil && unspaced(r) != unspaced(piece[0]) {
			end()
		}
		if inWord(r) || unspaced(r) {
			piece = append(piece, r)
		} else if piece != nil {
			piece = append(piece, ' ')
		}
	}
	end()
	return all
}

// pairs spells a piece for the index. An unspaced run becomes its overlapping pairs of
// characters, so that any part of it is a phrase of rare terms.
func pairs(piece []rune) string {
	if !unspaced(piece[0]) || len(piece) == 1 {
		return string(piece)
	}
	var b strings.Builder
	for i := range piece[1:] {
		b.WriteString(string(piece[i:i+2]) + " ")
	}
	return b.String()
}

// terms is what the index holds of a text. The single characters that follow a run's pairs
// serve words of one character, and keep a phrase from running on into the next piece.
func terms(text string) string {
	var b strings.Builder
	for _, piece := range pieces(text) {
		b.WriteString(pairs(piece) + " ")
		if unspaced(piece[0]) && len(piece) > 1 {
			slices.Sort(piece)
			for _, r := range slices.Compact(piece) {
				b.WriteString(string(r) + " ")
			}
		}
	}
	return b.String()
}

// match is the query for the messages that hold every piece.
func match(wanted [][]rune) string {
	var phrases []string
	for _, piece := range wanted {
		phrases = append(phrases, `"`+pairs(piece)+`"`)
	}
	slices.Sort(phrases)
	return strings.Join(slices.Compact(phrases), " AND ")
}

// excerpt returns the part of text around a wanted word, on one line.
func excerpt(text string, wanted [][]rune) string {
	const before, length = 40, 160
	folded := strings.Map(fold, text)
	at := 0
	for _, piece := range wanted {
		word, _, _ := strings.Cut(string(piece), " ")
		if i := strings.Index(folded, word); i >= 0 {
			at = utf8.RuneCountInString(folded[:i])
			break
		}
	}
	all := []rune(text)
	from := max(0, min(at-before, len(all)-length))
	to := min(len(all), from+length)
	part := strings.Join(strings.Fields(string(all[from:to])), " ")
	if from > 0 {
		part = "…" + part
	}
	if to < len(all) {
		part += "…"
	}
	return part
}
