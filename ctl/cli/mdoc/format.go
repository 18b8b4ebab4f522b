package mdoc

import (
	"strings"
	"unicode/utf8"
)

const (
	// Columns is the width of the text.
	Columns = 80
	// maxTag is the longest tag that has its text beside it, and not below.
	maxTag = 24
	indent = "  "
)

// Format lays blocks out, with an empty line between them. A paragraph that ends in a colon stays with what follows.
func Format(blocks []Block) string { return format(blocks, "") }

func format(blocks []Block, margin string) string {
	var b strings.Builder
	for i, block := range blocks {
		if i > 0 && !strings.HasSuffix(blocks[i-1].Text, ":") {
			b.WriteString("\n")
		}
		switch block.Kind {
		case Display:
			for line := range strings.SplitSeq(block.Text, "\n") {
				b.WriteString(strings.TrimRight(margin+indent+line, " ") + "\n")
			}
		case List:
			b.WriteString(formatList(block.Items, margin+indent))
		default:
			b.WriteString(Fill(block.Text, margin, margin))
		}
	}
	return strings.ReplaceAll(b.String(), noBreak, " ")
}

func formatList(items []Item, margin string) string {
	width := 0
	for _, item := range items {
		if n := utf8.RuneCountInString(item.Tag); n <= maxTag {
			width = max(width, n)
		}
	}
	inner := margin + strings.Repeat(" ", width) + indent
	var b strings.Builder
	for _, item := range items {
		body := format(item.Body, inner)
		n := utf8.RuneCountInString(item.Tag)
		if n > width || !strings.HasPrefix(body, inner) {
			b.WriteString(margin + item.Tag + "\n" + body)
		} else {
			b.WriteString(margin + item.Tag + body[len(margin)+n:])
		}
	}
	return b.String()
}

// Fill breaks text into lines. The first line begins with first, and the others with rest.
func Fill(text, first, rest string) string {
	var b strings.Builder
	line, space := first, ""
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' }) {
		if space != "" && utf8.RuneCountInString(line+space+word) > Columns {
			b.WriteString(line + "\n")
			line, space = rest, ""
		}
		line += space + word
		space = " "
	}
	return strings.ReplaceAll(b.String()+line+"\n", noBreak, " ")
}
