package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hermesd/privsep/lib/times"
	"hermesd/privsep/proto"
)

// Args is a parsed command line.
type Args struct {
	Options  []Option // in the order given
	Operands []string
}

// An Option is one use of an option. A switch has no value.
type Option struct{ Name, Value string }

// Values returns the values of an option, under any of its spellings, in order.
func (a Args) Values(names ...string) (values []string) {
	for _, option := range a.Options {
		if slices.Contains(names, option.Name) {
			values = append(values, option.Value)
		}
	}
	return values
}

// Has reports whether an option was given, under any of its spellings.
func (a Args) Has(names ...string) bool { return a.Values(names...) != nil }

// Words returns the values of an option that may be repeated, or be a list with commas.
func (a Args) Words(name string) []string { return SplitWords(a.Values(name)) }

// SplitWords takes words one to an argument, or with commas between them, and puts them in lower case.
func SplitWords(list []string) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(list, " "), ",", " ")))
}

// Value returns the last value of an option, or "".
func (a Args) Value(names ...string) string {
	values := a.Values(names...)
	if values == nil {
		return ""
	}
	return values[len(values)-1]
}

// Number returns the value of an option that takes a whole number, or 0 if it was left out.
func (a Args) Number(name string) (int, error) {
	n, err := strconv.ParseInt(cmp.Or(strings.TrimSpace(a.Value(name)), "0"), 10, 32)
	if err != nil {
		return 0, proto.Invalid.Errorf("%s takes a whole number", name)
	}
	return int(n), nil
}

// Interval returns --since and --until, once it is sure that each is a time.
func (a Args) Interval() (times.Interval, error) {
	for _, name := range []string{"--since", "--until"} {
		if _, err := times.ParsePast(a.Value(name), time.Now()); err != nil && a.Has(name) {
			return times.Interval{}, proto.Invalid.Errorf("%s %w", name, err)
		}
	}
	return times.Interval{Since: a.Value("--since"), Until: a.Value("--until")}, nil
}

// At returns an operand, or "" if it was left out.
func (a Args) At(i int) string {
	if i < len(a.Operands) {
		return a.Operands[i]
	}
	return ""
}

// A Syntax is what a usage line allows.
type Syntax struct {
	TakesValue  map[string]bool // by option
	least, most int
	verbatim    bool // options end at the first operand
	endsInValue bool // the last operand is named value, and may begin with a dash
}

// ParseUsage reads a usage line, in the notation that ParseArgs describes.
func ParseUsage(usage string) Syntax {
	s := Syntax{TakesValue: map[string]bool{}}
	for usage = strings.TrimSpace(usage); usage != ""; usage = strings.TrimSpace(usage) {
		var word string
		rest, optional := strings.CutPrefix(usage, "[")
		if optional {
			word, usage, _ = strings.Cut(rest, "]")
		} else {
			word, usage, _ = strings.Cut(usage, " ")
		}
		name, value, _ := strings.Cut(word, " ")
		s.endsInValue = word == "value" && !optional
		switch {
		case word == "--":
			s.verbatim = true
		case word[0] == '-':
			s.TakesValue[name] = value != ""
		case word == "..." || value == "...":
			s.most = 1 << 30
		case optional:
			s.most++
		default:
			s.least++
			s.most++
		}
	}
	return s
}

// ParseArgs parses argv by a usage line. In it, [-x] is a switch, [-x value] is an
// option that may be repeated, a word is an operand, [word] an optional one, and ... any
// number. Options may follow operands unless the line has [--]. A last operand named value may begin with a
// dash, as -O2 and -pthread do, unless it is exactly an option.
func ParseArgs(usage string, argv []string) (Args, error) {
	s := ParseUsage(usage)
	a, err := s.parse(argv)
	if err != nil && s.endsInValue { // what was taken for the value may be options, as in key -pcoder value
		s.endsInValue = false
		return s.parse(argv)
	}
	return a, err
}

func (s Syntax) parse(argv []string) (a Args, err error) {
	for len(argv) > 0 {
		arg := argv[0]
		name, value, joined := strings.Cut(arg, "=")
		takesValue, known := s.TakesValue[name]
		argv = argv[1:]
		switch {
		case arg == "--":
			a.Operands = append(a.Operands, argv...)
			argv = nil
		case !known && !looksLikeOption(name) && s.verbatim:
			a.Operands = append([]string{arg}, argv...)
			argv = nil
		case !known && (!looksLikeOption(name) || s.endsInValue && len(a.Operands) == s.least-1):
			a.Operands = append(a.Operands, arg)
		case !known && name[1] != '-' && s.knows(name[:2]) && !s.knows("-"+name): // -pcoder, -jp coder; not -purge
			rest := arg[2:]
			if !s.TakesValue[name[:2]] {
				rest = "-" + rest
			}
			argv = slices.Insert(slices.Clone(argv), 0, name[:2], rest)
		case !known:
			return a, fmt.Errorf("unknown option %s%s", name, didYouMean(s.meantOptions(name)))
		case joined && !takesValue:
			return a, fmt.Errorf("%s takes no value", name)
		case joined || !takesValue:
			a.Options = append(a.Options, Option{name, value})
		case len(argv) == 0:
			return a, fmt.Errorf("%s needs a value", name)
		default:
			a.Options = append(a.Options, Option{name, argv[0]})
			argv = argv[1:]
		}
	}
	// Neither error quotes an operand, which may be a secret typed in the wrong place.
	if len(a.Operands) < s.least {
		return a, errors.New("too few arguments")
	}
	if len(a.Operands) > s.most {
		return a, errors.New("too many arguments")
	}
	return a, nil
}

func (s Syntax) knows(name string) bool {
	_, ok := s.TakesValue[name]
	return ok
}

// looksLikeOption is false for -, -1 and "- item", which are operands.
func looksLikeOption(arg string) bool {
	name := strings.TrimLeft(arg, "-")
	return name != arg && name != "" && (name[0] >= 'a' && name[0] <= 'z' || name[0] >= 'A' && name[0] <= 'Z')
}
