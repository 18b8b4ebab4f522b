package pythonenv

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestSurveySaysWhenItIsCutShort(t *testing.T) {
	dir := t.TempDir()
	dirs := []string{"a/b/c/late-1.dist-info", "a/d", "a/e", ".venv/lib/python3/site-packages/early-1.dist-info"}
	for _, name := range dirs {
		if err := os.MkdirAll(dir+"/"+name, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for entries, want := range map[int]string{
		100: "[early 1 late 1] []",
		7:   "[early 1] [Python environments: the search was cut short",
	} {
		s := &survey{
			seen:     map[string]bool{},
			likely:   []string{dir},
			entries:  entries,
			deadline: time.Now().Add(time.Hour),
		}
		s.search()
		if got := fmt.Sprint(s.Packages, s.Unknown); !strings.HasPrefix(got, want) {
			t.Errorf("with %d entries: %s", entries, got)
		}
	}
}
