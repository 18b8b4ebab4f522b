// Package layered reads configuration files as layers of leaves, lets a list amend the one below it, and reads
// values as people type them. A [Schema] tells it which keys there are; what they mean is package layered's.
// It runs in control, under control's uid.
package layered

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Kind is a layer's rank: the higher wins.
type Kind int

// The four layers.
const (
	BuiltIn Kind = iota
	Root
	Profile
	Managed
)

func (k Kind) String() string { return [...]string{"built-in", "root", "profile", "managed"}[k] }

// A Layer is one file, as a list of leaves.
type Layer struct {
	Kind   Kind
	File   string
	Leaves []Leaf
	Source []byte // the text, which is kept only of the managed file
	Strict bool   // a key that resembles one of ours is an error, and not a warning

	schema *Schema
}

// A Leaf is a value that merges as a whole.
type Leaf struct {
	Path  []string
	Name  string // Path, joined by dots
	Key   *Key   // nil if it is not ours, and is left for the agent
	Node  *yaml.Node
	Layer *Layer

	merged *mergedList // set once an amendment has been made a whole list
}

// Idle reports whether the leaf is none of our keys in any spelling, and has drawn no warning for that.
func (l Leaf) Idle() bool {
	s := l.Layer.schema
	return s.KeyAt(l.Path) == nil && l.Key == nil && !slices.ContainsFunc(s.Unenforced, l.Touches)
}

// Within reports whether name is key or below it.
func Within(name, key string) bool { return name == key || strings.HasPrefix(name, key+".") }

// Touches reports whether a change to key would touch the leaf.
func (l Leaf) Touches(key string) bool { return Within(l.Name, key) || Within(key, l.Name) }

// Holds returns the first of the layer's leaves that a change to key would touch.
func (l *Layer) Holds(key string) (name string, ok bool) {
	for _, leaf := range l.Leaves {
		if leaf.Touches(key) {
			return leaf.Name, true
		}
	}
	return "", false
}
