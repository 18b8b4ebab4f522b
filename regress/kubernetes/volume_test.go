package kubernetes

import (
	"strings"
	"testing"
)

// refuseUpgrades asks for what Kubernetes cannot change, together with what it can.
func refuseUpgrades(t *testing.T) {
	files := []string{"kubectl", "get", "configmap", "agents-blue", "-o", "jsonpath={.data}"}
	before := run(t, files...)
	for storage, words := range map[string]string{
		"size: 60Gi":                   "set groups.blue.storage.size to 50Gi; to grow the volume",
		"className: fast":              `set groups.blue.storage.className to ""`,
		"accessMode: ReadWriteOncePod": `set groups.blue.storage.accessMode to "ReadWriteOnce"`,
	} {
		refused(t, words,
			helm("agents", values, valuesFile(t, "groups: {blue: {profiles: {dave: {}}, storage: {"+storage+"}}}"))...)
	}
	check(t, differs(run(t, files...), before))
	run(t, append(helm("agents", values, valuesFile(t, "storage: {size: 51200Mi}")), "--dry-run=server")...)
}

// restoreBackup does as the manual says.
func restoreBackup(t *testing.T) {
	archive := t.TempDir() + "/blue.tar"
	restore := func(source string) []string {
		const pipe = ` "$1" | kubectl exec -i "$0" -- sh /etc/hermes/restore`
		return []string{"sh", "-c", source + pipe, string(blue), archive}
	}
	run(t, blue.sh("bob", "echo early >note")...)
	refused(t, "lost with it", blue.exec("hermesctl", "backup", "/tmp/backup")...)
	run(t, append([]string{"sh", "-c", `"$@" >"$0"`, archive}, blue.exec("hermesctl", "backup", "-")...)...)
	run(t, blue.sh("bob", "echo late >note")...)
	refused(t, "set restoring: true", restore("cat")...)

	run(t, helm("agents", movedValues(t), valuesFile(t, "groups: {blue: {restoring: true}}"))...)
	await(t, "sleep inf", blue.exec("cat", "/proc/1/cmdline")...)
	refused(t, "standard input is not all", restore("head -c 3000")...)
	if said := run(t, restore("cat")...); !strings.Contains(said, "/var/lib/hermes/replaced.") {
		t.Errorf("it said %q", said)
	}
	prints(t, "late", blue.exec("sh", "-c", "cat /var/lib/hermes/replaced.*/profiles/bob/workspace/note")...)

	run(t, helm("agents", movedValues(t))...)
	await(t, "early", blue.sh("bob", "cat note")...)
	blue.awaitReady(t)
	prints(t, digest("Bearer "+token("bob")), blue.sh("bob", callAPI)...)
	run(t, blue.ctl("bob", "audit", "verify")...)
}
