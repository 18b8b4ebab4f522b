package baseline

import (
	"os"
	"path/filepath"
	"testing"
)

// A restored archive brings these files, so they may say anything.

func writeFiles(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzBaselineIsATreeOrDamaged(f *testing.F) {
	const top = `{"version":1,"data":{"mode":16877,"children":[{"name":"YQ==","whole":true,` +
		`"part":{"file":"part","index":0}}]}}`
	f.Add(top, `{"version":1,"data":[[{"name":"Yg==","mode":33188}]]}`)
	f.Add(top, `{"version":1,"data":[]}`)
	f.Add(top, `{"version":1,"data":[[null]]}`)
	f.Add(top, `{"version":1,"data":[[{"part":{"file":"part","index":0}}]]}`)
	f.Add(`{"version":1,"data":{"children":[null]}}`, "")
	f.Add(`{"version":1}`, "")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, baseline, part string) {
		writeFiles(t, dir, map[string]string{baselineFile: baseline, "part": part})
		seen := map[*Entry]bool{}
		var walk func(*Entry)
		walk = func(e *Entry) {
			if e == nil || seen[e] {
				t.Fatal("an entry is missing, or is in the tree twice")
			}
			seen[e] = true
			for _, child := range e.Children {
				walk(child)
			}
		}
		if top, err := loadTop(dir); err == nil {
			walk(top)
		}
		clear(seen)
		if top, err := Load(dir); err == nil {
			walk(top)
		}
	})
}

func FuzzModesChangeOnlyTriedFiles(f *testing.F) {
	f.Add([]byte("tried"), uint32(0o200))
	f.Add([]byte("../outside"), uint32(0o777))
	f.Add([]byte("link"), uint32(0o777))
	f.Fuzz(func(t *testing.T, path []byte, perm uint32) {
		// So that a failure changes nothing but the test's own files, no path may climb further than these.
		if !filepath.IsLocal(filepath.Join(Upper, string(path))) {
			return
		}
		dir := t.TempDir()
		if err := os.Mkdir(filepath.Join(dir, Upper), 0o700); err != nil {
			t.Fatal(err)
		}
		writeFiles(t, dir, map[string]string{"outside": "", Upper + "/tried": ""})
		if err := os.Symlink("../outside", filepath.Join(dir, Upper, "link")); err != nil {
			t.Fatal(err)
		}
		if err := save(dir, modesFile, []mode{{path, os.FileMode(perm) | 0o700}}); err != nil {
			t.Fatal(err)
		}
		err := RestoreModes(dir)
		if info, _ := os.Stat(filepath.Join(dir, "outside")); info == nil || info.Mode() != 0o600 {
			t.Errorf("%q has changed a file outside the try", path)
		}
		if string(path) == "tried" && err != nil {
			t.Error(err)
		}
	})
}
