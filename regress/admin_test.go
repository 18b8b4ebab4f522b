package regress

import (
	"os"
	"testing"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/proto/toparent"
)

func TestApplyDeclaresANewProfilesCredentialFiles(t *testing.T) {
	d := startDaemon(t)
	ann := profile{d, "ann"}
	declare := func(file string) string { return "profiles: {ann: {terminal: {credential_files: [" + file + "]}}}" }
	d.apply(declare("workspace/token")).fails().says("hermesd keeps")
	d.apply(declare(".env")).fails().says("store")
	d.apply(declare("files/token"), "-n").ok().says("1 to create")
	run(t, d.hermesd("-n", "-a", d.dir+"/team.yaml")).ok()
	d.apply(declare("files/token")).ok().says("1 created", "ann cannot start until", "files/token")
	ann.sh("true").fails().says("files/token")
	if state := ann.state(); state.State != toparent.Failed {
		t.Errorf("without its file, the profile is %+v", state)
	}

	writeFile(t, ann.path("files/token"), "the token")
	eventually(t, "the fault has ended by itself", func() bool { return ann.state().Error == "" })
	ann.sh("cat ~/.hermes/token").prints("the token")
	d.apply(declare("files/other")).fails().says("no such file") // it would stop a profile that works

	d.apply("profiles: {}", "--prune").ok()
	d.apply(declare("files/token")).ok()
	ann.sh("cat ~/.hermes/token").prints("the token")
}

func TestListOfAllSessionsStartsOnlyProfilesThatHaveSome(t *testing.T) {
	d := startDaemon(t)
	talker, silent := d.profile("talker"), d.profile("silent")
	id := talker.giveSession()
	// As after a restore, the file seems older than what it holds.
	check(t, os.Chtimes(talker.path("db/state.db"), logEpoch, logEpoch))
	d.ctl("sessions", "list", "-a").ok().says(id)
	if records := silent.audit("profile"); len(records) > 0 {
		t.Errorf("a profile with no session was started: %+v", records)
	}

	control := d.dial("hermesd.sock")
	written := func() time.Time {
		status, err := privsep.Call(control, toparent.Status{Sessions: true})
		check(t, err)
		return status.Profiles[len(status.Profiles)-1].SessionsWritten
	}
	if got := written(); !got.After(logEpoch) {
		t.Errorf("the sessions were written at %v", got)
	}
	later := time.Now().Add(time.Hour).Truncate(time.Second)
	writeFile(t, talker.path("db/state.db-wal"), "what a worker that was killed had committed")
	check(t, os.Chtimes(talker.path("db/state.db-wal"), later, later))
	if got := written(); !got.Equal(later) {
		t.Errorf("the sessions were written at %v, and their log at %v", got, later)
	}
}
