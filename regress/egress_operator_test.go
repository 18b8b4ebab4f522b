package regress

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
)

func TestEgressWhy(t *testing.T) {
	d := startDaemon(t)
	site := d.internet().site("a.test", nil)
	p := d.profile("p", "egress.allow", `[a.test, "a.test:22", gone.test, metadata.goog]`,
		"egress.deny", "[bad.test]", "egress.allow_private", `[0.0.0.0/0, "::/0"]`)
	for _, url := range []string{
		"https://a.test/x?y#z", "A.TEST.", "a.test:80", "ssh://git@a.test/r.git",
		"git@a.test:r.git", "wss://user:pw@a.test",
	} {
		p.ctl("why", url).ok().says("allow: egress.allow has a.test", site.addr.String())
	}
	p.ctl("why", "gone.test").ok().says("cannot be resolved")
	p.ctl("why", "https://a.test:8443").exits(1).
		says("deny: a.test:8443 is not in egress.allow", "fix: add a.test:8443 to egress.allow")
	p.ctl("why", "https://a.test@b.test/").exits(1).says("b.test:443")
	p.ctl("why", "gopher://a.test").exits(1).says("needs a port")
	// Why never dials, so these are only judged.
	for _, url := range []string{
		"http://metadata.goog", "http://169.254.169.254", "http://0xa9fea9fe",
		"http://[::ffff:a9fe:a9fe]", "http://[64:ff9b::a9fe:a9fe]",
	} {
		p.ctl("why", url).exits(1).says("cloud metadata", "no setting opens")
	}
	p.set("egress.unlisted", "ask")
	e := decode[toegressd.Explained](p.ctl("-j", "why", "a.test"))
	if e.Verdict.Verdict != proto.Allow || e.Port != 443 {
		t.Errorf("why -j said %+v", e)
	}
	p.ctl("why", "new.test").exits(2).says("ask: ")
	p.ctl("why", "bad.test").exits(1).says("egress.deny")
	d.ctl("-p", "nobody", "why", "a.test").exits(proto.StatusFailed)
	if len(site.received()) > 0 || len(p.audit("egress")) > 0 || slices.Contains(d.internet().asked(), "A new.test") {
		t.Error("why did more than resolve an allowed name")
	}
}

func TestEgressAsk(t *testing.T) {
	d := startDaemon(t)
	n := d.internet()
	d.ctl("config", "set", "--root", "egress.allow", "[preset:openai]").ok()
	p := d.profile("p", "egress.unlisted", "ask")
	for _, name := range []string{"once.test", "session.test", "always.test", "no.test"} {
		n.site(name, nil)
	}
	waiting := func(count int) (list []toegressd.Approval) {
		t.Helper()
		eventually(t, fmt.Sprint(count, " approvals wait"), func() bool {
			list = decode[[]toegressd.Approval](p.ctl("-j", "approvals"))
			return len(list) == count
		})
		return list
	}
	ask := func(script string) (egressRunning, string) {
		t.Helper()
		running := egressStart(p, "exec", "--", "sh", "-c", script)
		return running, waiting(1)[0].ID
	}
	waiting(0)

	running, id := ask(`curl -sS https://once.test/`)
	p.ctl("approvals").says(id, "once.test:443")
	if len(n.asked()) > 0 {
		t.Error("a name was looked up before it was approved")
	}
	p.ctl("approve", id, "forever").fails().says("once, session or always")
	d.profile("other").ctl("approve", id).fails().says("no approval")
	p.ctl("approve", id).ok()
	running.next("hello from once.test")
	p.ctl("approve", id).fails().says("no approval")
	running, id = ask(`curl -sS http://once.test/`)
	p.ctl("deny", id).ok()
	running.next("an administrator refused once.test:80")

	running, id = ask(egressDirect + `curl -sS https://session.test/`)
	p.ctl("approve", id, "session").ok()
	running.next("hello from session.test")
	p.sh(`curl -sS https://session.test/`).prints("hello from session.test")
	p.ctl("why", "session.test").ok().says("an administrator approved")

	running, id = ask(`curl -sS https://always.test/`)
	p.ctl("approve", id, "always").ok()
	running.next("hello from always.test")
	p.ctl("config", "get", "egress.allow").says("preset:openai", "always.test:443")
	p.ctl("profile", "stop", "p").ok()
	p.ctl("why", "always.test").ok()
	p.ctl("why", "session.test").exits(2)
	p.ctl("why", "once.test").exits(2)

	running, _ = ask(egressDirect + `curl -sS https://no.test/ & read _; kill $!; sleep 1000`)
	running.proceed()
	waiting(0)
	p.set("egress.ask_timeout", "0.2").sh(`curl -sS https://no.test/`).fails().says("nobody approved it in 200ms")
	if e := p.audit("approval"); len(e) != 4 || e[0].UID == nil || e[1].Verdict != proto.Deny {
		t.Errorf("the records of four answers are %+v", e)
	}
}

func TestEgressSuggestAndMonitor(t *testing.T) {
	d := startDaemon(t)
	d.internet()
	p := d.profile("p", "egress.deny", "[denied.test]")
	one, all := egressStart(p, "monitor"), egressStart(p, "monitor", "-a")
	var started sync.WaitGroup
	for _, monitor := range []egressRunning{one, all} {
		started.Go(func() { _, _ = monitor.out.Peek(1) })
	}
	heard := make(chan bool, 1)
	go func() { started.Wait(); heard <- true }()
	eventually(t, "both monitors print", func() bool { return p.sh("true").status == 0 && len(heard) > 0 })

	p.sh(`curl https://a.test http://a.test https://b.test:8443 https://denied.test https://later.test; ` +
		egressDirect + `curl https://c.test`).fails()
	for prefix, monitor := range map[string]egressRunning{"20": one, "p 20": all} {
		line := ""
		for err := error(nil); !strings.Contains(line, " egress "); line, err = monitor.out.ReadString('\n') {
			check(t, err)
		}
		if !strings.HasPrefix(line, prefix) || !strings.Contains(line, "a.test:443 is not in egress.allow") {
			t.Errorf("monitor printed %q", line)
		}
	}
	d.ctl("config", "set", "--root", "egress.allow", "[later.test]").ok()
	lines := p.ctl("audit", "show", "--denied", "--suggest").says("refusals: 2").
		neverSays("denied.test", "later.test").text()
	writeFile(t, p.path("config.yaml"), lines)
	d.ctl("reload").ok()
	got := decode[[]string](p.ctl("-j", "config", "get", "egress.allow"))
	if !slices.Equal(got, []string{"later.test", "a.test", "b.test:8443", "c.test"}) {
		t.Errorf("the suggested lines allow %v", got)
	}
}

func TestEgressConfiguration(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("p", "egress.allow", `["a.test:8443"]`)
	for _, bad := range [][3]string{
		{"egress.deny", `["*"]`, "taken only by egress.allow and egress.tunnel"},
		{"egress.allow", `["*:0"]`, "not a port"},
		{"egress.allow", `["api*.test"]`, "a wildcard must be the whole first label"},
		{"egress.allow", `[https://a.test/x]`, "leave out the scheme"},
		{"egress.deny", `[010.0.0.1]`, "would be the address 8.0.0.1"},
		{"egress.allow", `[preset:nothing]`, "there are anthropic"},
		{"egress.unlisted", `allow`, "not deny or ask"},
		{"egress.rules", `[{host: a.test, methods: [GET]}]`, "does not cover the port of a.test:8443"},
		{"egress.rules", `[{methods: [GET]}]`, "needs a host"},
		{"egress.rules", `[{host: b.test, method: GET}]`, `no "method"`},
		{"egress.rules", `[{host: b.test, methods: []}]`, "methods is empty"},
		{"egress.rules", `[{host: b.test, methods: [GTE]}]`, "not an HTTP method"},
		{"egress.rules", `[{host: b.test, paths: [v1]}]`, "must begin with /"},
		{"egress.rules", `[{host: b.test, paths: ["/v1**"]}]`, "** must be all"},
		{"egress.rules", `[{host: b.test, paths: ["/a?b=c"]}]`, "not a query"},
		{"egress.proxy", `socks5://user:hunter2@proxy.test`, "expected http://"},
		{"security.allow_private_urls", `maybe`, "not true or false"},
	} {
		p.ctl("config", "set", bad[0], bad[1]).fails().says(bad[0], bad[2]).neverSays("hunter2")
	}
	files, _ := filepath.Glob("../etc/presets/*.yaml")
	var presets []string
	for _, file := range files {
		presets = append(presets, "preset: "+strings.TrimSuffix(filepath.Base(file), ".yaml"))
	}
	writeFile(t, p.path("config.yaml"), "egress:\n  allow:\n  - "+strings.Join(presets, "\n  - "))
	d.ctl("reload").ok().says("preset:npm allows nothing in a file")
	d.internet()
	p.ctl("why", "api.anthropic.com").ok()
	p.set("egress.rules", `{host: api.github.com, methods: GET, paths: "/repos/acme/**"}`)
	p.ctl("why", "api.github.com/repos/acme/r").ok()
	p.ctl("why", "api.github.com/repos/other/r").exits(1)
	p.ctl("why", "-X", "POST", "github.com/acme/r/git-receive-pack").exits(1)
}

func TestEgressLocalPresets(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("p")
	writeFile(t, d.dir+"/apt.conf",
		fmt.Sprintf(`Dir::Etc::sourcelist "%s/sources.list"; Dir::Etc::sourceparts "%[1]s/none";`, d.dir))
	writeFile(t, d.dir+"/sources.list", "deb http://apt.corp.test:3142/debian bookworm main\n"+
		"deb file:/srv/debs ./\ndeb mirror+file://"+d.dir+"/mirrors bookworm main\n")
	writeFile(t, d.dir+"/mirrors", "# https://old.corp.test/debian\nhttps://mirror.corp.test/debian\tpriority:1\n")
	writeFile(t, d.dir+"/tenant/.npmrc", "registry=https://tenant.test/")
	writeFile(t, d.dir+"/tenant/package.json", "{}")
	writeFile(t, d.dir+"/npmrc", "registry=https://npm.corp.test/repo/")
	set := func(value string, env ...string) result {
		cmd := p.command("config", "set", "--", "egress.allow", value)
		cmd.Env = append([]string{
			"PATH=" + os.Getenv("PATH"), "HERMES_RUNDIR=" + d.rundir, "HOME=" + d.dir,
			"APT_CONFIG=" + d.dir + "/apt.conf", "npm_config_userconfig=" + d.dir + "/npmrc",
		}, env...)
		cmd.Dir = d.dir + "/tenant"
		return run(t, cmd)
	}
	allowed := func() string {
		return strings.Join(decode[[]string](p.ctl("-j", "config", "get", "egress.allow")), " ")
	}
	set(`[preset:npm, "preset:go", preset:apt, "*.a.test", preset:openai]`,
		"GOPROXY=https://user:hunter2@go.corp.test/a|backup.corp.test,direct",
		"GOSUMDB=sum.test+abc https://sums.corp.test:8443").
		ok().says("preset:npm is npm.corp.test").neverSays("hunter2")
	const want = "npm.corp.test go.corp.test backup.corp.test sums.corp.test:8443 " +
		"apt.corp.test:3142 mirror.corp.test *.a.test preset:openai"
	if allowed() != want {
		t.Errorf("egress.allow is %s", allowed())
	}
	set("preset:go", "GOPROXY=off", "GOSUMDB=off").fails().says("name no http or https host")
	set("preset:go", "PATH=/nowhere").fails().says("cannot read this machine's settings for go")
	if allowed() != want {
		t.Errorf("after two refusals, egress.allow is %s", allowed())
	}
	p.set("mcp_servers.files.command", "cat")
	forServer := p.command("config", "set", "mcp_servers.files.allow", "preset:go")
	forServer.Env = append(forServer.Environ(), "GOPROXY=https://go.corp.test", "GOSUMDB=off")
	run(t, forServer).ok()
	p.ctl("config", "get", "mcp_servers.files.allow").says("go.corp.test")
}

func TestEgressUpstreamProxy(t *testing.T) {
	d := startDaemon(t)
	n := d.internet()
	site, api := n.site("a.test", nil), n.site("api.test", egressWithToken(egressText("text/plain", "authorised")))
	n.site("direct.test", nil)
	n.point("inside.test", newAddress(privateRange))
	requests := make(chan string, 100)
	proxyAddr := newAddress(privateRange)
	n.point("proxy.test", proxyAddr)
	serve := func(conn net.Conn) {
		defer conn.Close()
		r, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil || r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpwQHNz" { // user:p@ss
			fmt.Fprint(conn, "HTTP/1.1 407 Who\r\n\r\n")
			return
		}
		if r.Method == http.MethodTrace {
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", r.Header)
			return
		}
		requests <- r.Method + " " + r.RequestURI
		up, err := net.Dial("tcp", strings.Replace(r.URL.Host, "hidden.test", site.addr.String(), 1))
		if err != nil {
			return
		}
		defer up.Close()
		if r.Method == http.MethodConnect {
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n")
		} else {
			_ = r.Write(up)
		}
		go func() { _, _ = io.Copy(up, conn) }()
		_, _ = io.Copy(conn, up)
	}
	secure := &tls.Config{Certificates: []tls.Certificate{n.certificate("proxy.test")}}
	egressAccept(n.listen(proxyAddr, 3128), func(conn *net.TCPConn) { serve(conn) })
	egressAccept(n.listen(proxyAddr, 443), func(conn *net.TCPConn) { serve(tls.Server(conn, secure)) })
	saw := func(want ...string) {
		t.Helper()
		var got []string
		for len(requests) > 0 {
			got = append(got, <-requests)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the proxy was asked %q, want %q", got, want)
		}
	}
	connect := func(addr netip.Addr, port uint16) string { return "CONNECT " + netip.AddrPortFrom(addr, port).String() }

	p := egressBound(d, "api.test").set("egress.proxy", "user:wrong@proxy.test:3128",
		"egress.proxy_bypass", "[direct.test]")
	p.sh(`curl -sS https://a.test/`).fails().says("egress.proxy: it answered 407").neverSays("wrong")
	n.point("forged.test", proxyAddr)
	p.set("egress.proxy", "https://user:p%40ss@forged.test")
	p.sh(`curl -sS https://a.test/`).fails().says("egress.proxy: its certificate is not trusted", "egress.ca_file")
	for _, proxy := range []string{
		"https://user:p%40ss@proxy.test", "user:p%40ss@" + proxyAddr.String() + ":3128",
		"http://user:p%40ss@proxy.test:3128/",
	} {
		p.set("egress.proxy", proxy)
		p.sh(egressBearer + `https://a.test/ http://a.test/ https://direct.test/ https://api.test/`).
			prints("hello from a.test\nhello from a.test\nhello from direct.test\nauthorised")
		p.sh(`curl -sS https://inside.test/`).fails().says("a private address")
		saw(connect(site.addr, 443), connect(site.addr, 80), connect(api.addr, 443))
	}
	p.ctl("why", "a.test").says("proxy: proxy.test:3128").neverSays("p@ss", "p%40ss")

	p.set("egress.proxy_resolves", "true", "egress.tunnel", "[hidden.test]")
	for _, proxy := range []string{"http://user:p%40ss@proxy.test:3128", "https://user:p%40ss@proxy.test"} {
		p.set("egress.proxy", proxy)
		p.sh(`curl -gksS https://hidden.test/ 'http://hidden.test/a%2f|'`).
			prints("hello from a.test\nhello from a.test")
		saw("CONNECT hidden.test:443", "GET http://hidden.test:80/a%2f|")
	}
	p.sh(`curl -sS -X TRACE http://hidden.test/`).ok().says("Proxy-Authorization").neverSays("dXNlcjpwQHNz")
	if slices.Contains(n.asked(), "A hidden.test") {
		t.Error("a name was resolved though the proxy resolves")
	}
}
