package main

import (
	"net/url"
	"strings"
	"testing"
)

func FuzzCodeComesOnlyWithItsState(f *testing.F) {
	f.Add("\x1b[200~<http://localhost/?code=c&amp;state=S7>\x1b[201~", "a/b &#+\\")
	f.Add("c#S7", "c")
	f.Add("?code=c&state=other&state=S7&iss=https://bad", "'")
	f.Fuzz(func(t *testing.T, pasted, code string) {
		want := expectation{state: "S7", issuer: "https://auth.test"}
		if _, err := want.codeIn(pasted); err == nil {
			got := parameters(pasted)
			if got.Get("state") != want.state || got.Has("iss") && !sameIssuer(got.Get("iss"), want.issuer) {
				t.Errorf("%q is taken for this login's redirect", pasted)
			}
		}
		redirect := "http://127.0.0.1:8976/callback?" + url.Values{"code": {code}, "state": {want.state}}.Encode()
		if got, err := want.codeIn(" '" + redirect + "'\r\n"); code != "" && (got != code || err != nil) {
			t.Errorf("%q gives %q, %v", redirect, got, err)
		}
	})
}

// An MCP server names the resource, and is then handed a token for it.
func FuzzResourceIsAtTheServer(f *testing.F) {
	f.Add("https://DOCS.test:443/team")
	f.Add("https://docs.test@bank.test/team/mcp")
	server, _ := url.Parse("https://docs.test/team/mcp")
	f.Fuzz(func(t *testing.T, resource string) {
		if !covers(resource, server) {
			return
		}
		u, _ := url.Parse(resource)
		host := strings.TrimSuffix(strings.TrimSuffix(u.Host, ":443"), ":")
		path := strings.TrimSuffix(u.Path, "/")
		if u.Scheme != "https" || !strings.EqualFold(host, server.Host) ||
			path != "" && path != "/team" && path != "/team/mcp" {
			t.Errorf("%q is taken for the server", resource)
		}
	})
}
