package media

import (
	"regexp"

	"hermesd/privsep/lib/lazy"
)

// tagLike matches a tag with the rest of its line, a directive, and the beginning of either at the end of a text.
var tagLike = lazy.Regexp(`["'*]*(?i:` + markerExpr + `)(?:[~/"'` + "`" + `].*|$)|` +
	regexp.QuoteMeta(asDocument) + `|` + regexp.QuoteMeta(asVoice) + `|\b(?:M|ME|MED|MEDI|MEDIA)$|\[\[\w*\]?$`)

// Hide returns a piece of a reply that still grows, without what Extract may take from the whole. It
// hides more than that, since a piece does not show where a path ends, or whether it is in code.
func Hide(piece string) string { return tagLike().ReplaceAllString(piece, "") }
