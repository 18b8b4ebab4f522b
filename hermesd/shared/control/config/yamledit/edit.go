// Package yamledit changes one value in the text of a YAML file, and leaves the other lines, with their
// comments, as they were typed. It knows none of hermesd's keys. It runs in control, under control's uid.
package yamledit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
)

// ErrNotSet is the error for removing a key that the file does not have.
var ErrNotSet = proto.NotFound.Errorf("is not set")

// Edit returns the file data with path set to value, or removed if value is nil.
func Edit(data []byte, path []string, value *yaml.Node) ([]byte, error) {
	key := strings.Join(path, ".")
	if slices.Contains(path, "") {
		return nil, fmt.Errorf("%q is not a key", key)
	}
	data, err := dotenv.Decode(data)
	if err != nil {
		return nil, err
	}
	crlf := bytes.Contains(data, []byte("\r\n"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	original, err := yamlnode.Parse(data)
	if err != nil {
		return nil, yamlnode.Explain("config.yaml", data, err)
	}
	doc, _ := yamlnode.Parse(data) // a copy, to be changed
	before, after := yamlnode.Top(original), yamlnode.Top(doc)
	if err := Put(after, path, value); err != nil {
		return nil, fmt.Errorf("%s %w", key, err)
	}
	holds := func(text []byte) bool {
		again, err := yamlnode.Parse(text)
		return err == nil && yamlnode.Same(yamlnode.Top(again), after)
	}
	out := []byte(spliceEntries(string(data), before, path, value))
	if len(out) == 0 || !holds(out) {
		out = []byte(splice(string(data), before, after, path))
	}
	// Where lines do not follow keys, as in JSON, the whole file is written afresh.
	if before.Style&yaml.FlowStyle != 0 || !holds(out) {
		doc.Content = []*yaml.Node{after}
		if out, err = yamlnode.Encode(doc); err != nil || !holds(out) {
			return nil, fmt.Errorf("%s cannot be changed without changing other keys; edit the file by hand", key)
		}
	}
	if crlf {
		out = bytes.ReplaceAll(out, []byte("\n"), []byte("\r\n"))
	}
	return out, nil
}

// ErrShared is the error for a change that would reach other keys too.
var ErrShared = errors.New("is shared with other keys by an alias; edit the file by hand")

// Put sets path below mapping to value, or removes it if value is nil. Its errors complete "KEY ...".
func Put(mapping *yaml.Node, path []string, value *yaml.Node) error {
	if yamlnode.IsEmpty(mapping) {
		mapping.Kind = yaml.MappingNode
		mapping.Tag, mapping.Value = "", ""
		mapping.Style = 0
	}
	if mapping.Kind == yaml.AliasNode || mapping.Anchor != "" {
		return ErrShared
	}
	if mapping.Kind != yaml.MappingNode {
		return errors.New("is below a key that holds a value; unset that first")
	}
	at := 0
	for at < len(mapping.Content) && mapping.Content[at].Value != path[0] {
		at += 2
	}
	if at == len(mapping.Content) {
		if err := addKey(mapping, path, value); err != nil {
			return err
		}
	}
	old := mapping.Content[at+1]
	switch {
	case old.Anchor != "":
		return ErrShared
	case len(path) > 1:
		if err := Put(old, path[1:], value); err != nil || len(old.Content) > 0 {
			return err
		}
		removeEntry(mapping, at) // its last key has gone
	case value != nil:
		replaceValue(mapping, at, value)
	default:
		removeEntry(mapping, at)
	}
	return nil
}

// addKey appends the first key of path to a mapping that lacks it.
func addKey(mapping *yaml.Node, path []string, value *yaml.Node) error {
	isKey := func(e yamlnode.Entry) bool { return e.Key.Value == path[0] }
	merged := slices.ContainsFunc(yamlnode.Entries(mapping), isKey)
	if merged && (value == nil || len(path) > 1) {
		return ErrShared
	}
	if value == nil {
		return ErrNotSet
	}
	key := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: path[0]}
	mapping.Content = append(mapping.Content, key, &yaml.Node{Kind: yaml.MappingNode})
	return nil
}

// replaceValue keeps the old value's comments: the one on its line there, the others above the key.
func replaceValue(mapping *yaml.Node, at int, value *yaml.Node) {
	key, old := mapping.Content[at], mapping.Content[at+1]
	line := yamlnode.JoinComments(key.LineComment, old.LineComment)
	key.LineComment, old.LineComment = "", ""
	key.HeadComment = yamlnode.JoinComments(key.HeadComment, comments(old))
	if value.Kind == yaml.ScalarNode || value.Style&yaml.FlowStyle != 0 {
		value.LineComment = line
	} else {
		key.LineComment = line
	}
	mapping.Content[at+1] = value
}

// removeEntry leaves the entry's comments with its nearest neighbour.
func removeEntry(mapping *yaml.Node, at int) {
	kept := yamlnode.JoinComments(comments(mapping.Content[at]), comments(mapping.Content[at+1]))
	mapping.Content = slices.Delete(mapping.Content, at, at+2)
	switch {
	case at < len(mapping.Content):
		next := mapping.Content[at]
		next.HeadComment = yamlnode.JoinComments(kept, next.HeadComment)
	case at > 0:
		previous := mapping.Content[at-2]
		previous.FootComment = yamlnode.JoinComments(previous.FootComment, kept)
	default:
		mapping.HeadComment = yamlnode.JoinComments(mapping.HeadComment, kept)
	}
}

// comments returns every comment in and below n.
func comments(n *yaml.Node) string {
	all := yamlnode.JoinComments(n.HeadComment, n.LineComment)
	for _, child := range n.Content {
		all = yamlnode.JoinComments(all, comments(child))
	}
	return yamlnode.JoinComments(all, n.FootComment)
}
