package regress

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// sourceTree writes files of about a kilobyte, a hundred to a directory, as the workspace's owner.
const sourceTree = `import os, sys
for i in range(int(sys.argv[1])):
    dir = "d%d/d%d" % (i // 10000, i // 100 % 100)
    if i % 100 == 0: os.makedirs(dir)
    with open("%s/f%d.txt" % (dir, i), "w") as f: f.write("a line of file %d\n" % i * 50)`

// BenchmarkCheckpoint has 100,000 files, or as many as CHECKPOINT_FILES says.
func BenchmarkCheckpoint(b *testing.B) {
	files, err := strconv.Atoi(cmp.Or(os.Getenv("CHECKPOINT_FILES"), "100000"))
	check(b, err)
	d := startDaemon(b)
	p := d.profile("coder", "terminal.timeout", "0")
	p.ctl("exec", "--", "/usr/bin/python3", "-c", sourceTree, fmt.Sprint(files)).ok()
	create := func() *exec.Cmd { return p.command("checkpoint", "create") }
	// The peers keep their stores outside the tree, so that neither has more files to look at.
	peer := func(script string) func() *exec.Cmd {
		return func() *exec.Cmd {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir = p.path("workspace")
			cmd.Env = []string{
				"PATH=/usr/bin:/bin", "HOME=" + d.dir, "GIT_DIR=" + d.dir + "/git", "GIT_WORK_TREE=" + cmd.Dir,
				"RESTIC_REPOSITORY=" + d.dir + "/restic", "RESTIC_PASSWORD=none",
			}
			return cmd
		}
	}
	writeFile(b, d.dir+"/.gitconfig", "[user]\nname=a\nemail=a@example.com\n[safe]\ndirectory=*\n[gc]\nauto=0\n")
	changeTen := func() {
		for i := range 10 {
			n := i * (files / 10)
			name := fmt.Sprintf("workspace/d%d/d%d/f%d.txt", n/10000, n/100%100, n)
			writeFile(b, p.path(name), strings.Repeat(time.Now().String()+"\n", 20))
		}
	}

	b.Run("first", func(b *testing.B) {
		measureCheckpoint(b, p)
		b.ReportMetric(float64(p.storeMB()), "MB-store")
	})
	b.Run("next", func(b *testing.B) {
		changeTen()
		measureCheckpoint(b, p)
	})
	b.Run("git", func(b *testing.B) {
		// Git writes one pack this way, and not a file for each object.
		run(b, peer("git init -q; git -c core.bigFileThreshold=1 add -A; git commit -qm first; git status")()).ok()
		b.Run("unchanged", race{ours: create, peer: peer("git status"), name: "git-status", turns: 9, row: 1}.run)
		commit := peer("git add -A; git commit -qm next")
		b.Run("ten", race{ours: create, peer: commit, name: "git-commit", turns: 9, row: 1, prepare: changeTen}.run)
	})
	b.Run("restic", func(b *testing.B) {
		run(b, peer("restic -q init; restic -q backup .")()).ok()
		backup := peer("restic -q backup .")
		race{ours: create, peer: backup, name: "restic", turns: 3, row: 1, prepare: changeTen}.run(b)
	})
}

// measureCheckpoint reports the time of one checkpoint, and the memory of the program that takes it.
func measureCheckpoint(b *testing.B, p profile) {
	sandboxd := p.processes(p.name)["sandboxd"].PID
	done, peak := make(chan struct{}), make(chan float64, 1)
	go func() {
		var kilobytes float64
		for {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", checkpointProgram(sandboxd)))
			_, rest, _ := strings.Cut(string(status), "VmHWM:")
			_, _ = fmt.Sscan(rest, &kilobytes)
			select {
			case <-done:
				peak <- kilobytes / 1024
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	began := time.Now()
	r := p.ctl("checkpoint", "create")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(began).Seconds()*1000, "ms")
	close(done)
	b.ReportMetric(<-peak, "MB-memory")
	r.ok()
}

// BenchmarkTurnWithCheckpoint is what checkpoints add to a turn in a small workspace.
func BenchmarkTurnWithCheckpoint(b *testing.B) {
	d := startDaemon(b)
	turn := func(name, enabled string) func() *exec.Cmd {
		p := d.profile(name, "checkpoints.enabled", enabled).scripted()
		p.ctl("exec", "--", "/usr/bin/python3", "-c", sourceTree, "100").ok()
		return func() *exec.Cmd { return p.command("chat", "-q", "say hello") }
	}
	race{ours: turn("with", "true"), peer: turn("without", "false"), name: "without", turns: 21, row: 3}.run(b)
}
