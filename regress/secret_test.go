package regress

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosecretd"
)

const secretHost = "api.example.com"

// secretSetUp returns a profile that may reach secretHost, and that host.
func secretSetUp(t *testing.T, handler http.HandlerFunc) (profile, *site) {
	d := startDaemon(t)
	api := d.internet().site(secretHost, handler)
	return d.profile("coder", "egress.allow", "["+secretHost+"]"), api
}

func secretLast(t testing.TB, s *site) *http.Request {
	t.Helper()
	all := s.received()
	if len(all) == 0 {
		t.Fatal("no request arrived")
	}
	return all[len(all)-1]
}

// secretUse sends a variable to secretHost as a bearer token.
func secretUse(p profile, name string) result {
	p.t.Helper()
	return p.sh(`curl -sS --fail-with-body -H "Authorization: Bearer $` + name + `" https://` + secretHost + `/`)
}

// secretArrives requires that a variable reaches secretHost as want.
func secretArrives(p profile, api *site, name, want string) {
	p.t.Helper()
	secretUse(p, name).ok()
	if got := secretLast(p.t, api).Header.Get("Authorization"); got != "Bearer "+want {
		p.t.Fatalf("%s arrived as %q, want %q", name, got, want)
	}
}

// secretNowhere requires that no log, listing or sandbox environment has any of values.
func secretNowhere(p profile, values ...string) {
	p.t.Helper()
	p.sh(`env`).ok().neverSays(values...)
	p.ctl("-j", "audit", "show").ok().neverSays(values...)
	p.ctl("secret", "list").ok().neverSays(values...)
	result{
		t:      p.t,
		args:   []string{"", "the daemon's logs"},
		stdout: p.log() + readFile(p.t, p.root+"/logs/audit.jsonl"),
	}.neverSays(values...)
}

func TestSecretSlots(t *testing.T) {
	const token, bot = "tok/en+0123456789abcdef", "123456789:AAbbCCddEEffGGhhIIjjKKllMMnnOOppQQr"
	p, api := secretSetUp(t, func(w http.ResponseWriter, r *http.Request) {
		if _, _, ok := r.BasicAuth(); !ok && strings.Contains(r.URL.Path, ".git") {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	other := p.internet().site("other.example.com", nil)
	p.set("egress.allow", "[api.example.com, other.example.com]")
	p.secret("TOKEN", token, secretHost)
	p.secret("OTHER", "another-value-123", "other.example.com")
	p.secret("TELEGRAM_BOT_TOKEN", bot, secretHost)

	p.sh(`git ls-remote https://git:$TOKEN@api.example.com/r.git`)
	if user, password, _ := secretLast(t, api).BasicAuth(); user != "git" || password != token {
		t.Errorf("git sent %q, %q", user, password)
	}
	p.sh(`curl -sS -H "X-Api-Key: $TOKEN" -H "X-Note: $TOKEN" "https://api.example.com/$TOKEN?key=$TOKEN"`).ok()
	r := secretLast(t, api)
	if r.Header.Get("X-Api-Key") != token || strings.Contains(r.Header.Get("X-Note")+r.RequestURI, "0123456789abcdef") {
		t.Errorf("with the usual slots, got %s %v", r.RequestURI, r.Header)
	}
	p.set("credentials.TOKEN.header", "x-note", "credentials.TOKEN.query", "key")
	p.sh(`curl -sS -H "X-Api-Key: $TOKEN" ` +
		`-H "X-Note: $TOKEN" "https://api.example.com/bot$TELEGRAM_BOT_TOKEN/a%2fb?q=%20&key=$TOKEN"`).ok()
	r = secretLast(t, api)
	if r.Header.Get("X-Api-Key") == token || r.Header.Get("X-Note") != token ||
		r.RequestURI != "/bot"+bot+"/a%2fb?q=%20&key=tok%2Fen%2B0123456789abcdef" {
		t.Errorf("with named slots, got %s %v", r.RequestURI, r.Header)
	}
	p.sh(`curl -sS -H "X-Note: $TOKEN" https://other.example.com/`).ok()
	if got := secretLast(t, other).Header.Get("X-Note"); got == token {
		t.Error("the value went to a host that it is not bound to")
	}
	before := len(api.received())
	p.sh(`curl -sS -H "X-Note: $TOKEN" http://api.example.com/`).says("TLS")
	if len(api.received()) != before {
		t.Error("a request with a credential went out without TLS")
	}
	secretNowhere(p, "0123456789abcdef", bot[10:])
}

func TestSecretEchoes(t *testing.T) {
	const token = "sk-echo0123456789abcdef"
	bodies := make(chan string, 10)
	p, _ := secretSetUp(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		text := r.Header.Get("Authorization")
		w.Header().Set("X-Echo", text)
		switch r.URL.Path {
		case "/chunks":
			w.Header().Set("Trailer", "X-Late")
			for _, c := range text {
				fmt.Fprintf(w, "%c", c)
				w.(http.Flusher).Flush()
				time.Sleep(time.Millisecond)
			}
			w.Header().Set("X-Late", text)
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			fmt.Fprint(z, text)
			_ = z.Close()
		case "/hints":
			w.WriteHeader(http.StatusEarlyHints)
			fmt.Fprint(w, text)
		case "/file":
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("<"+token+">"))
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: %s\n\n", text)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			bodies <- string(body)
			fmt.Fprint(w, text)
		}
	})
	p.secret("TOKEN", token, secretHost)
	placeholder := p.sh(`echo $TOKEN`).text()
	for _, version := range []string{"--http1.1", "--http2"} {
		curl := `curl -sS ` + version + ` --compressed -H "Authorization: Bearer $TOKEN" `
		for _, path := range []string{"chunks", "gzip", "hints"} {
			p.sh(curl + `-D /dev/stderr https://api.example.com/` + path).
				prints("Bearer " + placeholder).neverSays(token)
		}
		p.sh(curl + `-d "{\"text\": \"$(env | grep ^TOKEN)\"}" https://api.example.com/`).
			prints("Bearer " + placeholder)
		if got := <-bodies; got != `{"text": "TOKEN=`+placeholder+`"}` {
			t.Errorf("the body arrived as %q", got)
		}
		p.sh(`for r in 0-9 10-19 20-; do ` + curl + `-r $r https://api.example.com/file; done`).
			prints("<" + strings.Repeat("*", len(token)) + ">")
	}
	p.sh(`curl -sS -u "me:$TOKEN" https://api.example.com/ | cut -d' ' -f2 | base64 -d`).prints("me:" + placeholder)
	p.python(`
import os, urllib.request as u
print(u.urlopen(u.Request("https://api.example.com/events",` +
		` headers={"Authorization": os.environ["TOKEN"]})).readline().decode())`).prints("data: " + placeholder)
}

func TestSecretPlaceholders(t *testing.T) {
	p, api := secretSetUp(t, nil)
	p.secret("A", "xoxb-1111-2222-first", secretHost)
	p.secret("B", "private-start-of-value", secretHost)
	first := p.sh(`echo $A`).text()
	p.sh(`echo $B`).ok().neverSays("priv")
	if !strings.HasPrefix(first, "xoxb-") || strings.Contains(first, "1111-") {
		t.Fatalf("the placeholder is %q", first)
	}
	secretd := p.processes(p.name)["secretd"].PID
	p.secret("A", "xoxb-3333-second")
	p.sh(`echo $A`).prints(first)
	secretArrives(p, api, "A", "xoxb-3333-second")
	p.secret("A", "ghp_third0000")
	secretArrives(p, api, "{UNSET:-"+first+"}", "ghp_third0000") // as a process that was already running holds it
	if p.processes(p.name)["secretd"].PID != secretd {
		t.Error("a rotation restarted the profile")
	}
	p.ctl("profile", "stop", p.name).ok()
	secretArrives(p, api, "{UNSET:-"+first+"}", "ghp_third0000")

	q := p.profile("other", "egress.allow", "["+secretHost+"]")
	q.secret("A", "xoxb-of-the-other", secretHost)
	secretArrives(q, api, "{UNSET:-"+first+"}", first)

	p.ctl("secret", "delete", "A").ok()
	secretArrives(p, api, "{UNSET:-"+first+"}", first)
}

func TestSecretBuiltInHosts(t *testing.T) {
	p, api := secretSetUp(t, nil)
	openai := p.internet().site("api.openai.com", nil)
	p.pipe("sk-proj-0123456789", "secret", "set", "OPENAI_API_KEY").ok().says("api.openai.com is not in egress.allow")
	p.set("egress.allow", "[api.openai.com, api.example.com]")
	const call = `curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" https://api.openai.com/`
	p.sh(call).ok()
	if got := secretLast(t, openai).Header.Get("Authorization"); got != "Bearer sk-proj-0123456789" {
		t.Errorf("got %q", got)
	}
	p.set("credentials.OPENAI_API_KEY.hosts", secretHost)
	secretArrives(p, api, "OPENAI_API_KEY", "sk-proj-0123456789")
	p.sh(call).ok()
	if got := secretLast(t, openai).Header.Get("Authorization"); !strings.HasPrefix(got, "Bearer sk-proj-hermesd") {
		t.Errorf("named hosts did not replace the built-in one: got %q", got)
	}
	p.set("credentials.OPENAI_API_KEY.hosts", "[]")
	p.sh(`env`).ok().neverSays("_API_KEY")
}

func TestSecretFromRoot(t *testing.T) {
	const root, own = "root-value-aaa", "own-value-bbb"
	p, api := secretSetUp(t, nil)
	p.pipe(root, "secret", "set", "--root", "SERVICE_TOKEN").ok()
	p.pipe(root, "secret", "set", "--root", "OPENAI_API_KEY").ok()
	p.set("terminal.env_passthrough", "[SERVICE_TOKEN]")
	p.sh(`env`).ok().neverSays("SERVICE_TOKEN", "OPENAI_API_KEY")

	p.set("terminal.env_passthrough", "[]", "credentials.SERVICE_TOKEN.hosts", secretHost)
	secretUse(p, "SERVICE_TOKEN").fails().says("SERVICE_TOKEN", "coder", "from: root")
	p.ctl("secret", "list").ok().says("from: root")
	p.sh(`curl -sS https://api.example.com/`).prints("hello from " + secretHost)
	p.secret("SERVICE_TOKEN", own)
	secretArrives(p, api, "SERVICE_TOKEN", own)

	p.set("credentials.SERVICE_TOKEN.from", "root")
	secretArrives(p, api, "SERVICE_TOKEN", root)
	p.ctl("secret", "list").says("from root")
	p.pipe(root+"2", "secret", "set", "--root", "SERVICE_TOKEN").ok()
	secretArrives(p, api, "SERVICE_TOKEN", root+"2")
	p.ctl("secret", "delete", "--root", "SERVICE_TOKEN").ok()
	secretUse(p, "SERVICE_TOKEN").fails().says("the server-wide .env has none")
	secretNowhere(p, root, own)
}

func TestSecretExposeAndPassthrough(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	d.env = []string{"OF_THE_DAEMON=daemon-value"}
	p := d.start().profile("coder")
	p.pipe("NODE_ENV=production\nX_BASE_URL=https://api.example.com/v1  # main\n"+
		"UNLISTED=plain\nPGPASSWORD=pg-secret-1\n"+
		"GITHUB_TOKEN=ghp_bound0123\nCOPY=x:${GITHUB_TOKEN}\nODD=q8Zr2Lm0xx\nPATH=/nowhere\n",
		"secret", "load", "-").ok()
	p.ctl("config", "set", "terminal.env_passthrough",
		"[NODE_ENV, X_BASE_URL, OF_THE_DAEMON, GITHUB_TOKEN, COPY, PATH]").ok().says("GITHUB_TOKEN is a credential")
	p.sh(`env`).says("NODE_ENV=production\n", "X_BASE_URL=https://api.example.com/v1\n", "GITHUB_TOKEN=ghp_hermesd").
		neverSays("UNLISTED", "PGPASSWORD", "daemon-value", "bound0123", "/nowhere")
	exposures := func() (names []string) {
		for _, e := range p.audit("secret") {
			if e.From == "secretd" && e.Verdict == proto.Allow {
				names = append(names, e.Credentials...)
			}
		}
		return names
	}
	p.set("credentials.PGPASSWORD.expose", "true")
	p.sh(`echo $PGPASSWORD`).prints("pg-secret-1")
	if got := exposures(); !slices.Equal(got, []string{"PGPASSWORD"}) {
		t.Errorf("the log has these exposures: %v", got)
	}
	p.ctl("exec", "echo", "production", "https://api.example.com/v1", "pg-secret-1", "q8Zr2Lm0xx").ok()
	execs := p.audit("exec")
	got := strings.Join(execs[len(execs)-1].Argv, " ")
	if got != "echo production https://api.example.com/v1 [PGPASSWORD] [ODD]" {
		t.Errorf("the log has %q", got)
	}
}

func TestSecretValuesAsSaved(t *testing.T) {
	p := startDaemon(t).profile("coder", "credentials.V_KEY.expose", "true")
	const awkward = " a\"b'c\\n ${HOME} #é\r\n\nlast\n"
	for saved, want := range map[string]string{
		"\ufefftoken\r\n": "token", "\xff\xfet\x00o\x00k\x00\r\x00\n\x00": "tok",
		"\xfe\xff\x00o\x00k": "ok", awkward: awkward,
	} {
		p.secret("V_KEY", saved)
		if got := p.sh(`printf %s "$V_KEY"`).ok().stdout; got != want {
			t.Errorf("%q became %q", saved, got)
		}
	}
	before := readFile(t, p.path(".env"))
	for value, why := range map[string]string{
		"\n":              "empty",
		"t\x00o\x00k\x00": "NUL",
		strings.Repeat("x", tosecretd.MaxSecret+1): "limit of 64 KB",
	} {
		p.pipe(value, "secret", "set", "V_KEY").fails().says(why)
	}
	info, err := os.Stat(p.path(".env"))
	if err != nil || info.Mode().Perm() != 0o600 || readFile(t, p.path(".env")) != before {
		t.Errorf("a refusal changed .env, or its mode is not 0600: %v", err)
	}
	p.pipe("\ufeffexport V_KEY=sk-\u200bpasted\r\n", "secret", "load", "-").ok().
		says("V_KEY: removed").neverSays("pasted")
	p.sh(`echo $V_KEY`).prints("sk-pasted")
	p.pipe("caf\xe9", "secret", "set", "V_KEY").ok().says("not UTF-8")
	p.sh(`echo ${V_KEY-absent}`).prints("absent")
}

func TestSecretLoadKeepsWhatIsBlank(t *testing.T) {
	p, api := secretSetUp(t, nil)
	p.secret("A", "the-only-copy", secretHost)
	p.pipe("A=\nB=\n", "secret", "load", "-").ok().says("A is empty", "is kept").neverSays("B is empty")
	secretArrives(p, api, "A", "the-only-copy")
}

func TestSecretBadSettings(t *testing.T) {
	p := startDaemon(t).profile("coder", "credentials.A.from", "root")
	for _, c := range [][3]string{
		{"credentials.A.from", "parent", "not root or profile"},
		{"credentials.A.systemd", "a", "only one origin"},
		{"credentials.B.systemd", "../a", "LoadCredential"},
		{"credentials.B.path", "bot", "such as /bot"},
		{"credentials.B.query", "?key=", "query parameter"},
		{"credentials.B.oauth.token_url", "http://auth.example.com/", "https://"},
		{"credentials.B.oauth.client_id", "x", "without credentials.B.oauth.token_url"},
		{"secrets.onepassword.env.B", "vault/item", "op://"},
		{"secrets.bitwarden.project_id", "--help", "not an id"},
		{"terminal.env_passthrough", "[A-B]", "letters, digits"},
	} {
		p.ctl("config", "set", "--", c[0], c[1]).fails().says(c[2])
	}
}
