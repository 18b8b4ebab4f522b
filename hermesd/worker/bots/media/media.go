// Package media finds the files that a reply names by Hermes Agent's convention, MEDIA:PATH, and tells
// their types. It runs in the worker, as the profile's uid.
package media

import (
	"regexp"
	"slices"
	"strings"

	"hermesd/privsep/lib/lazy"
)

// A Tag asks for one file to be sent.
type Tag struct {
	Path            string
	Document, Voice bool // as in tobot.File
}

// These hold for every file of a reply.
const (
	asDocument = "[[as_document]]"
	asVoice    = "[[audio_as_voice]]"
)

// endings are those by which a path with spaces in it is known to be over.
const endings = `png|jpe?g|gif|webp|bmp|tiff|svg|mp4|mov|avi|mkv|webm|mp3|wav|ogg|opus|m4a|flac|pdf|docx?|od[tsp]|` +
	`rtf|txt|md|epub|xlsx?|[ct]sv|json|xml|ya?ml|pptx?|key|zip|tar|gz|tgz|bz2|xz|7z|rar|apk|ipa|html?`

const markerExpr = `(?i)\bMEDIA:\s*`

var (
	marker = lazy.Regexp(markerExpr)
	// paths are tried in order on what follows a marker. The group is the path.
	paths = []func() *regexp.Regexp{
		lazy.Regexp("^`([^`\n]+)`"),
		lazy.Regexp(`^"([^"\n]+)"`),
		lazy.Regexp(`^'([^'\n]+)'`),
		lazy.Regexp(`^(~?/\S+\.[A-Za-z]\w*)[.,;:!?)\]}"'*]*(?:\s|$)`),
		lazy.Regexp(`(?i)^(~?/\S+(?:[^\S\n]+[^\s:]+)*?\.(?:` + endings + `))[.,;:!?)\]}"'*]*(?:\s|$)`),
		lazy.Regexp(`^(~?/\S*[^\s.,;:!?)\]}"'*])`),
	}
	pathLike = lazy.Regexp(`^~?/|\.\w+$`)
	// examples match what only shows a tag: a block of code, code in a line, a quotation, a string of JSON.
	examples = lazy.Regexp("(?s:```.*?(?:```|$))|`[^`\n]+`|(?m:^>.*$)|" +
		`[:,{\[]\s*"(?:[^"\\\n]|\\.)*"`)
	blankLines = lazy.Regexp(`\n(?:[^\S\n]*\n){2,}`)
)

// maxPath bounds what is looked at after each marker.
const maxPath = 1024

// Extract returns a text without its tags, and each file that they name, once.
func Extract(text string) (rest string, tags []Tag) {
	shown := examples().FindAllStringIndex(text, -1)
	var kept strings.Builder
	done := 0
	for _, at := range marker().FindAllStringIndex(text, -1) {
		for len(shown) > 0 && shown[0][1] <= at[0] {
			shown = shown[1:]
		}
		if at[0] < done || len(shown) > 0 && shown[0][0] <= at[0] {
			continue
		}
		path, length := pathAt(text[at[1]:min(at[1]+maxPath, len(text))])
		if path == "" {
			continue
		}
		start, end := widen(text, done, at[0], at[1]+length)
		kept.WriteString(text[done:start])
		done = end
		if !slices.ContainsFunc(tags, func(t Tag) bool { return t.Path == path }) {
			tags = append(tags, Tag{Path: path})
		}
	}
	if tags == nil {
		return text, nil
	}
	document := strings.Contains(text, asDocument)
	voice := strings.Contains(text, asVoice)
	for i := range tags {
		tags[i].Document = document
		tags[i].Voice = voice
	}
	rest = strings.NewReplacer(asDocument, "", asVoice, "").Replace(kept.String() + text[done:])
	return strings.TrimSpace(blankLines().ReplaceAllString(rest, "\n\n")), tags
}

// pathAt returns the path that a text begins with, if any, and how much of the text it takes.
func pathAt(text string) (path string, length int) {
	for _, form := range paths {
		at := form().FindStringSubmatchIndex(text)
		if at == nil {
			continue
		}
		path = strings.TrimSpace(text[at[2]:at[3]])
		quote := at[2] // its length, on either side
		if quote > 0 && !pathLike().MatchString(path) {
			return "", 0 // as in: social media: "a waste of time"
		}
		return path, at[3] + quote
	}
	return "", 0
}

// widen takes in the quotes or stars around a tag, but nothing before least.
func widen(text string, least, start, end int) (int, int) {
	for start > least && end < len(text) && text[start-1] == text[end] && strings.IndexByte(`"'*`, text[end]) >= 0 {
		start--
		end++
	}
	return start, end
}
