package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/cgroup"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/userns"
)

func contents(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func (e *examination) kernel() {
	if abi, err := privsep.LandlockABI(); err != nil {
		e.fault("landlock", "boot Linux 5.19 or later with landlock in its lsm= list", "%v", err)
	} else {
		e.sound("landlock", "ABI %d", abi)
	}
	if !strings.Contains(contents("/proc/sys/kernel/seccomp/actions_avail"), "errno") {
		e.fault("seccomp", "boot a kernel with CONFIG_SECCOMP_FILTER", "the kernel has no seccomp filters")
	}
	e.soundUnless("seccomp", "the kernel has filters")
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		key := "user.max_" + kind + "_namespaces"
		if most, _ := strconv.Atoi(contents("/proc/sys/user/" + key[len("user."):])); most < 16 {
			e.fault("namespaces", "sysctl -w "+key+"=16384", "%s is %d", key, most)
		}
	}
	if obstacle := userns.Disabled(); obstacle != nil {
		e.fault("namespaces", obstacle.Fix, "%s", obstacle.Cause)
	}
	e.soundUnless("namespaces", "all seven kinds can be made")
	if contents("/proc/sys/fs/suid_dumpable") == "1" {
		e.warning("ptrace", "sysctl -w fs.suid_dumpable=0",
			"fs.suid_dumpable is 1, which leaves a process open to debuggers while it changes uid")
	}
	e.cgroups()
}

func (e *examination) cgroups() {
	own, err := cgroup.Own()
	if err != nil {
		const fix = "mount cgroup v2 on /sys/fs/cgroup, or the memory, pids and cpu controllers of v1"
		e.fault("cgroups", fix, "%v", err)
		return
	}
	available := strings.Fields(contents("/sys/fs/cgroup/cgroup.controllers"))
	for _, name := range cgroup.Controllers {
		if own.Version() == 2 && !slices.Contains(available, name) {
			e.fault("cgroups", "boot with cgroup_enable="+name, "the %s controller is missing", name)
		}
	}
	e.soundUnless("cgroups", "v%d, with memory, pids and cpu", own.Version())
}

// text returns a setting, or "" if it cannot be had.
func (e *examination) text(profile, key string) string {
	settings, err := cli.Ask(e.Client, tocontrol.GetKeys{Profile: profile, Key: key})
	if err != nil {
		return ""
	}
	return settings[0].Text
}

// setting returns a number that is set, or 0.
func (e *examination) setting(profile, key string) int {
	n, _ := strconv.Atoi(e.text(profile, key))
	return n
}

// An idRange holds the ids from first up to, but without, end.
type idRange struct{ first, end int }

func (r idRange) overlaps(other idRange) bool { return r.first < other.end && other.first < r.end }

// pool looks for accounts and subordinate ranges that have ids of hermesd's.
func (e *examination) pool(d toparent.Daemon) {
	first := e.setting("", "daemon.uid_first")
	if first == 0 {
		e.warning("uids", "run doctor again", "the pool could not be read")
		return
	}
	end := first + e.setting("", "daemon.uid_count")
	ours := []idRange{{first, end}}
	for _, p := range d.Profiles { // which keep their blocks if the pool moves
		ours = append(ours, idRange{p.UID, p.UID + proto.BlockSize})
	}
	for _, file := range []string{"/etc/passwd", "/etc/group", "/etc/subuid", "/etc/subgid"} {
		for line := range strings.Lines(contents(file)) {
			f := append(strings.Split(strings.TrimSpace(line), ":"), "", "")
			from, count := f[2], "1"
			if strings.Contains(file, "sub") {
				from, count = f[1], f[2]
			}
			id, idErr := strconv.Atoi(from)
			n, _ := strconv.Atoi(count)
			if idErr == nil && slices.ContainsFunc(ours, idRange{id, id + n}.overlaps) {
				fix := "give " + f[0] + " other ids, or move daemon.uid_first and export and restore the profiles"
				e.fault("uids", fix, "%s gives %s ids from %d, which are hermesd's", file, f[0], id)
			}
		}
	}
	e.soundUnless("uids", "no account or subordinate range is within %d to %d", first, end-1)
}

// readOnlyVolume reports whether path is the top of a read-only mount. Kubernetes gives a ConfigMap's the mode 0777.
func readOnlyVolume(path string) bool {
	var st unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_TYPE, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR &&
		st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 && errors.Is(unix.Access(path, unix.W_OK), unix.EROFS)
}

// modes looks for what others could read of the state, or change of what runs as root.
func (e *examination) modes(d toparent.Daemon) {
	if os.Geteuid() != 0 {
		e.warning("modes", "run doctor as root", "not checked")
		return
	}
	check := func(path string, forbidden fs.FileMode, fix, harm string) {
		var st unix.Stat_t
		if unix.Stat(path, &st) != nil {
			return
		}
		if st.Uid != 0 {
			e.fault("modes", "chown root "+path, "%s belongs to uid %d", path, st.Uid)
		} else if fs.FileMode(st.Mode)&forbidden != 0 {
			e.fault("modes", fmt.Sprint("chmod ", fix, " ", path),
				"%s has mode %04o, so others can %s it", path, st.Mode&0o7777, harm)
		}
	}
	dirs := []string{d.Root}
	for _, p := range d.Profiles {
		dirs = append(dirs, d.Root+"/profiles/"+p.Name)
	}
	for _, dir := range dirs {
		check(dir, 0o022, "go-w", "change")
		check(dir+"/"+string(proto.Config), 0o026, "g-w,o-rw", "read or change")
		check(dir+"/"+string(proto.Env), 0o066, "go-rw", "read or change")
		check(dir+"/"+string(proto.AuditLog), 0o066, "go-rw", "read or change")
	}
	check(e.Rundir+"/hermesd.sock", 0o006, "o-rw", "use")
	parent, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", d.PID))
	libexec := filepath.Join(parent, "../../libexec/hermesd")
	children, _ := filepath.Glob(libexec + "/*")
	// Whoever can change a directory on the way can put another file in the same place.
	seen := map[string]bool{}
	for _, path := range append(children, parent, d.Managed, filepath.Dir(d.Root)) {
		for ; filepath.IsAbs(path) && !seen[path]; path = filepath.Dir(path) {
			if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeSticky == 0 && !readOnlyVolume(path) {
				check(path, 0o022, "go-w", "change")
			}
			seen[path] = true
		}
	}
	check(e.Rundir, 0o022, "go-w", "change")
	if strings.HasSuffix(parent, " (deleted)") {
		e.warning("upgrade", "restart hermesd", "the program has been replaced since it started")
	}
	e.soundUnless("modes",
		"only root can change the programs and the configuration, and others cannot read the state")
}
