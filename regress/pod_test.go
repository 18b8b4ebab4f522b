package regress

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/toparent"
)

// inPod runs hermesctl with the variable that the Helm chart sets.
func (d *daemon) inPod(args ...string) result {
	d.t.Helper()
	cmd := d.command(args...)
	cmd.Env = append(cmd.Environ(), "HERMES_POD=agents-web-0")
	return run(d.t, cmd)
}

func TestNoFileIsLeftInAPod(t *testing.T) {
	d := startDaemon(t)
	out := d.dir + "/out"
	d.ctl("exec", "--", "sh", "-c", "echo work >kept").ok()
	d.inPod("backup", out).fails().says("lost with it", "backup - >")
	d.inPod("profile", "export", "-o", out).fails().says("lost with it", "profile export default >")
	d.inPod("cp", ":kept", out).fails().says("lost with it", "cp :kept - >")
	d.inPod("profile", "alias", "--dir", out, "default").fails().says("lost with it", "--print")
	if _, err := os.Lstat(out); err == nil {
		t.Errorf("%s was written", out)
	}
	d.inPod("cp", ":kept", "-").prints("work")
}

func TestFirstCheckerBorrowsAFreeUID(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	file, err := os.OpenFile(d.dir+"/uids.lock", os.O_RDWR|os.O_CREATE, 0o600)
	check(t, err)
	defer file.Close()
	// As the checkers of other daemons would hold them.
	hold := func(kind int16, count int64) {
		lock := unix.Flock_t{Type: kind, Start: 1<<32 + int64(toparent.DefaultPool.First) + 512, Len: count}
		check(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &lock))
	}
	hold(unix.F_WRLCK, 256)
	d.refusesToStart().says("other hermesd are starting")
	hold(unix.F_UNLCK, 256)
	hold(unix.F_WRLCK, 255)
	d.start()
	run(t, d.hermesd("-n")).ok()
}
