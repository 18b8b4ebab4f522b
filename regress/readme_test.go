package regress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// TestReadme types the README's transcript, which is its block of the language "console".
func TestReadme(t *testing.T) {
	t.Parallel()
	_, block, found := strings.Cut(readFile(t, "../README.md"), "```console\n")
	if !found {
		t.Fatal("the README has no transcript")
	}
	block, _, _ = strings.Cut(block, "```")
	y := newTypist(newDaemon(t, ""))
	y.start()
	writeFile(t, y.home+"/token", introToken+"\n")
	y.internet().site("api.github.com", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+introToken {
			http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintln(w, `{"login": "ann"}`)
	})
	y.follow(parseTranscript(t, block)...)
}
