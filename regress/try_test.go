package regress

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tryTree is the tree that each case begins with. Its files are old, and "new" is as old as "app".
const tryTree = `mkdir -p app/sub new/sub tree/deep; echo conf >app/conf; echo file >app/sub/file; echo only >new/conf
	echo only >new/sub/file; echo leaf >tree/deep/leaf; echo note >note; echo twin >twin; touch -d 2001-01-01 note twin`

const treeSnapshot = `find . -printf '%p %y %m %l\n' | sort; find . -type f | sort | xargs -r cat`

type tryCase struct {
	tried, outside string
	conflict       string // the path that a refusal names; empty if the try is kept
	after          string // a script that succeeds once it is kept
}

var tryCases = []tryCase{
	{tried: "echo x >>app/conf", outside: "mv app old; mv new app", conflict: "app/conf"},
	{tried: "echo x >>app/sub/file", outside: "mv app old; mv new app; touch app/more", conflict: "app/sub/file"},
	{tried: "echo x >>note", outside: "mv note moved", conflict: "note"},
	{tried: "sed -i s/n/N/ note", outside: "rm note", conflict: "note"},
	{tried: "echo x >>note", outside: "mv twin note", conflict: "note"},
	{tried: "echo x >>note", outside: "echo NOTE >note; touch -r twin note", conflict: "note"},
	{tried: "echo x >>note", outside: "chmod 600 note", conflict: "note"},
	{tried: "rm note", outside: "mv note moved", conflict: "note"},
	{tried: "rm -r app", outside: "mv tree app/sub/", conflict: "app/sub/tree"},
	{tried: "rm -r app; mkdir app", outside: "echo x >>app/sub/file", conflict: "app/sub/file"},
	{tried: "rm -r app; touch app", outside: "touch app/more", conflict: "app/more"},
	{tried: "echo a >both", outside: "mv note both", conflict: "both"},
	{tried: "mkdir both; touch both/a", outside: "mv tree both", conflict: "both"},
	{tried: "touch app/added", outside: "mv app old; ln -s old app", conflict: "app"},
	{tried: "touch app/added", outside: "rm -r app", conflict: "app"},
	{tried: "chmod 700 app", outside: "chmod 750 app", conflict: "app"},

	{tried: "echo x >>app/conf", outside: "touch more app/more; mv tree moved; rm app/sub/file",
		after: "grep x app/conf && test -e app/more -a -d moved -a ! -e app/sub/file"},
	{tried: "mv note app/note; rm -r tree", outside: "echo x >>twin; touch more app/more",
		after: "test -e app/note -a ! -e note -a ! -e tree && grep x twin"},
	{tried: "echo x >>app/conf", outside: "chmod 700 app", after: "grep x app/conf && test $(stat -c %a app) = 700"},
	{tried: "touch app/lock added; rm app/lock", outside: "mv app old", after: "test -e added -a ! -e app"},
}

// holdTry runs a script under --try, and keeps that try running until end is called.
func (p profile) holdTry(script string) (end func()) {
	p.t.Helper()
	cmd := p.command("exec", "--try", "--", "sh", "-ec", script+"; echo ready; cat")
	in, err := cmd.StdinPipe()
	check(p.t, err)
	out, err := cmd.StdoutPipe()
	check(p.t, err)
	check(p.t, cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	check(p.t, err)
	return func() {
		p.t.Helper()
		in.Close()
		check(p.t, cmd.Wait())
	}
}

// whenTryIsFree runs a try command, once no command that was killed has the try in use.
func (p profile) whenTryIsFree(args ...string) (r result) {
	p.t.Helper()
	eventually(p.t, "the try is free", func() bool {
		r = p.ctl(args...)
		return !strings.Contains(r.stderr, "another command")
	})
	return r
}

func (p profile) checkTryCase(dir string, c tryCase) {
	p.t.Helper()
	in := "cd " + dir + "; "
	if c.conflict == "" {
		p.ctl("try", "diff").ok().neverSays("conflict")
		p.ctl("try", "keep").ok()
		p.sh(in + c.after).ok()
		return
	}
	before := p.sh(in + treeSnapshot).text()
	p.ctl("try", "keep").fails().says(dir + "/" + c.conflict + " has also changed")
	p.sh(in + treeSnapshot).prints(before)
	p.ctl("try", "diff").ok().says("conflict: ")
	p.ctl("try", "discard").ok()
}

func TestTryConflicts(t *testing.T) {
	d, srv := startWithMounts(t)
	p := d.profile("coder", "terminal.mounts", "["+srv+"/repo:/workspace/repo:rw]")
	for _, when := range []string{"after", "between", "during"} {
		for i, c := range tryCases {
			t.Logf("%s: %+v", when, c)
			dir := fmt.Sprint("/workspace/", when, i)
			if when == "between" {
				dir = fmt.Sprint("/workspace/repo/", i)
			}
			in := "set -e; cd " + dir + "; "
			p.sh("mkdir " + dir + "; " + in + tryTree).ok()
			end := p.holdTry(in + c.tried)
			if when != "during" {
				end()
			}
			p.sh(in + c.outside).ok()
			switch when {
			case "during":
				end()
			case "between":
				p.shIn("--try", "touch "+dir+".later").ok()
			}
			p.checkTryCase(dir, c)
		}
	}
}

func TestTryForceAndLaterTries(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh(tryTree).ok()
	p.shIn("--try", "echo x >>app/conf").ok()
	p.sh("mv app old; ln -s /tmp app").ok()
	p.ctl("-j", "try", "diff").ok().says(`"path":"/workspace/app","change":"deleted","type":"symlink","conflict":`)
	p.ctl("try", "keep").fails().says("/workspace/app", "nothing was kept",
		"hermesctl -p coder try keep --force", "hermesctl -p coder try discard")
	p.ctl("try", "keep", "--force").ok()
	p.sh("cat app/conf old/conf; test ! -e /tmp/conf").prints("conf\nx\nconf")

	// A later try has seen what was changed outside before it began.
	p.shIn("--try", "echo first >>note").ok()
	p.ctl("profile", "stop").ok()
	p.sh("echo outside >>twin; touch tree/more").ok()
	p.shIn("--try", "echo second >>twin; rm -r tree").ok()
	p.ctl("try", "keep").ok()
	p.sh("cat twin; test ! -e tree").prints("twin\noutside\nsecond")

	// What an earlier try removed is still remembered when a later one removes the directory above.
	p.sh("mkdir -p outer/inner; touch outer/inner/file").ok()
	p.shIn("--try", "rm -r outer/inner").ok()
	p.shIn("--try", "rm -r outer").ok()
	p.ctl("try", "keep").ok()
	p.sh("test ! -e outer").ok()

	// A try that a stop cuts short has recorded nothing yet.
	p.background("echo x >>new/conf; echo ready; sleep 600", "--try")
	p.ctl("profile", "stop").ok()
	p.sh("mv new older; mv old new").ok()
	p.ctl("try", "keep").fails().says("/workspace/new/conf")
}

func TestTryInChangedMount(t *testing.T) {
	d, srv := startWithMounts(t)
	mount := "[" + srv + "/repo:/workspace/repo:rw]"
	p := d.profile("coder", "terminal.mounts", mount)
	onHost(t, srv+"/repo", "mkdir next; echo only >next/README").ok()
	p.shIn("--try", "touch a; echo tried >>repo/README").ok()

	p.set("terminal.mounts", "["+srv+"/repo:/workspace/repo:ro]").ctl("try", "keep").fails().says("read-only")
	p.sh("test ! -e a").ok()

	check(t, os.Rename(srv+"/repo", srv+"/old"))
	check(t, os.Rename(srv+"/old/next", srv+"/repo"))
	p.set("terminal.mounts", mount).ctl("try", "keep").fails().says("/workspace/repo/README has also changed")
	p.sh("cat repo/README; test ! -e a").prints("only")
}

func TestTryKeepsUnreadableFiles(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh("echo old >drop; chmod 200 drop").ok()
	p.shIn("--try", "echo new >drop; mkdir shut; echo inner >shut/file; chmod 0 shut/file shut").ok()
	p.ctl("try", "diff").ok().says("+inner", "/workspace/drop")
	p.shIn("--try", "stat -c %a drop shut").prints("200\n0")
	p.ctl("try", "keep").ok()
	p.sh("stat -c %a drop shut; chmod 700 shut; stat -c %a shut/file; chmod 600 drop shut/file; cat drop shut/file").
		prints("200\n0\n0\nnew\ninner")
}

func TestTryKeepResumes(t *testing.T) {
	d, srv := startWithMounts(t)
	p := d.profile("coder", "terminal.mounts", "["+srv+"/repo:/workspace/repo:rw]")
	p.sh("cd repo; mkdir a-dir stuck; touch a-dir/f a-file b-link; ln b-link z-link; echo old >c-edit").ok()
	p.shIn("--try", `cd repo; rm -r a-dir a-file b-link z-link; touch a-dir; mkdir a-file; touch a-file/f
		chmod 555 a-file; echo new >c-edit; echo last >stuck/file`).ok()
	tried := p.shIn("--try", "cd repo; "+treeSnapshot).text()

	check(t, os.Chown(srv+"/repo/stuck", 0, 0))
	p.ctl("try", "keep").fails().says("stuck/file", "try keep again")
	check(t, os.Chown(srv+"/repo/stuck", mountOwner, mountOwner))

	// What is changed after the failure is still noticed.
	p.sh("cat repo/c-edit; echo later >repo/c-edit").prints("new")
	p.ctl("try", "keep").fails().says("c-edit has also changed").neverSays("a-dir", "a-file", "link")
	p.sh("echo new >repo/c-edit").ok()
	p.ctl("try", "keep").ok()
	p.sh("cd repo; " + treeSnapshot).prints(tried)
}

func TestTryKeepKilled(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh("echo old >a; mkdir gone; touch gone/f").ok()
	p.shIn("--try", "echo new >a; rm -r gone; mkdir many; cd many; for i in $(seq 100); do truncate -s 1M $i; done").
		ok()
	keep := p.command("try", "keep")
	check(t, keep.Start())
	eventually(t, "the keep has begun", func() bool { return readFile(t, p.path("workspace/a")) == "new\n" })
	_ = keep.Process.Kill()
	_ = keep.Wait()
	p.whenTryIsFree("try", "keep").ok()
	p.sh("ls -A; ls -A many | wc -l; cat many/* | wc -c").prints(fmt.Sprint("a\nmany\n100\n", 100<<20))
}

// TestTryFromFirstRelease takes away all that 0.1.0 did not store with a try, and adds what it did.
func TestTryFromFirstRelease(t *testing.T) {
	p := startDaemon(t).profile("coder")
	tries := p.path("layers/try")
	for i, c := range []tryCase{tryCases[0], tryCases[2], tryCases[8], tryCases[11],
		{tried: "echo x >>app/conf; rm -r tree", outside: "touch more", after: "grep x app/conf && test ! -e tree"},
	} {
		dir := fmt.Sprint("/workspace/", i)
		in := "set -e; cd " + dir + "; "
		p.sh("mkdir " + dir + "; " + in + tryTree).ok()
		p.ctl("profile", "stop").ok()
		writeFile(t, p.dir+"/began", fmt.Sprint(i))
		p.shIn("--try", in+c.tried).ok()
		p.ctl("profile", "stop").ok()
		const strip = `cd "$0"; rm -rf keep; find . -mindepth 2 -maxdepth 2 -type f ! -name target -delete
			cp -p "$1" began`
		run(t, exec.Command("sh", "-ec", strip, tries, p.dir+"/began")).ok()
		p.sh(in + c.outside).ok()
		p.checkTryCase(dir, c)
	}
}

// TestTryAgainstModel makes one random change in a try and one outside. In the model a change
// claims some paths with all that is below them, and two conflict if their claims overlap.
// Where they do not, keeping gives what making both changes directly gives.
func TestTryAgainstModel(t *testing.T) {
	p := startDaemon(t).profile("coder")
	random := rand.New(rand.NewPCG(1, 2))
	files := []string{"note", "twin", "app/conf", "app/sub/file", "new/conf", "tree/deep/leaf"}
	dirs := []string{"app", "app/sub", "new", "tree/deep"}
	pick := func(names []string) string { return names[random.IntN(len(names))] }
	change := func(mark string) (script string, claims []string) {
		file, dir := pick(files), pick(dirs)
		switch random.IntN(7) {
		case 0:
			return "echo " + mark + " >>" + file, []string{file}
		case 1:
			return "rm " + file, []string{file}
		case 2:
			return "mv " + file + " " + mark, []string{file}
		case 3:
			return "echo " + mark + " >" + dir + "/added", []string{dir + "/added"}
		case 4:
			return "rm -r " + dir, []string{dir}
		case 5:
			return fmt.Sprintf("mv %[1]s %[2]s; cp -a %[2]s %[1]s; touch %[1]s/%[2]s", dir, mark), []string{dir}
		}
		return "rm " + file + "; ln -s " + mark + " " + file, []string{file}
	}
	for round := range 30 {
		tried, triedClaims := change("tried")
		outside, outsideClaims := change("outside")
		t.Logf("tried: %s; outside: %s", tried, outside)
		conflicts := slices.ContainsFunc(triedClaims, func(a string) bool {
			return slices.ContainsFunc(outsideClaims, func(b string) bool {
				return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/")
			})
		})
		dir := filepath.Join("/workspace", fmt.Sprint(round))
		in := "set -e; cd " + dir + "; "
		p.sh("mkdir " + dir + "; " + in + tryTree).ok()
		p.shIn("--try", in+tried).ok()
		want := p.sh(in + outside + "; " + treeSnapshot).text()
		if conflicts {
			p.ctl("try", "keep").fails().says("has also changed")
			p.ctl("try", "discard").ok()
		} else {
			p.ctl("try", "keep").ok()
			steps := []string{"set -e; cd $(mktemp -d); chmod 755 .", tryTree, tried, outside, treeSnapshot}
			want = p.sh(strings.Join(steps, "; ")).text()
		}
		p.sh(in + treeSnapshot).prints(want)
	}
}
