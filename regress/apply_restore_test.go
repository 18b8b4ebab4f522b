package regress

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestRestoredProfileLosesWhatWasWithdrawn(t *testing.T) {
	d := startDaemon(t)
	const was = "profiles: {ann: {egress: {allow: [kept.test, gone.test]}, terminal: {timeout: 7m}}}"
	const now = "profiles: {ann: {egress: {allow: [kept.test]}}}"
	ann, dir, archive := profile{d, "ann"}, d.dir+"/secrets", d.dir+"/ann.tar"
	writeFile(t, dir+"/ann/GONE_TOKEN", "a-withdrawn-value")
	d.apply(was, "--secrets", dir).ok()
	ann.ctl("config", "add", "egress.allow", "mine.test").ok()
	ann.ctl("profile", "export", "-o", archive).ok()
	ann.ctl("profile", "delete", "-y", "ann").ok()
	check(t, os.RemoveAll(dir+"/ann"))

	d.ctl("profile", "restore", "--trust", archive).ok()
	d.ctl("profile", "restore", archive, "copy").ok()
	writeFile(t, dir+"/copy/OTHER_TOKEN", "not-for-an-archive")
	d.apply(now, "--secrets", dir, "--prune").ok().says("adopt ann", "- secret GONE_TOKEN").neverSays("takes a")
	ann.ctl("config", "get", "egress.allow").prints("[kept.test, mine.test]")
	d.apply(now, "--secrets", dir).ok().says("nothing to change")
	second := profile{d, "copy"}
	second.ctl("secret", "list").ok().says("GONE_TOKEN").neverSays("OTHER_TOKEN")

	// What the restore has withheld, and an administrator then grants, is set by hand.
	second.set("egress.allow", "[gone.test]")
	d.apply("profiles: {copy: {}}", "--secrets", dir).ok().says("- secret GONE_TOKEN", "- terminal.timeout")
	second.ctl("config", "get", "egress.allow").prints("[gone.test]")

	writeFile(t, ann.path("applied.json"), "{")
	ann.ctl("profile", "export", "-o", d.dir+"/damaged.tar").ok()
	d.ctl("profile", "restore", d.dir+"/damaged.tar", "damaged").ok()
	d.apply("profiles: {damaged: {}}").ok().says("adopt damaged")
}

func TestApplyWatchReportsErrorsInJSON(t *testing.T) {
	d := startDaemon(t)
	stderr, err := os.Create(d.dir + "/stderr")
	check(t, err)
	defer stderr.Close()
	watcher := exec.CommandContext(t.Context(), d.prefix+"/bin/hermesctl", "-s", d.rundir,
		"-j", "apply", "--watch", d.dir+"/team.yaml")
	watcher.Stderr = stderr
	check(t, watcher.Start())
	t.Cleanup(func() { _ = watcher.Wait() })
	await := func(code string) {
		eventually(t, "it reports an error that is "+code, func() bool {
			return strings.Contains(readFile(t, stderr.Name()), `"code":"`+code+`"`)
		})
	}
	await("not_found")
	writeFile(t, d.dir+"/team.yaml", "profiles: {ann: {terminal: {timeout: soon}}}")
	await("invalid")
	if said := readFile(t, stderr.Name()); strings.Contains(said, `{"warning":`) {
		t.Errorf("it says %s", said)
	}
}
