package gitlogin

import (
	"strings"
	"testing"
)

func FuzzLoginIsOfferedOnlyAtItsHost(f *testing.F) {
	f.Add("protocol=https\nhost=GIT.test.:443\nusername=ann\n\nhost=other.test\n")
	f.Add("protocol=https\nhost=git.test\nhost=git.test.other.test\n")
	f.Fuzz(func(t *testing.T, request string) {
		var answer strings.Builder
		if err := Answer(&answer, strings.NewReader(request), "user,placeholder,git.test,443"); err != nil {
			t.Fatal(err)
		}
		if answer.Len() == 0 {
			return
		}
		var host string
		for line := range strings.Lines(request) {
			if line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); line == "" {
				break
			}
			if value, ok := strings.CutPrefix(line, "host="); ok {
				host = value
			}
		}
		name, port, _ := strings.Cut(strings.ToLower(host), ":")
		if strings.Trim(name, "[].") != "git.test" || port != "" && strings.TrimLeft(port, "0") != "443" {
			t.Errorf("%q is answered with %q", request, &answer)
		}
	})
}
