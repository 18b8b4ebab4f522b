package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// notes collects faults or warnings. One that many profiles share, as a template's is, takes one line.
type notes struct {
	file     string
	order    []string
	profiles map[string][]string // by text; "" stands for all
}

func (n *notes) add(profile string, texts ...string) {
	if n.profiles == nil {
		n.profiles = map[string][]string{}
	}
	for _, text := range texts {
		known := n.profiles[text]
		if known == nil {
			n.order = append(n.order, text)
		}
		if known == nil || known[len(known)-1] != profile {
			n.profiles[text] = append(known, profile)
		}
	}
}

// lines returns the notes in the order of the manifest's lines.
func (n *notes) lines() []string {
	lines := []string{}
	for _, text := range n.order {
		switch names := n.profiles[text]; {
		case slices.Contains(names, ""):
			lines = append(lines, text)
		case len(names) == 1:
			lines = append(lines, fmt.Sprintf("%s (profile %s)", text, names[0]))
		default:
			lines = append(lines, fmt.Sprintf("%s (profile %s and %d more)", text, names[0], len(names)-1))
		}
	}
	slices.SortStableFunc(lines, func(a, b string) int {
		first, _ := cutPlace(a, n.file)
		second, _ := cutPlace(b, n.file)
		return cmp.Compare(first, second)
	})
	return lines
}

// cutPlace takes apart a message that begins with a line of a file. For any other, line is 0.
func cutPlace(message, file string) (line int, rest string) {
	after, inFile := strings.CutPrefix(message, file+":")
	number, rest, _ := strings.Cut(after, ": ")
	line, err := strconv.Atoi(number)
	if !inFile || err != nil {
		return 0, message
	}
	return line, rest
}

// placeless returns the set of messages about a file, each without its line.
func placeless(messages []string, file string) map[string]bool {
	texts := map[string]bool{}
	for _, message := range messages {
		_, text := cutPlace(message, file)
		texts[text] = true
	}
	return texts
}
