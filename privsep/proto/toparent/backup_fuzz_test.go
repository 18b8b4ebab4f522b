package toparent

import (
	"os"
	"path"
	"path/filepath"
	"testing"
)

// Root opens the files that a manifest names.
func FuzzBackupNamesOnlyItsOwnFiles(f *testing.F) {
	f.Add(`{"version":1,"run":2,"time":"2030-01-01T00:00:00Z","parts":{"server":1,"profiles/coder":2}}`)
	f.Add(`{"version":1,"parts":{"profiles/../..":2}}`)
	dir, err := os.OpenRoot(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer dir.Close()
	f.Fuzz(func(t *testing.T, text string) {
		if err := dir.WriteFile(BackupManifestFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := ReadBackupManifest(dir)
		if err != nil {
			return
		}
		for part, run := range m.Parts {
			file := part.IndexFile(run)
			isOwn := part.Shared() || path.Dir(path.Dir(file)) == "profiles" && !IsDraft(part.Profile())
			if !filepath.IsLocal(file) || path.Clean(file) != file || !isOwn {
				t.Errorf("the part %q is in %q", part, file)
			}
		}
	})
}
