package regress

import (
	"strings"
	"testing"
)

// TestCredentialNeverSeen is the example in hermesd(8).
func TestCredentialNeverSeen(t *testing.T) {
	const token = "real-token-6b1f0c9e77aa"
	d := startDaemon(t)
	api, other := d.internet().site("api.example.com", nil), d.internet().site("files.example.org", nil)
	coder := d.profile("coder", "egress.allow", "[api.example.com]")
	coder.secret("DEMO_TOKEN", token+"\n", "api.example.com")

	coder.sh(`curl -sS -H "Authorization: Bearer $DEMO_TOKEN" https://api.example.com/`).
		prints("hello from api.example.com")
	if got := api.received()[0].Header.Get("Authorization"); got != "Bearer "+token {
		t.Fatalf("the server got %q", got)
	}

	placeholder := coder.sh(`echo "$DEMO_TOKEN"`).neverSays(token).text()
	if placeholder == "" {
		t.Fatal("the sandbox has no placeholder")
	}
	// The token is in this command's arguments, which the log must mask.
	coder.ctl("exec", "grep", "-rslF", token, "/etc", "/workspace", "/home", "/tmp", "/run", "/var", "/dev/shm").
		neverSays("/")
	coder.sh(`cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline`).neverSays(token)

	coder.sh(`curl -sS https://files.example.org/`).fails().says("files.example.org:443 is not in egress.allow")
	coder.sh(`curl -sS http://files.example.org/`).says("files.example.org:80 is not in egress.allow")
	if len(other.received()) > 0 {
		t.Error("a host that is not allowed was reached")
	}

	writer := d.profile("writer")
	writer.sh(`env`).ok().neverSays("DEMO_TOKEN")
	writer.ctl("secret", "list").ok().neverSays("DEMO_TOKEN")
	writer.sh(`curl -sS https://api.example.com/`).fails()
	writer.set("egress.allow", "[api.example.com]")
	writer.sh(`curl -sS -H "Authorization: Bearer ` + placeholder + `" https://api.example.com/`).ok()
	if got := api.received()[1].Header.Get("Authorization"); got != "Bearer "+placeholder {
		t.Errorf("another profile's placeholder became %q", got)
	}

	coder.ctl("audit", "verify").ok().says("OK")
	coder.ctl("audit", "show").ok().says("DEMO_TOKEN", "files.example.org").neverSays(token)
	if strings.Contains(d.log()+readFile(t, d.root+"/logs/audit.jsonl")+readFile(t, coder.path("config.yaml")), token) {
		t.Error("the token is in a log, or in the configuration")
	}
}
