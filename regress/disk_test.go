package regress

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// onSmallDisk prepares an instance whose root is a file system of its own, which mount makes.
func onSmallDisk(t *testing.T, managed, mount string) *daemon {
	t.Helper()
	t.Parallel()
	disk, err := os.MkdirTemp("", "")
	check(t, err)
	run(t, exec.Command("sh", "-euc", mount+`; chmod 755 "$0"`, disk)).ok()
	t.Cleanup(func() { check(t, unix.Unmount(disk, unix.MNT_DETACH)) })
	d := newDaemon(t, managed)
	d.root = disk
	return d
}

// memoryDisk has a floor of 32 MB, which is a quarter of it.
const memoryDisk = `mount -t tmpfs -o size=128m,nr_inodes=8k disk "$0"`

func (d *daemon) freeMB() uint64 {
	d.t.Helper()
	var st unix.Statfs_t
	check(d.t, unix.Statfs(d.root, &st))
	return st.Bavail * uint64(st.Bsize) >> 20
}

// awaitReserve needs a profile to have run.
func (d *daemon) awaitReserve() {
	d.t.Helper()
	eventually(d.t, "the reserve is kept", func() bool {
		info, err := os.Stat(d.root + "/reserve")
		return err == nil && info.Size() > 0
	})
}

// TestDiskQuota needs ext4's quota format, which some kernels lack. Debian's, in hosts, has it.
func TestDiskQuota(t *testing.T) {
	if os.Getenv("REGRESS_QUOTAS") == "" {
		t.Skip("TestDebianKernel, in hosts, runs this; set REGRESS_QUOTAS to run it on this kernel")
	}
	d := onSmallDisk(t, "", `truncate -s 256M "$0.img"; mkfs.ext4 -q -O quota,project "$0.img"; `+
		`mount -o loop,prjquota "$0.img" "$0"`).start()
	p, neighbour := d.profile("coder", "terminal.container_disk", "8"), profile{d, "default"}
	p.sh(`mkdir deep; fallocate -l 5M deep/a && fallocate -l 5M ~/b`).fails().says("quota exceeded")
	p.sh(`rm ~/b; chattr -p 0 deep; chattr -P deep; chattr -P .; fallocate -l 5M deep/b`).fails().
		says("quota exceeded").neverSays("not found")
	p.sh(`head -c 9M /dev/zero >>deep/b`).fails().says("quota exceeded", "terminal.container_disk")
	p.hasMet(toaudit.DiskLimit, "any")
	neighbour.sh(`fallocate -l 20M a`).ok()
	p.ctl("profile", "stop").ok()
	p.sh(`rm deep/b && fallocate -l 2M c`).ok()
	p.set("terminal.container_disk", "1G").sh(`fallocate -l 20M d`).ok()

	// This is what doctor asks. The rest of its work takes long under emulation.
	control := d.dial("hermesd.sock")
	limits, err := privsep.Call(control, tocontrol.ShowDisk{})
	if err != nil || !slices.Equal(limits.Quota, []string{"coder", "default"}) {
		t.Errorf("quotas are in force for %+v: %v", limits, err)
	}

	// The next profile gets the project of one that is deleted, but not its limit.
	p.set("terminal.container_disk", "1")
	d.ctl("profile", "delete", "--purge", "coder").ok()
	writeFile(t, neighbour.path("memories/large"), strings.Repeat("x", 2<<20))
	d.ctl("profile", "create", "heir", "--clone", "default").ok()
}

func TestDiskLimitWithoutQuotas(t *testing.T) {
	p := onSmallDisk(t, "", memoryDisk).start().profile("coder")
	p.ctl("config", "set", "terminal.container_disk", "20M").ok().says("not enforced", "hermesd-disk(7)")
	p.ctl("config", "set", "terminal.container_pids", "99").ok().neverSays("not enforced")
	p.ctl("config", "set", "terminal.container_disk", "0").ok().neverSays("not enforced")
}

func TestDiskFloor(t *testing.T) {
	d := onSmallDisk(t, "", memoryDisk).start()
	p, neighbour := d.profile("coder"), d.profile("writer")
	d.ctl("doctor").says("container_disk is not enforced", "a floor of 32 MB")
	// It has the larger files, and keeps touching them.
	neighbour.background(`head -c 40M /dev/zero >large; echo running; while sleep 0.1; do touch large; done`)
	worker := d.processes(neighbour.name)["worker"].PID
	d.awaitReserve()
	stops := func(p profile) int {
		return len(slices.DeleteFunc(p.audit("profile"), func(e toaudit.Entry) bool {
			return !strings.Contains(e.Reason, "daemon.min_free")
		}))
	}
	regains := func() {
		t.Helper()
		p.sh(`rm -r big`).ok()
		eventually(t, "it can write again", func() bool { return p.sh("echo >small").status == 0 })
	}

	p.sh(`mkdir big; while head -c 1M /dev/zero >>big/file; do sleep 0.03; done; sleep 600`).exits(proto.StatusFailed)
	p.sh(`echo more >>big/file`).fails().says("daemon.min_free", "removed")
	p.hasMet(toaudit.DiskLimit, "any")
	p.sh(`mkdir ~/other`).fails()
	p.sh(`test -s big/file && echo >/tmp/scratch`).ok()
	neighbour.sh(`echo still >works`).ok()
	if !strings.Contains(d.ctl("doctor").stdout, "remove files: coder") || stops(p) != 1 {
		t.Errorf("the stop is not reported: %+v", p.audit("profile"))
	}
	regains()

	p.sh(`mkdir big; cd big; i=0; while i=$((i+1)); seq -f $i.%g 200 | xargs touch; do sleep 0.03; done; sleep 600`).
		exits(proto.StatusFailed)
	regains()

	// All at once, which leaves only the reserve to record the way back in.
	p.sh(fmt.Sprintf(`mkdir big; fallocate -l %dM big/most; cat /dev/zero >big/rest; sleep 600`, d.freeMB()-1)).
		exits(proto.StatusFailed)
	p.sh(`true ` + strings.Repeat("x", 20<<10)).ok()
	regains()
	d.awaitReserve()

	// A file with no name is in no tree.
	p.sh(`mkdir big; exec 3>big/file; rm big/file; while head -c 1M /dev/zero >&3; do sleep 0.03; done; sleep 600`).
		exits(proto.StatusFailed)
	regains()
	eventually(t, "each stop is recorded", func() bool { return stops(p) >= 4 })
	if stops(p) != 4 || stops(neighbour) > 0 || !alive(worker) {
		t.Errorf("coder was stopped %d times, and its neighbour %d", stops(p), stops(neighbour))
	}
}

func TestDiskStopIsRecordedOnceThereIsRoom(t *testing.T) {
	d := onSmallDisk(t, "", memoryDisk).start()
	p := d.profile("coder")
	p.background(`echo running; until [ -e go ]; do sleep 0.1; done; cat /dev/zero >big; sleep 600`)
	worker := d.processes(p.name)["worker"].PID
	d.awaitReserve()
	reserve, err := os.Open(d.root + "/reserve") // so giving it up frees nothing yet
	check(t, err)
	defer reserve.Close()
	page := os.Getpagesize()
	for pad := ""; len(readFile(t, p.path("logs/audit.jsonl")))%page < page-300; pad += "x" { // until no record fits
		p.sh("true " + pad).ok()
	}
	writeFile(t, p.path("workspace/go"), "")
	eventually(t, "it is stopped", func() bool { return !alive(worker) })
	p.ctl("profile", "stop") // which waits for the first attempt at the record, and is refused for its own
	check(t, reserve.Close())
	eventually(t, "the stop is recorded", func() bool {
		return strings.Contains(fmt.Sprint(p.audit("profile")), "daemon.min_free")
	})
}

// TestDiskFloorBlamesOne has a profile write at the bottom of a deep tree, and later another program.
func TestDiskFloorBlamesOne(t *testing.T) {
	d := onSmallDisk(t, "", memoryDisk).start()
	p, neighbour := d.profile("coder"), d.profile("writer")
	neighbour.sh("true").ok()
	worker := d.processes(neighbour.name)["worker"].PID
	d.awaitReserve()
	p.sh(`deep=big$(printf '/d%.0s' $(seq 300)); mkdir -p $deep; ` +
		`while head -c 1M /dev/zero >>$deep/file; do sleep 0.03; done; sleep 600`).exits(proto.StatusFailed)
	eventually(t, "the stop is recorded", func() bool {
		return strings.Contains(fmt.Sprint(p.audit("profile")), "daemon.min_free")
	})
	neighbour.sh("echo still >works").ok()
	if !alive(worker) || !strings.Contains(fmt.Sprint(p.audit("profile")), "it grew by") {
		t.Fatalf("the neighbour was stopped, or the reason is wrong: %+v", p.audit("profile"))
	}

	// It is forgiven while it is stopped. The reserve's return shows that control has seen the room.
	check(t, os.RemoveAll(p.path("workspace/big")))
	for range 2 { // the look that brings the first may have begun before there was room
		check(t, os.Remove(d.root+"/reserve"))
		d.awaitReserve()
	}
	run(t, exec.Command("fallocate", "-l", fmt.Sprint(d.freeMB()-24, "M"), d.root+"/filler")).ok()
	p.sh("echo again >works").ok()
}

// TestDiskFails fills the disk, and then has it refuse writes, under a daemon that keeps no floor.
func TestDiskFails(t *testing.T) {
	d := onSmallDisk(t, "daemon: {min_free: 0}\n", memoryDisk).start()
	p := d.profile("coder", "terminal.timeout", "500")
	p.secret("KEPT", "kept-value-0123", "api.example.com")
	d.ctl("kanban", "init", "--member", "coder").ok()
	card := d.newCard("kept")
	p.sh("true").ok()

	// Longer than a page, so that no record fits in what the last one left.
	long := strings.Repeat("x", 8<<10)
	run(t, exec.Command("sh", "-c", `cat /dev/zero >"$0/filler"`, d.root)).fails()
	p.sh("touch /tmp/ran # "+long).exits(proto.StatusFailed).says("audit log cannot be written", "no space left")
	p.ctl("config", "set", "terminal.timeout", "600").fails().says("no space left")
	p.pipe("other-value-4567", "secret", "set", "LOST").fails().says("no space left").neverSays("other-value")
	d.ctl("profile", "create", "other").fails().says("no space left")
	d.ctl("kanban", "create", "lost", "--body", long).fails().says("full")
	d.ctl("doctor").fails().says("0 MB")
	for _, role := range []string{"audit", "control", "board"} {
		killRole(profile{d, ""}, role)
	}
	p.ctl("audit", "verify").ok()

	check(t, os.Remove(d.root+"/filler"))
	p.sh("test ! -e /tmp/ran").ok()
	p.ctl("config", "get", "terminal.timeout").prints("500")
	p.ctl("secret", "list").ok().says("KEPT").neverSays("LOST")
	d.ctl("kanban", "list").ok().says(card).neverSays("lost")
	d.newCard("new")
	d.profile("other").sh("true").ok()
	p.set("terminal.timeout", "600").ctl("audit", "verify").ok()
	d.ctl("audit", "verify").ok()

	d.stop()
	check(t, unix.Mount("", d.root, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	run(t, d.hermesd("-d")).exits(1).says("read-only file system")
	check(t, unix.Mount("", d.root, "", unix.MS_REMOUNT, ""))
	d.start()
	p.sh("true").ok()
}

// TestDiskTurnsReadOnly does so while no file is open for writing, which is all that a remount allows.
func TestDiskTurnsReadOnly(t *testing.T) {
	d := onSmallDisk(t, "", memoryDisk).start()
	p := d.profile("coder", "terminal.timeout", "500")
	p.sh("echo kept >file").ok()
	eventually(t, "the disk is read-only", func() bool {
		killRole(profile{d, ""}, "audit") // which holds the logs
		return unix.Mount("", d.root, "", unix.MS_REMOUNT|unix.MS_RDONLY, "") == nil
	})
	eventually(t, "audit is connected", func() bool {
		return !strings.Contains(p.sh("touch /tmp/ran").fails().stderr, "not running")
	})
	p.sh("touch /tmp/ran").exits(proto.StatusFailed).says("audit log cannot be written", "read-only file system")
	p.ctl("config", "set", "terminal.timeout", "600").fails().says("read-only file system")
	d.ctl("doctor").fails().says("is on a read-only file system")
	killRole(profile{d, ""}, "control")
	check(t, unix.Kill(d.processes("")["board"].PID, unix.SIGKILL))
	eventually(t, "board says why it cannot start", func() bool {
		return strings.Contains(d.log(), "for board: read-only file system")
	})
	p.ctl("config", "get", "terminal.timeout").prints("500")

	check(t, unix.Mount("", d.root, "", unix.MS_REMOUNT, ""))
	p.sh("test ! -e /tmp/ran && cat file && echo more >>file").prints("kept")
	p.set("terminal.timeout", "600").ctl("audit", "verify").ok()
	eventually(t, "board is back", func() bool { return d.ctl("kanban", "init").status == 0 })
}

func TestDiskTornAuditLine(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	for i, torn := range []string{"{", `{"v":1,"seq":99,"kind":"exec","argv":["cut sh`, strings.Repeat("\x00", 5000)} {
		p.sh("true").ok()
		d.signal(unix.SIGKILL)
		for _, name := range []string{p.path("logs/audit.jsonl"), d.root + "/logs/audit.jsonl"} {
			writeFile(t, name, readFile(t, name)+torn)
		}
		d.start()
		p.sh("true").ok()
		d.ctl("audit", "verify").ok()
		notes := p.audit("audit")
		if len(notes) != i+1 || !strings.Contains(notes[i].Reason, fmt.Sprint("unfinished line of ", len(torn))) {
			t.Fatalf("after %.20q the log has %+v", torn, notes)
		}
		p.ctl("audit", "verify").ok()
	}
}

// TestNeighbours has one profile take all that it can of everything but the disk, at once.
func TestNeighbours(t *testing.T) {
	d := startDaemon(t)
	d.internet().site("api.example.com", nil)
	greedy := d.profile("greedy", "egress.allow", "[api.example.com]", "terminal.container_memory", "96",
		"terminal.container_cpu", "0.4", "terminal.container_pids", "48")
	p := d.profile("coder", "egress.allow", "[api.example.com]")
	before := p.children()
	const flood = `
import os, socket, sys, urllib.parse
proxy, held = urllib.parse.urlparse(os.environ["HTTPS_PROXY"]), []
print("running", flush=True)
for n in range(10**9):
    try:
        held = held[-500:] + [socket.create_connection((proxy.hostname, proxy.port))]
        held[-1].send(b"CONNECT %s:443 HTTP/1.1\r\n\r\n" % (b"api.example.com" if n % 2 else b"h%d.unlisted.test" % n))
    except OSError: pass`
	const forks = `
import os, time
print("running", flush=True)
while True:
    try:
        if os.fork() == 0: os.execv("/bin/sleep", ["sleep", "600"])
    except OSError: time.sleep(0.01)`
	greedy.background("exec python3 -S -c '" + flood + "'")
	greedy.background(`echo running; while :; do :; done`)
	greedy.python(`b"x" * (200 << 20)`).exits(128 + 9).says("terminal.container_memory")
	greedy.background("exec python3 -S -c '" + forks + "'")
	eventually(t, "it has all its processes", func() bool {
		return strings.Contains(greedy.sh("true").stderr, "terminal.container_pids")
	})
	eventually(t, "it floods its log", func() bool {
		return strings.Count(readFile(t, greedy.path("logs/audit.jsonl")), `"egress"`) > 200
	})

	for i := range 3 {
		p.sh(`curl -sS https://api.example.com/ && head -c 100M /dev/zero | tail -c 100M >/dev/null`).
			prints("hello from api.example.com")
		p.set("terminal.timeout", fmt.Sprint(500+i))
	}
	d.profile("late").sh("true").ok()
	if now := p.children(); now["init"].PID != before["init"].PID || greedy.state().Restarts > 0 {
		t.Error("a profile was restarted")
	}
	greedy.ctl("profile", "stop").ok()
	greedy.ctl("audit", "verify").ok()
	p.ctl("audit", "verify").ok()
}
