package kubernetes

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A pod is that of one group, by its name.
type pod string

// exec returns a command in hermesd's container.
func (p pod) exec(argv ...string) []string {
	return append([]string{"kubectl", "exec", string(p), "--"}, argv...)
}

func (p pod) ctl(profile string, args ...string) []string {
	return p.exec(append([]string{"hermesctl", "-p", profile}, args...)...)
}

// sh returns a script in a profile's sandbox.
func (p pod) sh(profile, script string) []string {
	return p.ctl(profile, "exec", "--", "sh", "-c", script)
}

func (p pod) get(jsonPath string) []string {
	return []string{"kubectl", "get", "pod", string(p), "-o", "jsonpath=" + jsonPath}
}

const readiness = `{.status.conditions[?(@.type=="Ready")].status}`

func (p pod) awaitReady(t testing.TB) {
	t.Helper()
	await(t, "True", p.get(readiness)...)
}

// life changes if the pod is replaced, or one of its containers restarts.
func (p pod) life(t *testing.T) string {
	t.Helper()
	return run(t, p.get("{.metadata.uid} {.status.containerStatuses[*].containerID}")...)
}

// await runs a command until it prints those words.
func await(t testing.TB, words string, argv ...string) {
	t.Helper()
	check(t, poll(func() error {
		out, err := output(argv...)
		if !strings.Contains(out, words) {
			return errors.Join(err, fmt.Errorf("%q printed %q, without %q", argv, out, words))
		}
		return nil
	}))
}

// prints runs a command that must print just that.
func prints(t *testing.T, want string, argv ...string) {
	t.Helper()
	if got := run(t, argv...); got != want {
		t.Errorf("%q printed %q, want %q", argv, got, want)
	}
}

// helm returns the command that installs or upgrades a release, with the cluster's values and then those of files.
func helm(release string, files ...string) []string {
	argv := []string{"helm", "upgrade", "--install", release, chart}
	for _, file := range slices.Insert(files, 0, "cluster.yaml") {
		argv = append(argv, "-f", file)
	}
	return argv
}

// setSecret sets one key of a Secret.
func setSecret(t *testing.T, secret, key, value string) {
	t.Helper()
	patch := fmt.Sprintf(`{"data": {%q: %q}}`, key, base64.StdEncoding.EncodeToString([]byte(value)))
	run(t, "kubectl", "patch", "secret", secret, "-p", patch)
}
