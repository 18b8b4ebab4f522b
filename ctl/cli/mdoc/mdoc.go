// Package mdoc turns the part of mdoc(7) that hermesctl(8) uses into plain text. A macro or an escape that it does
// not know is an error, so that a test finds it and no reader does.
package mdoc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Kind is what a block is.
type Kind int

// The kinds of block.
const (
	Paragraph Kind = iota
	Heading        // .Sh or .Ss
	Display        // .Bd, .Dl or .D1, whose lines are not filled
	List           // .Bl
)

// A Block is one part of a page, or of an item.
type Block struct {
	Kind  Kind
	Text  string // of all but a list
	Items []Item // of a list
}

// An Item is one .It, and what follows it.
type Item struct {
	Tag     string // or its bullet or number
	Command string // the arguments of the .Cm that the tag begins with
	Body    []Block
}

// A parser holds the lines that are not yet read.
type parser struct{ lines []string }

// Parse reads a page.
func Parse(page string) ([]Block, error) {
	lines := strings.Split(strings.TrimSuffix(page, "\n"), "\n")
	p := &parser{lines}
	blocks, err := p.blocks()
	if err == nil && len(p.lines) > 0 {
		p.next()
		err = errors.New("no list is open")
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", len(lines)-len(p.lines), err)
	}
	return blocks, nil
}

// peek returns the macro of the next line, or "" if that line is text.
func (p *parser) peek() string {
	first, _, _ := strings.Cut(p.lines[0], " ")
	if macro, ok := strings.CutPrefix(first, "."); ok {
		return macro
	}
	return ""
}

// next takes a line, and returns what follows its macro.
func (p *parser) next() string {
	line := p.lines[0]
	if p.peek() != "" {
		_, line, _ = strings.Cut(line, " ")
	}
	p.lines = p.lines[1:]
	return line
}

// blocks reads to the end of the page, or of an item.
func (p *parser) blocks() (blocks []Block, err error) {
	for len(p.lines) > 0 && err == nil {
		var b Block
		switch p.peek() {
		case "It", "El":
			return blocks, nil
		case "Dd", "Dt", "Os", "Pp", `\"`:
			p.next()
			continue
		case "Sh", "Ss":
			b = Block{Kind: Heading, Text: p.next()}
		case "Dl", "D1":
			b.Kind = Display
			b.Text, err = inline([]string{".No " + p.next()})
		case "Bd":
			b, err = p.display()
		case "Bl":
			b, err = p.list()
		default:
			b.Text, err = prose(p.until("It", "El", "Pp", "Sh", "Ss", "Dl", "D1", "Bd", "Bl"))
		}
		blocks = append(blocks, b)
	}
	return blocks, err
}

// until takes the lines before the first that has one of these macros.
func (p *parser) until(macros ...string) (lines []string) {
	for len(p.lines) > 0 && !slices.Contains(macros, p.peek()) {
		lines = append(lines, p.lines[0])
		p.next()
	}
	return lines
}

// enclosed takes the lines before a closing macro, and drops that macro.
func (p *parser) enclosed(closing string) ([]string, error) {
	lines := p.until(closing)
	if len(p.lines) == 0 {
		return nil, fmt.Errorf(".%s is missing", closing)
	}
	p.next()
	return lines, nil
}

func (p *parser) display() (Block, error) {
	p.next()
	lines, err := p.enclosed("Ed")
	if err != nil {
		return Block{}, err
	}
	text, err := unescape(strings.Join(lines, "\n"))
	return Block{Kind: Display, Text: text}, err
}

func (p *parser) list() (Block, error) {
	list := Block{Kind: List}
	style, _, _ := strings.Cut(p.next(), " ")
	for len(p.lines) > 0 && p.peek() == "It" {
		item, err := p.item()
		if err != nil {
			return list, err
		}
		switch style {
		case "-tag":
		case "-bullet", "-dash":
			item.Tag = "-"
		case "-enum":
			item.Tag = fmt.Sprintf("%d.", len(list.Items)+1)
		default:
			return list, fmt.Errorf("a list of type %s cannot be rendered", style)
		}
		list.Items = append(list.Items, item)
	}
	if len(p.lines) == 0 || p.peek() != "El" {
		return list, errors.New(".It or .El is missing")
	}
	p.next()
	return list, nil
}

func (p *parser) item() (item Item, err error) {
	head := []string{".No " + p.next()}
	if head[0] == ".No Xo" {
		if head, err = p.enclosed("Xc"); err != nil {
			return item, err
		}
	}
	if item.Tag, err = inline(head); err != nil {
		return item, err
	}
	if len(head) > 0 {
		item.Command = leadingCommand(head[0])
	}
	item.Body, err = p.blocks()
	return item, err
}

func leadingCommand(line string) string {
	words := strings.Fields(strings.TrimPrefix(strings.TrimPrefix(line, "."), "No "))
	if len(words) == 0 || words[0] != "Cm" {
		return ""
	}
	words = words[1:]
	if end := slices.IndexFunc(words, isMacro); end >= 0 {
		words = words[:end]
	}
	return strings.Join(words, " ")
}
