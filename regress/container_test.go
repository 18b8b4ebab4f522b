package regress

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/cgroup"
	"hermesd/privsep/proto/toparent"
)

// The image itself, under runc, is tested in hosts.

// childrenOf lists a process's children, even those that have ended and wait to be reaped.
func childrenOf(pid int) []int {
	out, _ := exec.Command("pgrep", "-P", strconv.Itoa(pid)).Output() // it fails if there is none
	return cgroup.ParsePIDs(out)
}

func TestPid1(t *testing.T) {
	t.Parallel()
	for _, killed := range []bool{false, true} {
		d := newDaemon(t, "")
		// A container's runtime is not in its cgroup.
		runtime, err := testCgroup.Make(fmt.Sprint(lastID.Add(1)))
		check(t, err)
		d.wrapper = []string{
			"sh", "-c", `echo 0 >"$0/cgroup.procs" && exec "$@"`, runtime.Dirs[cgroup.Pids],
			"unshare", "--pid", "--kill-child", "--mount-proc",
			"sh", "-c", `echo 0 >"$0/cgroup.procs" && exec "$@"`, d.cgroup.Dirs[cgroup.Pids],
		}
		unshare := d.start().cmd.Process
		t.Cleanup(func() { _ = unshare.Kill() }) // it ignores SIGTERM
		pid1 := childrenOf(unshare.Pid)[0]
		daemon := childrenOf(pid1)[0]
		run(t, exec.Command("nsenter", "-p", "-t", strconv.Itoa(pid1), "sh", "-c", "true & true &")).ok()
		eventually(t, "the orphans are reaped", func() bool { return len(childrenOf(pid1)) == 1 })
		want := 0
		if killed {
			want = 128 + int(unix.SIGKILL)
			check(t, unix.Kill(daemon, unix.SIGKILL))
		} else {
			check(t, unix.Kill(pid1, unix.SIGHUP))
			d.ctl("exec", "true").ok()
			check(t, unix.Kill(pid1, unix.SIGTERM))
		}
		eventually(t, "pid 1 ends", func() bool { return !alive(pid1) })
		<-d.ended
		if got := d.cmd.ProcessState.ExitCode(); got != want || strings.Contains(d.log(), "stopping") == killed {
			t.Errorf("pid 1 exited with %d, not %d", got, want)
		}
		d.cmd = nil
	}
}

// On cgroup v1, the kernel refuses a quota that is above the container's.
func TestCPULimitAboveTheContainers(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	check(t, d.cgroup.Limit(toparent.Limits{CPU: 1.5}))
	d.start().profile("coder", "terminal.container_cpu", "2").sh("sleep 600 >/dev/null 2>&1 &").ok()
	if d.cgroup.Version() == 1 {
		const quota = `cat "$0"/hermesd-*/profile.coder/sandboxd/limit/cpu.cfs_quota_us`
		run(t, exec.Command("sh", "-c", quota, d.cgroup.Dirs[cgroup.CPU])).prints("150000")
	}
}

func TestDoctorNeedsNoUserland(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	d.wrapper = []string{"unshare", "-m", "sh", "-c", `mount --bind /dev/null /usr/bin/env && exec "$@"`, "sh"}
	d.start().ctl("doctor").says("a command gets a placeholder").neverSays("it is not so")
}
