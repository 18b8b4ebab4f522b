package regress

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// A race times our command and a peer's by turns, so that both meet the same noise.
type race struct {
	ours, peer func() *exec.Cmd
	name       string // the peer's
	turns, row int    // each has so many turns, of so many runs in a row
	prepare    func() // untimed, before each of ours
}

// run reports the medians, and the median of the turns' ratios.
func (r race) run(b *testing.B) {
	b.Helper()
	var ours, peers, ratios []float64
	for range r.turns {
		our, peer := r.turn(b, r.ours, r.prepare), r.turn(b, r.peer, nil)
		ours, peers, ratios = append(ours, our), append(peers, peer), append(ratios, our/peer)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "ms")
	b.ReportMetric(median(peers), "ms-"+r.name)
	b.ReportMetric(median(ratios), "x-"+r.name)
}

// turn returns the median in milliseconds.
func (r race) turn(b *testing.B, command func() *exec.Cmd, prepare func()) float64 {
	var times []float64
	for i := range r.row {
		if prepare != nil {
			prepare()
		}
		if i == 0 {
			time.Sleep(30 * time.Millisecond) // the kernel is still removing the other's namespaces
		}
		cmd, began := command(), time.Now()
		check(b, cmd.Run())
		times = append(times, time.Since(began).Seconds()*1000)
	}
	return median(times)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func bwrap() *exec.Cmd {
	return exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/",
		"--proc", "/proc", "--dev", "/dev", "/bin/true")
}

// runc runs /bin/true on the host's /usr, as runc spec has it, in a cgroup below ours.
func runc(b *testing.B) func() *exec.Cmd {
	bundle := b.TempDir()
	run(b, exec.Command("sh", "-ec", `cd "$0"; runc spec; mkdir -p rootfs/usr; ln -s usr/bin usr/lib usr/lib64 rootfs`,
		bundle)).ok()
	var spec specs.Spec
	check(b, json.Unmarshal([]byte(readFile(b, bundle+"/config.json")), &spec))
	spec.Process.Terminal = false
	spec.Process.Args = []string{"/bin/true"}
	spec.Linux.CgroupsPath = fmt.Sprint("regress-runc-", os.Getpid())
	spec.Mounts = append(spec.Mounts, specs.Mount{
		Destination: "/usr", Source: "/usr", Type: "bind", Options: []string{"rbind", "ro"},
	})
	data, err := json.Marshal(spec)
	check(b, err)
	writeFile(b, bundle+"/config.json", string(data))
	return func() *exec.Cmd {
		return exec.Command("runc", "--root", bundle+"/state", "run", "--bundle", bundle, "peer")
	}
}

// sandboxRuntime runs /bin/true under npm's sandbox-runtime, with no host allowed.
func sandboxRuntime(b *testing.B) func() *exec.Cmd {
	home := b.TempDir()
	writeFile(b, home+"/settings.json", `{"network": {"allowedDomains": [], "deniedDomains": []}, `+
		`"filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}`)
	program, err := filepath.Abs("../obj/srt/node_modules/.bin/srt")
	check(b, err)
	return func() *exec.Cmd {
		cmd := exec.Command(program, "--settings", home+"/settings.json", "/bin/true")
		cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home)
		return cmd
	}
}

// BenchmarkExec runs /bin/true, with every protection and the audit log on, beside bwrap --unshare-all.
func BenchmarkExec(b *testing.B) {
	p := startDaemon(b).profile("coder", "approvals.mode", "manual")
	p.sh("true").ok()
	ours := func(options ...string) func() *exec.Cmd {
		return func() *exec.Cmd {
			return p.command(slices.Concat([]string{"exec"}, options, []string{"--", "/bin/true"})...)
		}
	}
	stop, pause := func() { p.ctl("profile", "stop").ok() }, func() { time.Sleep(1100 * time.Millisecond) }
	restart := func() {
		stop()
		p.sh("true").ok()
		time.Sleep(200 * time.Millisecond) // the kernel is still removing the old namespaces
	}
	b.Run("warm", race{ours(), bwrap, "bwrap", 41, 21, nil}.run)
	b.Run("warm-srt", race{ours(), sandboxRuntime(b), "srt", 3, 5, nil}.run)
	b.Run("fresh", race{ours("--fresh"), bwrap, "bwrap", 11, 21, nil}.run)
	b.Run("fresh-first", race{ours("--fresh"), bwrap, "bwrap", 21, 1, restart}.run) // none is built ahead
	b.Run("fresh-later", race{ours("--fresh"), bwrap, "bwrap", 21, 1, pause}.run)
	b.Run("stopped", race{ours(), bwrap, "bwrap", 51, 1, stop}.run)
	b.Run("stopped-runc", race{ours(), runc(b), "runc", 51, 1, stop}.run)
}

// BenchmarkWork does real work on a mounted tree, inside a sandbox and on the host by turns.
// The sandbox's time includes hermesctl's.
func BenchmarkWork(b *testing.B) {
	tree := b.TempDir()
	d := newDaemon(b, "daemon: {mount_roots: ["+tree+"]}").start()
	for i := range 100_000 {
		dir := fmt.Sprintf("%s/%d", tree, i/100)
		check(b, os.MkdirAll(dir, 0o755))
		writeFile(b, fmt.Sprintf("%s/%d.c", dir, i%100),
			fmt.Sprintf("#include <stdio.h>\nint f%d(void) { return puts(\"%[1]d\"); }\n", i))
	}
	host := func(script string) *exec.Cmd {
		cmd := as(exec.Command("sh", "-c", script), 41000)
		cmd.Dir, cmd.Env = tree, []string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8"} // a sandbox's
		return cmd
	}
	check(b, cmp.Or(os.Chmod(filepath.Dir(tree), 0o755), exec.Command("chown", "-R", "41000:41000", tree).Run()))
	// The two see other owners, which must not make git read every file again.
	run(b, host("git init -q && git config core.checkStat minimal && sleep 1 && git add . && "+
		"git -c user.name=x -c user.email=x@x.test -c gc.auto=0 commit -qm x && sync")).ok()
	p := d.profile("coder", "terminal.mounts", "["+tree+":/tree:rw]",
		"terminal.container_cpu", strconv.Itoa(runtime.NumCPU()))
	for name, script := range map[string]string{
		"git-status": "git status --short",
		"compile":    "for f in 0/[12]?.c; do cc -O2 -pipe -S -o - $f >/dev/null; done",
	} {
		inside := func() *exec.Cmd { return p.command("exec", "-C", "/tree", "sh", "-c", script) }
		b.Run(name, race{inside, func() *exec.Cmd { return host(script) }, "host", 61, 1, nil}.run)
	}
}
