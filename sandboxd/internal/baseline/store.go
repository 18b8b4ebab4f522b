package baseline

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"hermesd/privsep"
)

// The contents of a directory that a try has removed can be large, and are recorded once and for
// all. They are stored in part files, so that each later try need not read and write them again.

// A part holds the children of each directory that one call of Record found removed.
type part [][]*Entry

type partRef struct {
	File  string `json:"file"`
	Index int    `json:"index"`
}

// Load returns the entry of the directory that an overlay covers, with all that is below it.
func Load(dir string) (*Entry, error) {
	top, err := loadTop(dir)
	if err != nil {
		return nil, err
	}
	return top, top.loadParts(dir, map[string]part{})
}

// loadTop is Load without the parts.
func loadTop(dir string) (*Entry, error) {
	top, err := load[*Entry](dir, baselineFile)
	if err == nil && top.hasGap() {
		return nil, damaged(baselineFile)
	}
	return top, err
}

// hasGap reports whether a file has null in the place of the entry, or of one below it.
func (e *Entry) hasGap() bool { return e == nil || slices.ContainsFunc(e.Children, (*Entry).hasGap) }

func (e *Entry) loadParts(dir string, loaded map[string]part) (err error) {
	if e.Part != nil {
		if e.Children, err = e.Part.take(dir, loaded); err != nil {
			return err
		}
	}
	for _, child := range e.Children {
		if err := child.loadParts(dir, loaded); err != nil {
			return err
		}
	}
	return nil
}

// take returns the children that ref names. It gives them only once, so that no entry comes to be below itself.
func (ref partRef) take(dir string, loaded map[string]part) (children []*Entry, err error) {
	if strings.Contains(ref.File, "/") {
		return nil, damaged(baselineFile)
	}
	if loaded[ref.File] == nil {
		if loaded[ref.File], err = load[part](dir, ref.File); err != nil {
			return nil, err
		}
	}
	if lists := loaded[ref.File]; ref.Index >= 0 && ref.Index < len(lists) {
		children = lists[ref.Index]
		lists[ref.Index] = nil
	}
	if children == nil || slices.ContainsFunc(children, (*Entry).hasGap) {
		return nil, damaged(ref.File)
	}
	return children, nil
}

// saveBaseline stores top, which it takes apart.
func saveBaseline(dir string, top *Entry) error {
	file := "part-" + rand.Text() + ".json"
	if removed := top.splitOff(file, nil); len(removed) > 0 {
		if err := save(dir, file, removed); err != nil {
			return err
		}
	}
	return save(dir, baselineFile, top)
}

func (e *Entry) splitOff(file string, removed part) part {
	if e.Whole && len(e.Children) > 0 {
		removed = append(removed, e.Children)
		e.Children = nil
		e.Part = &partRef{File: file, Index: len(removed) - 1}
	}
	for _, child := range e.Children {
		removed = child.splitOff(file, removed)
	}
	return removed
}

// stored is the format of this package's files.
type stored[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

func load[T any](dir, name string) (T, error) {
	var file stored[T]
	text, err := os.ReadFile(dir + "/" + name)
	if err != nil {
		return file.Data, err
	}
	if err := json.Unmarshal(text, &file); err != nil || file.Version != version {
		return file.Data, damaged(name)
	}
	return file.Data, nil
}

func damaged(name string) error {
	return fmt.Errorf("the try's %s is damaged, or from a later version; run try discard", name)
}

func save[T any](dir, name string, data T) error {
	text, err := json.Marshal(stored[T]{version, data})
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return privsep.WriteFile(root, name, text, 0o644)
}
