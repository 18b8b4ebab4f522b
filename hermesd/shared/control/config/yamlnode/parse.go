package yamlnode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config/mistype"
	"hermesd/privsep/lib/dotenv"
)

// maxNodes caps a file once its aliases are followed.
const maxNodes = 100_000

// Parse returns the only document in data, which has no content if data has none.
func Parse(data []byte) (*yaml.Node, error) { return ParseUpTo(data, maxNodes) }

// ParseUpTo is Parse with another cap on the number of values.
func ParseUpTo(data []byte, most int) (*yaml.Node, error) {
	dec := yaml.NewDecoder(bytes.NewReader(data))
	doc := &yaml.Node{Kind: yaml.DocumentNode}
	for first := true; ; first = false {
		var next yaml.Node
		switch err := dec.Decode(&next); {
		case errors.Is(err, io.EOF):
			if budget := most; !fits(doc, &budget) {
				return nil, fmt.Errorf("more than %d values, once aliases are followed", most)
			}
			return doc, nil
		case err != nil:
			return nil, err
		case first:
			doc = &next
		case !IsNull(next.Content[0]):
			return nil, fmt.Errorf("line %d: a second document begins here; remove the ---", next.Line)
		}
	}
}

// fits takes n and all below it from a budget of nodes, and reports whether there were enough.
func fits(n *yaml.Node, budget *int) bool {
	*budget--
	if *budget < 0 {
		return false
	}
	return !slices.ContainsFunc(Resolve(n).Content, func(child *yaml.Node) bool { return !fits(child, budget) })
}

// A SyntaxError is an error of [Parse], with its likeliest place and cause.
type SyntaxError struct {
	File string
	Line int
	Text string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Text) }

var parserError = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)

// Explain makes a SyntaxError of what [Parse] returned for a file's data.
func Explain(file string, data []byte, err error) *SyntaxError {
	m := parserError.FindStringSubmatch(err.Error())
	near, _ := strconv.Atoi(cmp.Or(m[1], "1"))
	line, text := mistype.Explain(data, near, m[2])
	if tab := tabLine(data, err); tab > 0 {
		line, text = tab, "this line is indented with a tab; YAML is indented with spaces, not tabs"
	}
	return &SyntaxError{File: file, Line: line, Text: text}
}

// tabLine returns the line of the tab that err is about, or 0. The parser names the line of the value before it.
// A text may have tabs of its own, so this looks for the shortest part of the file that has the error.
func tabLine(data []byte, err error) int {
	isOfTab := func(err error) bool { return err != nil && strings.Contains(err.Error(), "found a tab character") }
	if !isOfTab(err) {
		return 0
	}
	tabs := regexp.MustCompile(`(?m)^ *\t`).FindAllIndex(data, -1)
	at := sort.Search(len(tabs), func(i int) bool {
		_, err := Parse(data[:tabs[i][1]])
		return isOfTab(err)
	})
	if at == len(tabs) {
		return 0
	}
	return 1 + bytes.Count(data[:tabs[at][0]], []byte("\n"))
}

// Keyed returns the keys of a file as a mapping, which has no aliases left in it.
func Keyed(file string, data []byte) (*yaml.Node, error) {
	doc, err := Parse(data)
	if err != nil {
		return nil, Explain(file, data, err)
	}
	n := Unalias(Top(doc))
	if IsNull(n) {
		n = &yaml.Node{Kind: yaml.MappingNode}
	} else if n.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s:%d: the file must hold keys", file, n.Line)
	}
	n.HeadComment = JoinComments(doc.HeadComment, n.HeadComment)
	n.FootComment = JoinComments(n.FootComment, doc.FootComment)
	return n, nil
}

// ValueAt returns what a config.yaml has at path, which is null if it has nothing.
func ValueAt(data []byte, path []string) (*yaml.Node, error) {
	data, err := dotenv.Decode(data)
	if err != nil {
		return nil, err
	}
	n, err := Keyed("config.yaml", data)
	if err != nil {
		return nil, err
	}
	for _, name := range path {
		if _, n = Member(n, name); n == nil {
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}, nil
		}
	}
	return n, nil
}
