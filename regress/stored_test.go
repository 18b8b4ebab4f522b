package regress

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
	"hermesd/regress/platforms"
)

// TestStoredState opens a state directory from each version. They are archives because git keeps no owners.
// Never change one: add the next with
//
//	HERMESD_STORE=$PWD/regress/testdata/stored/VERSION.tar.gz go test ./regress -run TestStoredState
func TestStoredState(t *testing.T) {
	if archive := os.Getenv("HERMESD_STORE"); archive != "" {
		storeState(t, archive)
	}
	t.Parallel()
	archives, _ := filepath.Glob("testdata/stored/*.tar.gz")
	if archives == nil {
		t.Fatal("no stored state")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			d := newDaemon(t, "daemon: {keep_deleted: 0}")
			d.guarded = true
			run(t, storedTar("-xpf", archive, "-C", d.dir)).ok()
			run(t, d.hermesd("-n")).ok()
			checkStoredState(profile{d.start(), "coder"})
			if filepath.Base(archive) == "0.1.0.tar.gz" {
				return
			}
			for _, s := range laterStores {
				t.Run(s.profile, func(t *testing.T) {
					own := *d // with mocks of its own
					own.t = t
					s.check(profile{&own, s.profile})
				})
			}
			checkStoredCopies(d)
		})
	}
}

// storedTar keeps an overlay's mark for a directory that was replaced.
func storedTar(args ...string) *exec.Cmd {
	options := []string{"--numeric-owner", "--gzip", "--xattrs", "--xattrs-include=user.overlay.opaque"}
	return exec.Command("tar", append(options, args...)...)
}

// storeState puts something in every store. All its credentials are made up.
func storeState(t *testing.T, archive string) {
	d := daemonAtNeutralPath(t).start()
	p := d.profile("coder", "approvals.deny", `["git push*"]`).scripted()
	p.secret("DEMO_TOKEN", "made-up-stored-value", "api.test")
	p.sh(`echo kept >file; echo "$DEMO_TOKEN" >placeholder`).ok()
	p.chat("say 沙箱 remembered").ok()
	p.ctl("projects", "create", "atlas").ok()
	p.ctl("cron", "create", "--name", "yearly", "--command", "true", "0 0 1 1 *").ok()
	d.ctl("kanban", "init", "--member", "coder").ok()
	d.ctl("kanban", "create", "--triage", "a stored task").ok()
	p.ctl("skills", "install", "builtin:sandbox").ok()
	b := p.ownBot(platforms.Relay())
	p.ctl("pairing", "approve", b.asks("ann", "hello", `pairing code is (\w{8})`)).ok()
	b.asks("bo", "hello", "pairing code")
	for _, name := range []string{"RELAY_PORT", "RELAY_TOKEN"} { // or it would take a port that another test may have
		p.ctl("secret", "delete", name).ok()
	}
	p.ctl("audit", "rotate").ok()
	p.pipe(p.sh("tar -c file").ok().stdout, "image", "import", "tiny", "-").ok()
	for _, s := range laterStores {
		s.store(d.profile(s.profile))
	}
	for _, key := range []string{"egress.dns", "egress.ca_file"} { // which name this test's mocks
		d.ctl("config", "unset", "--root", key).ok()
	}
	storeCopies(d)
	d.stop()
	keepFromExpiring(d)
	run(t, storedTar("--sort=name", "--pax-option=delete=atime,delete=ctime", "--exclude=root/reserve",
		"-cf", archive, "-C", d.dir, "root", "beside")).ok()
}

// daemonAtNeutralPath keeps this machine's directories out of the logs. The mount is in the tests' own namespace.
func daemonAtNeutralPath(t *testing.T) *daemon {
	const neutral = "/mnt"
	scratch := os.TempDir()
	check(t, unix.Mount(scratch, neutral, "", unix.MS_BIND, ""))
	check(t, os.Setenv("TMPDIR", neutral)) // a parallel test may not call t.Setenv
	defer func() { check(t, os.Setenv("TMPDIR", scratch)) }()
	return newDaemon(t, "")
}

// keepFromExpiring moves to the year 2200 what hermesd drops by its age, whatever the settings are.
// A bot may hold a message that the inbox has had, and that would be answered again once it is forgotten.
func keepFromExpiring(d *daemon) {
	const script = `import glob, sqlite3, sys
seconds = 7258118400
for name, statement in {
	"*/db/work.db": f"UPDATE work SET stored = {seconds * 10**6} + id",
	"*/db/gateway.db": f"""UPDATE outbox SET posted = {seconds * 10**3}, due = 0;
		UPDATE inbox SET received = {seconds * 10**3}; UPDATE bots SET debt = 0""",
	"team/db/pairing.db": f"UPDATE requests SET created = {seconds * 10**9}",
}.items():
	for path in glob.glob(sys.argv[1] + "/profiles/" + name):
		db = sqlite3.connect(path, isolation_level=None)
		db.executescript(statement)
		db.close()`
	run(d.t, exec.Command("/usr/bin/python3", "-c", script, d.root)).ok()
}

func checkStoredState(p profile) {
	p.ctl("why", "-c", "git push origin").exits(1)
	p.ctl("secret", "list").ok().says("DEMO_TOKEN", "api.test")
	p.pipe("made-up-stored-value", "redact").prints("[DEMO_TOKEN]")
	p.sh(`cat file; test "$(cat placeholder)" = "$DEMO_TOKEN"`).prints("kept")
	p.ctl("sessions", "search", "沙箱").ok().says("remembered")
	p.chatOn("history").ok().says("remembered")
	p.ctl("projects").ok().says("atlas")
	p.ctl("cron", "list").ok().says("yearly")
	p.ctl("kanban", "list").ok().says("a stored task")
	p.ctl("skills", "list").ok().says("sandbox", "builtin")
	p.ctl("gateway", "why", "relay", "ann").ok()
	p.ctl("gateway", "why", "relay", "bo").exits(1)
	p.ctl("image", "list").ok().says("tiny")
	p.daemon.ctl("audit", "verify", "--root").ok()
	p.ctl("audit", "verify").ok()
	first := p.audit("exec")[0]
	if first.Verdict != proto.Allow || !strings.Contains(strings.Join(first.Argv, " "), "scripted.py") {
		p.t.Errorf("the first command on record is %+v", first)
	}
}
