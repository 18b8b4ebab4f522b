package regress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestEgressReusesConnections(t *testing.T) {
	d := startDaemon(t)
	tellPeer := func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.RemoteAddr) }
	d.internet().site("bound.test", tellPeer)
	d.internet().site("read.test", tellPeer)
	p := egressBound(d, "bound.test")
	other := d.profile("other", "egress.allow", `["*.test"]`)
	// peers returns the connections on which a server saw two clients, one after the other.
	peers := func(p profile, options string) []string {
		return strings.Fields(p.sh("for i in 1 2; do curl -fsS " + options + "; done").ok().stdout)
	}
	for _, options := range []string{
		"--http1.1 https://bound.test/", "--http2 https://bound.test/",
		"--http1.1 https://read.test/", "--noproxy '*' https://read.test/",
	} {
		var ours []string
		eventually(t, "two clients have one connection: "+options, func() bool {
			ours = peers(p, options)
			return ours[0] == ours[1]
		})
		if theirs := peers(other, options); theirs[0] == ours[1] {
			t.Errorf("%s: two profiles have used %s", options, theirs[0])
		}
	}
	for range 3 {
		if seen := peers(p, "--http1.1 -H 'Authorization: NTLM TlRMTVNTUAAB' https://read.test/"); seen[0] == seen[1] {
			t.Errorf("%s has passed to another client after a login", seen[0])
		}
	}
}
