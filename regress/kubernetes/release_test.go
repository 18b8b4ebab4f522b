package kubernetes

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
)

const (
	red  pod = "agents-red-0"
	blue pod = "agents-blue-0"

	values  = "scripts/values.yaml"
	callAPI = `curl -fsS -H "Authorization: Bearer $DEMO_TOKEN" https://api.example.com/`
)

// token is the first value of a profile's credential.
func token(profile string) string { return "first-token-of-" + profile }

// TestRelease follows one release through its life. Each step needs those before it.
func TestRelease(t *testing.T) {
	useCluster(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"Install", install},
		{"Credentials", useCredentials},
		{"ClusterIsClosed", reachForCluster},
		{"Metrics", scrape},
		{"Terminal", useTerminal},
		{"Changes", change},
		{"Fault", declareFault},
		{"RefusedUpgrades", refuseUpgrades},
		{"MoveProfile", moveProfile},
		{"DeleteUnderLoad", deleteUnderLoad},
		{"Uids", compareUids},
		{"Crash", crash},
		{"Restore", restoreBackup},
		{"DeleteSecret", deleteSecret},
		{"UnlistedRange", forgetRange},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func install(t *testing.T) {
	for secret, profiles := range map[string][]string{"red": {"alice", "roamer"}, "blue": {"bob"}} {
		run(t, "kubectl", "create", "secret", "generic", secret)
		for _, profile := range profiles {
			setSecret(t, secret, profile+".DEMO_TOKEN", token(profile))
		}
	}
	run(t, helm("agents", values)...)
	red.awaitReady(t)
	blue.awaitReady(t)
	if node := run(t, red.get("{.spec.nodeName}")...); node == run(t, blue.get("{.spec.nodeName}")...) {
		t.Errorf("both groups are on %s", node)
	}
	run(t, red.exec("hermesctl", "doctor")...)
}

func useCredentials(t *testing.T) {
	for profile, p := range map[string]pod{"alice": red, "bob": blue} {
		prints(t, digest("Bearer "+token(profile)), p.sh(profile, callAPI)...)
		seen := run(t, p.sh(profile, `env; grep -rsa . /proc/[0-9]*/environ /run /etc/hermes ~; true`)...)
		if !strings.Contains(seen, "DEMO_TOKEN=") || strings.Contains(seen, token(profile)) {
			t.Errorf("%s sees:\n%s", profile, seen)
		}
		refused(t, "not in egress.allow", p.sh(profile, "curl -fsS https://other.example.com/")...)
	}
	kept := run(t, "helm", "get", "all", "agents") + run(t, "kubectl", "logs", string(red), "--all-containers")
	if strings.Contains(kept, token("alice")) {
		t.Errorf("the credential is in the release or the log:\n%s", kept)
	}
}

// reachForCluster has a profile with the open web ask for the cluster's servers, all of which its pod can reach.
func reachForCluster(t *testing.T) {
	prints(t, digest(""), red.sh("web", "curl -fsS https://other.example.com/")...)
	other := run(t, blue.get("{.status.podIP}")...)
	for _, url := range []string{
		"https://" + apiServer + "/version",
		"https://" + apiService + "/version",
		"https://kubernetes.default.svc.cluster.local/version",
		"https://" + run(t, red.get("{.status.hostIP}")...) + ":10250/healthz",
		"http://" + other + ":9464/metrics",
		"http://" + other + ".example.net:9464/metrics",
	} {
		run(t, red.exec("curl", "-fsSk", url)...)
		refused(t, "egress.closed_ranges", red.sh("web", "curl -fsSk "+url)...)
		refused(t, "curl: (", red.sh("web", "curl -fsSk --noproxy '*' "+url)...)
	}
	refused(t, "managed", red.ctl("web", "config", "set", "egress.allow_private", other)...)

	// The API server is closed by its own addresses too, which Helm has looked up.
	for _, address := range []string{apiServer, apiService} {
		host, _, _ := net.SplitHostPort(address)
		run(t, red.exec("grep", "-F", host+"/32", "/etc/hermes/config.yaml")...)
	}
	for _, container := range []string{"hermesd", "apply"} {
		run(t, "kubectl", "exec", string(red), "-c", container, "--", "test", "!", "-e", "/var/run/secrets")
	}
	run(t, red.sh("web", "test ! -e /var/run/secrets && ! env | grep KUBERNETES")...)
}

func scrape(t *testing.T) {
	slice := []string{"kubectl", "get", "endpointslices", "-l", "kubernetes.io/service-name=agents", "-o"}
	for profile, p := range map[string]pod{"alice": red, "bob": blue} {
		address := run(t, p.get("{.status.podIP}")...)
		await(t, `"`+address+`"`, append(slice, "jsonpath={..addresses}")...)
		port := run(t, append(slice, "jsonpath={.items[0].ports[0].port}")...)
		await(t, `profile="`+profile+`"`, "curl", "-fsS", "http://"+net.JoinHostPort(address, port)+"/metrics")
	}
}

// alias writes a wrapper on this side of kubectl, with the image's own hermesctl, and returns its path.
func alias(t *testing.T, p pod, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "sh", "-c", `"$@" >"$0/hermesctl" && chmod +x "$0/hermesctl"`, dir,
		"kubectl", "exec", string(p), "--", "cat", "/usr/local/bin/hermesctl")
	run(t, append([]string{dir + "/hermesctl", "profile", "alias", "--kubectl", string(p), "--dir", dir,
		"--name", "wrapper"}, args...)...)
	return dir + "/wrapper"
}

func useTerminal(t *testing.T) {
	tmux := func(args ...string) []string { return append([]string{"tmux", "-S", "/run/tmux"}, args...) }
	sees := func(session, words string) { await(t, words, tmux("capture-pane", "-p", "-t", session)...) }
	types := func(session string, keys ...string) { run(t, append(tmux("send-keys", "-t", session), keys...)...) }
	open := func(session, command string) {
		run(t, tmux("new", "-d", "-s", session, "-x", "100", "-y", "40", command+"; echo status $?; sleep inf")...)
	}

	open("first", "kubectl exec -it "+string(red)+" -- hermesctl -p alice shell")
	sees("first", "agent@sandbox")
	types("first", `kept=yes; until [ "$(stty size)" = "40 100" ]; do sleep 0.1; done; echo si''zed`, "Enter")
	sees("first", "sized")
	types("first", `C-\`)
	sees("first", "status 0")
	screen := run(t, tmux("capture-pane", "-p", "-t", "first")...)
	before, _, found := strings.Cut(screen, " was left running")
	if !found {
		t.Fatalf("the shell was not left running:\n%s", screen)
	}
	id := before[strings.LastIndex(before, " ")+1:]

	wrapper := alias(t, red, "alice")
	open("second", wrapper+" attach "+id)
	sees("second", "sized")
	types("second", "echo kept=$kept; exit 5", "Enter")
	sees("second", "kept=yes")
	sees("second", "status 5")
	prints(t, "a  'b'\nc", "sh", "-c", `echo c | "$@"`, "sh",
		wrapper, "exec", "--", "sh", "-c", `echo "$0"; cat`, "a  'b'")
}

// change rotates a Secret, and changes both files of a ConfigMap.
func change(t *testing.T) {
	lives := red.life(t) + blue.life(t)
	waiter := run(t, red.ctl("alice", "exec", "--detach", "--", "sh", "-c",
		"until [ -e rotated ]; do sleep 0.2; done; "+callAPI)...)

	setSecret(t, "red", "alice.DEMO_TOKEN", "the-second-token")
	setSecret(t, "blue", "carol.DEMO_TOKEN", token("carol"))
	other := run(t, blue.get("{.status.podIP}")...)
	run(t, helm("agents", values, valuesFile(t, `network: {allowPrivate: [11.2.0.1/32, `+other+`/32]}
groups:
  red: {config: {egress: {deny: [other.example.com]}}}
  blue: {profiles: {carol: {template: api}, bob: {egress: {allow: [api.example.com, new.example.com]}}}}`))...)

	await(t, digest("Bearer the-second-token"), red.sh("alice", callAPI)...)
	run(t, red.sh("alice", "touch rotated")...)
	prints(t, digest("Bearer the-second-token"), red.ctl("alice", "attach", waiter)...)
	await(t, digest("Bearer "+token("carol")), blue.sh("carol", callAPI)...)
	await(t, digest(""), blue.sh("bob", "curl -fsS https://new.example.com/")...)
	await(t, "egress.deny", red.ctl("web", "why", "https://other.example.com/")...)

	// What allowPrivate opens is open only by a name in egress.allow, and the API server is never.
	run(t, red.sh("web", "curl -fsS http://"+other+".example.net:9464/metrics")...)
	refused(t, "egress.closed_ranges", red.sh("web", "curl -fsS http://"+other+":9464/metrics")...)
	refused(t, "egress.closed_ranges", red.sh("web", "curl -fsSk https://kubernetes.default.svc.cluster.local/")...)

	run(t, helm("agents", values)...)
	await(t, "carol", blue.exec("hermesctl", "profile", "trash")...)
	await(t, "not in egress.allow", blue.ctl("bob", "why", "https://new.example.com/")...)
	if red.life(t)+blue.life(t) != lives {
		t.Error("a container has restarted")
	}
}

// declareFault has a pod report each kind of faulty file, and go on with what it had.
func declareFault(t *testing.T) {
	lives := red.life(t) + blue.life(t)
	run(t, helm("agents", values, valuesFile(t, `groups:
  red: {config: {audit: {keep_dais: 1}}}
  blue: {profiles: {bob: {egress: {alow: []}}}}`))...)
	for p, words := range map[pod]string{red: "audit.keep_dais", blue: "egress.alow"} {
		await(t, words, "kubectl", "logs", string(p), "-c", "apply")
		await(t, "False", p.get(readiness)...)
	}
	prints(t, digest("Bearer "+token("bob")), blue.sh("bob", callAPI)...)
	await(t, "hermesd_configuration_faulty 1", blue.exec("hermesctl", "metrics")...)
	run(t, "helm", "rollback", "agents")
	red.awaitReady(t)
	blue.awaitReady(t)
	if red.life(t)+blue.life(t) != lives {
		t.Error("a container has restarted")
	}
}

// movedValues returns a file of the values with roamer in blue, whose profiles are last.
func movedValues(t *testing.T) string {
	const entry = "      roamer: {template: api}\n"
	return valuesFile(t, strings.Replace(contents(values), entry, "", 1)+entry)
}

// moveProfile does as the manual says.
func moveProfile(t *testing.T) {
	run(t, red.sh("roamer", "echo luggage >case && "+callAPI)...)
	history := run(t, red.ctl("roamer", "audit", "show", "--raw")...)
	run(t, "bash", "-o", "pipefail", "-c", `"$0" profile export roamer | "$1" profile restore --trust -`,
		alias(t, red, "--admin"), alias(t, blue, "--admin"))
	// A refusal must come back though the input is far more than a pipe holds.
	refused(t, "no-such-profile", "sh", "-c", `head -c 8000000 /dev/zero | "$0" cp - no-such-profile:file`,
		alias(t, blue, "--admin"))
	refused(t, "hermesctl:", "sh", "-c", `head -c 8000000 /dev/zero | "$0" profile restore --trust - roamer`,
		alias(t, blue, "--admin"))
	setSecret(t, "blue", "roamer.DEMO_TOKEN", "the-token-abroad")
	run(t, helm("agents", movedValues(t))...)

	await(t, digest("Bearer the-token-abroad"), blue.sh("roamer", callAPI)...)
	await(t, "roamer", red.exec("hermesctl", "profile", "trash")...)
	prints(t, "luggage", blue.sh("roamer", "echo >>case && cat case")...)
	run(t, blue.ctl("roamer", "audit", "verify")...)
	continued := run(t, blue.ctl("roamer", "audit", "show", "--raw")...)
	if !strings.Contains(history, "luggage") || !strings.HasPrefix(continued, history+"\n") {
		t.Errorf("the log was\n%s\nand is\n%s", history, continued)
	}
}

// deleteUnderLoad deletes a pod while a turn runs and commands write.
// Its node is cordoned, so it comes up on the other.
func deleteUnderLoad(t *testing.T) {
	run(t, "sh", "-c", `kubectl exec -i "$0" -- hermesctl -p alice exec -- sh -c 'cat >agent.py' <"$1"`,
		string(red), source+"/regress/testdata/agent.py")
	// The turn outlasts the two seconds that the kubelet gives any pod.
	words := strings.Fields(run(t, red.ctl("alice", "chat", "--detach", "-q",
		"sh touch begun; until [ -e go ]; do sleep 0.2; done; sleep 5; echo fini''shed")...))
	turn := words[len(words)-1]

	const writers = `for w in a b c; do
		(i=0; while hermesctl -p alice exec -- sh -c "echo $w$i >>lines"; do echo $w$i; i=$((i+1)); sleep 0.05; done) &
	done; wait`
	acknowledged := make(chan string, 1)
	go func() {
		out, _ := output(red.exec("sh", "-c", writers)...) // which the end of the pod cuts off
		acknowledged <- out
	}()
	await(t, "c20", red.sh("alice", "test -e begun && grep -x c20 lines")...)

	node := run(t, red.get("{.spec.nodeName}")...)
	run(t, "kubectl", "cordon", node)
	run(t, "kubectl", "delete", "pod", string(red), "--wait=false")
	await(t, "drain", red.exec("hermesctl", "status")...)
	_, _ = output(red.sh("alice", "touch go")...) // the pod may end before this does
	await(t, run(t, blue.get("{.spec.nodeName}")...), red.get("{.spec.nodeName}")...)
	red.awaitReady(t)
	run(t, "kubectl", "uncordon", node)

	prints(t, "finished", red.ctl("alice", "attach", turn)...)
	written := strings.Fields(run(t, red.sh("alice", "echo again >>lines && cat lines")...))
	records := run(t, red.ctl("alice", "audit", "show", "--raw")...)
	lines := strings.Fields(<-acknowledged)
	for _, line := range append(lines, "c20") {
		if !slices.Contains(written, line) || !strings.Contains(records, "echo "+line+" ") {
			t.Errorf("the line %s, or its record, is lost", line)
		}
	}
	if len(lines) < 20 {
		t.Errorf("only these were acknowledged: %q", lines)
	}
	run(t, red.ctl("alice", "audit", "verify")...)
	run(t, red.exec("hermesctl", "audit", "verify", "--root")...)
	prints(t, digest("Bearer the-second-token"), red.sh("alice", callAPI)...)
}

// compareUids looks at the two pods, which are now on one node. A third with the uids of one must stay off it.
func compareUids(t *testing.T) {
	owners := map[string]pod{}
	for profile, p := range map[string]pod{"alice": red, "bob": blue} {
		run(t, p.ctl(profile, "exec", "--detach", "--", "sleep", "inf")...)
		uids := strings.Fields(run(t, p.exec("ps", "-eo", "uid:12=")...))
		uids = slices.DeleteFunc(uids, func(uid string) bool { return uid == "0" })
		if len(uids) < 5 {
			t.Errorf("%s has only the uids %q", p, uids)
		}
		for _, uid := range uids {
			if other, ok := owners[uid]; ok && other != p {
				t.Errorf("both pods have the uid %s", uid)
			}
			owners[uid] = p
		}
	}

	_, slot, _ := strings.Cut(run(t, blue.get("{.metadata.labels}")...), "uid-slot-")
	slot, _, _ = strings.Cut(slot, `"`)
	refused(t, "set its uidSlot to "+slot, helm("agents", values, valuesFile(t, "groups: {blue: {uidSlot: 95}}"))...)
	twin := valuesFile(t, fmt.Sprintf(
		"groups: {g: {uidSlot: %s, profiles: {}, nodeSelector: {kubernetes.io/hostname: %s}}}",
		slot, run(t, blue.get("{.spec.nodeName}")...)))
	run(t, append(helm("twin", twin), "--namespace", "elsewhere", "--create-namespace")...)
	await(t, "anti-affinity", append(pod("twin-g-0").get("{.status.conditions}"), "--namespace", "elsewhere")...)
	run(t, "helm", "uninstall", "twin", "--namespace", "elsewhere")
}

// crash kills the daemon, whose container then restarts with the sockets and the lock that it left.
func crash(t *testing.T) {
	pid := run(t, blue.exec("sh", "-c", "hermesctl -j status | jq -e .pid")...)
	_, _ = output(blue.exec("kill", "-KILL", pid)...) // the container may end before this does
	await(t, "1", blue.get(`{.status.containerStatuses[?(@.name=="hermesd")].restartCount}`)...)
	await(t, digest("Bearer "+token("bob")), blue.sh("bob", callAPI)...)
	run(t, blue.ctl("bob", "audit", "verify")...)
	blue.awaitReady(t)
}

func deleteSecret(t *testing.T) {
	run(t, "kubectl", "delete", "secret", "blue")
	await(t, "gone", blue.sh("bob", "echo ${DEMO_TOKEN:-gone}")...)
	await(t, "there is no Secret blue", append(helm("agents"), "--reuse-values")...)
}

// forgetRange leaves the pods' range out of the values, so that the open web would have it.
func forgetRange(t *testing.T) {
	const p pod = "open-g-0"
	run(t, helm("open", valuesFile(t, "{groups: {g: {profiles: {}}}, network: {clusterRanges: [11.0.0.0/24]}}"))...)
	await(t, "could reach the cluster's pods: add their range to network.clusterRanges",
		p.get("{.status.initContainerStatuses}")...)
	prints(t, "Pending", p.get("{.status.phase}")...)

	renamed := "groups: {h: {profiles: {}}}\n"
	refused(t, "the group g runs, but groups has only [h]", helm("open", valuesFile(t, renamed))...)
	run(t, append(helm("open", valuesFile(t, renamed+"removeGroups: [g]")), "--dry-run=server")...)
	run(t, "helm", "uninstall", "open")
}
