package regress

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"hermesd/privsep/proto/todeps"
	"hermesd/privsep/proto/toparent"
	"hermesd/regress/platforms"
)

// osvRecord is an advisory for all versions of a package before fixed.
func osvRecord(id, ecosystem, name, fixed, more string) string {
	return fmt.Sprintf(`{"id":%q,"affected":[{"package":{"ecosystem":%q,"name":%q},"ranges":[{"type":"ECOSYSTEM",`+
		`"events":[{"introduced":"0"},{"fixed":%q}]}]}]%s}`,
		id, ecosystem, name, fixed, more)
}

var osvRecords = map[string]string{
	"GHSA-1": osvRecord("GHSA-1", "PyPI", "Flawed_Lib", "1.10",
		`,"aliases":["CVE-1"],"summary":"It \u001b[2Jleaks","database_specific":{"severity":"HIGH"}`),
	"PYSEC-1": osvRecord("PYSEC-1", "PyPI", "flawed-lib", "1.10", `,"aliases":["CVE-1"]`),
	"GHSA-2": osvRecord("GHSA-2", "npm", "@demo/server", "1.2.4",
		`,"severity":[{"type":"CVSS_V3","score":"CVSS:3.1/AV:N/AC:H/PR:N/UI:N/S:U/C:L/I:N/A:N"}]`),
	"GHSA-3": osvRecord("GHSA-3", "PyPI", "needed", "3", `,"withdrawn":"2026-01-01T00:00:00Z"`),
	"GO-1":   osvRecord("GO-1", "Go", "stdlib", "1.2.0", ""),
}

// A mockOSV holds a client to OSV's contract. It gives one id a page.
type mockOSV struct {
	mu     sync.Mutex
	asked  []string // "ecosystem name version"
	broken string   // requests below this path fail
}

func (o *mockOSV) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var batch struct {
		Queries []struct {
			Package struct{ Ecosystem, Name string }
			Version string
			Token   string `json:"page_token"`
		}
	}
	strict := json.NewDecoder(r.Body)
	strict.DisallowUnknownFields()
	if o.broken != "" && strings.HasPrefix(r.URL.Path, o.broken) {
		http.Error(w, "out of order", http.StatusNotFound)
		return
	} else if record := osvRecords[strings.TrimPrefix(r.URL.Path, "/v1/vulns/")]; record != "" &&
		r.Method == http.MethodGet {
		fmt.Fprint(w, record)
		return
	} else if r.Method != http.MethodPost || r.URL.Path != "/v1/querybatch" ||
		strict.Decode(&batch) != nil || len(batch.Queries) > 1000 {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	var results []string
	for _, q := range batch.Queries {
		if !slices.Contains([]string{"PyPI", "npm", "Go"}, q.Package.Ecosystem) ||
			q.Package.Name == "" || q.Version == "" {
			http.Error(w, "bad query", http.StatusBadRequest)
			return
		}
		release := q.Package.Ecosystem + " " + q.Package.Name + " " + q.Version
		page, _ := strconv.Atoi(q.Token)
		result := "{}"
		ids := map[string][]string{
			"PyPI flawed-lib 1.9": {"PYSEC-1", "GHSA-1"}, "npm @demo/server 1.2.3": {"GHSA-2"},
		}[release]
		if page+1 < len(ids) {
			result = fmt.Sprintf(`{"vulns":[{"id":%q}],"next_page_token":"%d"}`, ids[page], page+1)
		} else if ids != nil {
			result = fmt.Sprintf(`{"vulns":[{"id":%q}]}`, ids[page])
		}
		o.asked, results = append(o.asked, release), append(results, result)
	}
	fmt.Fprintf(w, `{"results":[%s]}`, strings.Join(results, ","))
}

func (o *mockOSV) fail(path string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.broken = path
}

// installDistribution returns a script that leaves what pip would.
func installDistribution(env, name, version string) string {
	dir := fmt.Sprintf("%s/lib/python3.11/site-packages/%s-%s.dist-info", env, name, version)
	return fmt.Sprintf(`mkdir -p %s; printf 'Metadata-Version: 2.1\r\nName: %s\r\nVersion: %s\r\n' >%[1]s/METADATA;`,
		dir, name, version)
}

// auditDeps requires an exit status and findings, each as "id severity".
func (p profile) auditDeps(status int, findings string, options ...string) (report todeps.DepsReport) {
	p.t.Helper()
	r := p.ctl(append([]string{"-j", "audit", "deps"}, options...)...).exits(status)
	r.require(json.Unmarshal([]byte(r.stdout), &report) == nil &&
		report.Status == []string{"clean", "vulnerable", "unknown"}[status], "want another status")
	var got []string
	for _, f := range report.Findings {
		got = append(got, f.ID+" "+f.Severity)
	}
	r.require(strings.Join(got, ", ") == findings, "want the findings %q", findings)
	return report
}

const demoServers = `{a: {command: npx, args: [-y, "@demo/server@1.2.3"]}, b: {command: uvx, args: [floating]}}`

func TestDepsAgainstOSV(t *testing.T) {
	d, srv := startWithMounts(t)
	osv := &mockOSV{}
	d.internet().site("osv.example.com", osv.ServeHTTP)
	writeFile(t, srv+"/repo/src/mounted.egg-info/PKG-INFO", "Name: mounted\nVersion: 4\n")
	p := d.profile("coder", "security.osv_url", "https://osv.example.com/v1/",
		"terminal.mounts", "["+srv+"/repo:/srv/repo:ro]")
	p.auditDeps(0, "")

	p.sh(installDistribution("deep/down/.venv", "Flawed_Lib", "1.9") +
		installDistribution("~/.local", "homely", "2") + `
		cd deep/down/.venv/lib/*/site-packages; echo 'import os; os.mkdir("/workspace/ran")' >start.pth
		mkdir $(seq -f 'filler%g-1.dist-info' 1100) piped-5.dist-info; ` +
		`mkfifo piped-5.dist-info/METADATA; ln -s /workspace ~/loop`).ok()
	p.set("mcp_servers", demoServers)
	plugin := d.pluginDir("demo", "sh", "python_dependencies: [declared==1]")
	writeFile(t, plugin+"/requirements.txt", "needed==2\nloose>=1\n")
	writeFile(t, plugin+"/pyproject.toml", "[project]\ndependencies = ['built==3']\n")
	p.ctl("plugins", "install", plugin).ok()
	report := p.auditDeps(1, "GHSA-1 high, GHSA-2 low")
	got := fmt.Sprint(report.Findings[0].Aliases, report.Findings[0].Fixed, report.Findings[0].Where, report.Unknown)
	if got != "[CVE-1 PYSEC-1] [1.10] [/workspace/deep/down/.venv/lib/python3.11/site-packages] []" {
		t.Error(got)
	}
	osv.mu.Lock()
	asked := strings.Join(osv.asked, "\n")
	osv.mu.Unlock()
	for _, want := range []string{
		"PyPI filler1100 1", "PyPI homely 2", "PyPI mounted 4", "PyPI piped 5",
		"PyPI declared 1", "PyPI needed 2", "PyPI built 3", "Go github.com/opencontainers/runc 1.",
		"Go stdlib " + runtime.Version()[2:6],
	} {
		if !strings.Contains(asked, want) {
			t.Errorf("OSV was not asked about %s", want)
		}
	}
	p.ctl("audit", "deps").exits(1).says("fixed in 1.10", "not checked: floating in mcp_servers.b",
		"not checked: loose in plugins/demo/requirements.txt").neverSays("\x1b")
	p.auditDeps(0, "GHSA-2 low", "--skip", "python", "--fail-on", "Moderate")
	p.sh("test ! -e ran && ! curl -sf https://osv.example.com/v1/vulns/GO-1").ok()

	osv.fail("/v1/vulns")
	if report := p.auditDeps(1, "GHSA-2 unknown", "--skip=python", "--fail-on=critical"); len(report.Unknown) != 1 {
		t.Errorf("the missing details are not told: %v", report.Unknown)
	}
	osv.fail("/")
	p.ctl("audit", "deps").exits(2).says("unknown", "out of order").neverSays("clean")
	if records := p.audit("deps"); len(records) != 6 || !strings.HasPrefix(records[5].Reason, "unknown") {
		t.Errorf("the records are %+v", records)
	}

	elsewhere := d.internet().site("other.example.com", osv.ServeHTTP)
	d.internet().site("mirror.example.com", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://other.example.com"+r.URL.Path, http.StatusTemporaryRedirect)
	})
	p.set("security.osv_url", "https://mirror.example.com", "egress.allow", "other.example.com").auditDeps(2, "")
	if len(elsewhere.received()) > 0 {
		t.Error("the look-up reached another host")
	}
	p.ctl("config", "set", "security.osv_url", "osv.example.com").fails().says("https://")
	d.ctl("-p", "absent", "audit", "deps").exits(2)
}

func TestDepsOffline(t *testing.T) {
	d := startDaemon(t)
	unasked := d.internet().site("osv.example.com", nil)
	for ecosystem, ids := range map[string][]string{
		"PyPI": {"GHSA-1", "PYSEC-1", "GHSA-3"}, "npm": {"GHSA-2"}, "Go": {"GO-1"},
	} {
		var file strings.Builder
		archive := zip.NewWriter(&file)
		for _, id := range ids {
			w, err := archive.Create(id + ".json")
			check(t, err)
			fmt.Fprint(w, osvRecords[id])
		}
		check(t, archive.Close())
		writeFile(t, d.dir+"/osv/"+ecosystem+"/all.zip", file.String())
	}
	d.debianImage("first", "mkdir")
	p := d.profile("coder", "security.osv_url", "https://osv.example.com", "terminal.tasks", "{a: {image: first}}")
	all := "--offline=" + d.dir + "/osv"
	python := "--offline=" + d.dir + "/osv/PyPI/all.zip"
	p.sh(installDistribution("new", "flawed_lib", "1.10") + installDistribution("new", "needed", "2")).ok()
	p.auditDeps(0, "", all)
	p.ctl("audit", "deps", python).exits(2).says("from Go: no archive holds")
	p.auditDeps(0, "", python, "--skip", "hermesd")

	p.shIn("--task=a", installDistribution("/opt/app", "flawed_lib", "1.9")).ok()
	p.set("mcp_servers", demoServers).auditDeps(1, "GHSA-1 high, GHSA-2 low", all)
	p.ctl("audit", "deps", "--offline", d.managed).exits(2).says("not a valid zip")
	p.ctl("audit", "deps", "--offline", d.dir+"/absent.zip").exits(2).says("absent.zip")
	check(t, os.Truncate(d.dir+"/osv/Go/all.zip", todeps.MaxOSVArchive+1))
	p.ctl("audit", "deps", all).exits(2).says("limit of 500 MB")
	if len(unasked.received()) > 0 {
		t.Error("an offline audit used the network")
	}
}

func TestDepsCatalogue(t *testing.T) {
	const id = "shai-hulud-2026-05"
	d := startDaemon(t)
	p := d.profile("coder").scripted()
	other := d.profile("other", "mcp_servers", `{mail: {command: npx, args: [-y, postmark-mcp@1.0.16]}}`)
	p.sh(installDistribution(".venv", "mistralai", "2.4.6")).ok()
	d.ctl("doctor").exits(1).says("coder: mistralai 2.4.6 in /workspace/.venv", "--ack "+id,
		"other: postmark-mcp 1.0.16 in mcp_servers.mail", "ok    board")
	if state := (profile{d, "default"}).state().State; state != toparent.Stopped {
		t.Errorf("doctor has left a profile %s", state)
	}

	for _, command := range []string{"shell", "chat"} {
		terminal, cmd := p.onTerminal(t, command)
		terminal.press("", "mistralai 2.4.6", id)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	p.sh("true").ok().neverSays(id)
	p.pipe("true", "shell").ok().neverSays(id)
	p.chat("pwd").ok().neverSays(id)

	p.ownBot(platforms.Telegram(), "TELEGRAM_ALLOWED_USERS=111")
	eventually(t, "the gateway's start is warned of", func() bool {
		records := p.audit("deps")
		return len(records) == 1 && records[0].Key == id && strings.Contains(d.log(), "is compromised ("+id)
	})

	d.ctl("doctor", "--ack", "shai-hulud").fails().says("no advisory", id)
	d.ctl("doctor", "--ack", " Shai-Hulud-2026-05", "--ack", id).ok()
	p.ctl("doctor", "--ack", "postmark-mcp-2025-09").ok() // which hides neither the root's, nor the other's package
	d.stop()
	d.start().ctl("doctor").exits(1).says("coder: acknowledged: mistralai").neverSays("other: acknowledged")
	other.ctl("doctor", "--ack", "postmark-mcp-2025-09").ok()
	other.ctl("doctor").ok().says("other: acknowledged").neverSays("coder")
	d.ctl("-j", "config", "get", "security.acked_advisories").ok().says(`["` + id + `"]`)
	if records := p.audit("deps"); len(records) != 1 {
		t.Errorf("an acknowledged package is still warned of: %+v", records)
	}
}

func TestDepsLookTakesNoLastSandbox(t *testing.T) {
	terminal, cmd := startDaemon(t).profile("coder", "terminal.max_sandboxes", "1",
		"mcp_servers", `{mail: {command: npx, args: [postmark-mcp@1.0.16]}}`).onTerminal(t, "shell", "--fresh")
	terminal.press("", "postmark-mcp-2025-09")
	_, err := terminal.master.WriteString("exit\n")
	check(t, cmp.Or(err, cmd.Wait()))
}
