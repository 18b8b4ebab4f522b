package mdoc

import (
	"fmt"
	"slices"
	"strings"
)

// noBreak is a space at which a line is not broken.
const noBreak = "\u00a0"

// A phrase is text that is being put together from lines and macros.
type phrase struct {
	text     strings.Builder
	joined   bool // no space comes before the next word
	brackets int  // that are open: an option stays on one line with its value
}

// isMacro goes by the shape of a word, so that a macro that is not known here is refused and not printed.
// A word such as Up is written \&Up on a macro's line.
func isMacro(word string) bool {
	return len(word) == 2 && word[0] >= 'A' && word[0] <= 'Z' && word[1] >= 'a' && word[1] <= 'z'
}

func isClosing(word string) bool { return len(word) == 1 && strings.Contains(".,:;)]?!", word) }

// prose is inline for a paragraph, in which quotes stand in for the bold type of a command.
func prose(lines []string) (string, error) {
	for i, line := range lines {
		if strings.HasPrefix(line, ".Cm ") || strings.HasPrefix(line, ".Ic hermesctl ") {
			lines[i] = ".Ql " + line[1:]
		}
	}
	return inline(lines)
}

// inline renders lines of text and of in-line macros as one line.
func inline(lines []string) (string, error) {
	var p phrase
	for _, line := range lines {
		macros, ok := strings.CutPrefix(line, ".")
		switch {
		case !ok:
			p.add(line)
		case strings.HasPrefix(macros, `\"`):
		case !isMacro(strings.SplitN(macros, " ", 2)[0]):
			return "", fmt.Errorf("%q cannot be rendered", line)
		default:
			if err := p.macros(strings.Fields(macros)); err != nil {
				return "", fmt.Errorf("%q: %w", line, err)
			}
		}
	}
	return unescape(p.text.String())
}

func (p *phrase) add(word string) {
	switch {
	case p.joined || p.text.Len() == 0:
	case p.brackets > 0:
		p.text.WriteString(noBreak)
	default:
		p.text.WriteString(" ")
	}
	p.text.WriteString(word)
	p.joined = false
}

func (p *phrase) open(mark string) {
	p.add(mark)
	p.joined = true
	if mark == "[" {
		p.brackets++
	}
}

func (p *phrase) close(mark string) {
	p.text.WriteString(mark)
	p.joined = false
	if mark == "]" {
		p.brackets--
	}
}

// macros renders the words of a line, of which the first is a macro.
func (p *phrase) macros(words []string) error {
	for len(words) > 0 {
		macro, rest := words[0], words[1:]
		if marks := enclosure(macro); marks != "" {
			return p.enclose(marks, rest)
		}
		end := slices.IndexFunc(rest, isMacro)
		if end < 0 {
			end = len(rest)
		}
		if err := p.macro(macro, rest[:end]); err != nil {
			return err
		}
		words = rest[end:]
	}
	return nil
}

// enclosure returns the two marks of a macro that encloses the rest of its line.
func enclosure(macro string) string {
	switch macro {
	case "Op":
		return "[]"
	case "Pq":
		return "()"
	case "Ql", "Sq":
		return "''"
	case "Dq", "Sx":
		return `""`
	}
	return ""
}

// enclose leaves the punctuation that ends a line outside the marks.
func (p *phrase) enclose(marks string, words []string) error {
	end := len(words)
	for end > 0 && isClosing(words[end-1]) {
		end--
	}
	p.open(marks[:1])
	if err := p.macros(append([]string{"No"}, words[:end]...)); err != nil {
		return err
	}
	p.close(marks[1:])
	p.text.WriteString(strings.Join(words[end:], ""))
	return nil
}

func (p *phrase) macro(macro string, args []string) error {
	switch macro {
	case "Ar", "Cm", "Dv", "Em", "Ev", "Fl", "Ic", "Li", "Nd", "No", "Pa", "Sy":
	case "Nm":
		if len(args) == 0 || isClosing(args[0]) {
			p.add("hermesctl")
		}
	case "Ns":
		p.joined = true
	case "Oo":
		p.open("[")
	case "Oc":
		p.close("]")
	case "Xr":
		if len(args) < 2 {
			return fmt.Errorf("%s needs a page and a section", macro)
		}
		p.add(args[0] + "(" + args[1] + ")")
		args = args[2:]
	default:
		return fmt.Errorf("the macro %s cannot be rendered", macro)
	}
	for _, arg := range args {
		p.argument(macro, arg)
	}
	return nil
}

func (p *phrase) argument(macro, arg string) {
	switch {
	case isClosing(arg):
		p.text.WriteString(arg)
	case arg == "(":
		p.open(arg)
	case arg == "|":
		p.add(arg)
	case macro == "Fl":
		p.add("-" + arg)
	case macro == "Ar": // capitals stand in for italics
		p.add(strings.ToUpper(arg))
	default:
		p.add(arg)
	}
}

func unescape(text string) (string, error) {
	if !strings.Contains(text, `\`) {
		return text, nil
	}
	pieces := strings.Split(text, `\e`)
	escapes := strings.NewReplacer(`\&`, "", `\-`, "-", `\(aq`, "'", `\(dq`, `"`)
	for i, piece := range pieces {
		pieces[i] = escapes.Replace(piece)
		if at := strings.Index(pieces[i], `\`); at >= 0 {
			return "", fmt.Errorf("the escape in %.12q cannot be rendered", pieces[i][at:])
		}
	}
	return strings.Join(pieces, `\`), nil
}
