package layered

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config/mistype"
	"hermesd/privsep/lib/spelling"
)

// unknown says what to make of a path that is neither a key nor a section of ours. With
// no fault, it belongs to the agent.
func (s *Schema) unknown(path []string, holdsKeys, strict bool) (fault string, fatal bool) {
	name, last := strings.Join(path, "."), path[len(path)-1]
	before, _, _ := strings.Cut(strings.ReplaceAll(last, "=", ":"), ":")
	mistyped := s.mistypedKey(path)
	switch {
	case strings.TrimFunc(last, mistype.Invisible) != last:
		return fmt.Sprintf("%+q begins or ends with an invisible character; indent with plain spaces", last), true
	case mistyped != "":
		return mistyped, true
	case strings.Contains(last, ".") && s.Has(name):
		return "write " + name + " as keys nested one below the other, not with dots", true
	case before != last && s.Has(strings.Join(sibling(path, strings.TrimSpace(before)), ".")):
		return "write a colon and a space between " + before + " and its value", true
	case slices.Contains(s.Unenforced, name):
		return "this version of hermesd does not act on " + name, false
	case s.KeyAt(path) != nil: // another spelling of a key
		return "", false
	}
	hint := cmp.Or(s.Suggest(path), s.suggestOtherSpelling(path))
	if len(path) == 1 && !holdsKeys && hint == "" {
		hint = s.suggestSection(name)
	}
	switch {
	case slices.Contains(s.OwnSections, path[0]):
		return "unknown key " + name + cmp.Or(hint, s.listKeys(path[:len(path)-1])), true
	case hint != "":
		return "hermesd has no key " + name + hint, strict
	}
	return "", false
}

// sibling returns path with another last part.
func sibling(path []string, last string) []string {
	return append(slices.Clip(path[:len(path)-1]), last)
}

// mistypedKey says what is wrong with a key that would be one of ours if it were typed in ASCII.
func (s *Schema) mistypedKey(path []string) (fault string) {
	last := path[len(path)-1]
	meant := sibling(path, mistype.PlainKey(last))
	name := strings.Join(meant, ".")
	if !s.Has(name) && s.KeyAt(meant) == nil {
		return ""
	}
	if r, ok := mistype.Odd(last); ok {
		return "the key " + name + " " + mistype.Has(r)
	}
	if strings.IndexAny(last, "-`") == 0 {
		return "write the key " + name + " with nothing before it"
	}
	return ""
}

// Suggest names the key or section whose last part is closest to path's, if one is close.
// The result is to be appended to a message.
func (s *Schema) Suggest(path []string) string {
	if key, ok := mistype.VariableKey(path); ok {
		return "; did you mean " + key + "?"
	}
	last := len(path) - 1
	typed := strings.ToLower(path[last])
	best := ""
	least := spelling.Tolerance(path[last]) + 1
	for _, k := range s.Keys {
		if len(k.path) <= last || !k.isAtOrBelow(path[:last]) {
			continue
		}
		part := k.path[last]
		if d := mistype.KeyDistance(part, typed); d < least && part != path[last] && part != "*" {
			best = strings.Join(sibling(path, part), ".")
			least = d
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// suggestOtherSpelling is Suggest for the paths at which [Schema.UsualPath] finds a key.
func (s *Schema) suggestOtherSpelling(path []string) string {
	var known []string
	for _, k := range s.Keys {
		meant := sibling(path, k.path[len(k.path)-1])
		if usual := s.UsualPath(meant); !slices.Equal(usual, meant) && k.isAtOrBelow(usual) {
			known = append(known, meant[len(meant)-1])
		}
	}
	if nearest := spelling.Nearest(known, strings.ToLower(path[len(path)-1])); nearest != nil {
		return "; did you mean " + strings.Join(sibling(path, nearest[0]), ".") + "?"
	}
	return ""
}

// maxListed is how many of a section's keys a message names.
const maxListed = 12

// keysOf returns the names of the keys and sections just below a section.
func (s *Schema) keysOf(section []string) (names []string) {
	for _, k := range s.Keys {
		if len(k.path) > len(section) && k.isAtOrBelow(section) && !slices.Contains(names, k.path[len(section)]) {
			names = append(names, k.path[len(section)])
		}
	}
	return names
}

// listKeys names a section's keys. The result is to be appended to a message.
func (s *Schema) listKeys(section []string) string {
	names := s.keysOf(section)
	if len(names) == 0 || len(names) > maxListed || slices.Contains(names, "*") {
		return "; hermesd-config(5) lists the keys"
	}
	return "; " + strings.Join(section, ".") + " has " + strings.Join(names, ", ")
}

// suggestKeys is listKeys, and shows how they are written.
func (s *Schema) suggestKeys(section []string) string {
	names := s.keysOf(section)
	if len(names) < 2 || len(names) > maxListed || slices.Contains(names, "*") {
		return s.listKeys(section)
	}
	return fmt.Sprintf(": %s, as in {%s: ..., %s: ...}", strings.Join(names, ", "), names[0], names[1])
}

// suggestSection names the section of a key that has lost its indentation.
func (s *Schema) suggestSection(name string) string {
	for _, k := range s.Keys {
		if len(k.path) == 2 && k.path[1] == name {
			return "; indent it below " + k.path[0]
		}
	}
	return ""
}
