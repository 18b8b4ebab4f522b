package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// arguments is a parsed command line.
type arguments struct {
	options [][2]string // name and value, in order
	rest    []string
}

func (a arguments) values(name string) (values []string) {
	for _, option := range a.options {
		if option[0] == name {
			values = append(values, option[1])
		}
	}
	return values
}

func (a arguments) has(name string) bool { return a.values(name) != nil }

// words returns the values of an option that may be repeated, or be a list with commas.
func (a arguments) words(name string) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(a.values(name), " "), ",", " ")))
}

// value returns the last value of an option, or "".
func (a arguments) value(name string) string {
	values := append([]string{""}, a.values(name)...)
	return values[len(values)-1]
}

// at returns an operand, or "" if it was left out.
func (a arguments) at(i int) string {
	if i < len(a.rest) {
		return a.rest[i]
	}
	return ""
}

// A syntax is what a usage line allows.
type syntax struct {
	takesValue  map[string]bool // by option
	least, most int
	verbatim    bool // options end at the first operand
}

func parseUsage(usage string) syntax {
	s := syntax{takesValue: map[string]bool{}}
	for usage = strings.TrimSpace(usage); usage != ""; usage = strings.TrimSpace(usage) {
		var word string
		rest, optional := strings.CutPrefix(usage, "[")
		if optional {
			word, usage, _ = strings.Cut(rest, "]")
		} else {
			word, usage, _ = strings.Cut(usage, " ")
		}
		name, value, _ := strings.Cut(word, " ")
		switch {
		case word == "--":
			s.verbatim = true
		case word[0] == '-':
			s.takesValue[name] = value != ""
		case word == "..." || value == "...":
			s.most = 1 << 30
		case optional:
			s.most++
		default:
			s.least, s.most = s.least+1, s.most+1
		}
	}
	return s
}

// parseArguments parses argv by a usage line. In it, [-x] is a switch, [-x value] is an
// option that may be repeated, a word is an operand, [word] an optional one, and ... any
// number. Options may follow operands unless the line has [--].
func parseArguments(usage string, argv []string) (a arguments, err error) {
	s := parseUsage(usage)
	for len(argv) > 0 {
		arg := argv[0]
		name, value, joined := strings.Cut(arg, "=")
		takesValue, known := s.takesValue[name]
		argv = argv[1:]
		switch {
		case arg == "--":
			a.rest, argv = append(a.rest, argv...), nil
		case !known && !looksLikeOption(name) && s.verbatim:
			a.rest, argv = append([]string{arg}, argv...), nil
		case !known && !looksLikeOption(name):
			a.rest = append(a.rest, arg)
		case !known && name[1] != '-' && len(name) > 2 && s.knows(name[:2]): // -pcoder, -jp coder
			rest := arg[2:]
			if !s.takesValue[name[:2]] {
				rest = "-" + rest
			}
			argv = slices.Insert(slices.Clone(argv), 0, name[:2], rest)
		case !known:
			return a, fmt.Errorf("unknown option %s", name)
		case joined && !takesValue:
			return a, fmt.Errorf("%s takes no value", name)
		case joined || !takesValue:
			a.options = append(a.options, [2]string{name, value})
		case len(argv) == 0:
			return a, fmt.Errorf("%s needs a value", name)
		default:
			a.options, argv = append(a.options, [2]string{name, argv[0]}), argv[1:]
		}
	}
	// Neither error quotes an operand, which may be a secret typed in the wrong place.
	if len(a.rest) < s.least {
		return a, errors.New("too few arguments")
	} else if len(a.rest) > s.most {
		return a, errors.New("too many arguments")
	}
	return a, nil
}

func (s syntax) knows(name string) bool {
	_, ok := s.takesValue[name]
	return ok
}

// looksLikeOption is false for -, -1 and "- item", which are operands.
func looksLikeOption(arg string) bool {
	name := strings.TrimLeft(arg, "-")
	return name != arg && name != "" && (name[0] >= 'a' && name[0] <= 'z' || name[0] >= 'A' && name[0] <= 'Z')
}
