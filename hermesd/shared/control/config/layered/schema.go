package layered

import (
	"slices"
	"strings"
	"sync"

	"hermesd/hermesd/shared/control/config/yamlnode"
)

// A Key is one setting. A * in its name stands for a name that the user chooses.
type Key struct {
	Name    string
	BuiltIn string // YAML; empty if it has no default
	List    ListKind

	path []string
}

// A Schema is all that is needed to take a file apart.
type Schema struct {
	Keys []Key // made by [NewKey]
	// ShortForms gives the key that is meant when a section has a value in place of keys.
	ShortForms map[string]string
	// ManagedSection is the section that only the managed layer may set.
	ManagedSection string
	// OwnSections are those that the agent does not share, so an unknown key in one is an error.
	OwnSections []string
	// DottedSection holds names that the user chooses, which may have dots.
	DottedSection string
	// Unenforced are names that must not pass in silence, although they are no keys.
	Unenforced []string
	// UsualPath returns where Keys has a setting that may be written at other paths too.
	UsualPath func(path []string) []string
	// Verbatim reports whether ${VAR} stays as it is in the named key.
	Verbatim func(name string) bool

	builtInOnce sync.Once
	builtIn     *Layer
}

// NewKey returns a key for a [Schema].
func NewKey(name, builtIn string, list ListKind) Key {
	return Key{Name: name, BuiltIn: builtIn, List: list, path: strings.Split(name, ".")}
}

// BuiltIn returns the layer of the keys' defaults.
func (s *Schema) BuiltIn() *Layer {
	s.builtInOnce.Do(func() {
		layer := &Layer{Kind: BuiltIn, File: "built-in", schema: s}
		for i, k := range s.Keys {
			if k.BuiltIn == "" {
				continue
			}
			doc, err := yamlnode.Parse([]byte(k.BuiltIn))
			if err != nil {
				panic(err)
			}
			leaf := Leaf{Path: k.path, Name: k.Name, Key: &s.Keys[i], Node: doc.Content[0], Layer: layer}
			layer.Leaves = append(layer.Leaves, leaf)
		}
		s.builtIn = layer
	})
	return s.builtIn
}

// isAtOrBelow reports whether the key's name begins with path.
func (k *Key) isAtOrBelow(path []string) bool {
	matches := func(part, name string) bool { return part == "*" || part == name }
	return len(k.path) >= len(path) && slices.EqualFunc(k.path[:len(path)], path, matches)
}

// Lookup returns the key at path, or reports whether there are keys below it.
func (s *Schema) Lookup(path []string) (key *Key, section bool) {
	for i := range s.Keys {
		k := &s.Keys[i]
		if !k.isAtOrBelow(path) {
			continue
		}
		if len(k.path) == len(path) {
			return k, false
		}
		section = true
	}
	return nil, section
}

// Split returns the path of a key's name.
func (s *Schema) Split(name string) []string {
	chosen, dotted := strings.CutPrefix(name, s.DottedSection+".")
	if !dotted {
		return strings.Split(name, ".")
	}
	path := strings.Split(s.DottedSection, ".")
	if dot := strings.LastIndex(chosen, "."); dot >= 0 {
		whole := append(slices.Clip(path), strings.Trim(chosen[:dot], `"`), chosen[dot+1:])
		if k, _ := s.Lookup(whole); k != nil {
			return whole
		}
	}
	return append(path, strings.Trim(chosen, `"`))
}

// Has reports whether name is a key, or has keys below it.
func (s *Schema) Has(name string) bool {
	k, section := s.Lookup(s.Split(name))
	return k != nil || section
}

// KeyAt returns the key at path, in any of its spellings, or nil.
func (s *Schema) KeyAt(path []string) *Key {
	k, _ := s.Lookup(s.UsualPath(path))
	return k
}

// ListAt returns the kind of the list at path, in any of its spellings.
func (s *Schema) ListAt(path []string) ListKind {
	if k := s.KeyAt(path); k != nil {
		return k.List
	}
	return NotAList
}
