package regress

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/toparent"
	"hermesd/regress/models"
)

var lastMetricsPort atomic.Int32

// metricsAddress is one that no other test has. The suite has a network of its own, and the kernel gives out
// no port so low.
func metricsAddress() string { return fmt.Sprint("127.0.0.1:", 19400+lastMetricsPort.Add(1)) }

func listenSetting(address string) string {
	return fmt.Sprintf("daemon:\n  metrics_listen: %q\n", address)
}

func startWithMetrics(t testing.TB, more string) (d *daemon, address string) {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	address = metricsAddress()
	return newDaemon(t, listenSetting(address)+more).start(), address
}

// askListener returns status 0 if there is no whole answer.
func askListener(method, url string) (status int, body string) {
	req, _ := http.NewRequest(method, url, nil)
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err.Error()
	}
	return resp.StatusCode, string(text)
}

func scrape(address string) string {
	_, body := askListener("GET", "http://"+address+"/metrics")
	return body
}

// awaitSamples scrapes until the text has each of these lines.
func awaitSamples(t testing.TB, address string, samples ...string) (text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("a scrape has %q", samples), func() bool {
		text = scrape(address)
		return !slices.ContainsFunc(samples, func(s string) bool { return !strings.Contains(text, "\n"+s+"\n") })
	})
	return text
}

// figureOf returns -1 for a series that is not there.
func figureOf(text, series string) float64 {
	_, rest, _ := strings.Cut(text, "\n"+series+" ")
	word, _, _ := strings.Cut(rest, "\n")
	figure, err := strconv.ParseFloat(word, 64)
	if err != nil {
		return -1
	}
	return figure
}

func passesPromtool(t testing.TB, text string) {
	t.Helper()
	promtool := exec.Command("promtool", "check", "metrics")
	promtool.Stdin = strings.NewReader(text)
	run(t, promtool).ok()
}

const defaultIsStopped = `hermesd_profile_running{profile="default"} 0`

func TestMetricsListener(t *testing.T) {
	d, address := startWithMetrics(t, "")
	d.ctl("status").ok().says("http://" + address + "/metrics")
	p := d.profile("coder")
	p.sh("head -c 8M /dev/urandom > big").ok()
	p.set("terminal.timeout", "1").sh("sleep 600").exits(124)
	p.hasMet("time", "1")
	p.ctl("profile", "stop").ok()
	eventually(t, "the stopped profile is measured", func() bool {
		return figureOf(scrape(address), `hermesd_profile_disk_bytes{profile="coder"}`) > 8<<20
	})
	text := awaitSamples(t, address, defaultIsStopped, `hermesd_profile_running{profile="coder"} 0`,
		`hermesd_commands_total{profile="coder"} 2`, `hermesd_limits_met_total{profile="coder",limit="time"} 1`)
	passesPromtool(t, text)
	steady := func(text string) []string {
		isDisk := func(line string) bool { return strings.Contains(line, "_disk_") }
		return slices.DeleteFunc(strings.Split(text, "\n"), isDisk)
	}
	eventually(t, "hermesctl prints what the listener serves", func() bool { // a late record may come between two
		return slices.Equal(steady(d.ctl("metrics").ok().stdout), steady(scrape(address)))
	})
	d.ctl("-j", "metrics").ok().says(`"profiles":[`, `"records":[`, `"used_bytes":`)

	for request, want := range map[string]int{"GET /": 404, "POST /metrics": 405, "HEAD /metrics": 200} {
		method, path, _ := strings.Cut(request, " ")
		if status, body := askListener(method, "http://"+address+path); status != want {
			t.Errorf("%s: %d %s", request, status, body)
		}
	}
	if status, _ := askListener("GET", "http://"+address+"/"+strings.Repeat("x", 64<<10)); status == 404 {
		t.Error("a header has no limit")
	}
}

func TestMetricsListenerIsConfinedAndRestarted(t *testing.T) {
	d, address := startWithMetrics(t, "")
	all := d.processes("")
	listener := all["metrics"]
	if !listener.Seccomp || listener.Landlock == 0 || listener.Capabilities ||
		!slices.Contains(listener.Namespaces, "net") {
		t.Fatalf("it is not confined: %+v", listener)
	}
	for role, other := range all {
		if role != "metrics" && other.UID == listener.UID {
			t.Errorf("it has the uid of %s", role)
		}
	}
	const noDescriptor = 1<<32 - 1 // so that without a filter these fail too, but not with EPERM
	for _, call := range []probe{
		{number: unix.SYS_SOCKET, args: [3]uint64{unix.AF_INET, unix.SOCK_STREAM}},
		{number: unix.SYS_CONNECT, args: [3]uint64{noDescriptor}},
		{number: unix.SYS_SENDTO, args: [3]uint64{noDescriptor}},
		{number: unix.SYS_SENDMSG, args: [3]uint64{noDescriptor, 0, unix.MSG_FASTOPEN}},
	} {
		for _, errno := range inEveryThread(t, listener.PID, call) {
			if errno != unix.EPERM {
				t.Errorf("system call %d gives %q, want EPERM", call.number, errno)
			}
		}
	}
	for _, role := range []string{"metrics", "control"} {
		before := d.processes("")
		check(t, unix.Kill(before[role].PID, unix.SIGKILL))
		eventually(t, "the listener ends", func() bool { return !alive(before["metrics"].PID) })
		awaitSamples(t, address, defaultIsStopped)
	}
}

func TestMetricsListenerFollowsReload(t *testing.T) {
	d := startDaemon(t)
	listenAt := func(address string) result {
		writeFile(t, d.managed, listenSetting(address))
		return d.ctl("reload")
	}
	isOff := func() bool { return d.processes("")["metrics"].PID == 0 }
	if !isOff() {
		t.Error("it runs by default")
	}
	first, second := metricsAddress(), metricsAddress()
	listenAt(first).ok()
	for _, bad := range []string{"9464", "example.test:9464", "127.0.0.1:0", "127.0.0.1:70000"} {
		listenAt(bad).fails().says(d.managed+":2: daemon.metrics_listen", "such as 127.0.0.1:9464")
	}
	awaitSamples(t, first, defaultIsStopped)

	other, err := net.Listen("tcp", second)
	check(t, err)
	listenAt(second).ok().says("address already in use")
	d.ctl("status").ok().says(second, "address already in use", "free that port")
	d.ctl("doctor").exits(1).says("address already in use")
	check(t, other.Close())
	awaitSamples(t, second, defaultIsStopped)
	eventually(t, "the first address is let go", func() bool { return strings.Contains(scrape(first), "refused") })

	listenAt("").ok()
	eventually(t, "it is off", func() bool { return isOff() && strings.Contains(scrape(second), "refused") })
	d.ctl("status").ok().neverSays("metrics")
}

func TestMetricsListenerOutlastsSilentClients(t *testing.T) {
	d, address := startWithMetrics(t, "")
	for range 300 {
		conn, err := net.Dial("tcp", address)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "GET /metr") // it may have been dropped already
	}
	awaitSamples(t, address, defaultIsStopped)
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.processes("")["metrics"].PID))
	check(t, err)
	if len(open) > 100 {
		t.Errorf("it has %d descriptors", len(open))
	}
}

func TestScrapesLetProfilesRest(t *testing.T) {
	d, address := startWithMetrics(t, "  idle_timeout: 2s\n")
	p := d.profile("coder")
	p.sh("true").ok()
	awaitSamples(t, address, `hermesd_profile_running{profile="coder"} 0`, defaultIsStopped)
	if p.state().State != toparent.Stopped {
		t.Error("a scrape has started it")
	}
}

func TestScrapeCountsApprovalsBesideStuckProfile(t *testing.T) {
	d, address := startWithMetrics(t, "")
	stillStuck := d.profile("stuck").stick("worker")
	p := d.profile("coder", "egress.unlisted", "ask")
	egressStart(p, "exec", "--", "curl", "-s", "https://unlisted.test/")
	text := awaitSamples(t, address, `hermesd_profile_stuck{profile="stuck"} 1`,
		`hermesd_approvals_waiting{profile="coder",kind="host"} 1`,
		`hermesd_approvals_waiting{profile="coder",kind="command"} 0`)
	if figureOf(text, `hermesd_approvals_oldest_timestamp_seconds{profile="coder"}`) <= 0 {
		t.Errorf("the wait has no beginning:\n%s", text)
	}
	passesPromtool(t, text)
	stillStuck()
	awaitSamples(t, address, `hermesd_profile_stuck{profile="stuck"} 0`)
}

func TestSandboxCannotReadMetrics(t *testing.T) {
	d := startDaemon(t)
	address := metricsAddress()
	_, port, _ := strings.Cut(address, ":")
	p := d.profile("coder", "egress.allow_private", "[127.0.0.0/8]", "security.allow_private_urls", "true",
		"egress.allow", fmt.Sprintf(`[%q, "localhost:%s"]`, address, port))
	p.ctl("why", "http://"+address+"/metrics").ok() // so nothing else closes it
	p.sh("true").ok()
	writeFile(t, d.managed, listenSetting(address))
	d.ctl("reload").ok()
	awaitSamples(t, address, defaultIsStopped)
	for _, host := range []string{address, "localhost:" + port} {
		p.sh("curl -s http://" + host + "/metrics").neverSays("hermesd_profile").says("kept for hermesd's metrics")
	}
}

// manualExample returns the example in hermesd-metrics(7) that begins with a word.
func manualExample(t *testing.T, first string) string {
	_, rest, _ := strings.Cut(readFile(t, "../man/hermesd-metrics.7"), "\n"+first)
	rest, _, _ = strings.Cut(rest, "\n.Ed")
	return first + rest + "\n"
}

func TestPrometheusReadsMetricsAsTheManualSays(t *testing.T) {
	d, address := startWithMetrics(t, "")
	p := d.withModel((&models.Mock{Key: presetKey}).ServeHTTP)
	p.sh(postModel(modelChat, `{"model":"a\"} 1\nb\\"}`)).ok()
	p.set("budget.usd_per_day", "0.11").sh(modelCalls(1)).prints("200")
	p.ctl("profile", "stop").ok()
	text := awaitSamples(t, address, `hermesd_spending_usd{profile="a",period="day"} 0.1`)
	passesPromtool(t, text)
	manual := readFile(t, "../man/hermesd-metrics.7")
	for _, family := range regexp.MustCompile(`# TYPE hermesd_(\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(manual, " "+family[1]) {
			t.Errorf("hermesd-metrics(7) lacks %s", family[1])
		}
	}

	writeFile(t, d.dir+"/alerts.yml", manualExample(t, "groups:"))
	writeFile(t, d.dir+"/prometheus.yml", "global: {scrape_interval: 2s, evaluation_interval: 1s}\n"+
		"rule_files: [alerts.yml]\n"+strings.Replace(manualExample(t, "scrape_configs:"), "127.0.0.1:9464", address, 1))
	api := metricsAddress()
	prometheus := exec.Command("prometheus", "--config.file", d.dir+"/prometheus.yml",
		"--storage.tsdb.path", d.dir+"/tsdb", "--web.listen-address", api)
	check(t, prometheus.Start())
	t.Cleanup(func() { _, _ = prometheus.Process.Kill(), prometheus.Wait() })
	eventually(t, "Prometheus raises the alert", func() bool {
		_, alerts := askListener("GET", "http://"+api+"/api/v1/alerts")
		return strings.Contains(alerts, "CapNearlySpent")
	})
}

// BenchmarkScrape gives a scrape of many profiles as a ratio to hermesctl status, and times doctor.
func BenchmarkScrape(b *testing.B) {
	profiles := 1000
	if testing.Short() {
		profiles = 20
	}
	d, address := startWithMetrics(b, "")
	for i := range profiles {
		d.profile(fmt.Sprint("p", i))
	}
	began := time.Now()
	d.ctl("doctor").ok()
	doctor := time.Since(began)
	for strings.Count(scrape(address), "\nhermesd_profile_disk_bytes{") <= profiles {
		continue // each scrape waits for the first measurements
	}
	var scraping, listing time.Duration
	for b.Loop() {
		time.Sleep(300 * time.Millisecond) // the listener spaces scrapes out
		began := time.Now()
		scrape(address)
		scraping += time.Since(began)
		began = time.Now()
		d.ctl("status").ok()
		listing += time.Since(began)
	}
	b.ReportMetric(doctor.Seconds(), "s/doctor")
	b.ReportMetric(float64(scraping)/float64(listing), "x-status")
	b.ReportMetric(float64(scraping.Milliseconds())/float64(b.N), "ms/scrape")
}

func TestMonitorIncludesTheDaemon(t *testing.T) {
	d := startDaemon(t)
	seen, err := os.Create(d.dir + "/seen")
	check(t, err)
	defer seen.Close()
	monitor := d.command("monitor", "-a")
	monitor.Stdout = seen
	check(t, monitor.Start())
	t.Cleanup(func() { _, _ = monitor.Process.Kill(), monitor.Wait() })
	printed := func(pattern string) bool {
		return regexp.MustCompile(`(?m)^` + pattern).MatchString(readFile(t, seen.Name()))
	}
	await := func(pattern string) {
		eventually(t, "monitor prints "+pattern, func() bool { return printed(pattern) })
	}
	eventually(t, "monitor follows the daemon's audit log", func() bool {
		d.ctl("reload").ok()
		return printed(`- \S+ daemon .*\(reload\)`)
	})
	if printed(`.*ready, version`) {
		t.Error("it prints what came before it")
	}
	for _, word := range []string{"first", "second"} { // two profiles of one name
		d.profile("later").sh("echo " + word).ok()
		await(`later \S+ exec .*echo ` + word)
		d.ctl("profile", "delete", "-y", "later").ok()
	}
	for _, last := range [][]string{{"trashed"}, {"purged", "--purge"}} {
		name := last[0]
		d.profile(name).ctl("exec", "--detach", "--", "sleep", "1000").ok()
		await(name + ` \S+ exec .*sleep`)
		check(t, monitor.Process.Signal(unix.SIGSTOP)) // so that it next looks when the profile has gone
		d.ctl(append([]string{"profile", "delete", "-y"}, last...)...).ok()
		check(t, monitor.Process.Signal(unix.SIGCONT))
		await(name + ` \S+ exit .*the profile was deleted`)
	}
	check(t, unix.Kill(d.processes("")["control"].PID, unix.SIGKILL))
	await(`- \S+ log .*control ended \(signal: killed\); restarting`)
	writeFile(t, d.managed, "daemon: {idle_timeout: soon}\n")
	d.ctl("reload").fails()
	await(`- \S+ log .*managed.yaml:1: daemon.idle_timeout`)
	run(t, as(d.command("monitor", "-a"), 4242)).fails().says("permission denied")
}

func TestDoctorStartsNoProfile(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	p.sh(installDistribution("/home/agent/.venv", "mistralai", "2.4.6")).ok()
	p.ctl("profile", "stop").ok()
	other := d.profile("other", "mcp_servers", `{mail: {command: npx, args: [-y, postmark-mcp@1.0.16]}}`)
	activity := func() int { return len(p.audit("exec")) + len(other.audit("exec")) + len(other.audit("profile")) }
	before := activity()
	d.ctl("doctor").exits(1).says("coder: mistralai 2.4.6 in /home/agent/.venv", "other: postmark-mcp 1.0.16",
		"sandbox: seccomp")
	if activity() != before {
		t.Error("doctor has started a profile")
	}
	other.ctl("doctor").exits(1).says("other: postmark-mcp").neverSays("coder")
	if activity() == before {
		t.Error("doctor has not looked inside the profile that it was asked about")
	}
	d.ctl("-p", "nobody", "doctor").exits(1).says("nobody")
}
