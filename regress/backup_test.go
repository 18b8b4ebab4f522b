package regress

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toparent"
)

type backupReport struct {
	Files   int
	Written int64 `json:"written_bytes"`
}

func (d *daemon) backUp(dir string) backupReport {
	d.t.Helper()
	return decode[backupReport](d.ctl("-j", "backup", dir))
}

// restoredFrom starts a new daemon with what a backup holds.
func restoredFrom(t testing.TB, dir string) *daemon {
	t.Helper()
	d := newDaemon(t, "")
	run(t, d.hermesd("-R", dir)).ok()
	return d.start()
}

// followTheManual runs the commands that hermesd-backup(7) has for a restore, on this daemon's paths.
func (d *daemon) followTheManual(backup string, beforeRestore func()) {
	d.t.Helper()
	_, section, _ := strings.Cut(readFile(d.t, "../man/hermesd-backup.7"), ".Sh RESTORING A SERVER\n")
	section, _, _ = strings.Cut(section, "\n.Ss If a restore fails")
	paths := strings.NewReplacer(
		"/backup/hermesd", backup, "/var/lib/hermes", d.root, "/etc/hermes/config.yaml", d.managed)
	for line := range strings.Lines(section) {
		command, ok := strings.CutPrefix(paths.Replace(line), "# ")
		words := strings.Fields(command)
		switch {
		case !ok:
		case strings.HasPrefix(command, "systemctl stop"):
			d.stop()
		case strings.HasPrefix(command, "systemctl start"):
			d.start()
		case words[0] == "hermesd":
			beforeRestore()
			run(d.t, d.hermesd(words[1:]...)).ok()
		case words[0] == "hermesctl":
			d.ctl(words[1:]...).ok()
		default:
			run(d.t, exec.Command(words[0], words[1:]...)).ok()
		}
	}
}

// TestBackupIsTriedOffline follows "Testing a backup" in hermesd-backup(7).
func TestBackupIsTriedOffline(t *testing.T) {
	d := startDaemon(t)
	d.profile("coder").sh("echo kept >file").ok()
	d.ctl("backup", d.dir+"/backup").ok()
	trial := newDaemon(t, "daemon: {uid_first: 1610612736, uid_count: 267386880}\nterminal: {mounts: []}\n")
	run(t, trial.hermesd("-R", d.dir+"/backup")).ok()
	trial.wrapper = []string{"unshare", "--net"}
	trial.start().ctl("audit", "verify", "--root").ok()
	profile{trial, "coder"}.sh("cat file").prints("kept")
}

func TestBackupRestoresOnANewHost(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "terminal: {env: {FROM_MANAGED: kept}}\n").start()
	d.ctl("config", "set", "--root", "timezone", "Asia/Tokyo").ok()
	d.ctl("audit", "rotate", "--root").ok()
	writeFile(t, d.dir+"/rootfs/etc/motd", "from the image")
	check(t, os.Lchown(d.dir+"/rootfs/etc/motd", 65534, 65534))
	run(t, exec.Command("tar", "-C", d.dir+"/rootfs", "-cf", d.dir+"/rootfs.tar", ".")).ok()
	d.ctl("image", "import", "small", d.dir+"/rootfs.tar").ok()
	writeFile(t, d.root+"/agents/any", "an agent's file")
	p := d.profile("coder").scripted()
	p.secret("DEMO_TOKEN", "made-up-value-51c07e", "api.example.com")
	p.chat("say remembered").ok()
	p.ctl("audit", "rotate").ok()
	p.ctl("cron", "add", "@yearly", "--name", "yearly", "--command", "echo ran").ok()
	d.ctl("kanban", "boards", "create", "team", "--member", "coder").ok()
	d.newCard("--board", "team", "a card")
	p.sh("head -c 8000000 /dev/urandom >big; ln big hard; ln -s /etc/passwd link; echo one | tee gone edited").ok()
	p.ctl("checkpoint", "create", "whole").ok()
	ledgerWriter(p)(ledgerCall{ledgerToday(), toaudit.Caller{}, ledgerUsage("backed-up-model", 1, "2")})

	dir := d.dir + "/backup"
	d.ctl("backup", dir).ok().says("were written")
	p.sh("rm gone; echo two >edited").ok()
	if again := d.backUp(dir); again.Written > 1<<20 {
		t.Errorf("a second run wrote %d bytes", again.Written)
	}
	p.keepWriting()
	d.ctl("backup", dir).ok().neverSays("one instant", "SQLite")
	p.stillWrites()
	check(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if mode := profileStat(t, name).Mode; mode&0o077 != 0 {
			t.Errorf("%s has mode %o", name, mode)
		}
		return err
	}))

	other := newDaemon(t, "").start()
	other.ctl("backup", dir).fails().says("another server", "would be lost")
	run(t, other.hermesd("-R", dir)).fails().says("is not empty")
	other.followTheManual(dir, func() {
		writeFile(t, other.managed, readFile(t, other.managed)+"daemon: {uid_first: 1000000000}\n")
	})
	moved := profile{other, "coder"}
	if moved.state().UID == p.state().UID {
		t.Error("the profile has kept its uids")
	}
	moved.sh("sha256sum big; stat -c %h big; readlink link; cat edited; ls gone; echo $FROM_MANAGED; touch big").
		prints(p.sh("sha256sum big").text() + "\n2\n/etc/passwd\ntwo\nkept")
	moved.python(sawOneInstant).ok()
	moved.sh("cat /opt/hermesd/agents/any").prints("an agent's file")
	moved.ctl("sessions", "search", "remembered").ok().says("remembered")
	moved.ctl("secret", "list").ok().says("DEMO_TOKEN", "api.example.com")
	moved.ctl("cron", "run", "--wait", "yearly").ok().says("ran")
	moved.ctl("config", "get", "timezone").ok().says("Asia/Tokyo")
	moved.ctl("kanban", "list", "--board", "team").ok().says("a card")
	moved.ctl("audit", "show").ok().says("writer.py")
	moved.ctl("audit", "verify").ok()
	other.ctl("audit", "show", "--root").ok().says("backup", "profiles/coder")
	other.ctl("image", "list").ok().says("small")
	if readFile(t, moved.path(".env")) != readFile(t, p.path(".env")) {
		t.Error("the credentials differ")
	}
	if readFile(t, moved.path("logs/usage")) != readFile(t, p.path("logs/usage")) {
		t.Error("the usage ledgers differ")
	}
	moved.ctl("checkpoint", "restore", "whole", "gone", "edited").ok()
	moved.sh("cat gone edited").prints("one\none")
	ownerOfMotd := func(d *daemon) uint32 {
		found, _ := filepath.Glob(d.root + "/images/*/rootfs/etc/motd")
		return profileStat(t, found[0]).Uid - profileStat(t, d.root+"/images").Uid
	}
	if ownerOfMotd(other) != ownerOfMotd(d) {
		t.Errorf("in the image, a file of uid %d has become uid %d's", ownerOfMotd(d), ownerOfMotd(other))
	}
	other.backUp(dir)
}

// A new host has the default profile too, so the names of the profiles cannot tell it from the old one.
func TestBackupOutlastsANewHost(t *testing.T) {
	d := startDaemon(t)
	dir := d.dir + "/backup"
	d.ctl("exec", "touch", "precious").ok()
	d.backUp(dir)
	other := newDaemon(t, "").start()
	other.ctl("backup", dir).fails().says("another server", "--force")
	restoredFrom(t, dir).ctl("exec", "ls").prints("precious")
	other.ctl("backup", "--force", dir).ok()
	other.backUp(dir)
	d.ctl("backup", dir).fails().says("another server")
}

// The profiles come back with other uids, and the copy is the first to ask.
func TestBackupKeepsAGrantWithItsProfile(t *testing.T) {
	p, a := loginSetUp(t)
	d := p.daemon
	a.logIn(p, "CAL").ok()
	a.renews(p)
	beside := profile{d, "twin"}
	beside.restore(p.ctl("profile", "export").ok().stdout, "--trust").ok()
	uid := p.state().UID
	d.backUp(d.dir + "/backup")
	d.stop()
	check(t, os.Rename(d.root, d.root+".unused"))
	run(t, d.hermesd("-R", d.dir+"/backup")).ok()
	d.start()
	if p.state().UID == uid {
		t.Fatal("the profile has kept its uids")
	}
	needsLogin(beside)
	a.renews(p)
}

func TestBackupLeavesALinkedCopyWhole(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	dir := d.dir + "/backup"
	sum := p.sh("touch stays; head -c 4000000 /dev/urandom >big; sha256sum big").text()
	d.backUp(dir)
	run(t, exec.Command("cp", "-al", dir, dir+".1")).ok()
	p.sh("rm big").ok()
	d.backUp(dir)
	profile{restoredFrom(t, dir+".1"), "coder"}.sh("sha256sum big").prints(sum)
}

func TestBackupOfABoardOutsideTheStateDirectory(t *testing.T) {
	t.Parallel()
	pinned := func() *daemon {
		d := newDaemon(t, "")
		d.env = []string{"HERMES_KANBAN_DB=" + d.dir + "/board/cards.db"}
		return d
	}
	d, other := pinned().start(), pinned()
	d.ctl("kanban", "boards", "create", "default").ok()
	d.newCard("a card")
	d.backUp(d.dir + "/backup")
	run(t, newDaemon(t, "").hermesd("-R", d.dir+"/backup")).fails().says("set HERMES_KANBAN_DB")
	run(t, other.hermesd("-R", d.dir+"/backup")).ok()
	other.start().ctl("kanban", "list").ok().says("a card")
}

func TestBackupRefusals(t *testing.T) {
	d := startDaemon(t)
	writeFile(t, d.dir+"/used/notes", "mine")
	d.ctl("backup", d.dir+"/used").fails().says("not empty, and is no backup")
	check(t, os.Symlink(d.root+"/profiles", d.dir+"/link"))
	for _, inside := range []string{d.root, d.root + "/new/backup", d.dir + "/link/backup"} {
		d.ctl("backup", inside).fails().says("inside the state directory")
	}
	check(t, os.Mkdir(d.dir+"/theirs", 0o700))
	check(t, os.Chown(d.dir+"/theirs", 4242, 4242))
	d.ctl("backup", d.dir+"/theirs").fails().says("belongs to uid 4242")
	run(t, newDaemon(t, "").hermesd("-R", d.dir+"/used")).fails().says("holds no backup")

	open := d.dir + "/open"
	check(t, os.Mkdir(open, 0o755))
	check(t, os.Chmod(open, 0o755))
	p := d.profile("coder")
	writeFile(t, d.dir+"/outside", "a-file-of-the-host")
	p.sh("ln -s " + d.dir + "/outside link; ln -s /state/secretd beside").ok()
	writeFile(t, p.path("workspace/roots"), "")
	check(t, os.Chmod(p.path("workspace/roots"), 0o600))
	d.ctl("backup", open).ok().says("left out: workspace/roots")
	if mode := profileStat(t, open).Mode & 0o777; mode != 0o700 {
		t.Errorf("the backup has mode %o", mode)
	}
	run(t, exec.Command("grep", "-r", "-e", "a-file-of-the-host", "-e", "workspace/beside/", open)).exits(1)
	records := d.ctl("-j", "audit", "show", "--root", "--kind", "daemon").ok().stdout
	if !strings.Contains(records, `"profiles/coder"`) {
		t.Errorf("the log has no record of the backup: %s", records)
	}
}

func TestBackupOutlastsKillsAndFullDisks(t *testing.T) {
	d := startDaemon(t)
	p, away := d.profile("coder"), d.profile("away")
	away.sh("echo here >file").ok()
	first := p.sh("head -c 4000000 /dev/urandom >big; sha256sum big").text()

	// The disk is the script's own, and takes one backup and not two.
	const script = `
		mount -t tmpfs -o size=7m,mode=700 tmpfs "$1" && "$0" backup -q "$1" &&
		"$0" -p coder exec -- sh -c 'head -c 4000000 /dev/urandom >big' &&
		! "$0" backup -q "$1" && cp -a "$1" "$2"`
	dir := d.dir + "/backup"
	check(t, os.Mkdir(d.dir+"/small", 0o700))
	full := exec.Command("unshare", "-m", "sh", "-c", script, d.prefix+"/bin/hermesctl", d.dir+"/small", dir)
	full.Env = d.command().Env
	run(t, full).ok().says("no space left", "is unchanged")

	// Its manifest cannot be replaced, so it is killed with all else written.
	check(t, unix.Mkfifo(dir+"/hermesd-backup.new", 0o600))
	killed := d.command("backup", dir)
	check(t, killed.Start())
	eventually(t, "the last part is written", func() bool {
		_, err := os.Stat(dir + "/server/2.index")
		return err == nil
	})
	d.ctl("backup", dir).fails().says("in use by another backup")
	_, _ = killed.Process.Kill(), killed.Wait()
	check(t, os.Remove(dir+"/hermesd-backup.new"))
	profile{restoredFrom(t, dir), "coder"}.sh("sha256sum big").prints(first)

	away.ctl("profile", "stop").ok()
	check(t, os.Rename(away.path(""), d.dir+"/away"))
	d.ctl("backup", dir).exits(1).says("profiles/away is not backed up anew")
	latest := restoredFrom(t, dir)
	profile{latest, "coder"}.sh("sha256sum big").prints(p.sh("sha256sum big").text())
	profile{latest, "away"}.sh("cat file").prints("here")
	if size := run(t, exec.Command("du", "-sm", dir)).text(); size[0] > '6' || size[1] != '\t' {
		t.Errorf("the backup takes %s", size)
	}

	pack, err := os.OpenFile(dir+"/profiles/coder/2.pack", os.O_WRONLY, 0)
	check(t, err)
	defer pack.Close()
	_, err = pack.WriteAt([]byte("damage"), 2000000)
	check(t, err)
	broken := newDaemon(t, "")
	run(t, broken.hermesd("-R", dir)).fails().says("profiles/coder", "damaged")
	run(t, broken.hermesd("-d")).fails().says("has not ended")

	// As the manual says, the rest can be had without the damaged part.
	var manifest toparent.BackupManifest
	check(t, json.Unmarshal([]byte(readFile(t, dir+"/hermesd-backup")), &manifest))
	delete(manifest.Parts, "profiles/coder")
	edited, err := json.Marshal(manifest)
	check(t, err)
	writeFile(t, dir+"/hermesd-backup", string(edited))
	profile{restoredFrom(t, dir), "away"}.sh("cat file").prints("here")
}
