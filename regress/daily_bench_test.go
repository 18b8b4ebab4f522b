package regress

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"testing"
	"time"
)

// A dailyTask is something that users wait on. It is timed at its usual size, and at ten times that.
type dailyTask struct {
	name  string
	usual int
	unit  string
	peer  string // its name; empty if it has none
	setUp func(p profile, size int) dailyRun
}

// A dailyRun is a task that is ready to be timed. Each function checks its own result.
type dailyRun struct {
	ours, peer func()
	reset      func() // untimed, before each round; may be nil
}

// timeDailyTasks gives each task a daemon of its own at each size, and reports the medians of three rounds.
func timeDailyTasks(b *testing.B, tasks []dailyTask) {
	for _, task := range tasks {
		for _, size := range []int{task.usual, 10 * task.usual} {
			b.Run(fmt.Sprintf("%s/%d-%s", task.name, size, task.unit), func(b *testing.B) { task.time(b, size) })
		}
	}
}

func (task dailyTask) time(b *testing.B, size int) {
	r := task.setUp(startDaemon(b).profile("coder"), size)
	milliseconds := func(work func()) float64 {
		began := time.Now()
		work()
		return time.Since(began).Seconds() * 1000
	}
	var ours, peers []float64
	for range 3 {
		if r.reset != nil {
			r.reset()
		}
		ours = append(ours, milliseconds(r.ours))
		if r.peer != nil {
			peers = append(peers, milliseconds(r.peer))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "ms")
	if r.peer != nil {
		b.ReportMetric(median(peers), "ms-"+task.peer)
		b.ReportMetric(median(ours)/median(peers), "x-"+task.peer)
	}
}

// ctlSaying returns a function that runs hermesctl, which must succeed and say a text.
func (p profile) ctlSaying(text string, args ...string) func() {
	return func() { p.ctl(args...).ok().says(text) }
}

// hostScript returns a function that runs a script on the host, in the daemon's directory.
func (p profile) hostScript(script string) func() {
	return func() { egressShell(p.daemon, script) }
}

// treeScript is a script that fills a new directory with source files.
func treeScript(dir string, files int) string {
	return fmt.Sprintf("mkdir %s; (cd %[1]s; /usr/bin/python3 -c '%s' %d); ", dir, sourceTree, files)
}

// largeFileScript is a script that makes a file of some megabytes, which does not compress.
func largeFileScript(name string, megabytes int) string {
	return fmt.Sprintf("head -c 1M /dev/urandom >%s.part; for _ in $(seq %d); do cat %[1]s.part; done >%[1]s; ",
		name, megabytes)
}

// changeScript is a script that adds a line to each file of the directory "tree".
const changeScript = `find tree -type f | while read -r f; do echo changed >>"$f"; done; `

// BenchmarkDeveloper times the commands with which a developer works on a profile's files and servers.
func BenchmarkDeveloper(b *testing.B) {
	timeDailyTasks(b, []dailyTask{
		{"cp-in-file", 10, "MB", "cp", copyingIn(largeFileScript)},
		{"cp-out-file", 10, "MB", "cp", copyingOut(largeFileScript)},
		{"cp-in-tree", 300, "files", "cp", copyingIn(treeScript)},
		{"cp-out-tree", 300, "files", "cp", copyingOut(treeScript)},
		{"forward-download", 50, "MB", "direct", func(p profile, n int) dailyRun { return forwarded(p, 1, n<<20) }},
		{"forward-connect", 50, "times", "direct", func(p profile, n int) dailyRun { return forwarded(p, n, 1) }},
		{"try", 100, "files", "host", trying},
		{"try-diff", 100, "files", "diff", diffingTry},
		{"try-keep", 100, "files", "cp", keepingTry},
		{"checkpoint-diff", 100, "files", "git", diffingCheckpoint},
		{"checkpoint-restore", 100, "files", "git", restoringCheckpoint},
	})
}

// Each copy gets a new name, since a removal would leave the file system work to do during the next.
func copyingIn(source func(string, int) string) func(profile, int) dailyRun {
	return func(p profile, size int) dailyRun {
		egressShell(p.daemon, source("source", size))
		var name string
		return dailyRun{
			reset: func() { name += "c" },
			ours:  func() { p.ctl("cp", p.dir+"/source", ":"+name).ok() },
			peer:  func() { egressShell(p.daemon, "cp -a source "+name) },
		}
	}
}

func copyingOut(source func(string, int) string) func(profile, int) dailyRun {
	return func(p profile, size int) dailyRun {
		p.sh(source("source", size)).ok()
		var name string
		return dailyRun{
			reset: func() { name += "c" },
			ours:  func() { p.ctl("cp", ":source", p.dir+"/ours-"+name).ok() },
			peer:  func() { egressShell(p.daemon, "cp -a "+p.path("workspace/source")+" "+name) },
		}
	}
}

// zerosServer prints its port, and then sends each client as many bytes as its argument says.
const zerosServer = `import socket, sys
server, zeros = socket.create_server(("127.0.0.1", 0)), memoryview(bytes(1 << 20))
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as client:
        for left in range(int(sys.argv[1]), 0, -len(zeros)): client.sendall(zeros[:left])`

func forwarded(p profile, connections, size int) dailyRun {
	serve := func(cmd *exec.Cmd) (port string) {
		out, err := cmd.StdoutPipe()
		check(p.t, err)
		check(p.t, cmd.Start())
		p.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		_, err = fmt.Fscanln(out, &port)
		check(p.t, err)
		return port
	}
	buffer := make([]byte, 256<<10)
	fetch := func(port string) {
		for range connections {
			conn, err := net.Dial("tcp", "127.0.0.1:"+port)
			check(p.t, err)
			for left := size; left > 0; left -= len(buffer) {
				_, err = io.ReadFull(conn, buffer[:min(left, len(buffer))])
				check(p.t, err)
			}
			check(p.t, conn.Close())
		}
	}
	direct := serve(exec.Command("/usr/bin/python3", "-c", zerosServer, fmt.Sprint(size)))
	inside := serve(p.command("exec", "--", "/usr/bin/python3", "-c", zerosServer, fmt.Sprint(size)))
	outside := startForward(p.t, p.command("forward", "0:"+inside), "").port
	return dailyRun{ours: func() { fetch(outside) }, peer: func() { fetch(direct) }}
}

// twinTrees makes the same tree in the workspace and on the host.
func twinTrees(p profile, files int) {
	p.sh(treeScript("tree", files)).ok()
	egressShell(p.daemon, treeScript("tree", files))
}

func trying(p profile, files int) dailyRun {
	twinTrees(p, files)
	return dailyRun{
		reset: func() { p.whenTryIsFree("try", "discard").ok() },
		ours:  func() { p.shIn("--try", changeScript).ok() },
		peer:  p.hostScript(changeScript),
	}
}

func diffingTry(p profile, files int) dailyRun {
	twinTrees(p, files)
	p.shIn("--try", changeScript).ok()
	egressShell(p.daemon, "cp -a tree old; "+changeScript)
	return dailyRun{ours: p.ctlSaying("+changed", "try", "diff"), peer: p.hostScript("! diff -ru old tree")}
}

func keepingTry(p profile, files int) dailyRun {
	twinTrees(p, files)
	egressShell(p.daemon, "cp -a tree old")
	return dailyRun{
		reset: func() {
			p.shIn("--try", changeScript).ok()
			egressShell(p.daemon, "sync -f .")
		},
		ours: p.ctlSaying("", "try", "keep"),
		peer: p.hostScript("cp -a --remove-destination tree/. old; sync -f ."),
	}
}

// checkpointedTwins makes twin trees, takes the checkpoint "first" of one, and adds the other to git's index.
func checkpointedTwins(p profile, files int) (change func()) {
	twinTrees(p, files)
	p.ctl("checkpoint", "create", "first").ok()
	egressShell(p.daemon, "git init -q; git -c core.bigFileThreshold=1 add tree")
	return func() {
		p.sh(changeScript).ok()
		egressShell(p.daemon, changeScript)
	}
}

func diffingCheckpoint(p profile, files int) dailyRun {
	checkpointedTwins(p, files)()
	return dailyRun{ours: p.ctlSaying("+changed", "checkpoint", "diff", "first"), peer: p.hostScript("git diff")}
}

func restoringCheckpoint(p profile, files int) dailyRun {
	return dailyRun{
		reset: checkpointedTwins(p, files),
		ours:  p.ctlSaying(fmt.Sprint(files), "checkpoint", "restore", "first"),
		peer:  p.hostScript("git restore tree; sync -f ."),
	}
}
