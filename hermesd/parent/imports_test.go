package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hermesd/privsep/proto"
)

const modulePrefix = "hermesd/"

func TestRootLinksNothingThatIsForChildren(t *testing.T) {
	for _, pkg := range linked(t, "{{.ImportPath}}", ".") {
		if proto.Below(pkg, modulePrefix+"privsep/lib") || proto.Below(pkg, modulePrefix+"privsep/child") {
			t.Errorf("root links %s", pkg)
		}
	}
}

// A module is the source tree. Its packages are named by their directories.
type module struct {
	imports  map[string][]string // of its own packages, by those that are not tests
	programs []string            // the directories that have a main.go
}

// readModule reads the source itself, so that no build constraint hides a file.
func readModule(t *testing.T) module {
	t.Helper()
	m := module{imports: map[string][]string{}}
	tree := os.DirFS("../..")
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{".git", "obj", "vendor", "regress"}, name) && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == "testdata":
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		return m.addFile(name)
	})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *module) addFile(name string) error {
	file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.ImportsOnly)
	if err != nil {
		return err
	}
	dir := path.Dir(name)
	if path.Base(name) == "main.go" {
		m.programs = append(m.programs, dir)
	}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		if pkg, ours := strings.CutPrefix(imported, modulePrefix); ours && !slices.Contains(m.imports[dir], pkg) {
			m.imports[dir] = append(m.imports[dir], pkg)
		}
	}
	return nil
}

// mayLink reports whether a program may link a package. The nearest of these above the package decides:
// a main.go makes it that program's, an internal/ serves the programs beside it, and privsep/ and etc/ serve all.
// hermesctl's core and its manual also serve the programs below ctl/, which run as the same user.
func (m module) mayLink(program, pkg string) bool {
	for dir := pkg; dir != "."; dir = path.Dir(dir) {
		above := path.Dir(dir)
		switch {
		case slices.Contains(m.programs, dir):
			return dir == program
		case path.Base(dir) == "internal" && proto.Below(program, above):
			return true
		case (dir == "ctl/cli" || dir == "man") && proto.Below(program, "ctl"):
			return true
		case dir == "privsep" || dir == "etc":
			return true
		}
	}
	return false
}

// trespasses lists the imports by which a program, or what it links, reaches a package that it may not.
func (m module) trespasses(program string) (found []string) {
	reached := []string{program}
	for i := 0; i < len(reached); i++ {
		for _, pkg := range m.imports[reached[i]] {
			if !m.mayLink(program, pkg) {
				found = append(found, reached[i]+" imports "+pkg)
			} else if !slices.Contains(reached, pkg) {
				reached = append(reached, pkg)
			}
		}
	}
	return found
}

func TestNoProgramImportsAnothersPackages(t *testing.T) {
	m := readModule(t)
	if !slices.Contains(m.programs, "hermesd/parent") || len(m.imports["hermesd/parent"]) == 0 {
		t.Fatalf("the module was not read: its programs are %q", m.programs)
	}
	for _, program := range m.programs {
		for _, trespass := range m.trespasses(program) {
			t.Errorf("%s, which %s may not link", trespass, program)
		}
	}
}

func TestWhoMayLinkAPackage(t *testing.T) {
	m := module{programs: []string{"a", "a/init", "b", "jobs/one", "privsep/spawn"}}
	for _, c := range []struct {
		program, pkg string
		want         bool
	}{
		{"a", "a/feature", true},
		{"b", "a/feature", false},
		{"a/init", "a/feature", false},
		{"a", "a/init/feature", false},
		{"a/init", "a/internal/shared", true},
		{"a", "a/init/internal/own", false},
		{"a", "a/core/internal/own", true},
		{"a/init", "a/core/internal/own", false},
		{"jobs/one", "jobs/internal/shared", true},
		{"b", "jobs/internal/shared", false},
		{"jobs/one", "jobs/nobodys", false},
		{"b", "privsep/lib/any", true},
		{"b", "etc", true},
		{"b", "privsep/spawn/own", false},
	} {
		if got := m.mayLink(c.program, c.pkg); got != c.want {
			t.Errorf("mayLink(%s, %s) is %v", c.program, c.pkg, got)
		}
	}
}
