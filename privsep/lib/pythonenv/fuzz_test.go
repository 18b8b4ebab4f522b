package pythonenv

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func FuzzDistributionIsListedOrReported(f *testing.F) {
	f.Add("Metadata-Version: 2.1\nName: A_b\nversion: 1.0+c \n\nName: body\n")
	f.Add("Summary: a\n Name: folded\nVersion: 1;2\n")
	f.Add("\n1\nName: A_b\n")
	f.Fuzz(func(t *testing.T, metadata string) {
		path := t.TempDir() + "/demo-2.egg-info"
		read := func(text string) (s survey) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			s.distribution(path)
			return s
		}
		s := read(metadata)
		if len(s.Packages)+len(s.Unchecked) != 1 ||
			s.Packages != nil && strings.ContainsAny(s.Packages[0].Name+s.Packages[0].Version, " \r\n\x00/;\"") {
			t.Errorf("got %+v", s.Inventory)
		}
		if !strings.ContainsAny(metadata, "\r\ufeff") && len(metadata) < 30<<10 {
			fromWindows := "\ufeff" + strings.ReplaceAll(metadata+"\n\nName: body\nVersion: 9", "\n", "\r\n")
			if saved := read(fromWindows); !slices.Equal(saved.Packages, s.Packages) {
				t.Errorf("%v, and with a BOM, CRLF and a body %v", s.Packages, saved.Packages)
			}
		}
	})
}
