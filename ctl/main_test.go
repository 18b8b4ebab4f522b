package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// A subject that imported another could not be read, or taken out, by itself.
func TestPackagesImportOnlyTheCore(t *testing.T) {
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".go" || filepath.Dir(name) == "." {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			own, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`)+"/", "hermesd/")
			if ok && !strings.HasPrefix(own, "privsep/") && !strings.HasPrefix(own, "ctl/cli/") {
				t.Errorf("%s imports %s", name, spec.Path.Value)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
