package regress

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// writesIn reports whether a process has a file open in a directory, and has written to it.
// A directory is known by its last name, which is the same inside a sandbox.
func writesIn(dir string) bool {
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, link := range links {
		target, _ := os.Readlink(link)
		if filepath.Base(filepath.Dir(target)) != filepath.Base(dir) {
			continue
		}
		if info, err := os.Stat(link); err == nil && info.Size() > 0 {
			return true
		}
	}
	return false
}

func holdsOnlyOldFile(t *testing.T, dir string) {
	t.Helper()
	eventually(t, "the writer has ended", func() bool { return !writesIn(dir) })
	run(t, exec.Command("sh", "-c", `ls -A "$0"; head -c 100 "$0/file"`, dir)).prints("file\nold")
}

func TestCopyInterrupted(t *testing.T) {
	p := startDaemon(t).profile("coder")
	name := fmt.Sprint("target", filepath.Base(p.dir))
	onHost, inside := p.dir+"/"+name, p.path("workspace/"+name)
	p.sh("truncate -s 20G huge; mkdir " + name + "; echo old >" + name + "/file").ok()
	run(t, exec.Command("truncate", "-s", "20G", p.dir+"/huge")).ok()
	writeFile(t, onHost+"/file", "old\n")
	for dir, args := range map[string][]string{
		onHost: {"cp", ":huge", onHost + "/file"},
		inside: {"cp", p.dir + "/huge", ":" + name + "/file"},
	} {
		for _, sig := range []unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGKILL, 0} {
			cmd := p.command(args...)
			check(t, cmd.Start())
			eventually(t, "the copy has begun", func() bool { return writesIn(dir) })
			if sig != 0 {
				check(t, cmd.Process.Signal(sig))
			} else {
				suspend(t, cmd.Process.Pid)
				p.ctl("profile", "stop").ok()
				check(t, cmd.Process.Signal(unix.SIGCONT))
			}
			if cmd.Wait() == nil {
				t.Errorf("%v succeeded in spite of signal %d", args, sig)
			}
			holdsOnlyOldFile(t, dir)
		}
	}
}

func TestCopyToFullDisk(t *testing.T) {
	p := startDaemon(t).profile("coder")
	small := p.dir + "/small" + filepath.Base(p.dir)
	check(t, os.Mkdir(small, 0o755))
	check(t, unix.Mount("tmpfs", small, "tmpfs", 0, "size=1m"))
	t.Cleanup(func() { _ = unix.Unmount(small, unix.MNT_DETACH) })
	writeFile(t, small+"/file", "old\n")
	p.sh("truncate -s 100M big; mkdir /run/small; echo old >/run/small/file").ok()
	p.ctl("cp", ":big", small+"/file").fails().says("no space")
	holdsOnlyOldFile(t, small)
	p.ctl("cp", p.path("workspace/big"), ":/run/small/file").fails().says("no space")
	p.sh("ls -A /run/small; cat /run/small/file").prints("file\nold")
}

func TestExportInterrupted(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh("head -c 64M /dev/urandom >noise").ok()
	dir := p.dir + "/archives" + filepath.Base(p.dir)
	writeFile(t, dir+"/file", "old\n")
	cmd := p.command("profile", "export", "-o", dir+"/backup.tgz")
	check(t, cmd.Start())
	eventually(t, "the export has begun", func() bool {
		// Between looks it stands still, so that it cannot finish unseen.
		suspend(t, cmd.Process.Pid)
		if writesIn(dir) {
			return true
		}
		check(t, cmd.Process.Signal(unix.SIGCONT))
		return false
	})
	check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	holdsOnlyOldFile(t, dir)
}

// TestFileToolsWriteNoTemporaryFile watches the directory, since a write is too quick to be cut short.
func TestFileToolsWriteNoTemporaryFile(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh("mkdir dir").ok()
	watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	check(t, err)
	defer unix.Close(watch)
	_, err = unix.InotifyAddWatch(watch, p.path("workspace/dir"), unix.IN_MODIFY|unix.IN_EXCL_UNLINK)
	check(t, err)
	p.tool("write_file", "path", "dir/file", "content", "one").ok()
	p.tool("patch", "path", "dir/file", "old_string", "one", "new_string", "two").ok()
	events := make([]byte, 4096)
	_, _ = unix.Read(watch, events)
	if strings.Contains(string(events), ".hermesd") {
		t.Errorf("a file was written under a temporary name: %q", strings.Trim(string(events), "\x00"))
	}
	p.sh("ls -A dir; cat dir/file").prints("file\ntwo")
}

func TestCopyReplacesOnlyWhatItShould(t *testing.T) {
	p := startDaemon(t).profile("coder")
	writeFile(t, p.dir+"/tree/notes", "the only copy")
	p.sh("echo old >locked; chmod 444 locked; mkdir tree; ln -s elsewhere tree/notes").ok()
	p.ctl("cp", p.dir+"/tree/notes", ":locked").fails().says("read-only")
	p.ctl("cp", ":tree", p.dir).fails().says("tree/notes is a file")
	p.ctl("cp", ":locked", p.dir+"/locked").ok()
	p.ctl("cp", p.dir+"/locked", ":locked").ok() // read-only on both sides, as git's objects are
	p.sh("cat locked").prints("old")
	if readFile(t, p.dir+"/tree/notes") != "the only copy" {
		t.Error("a symlink has replaced a file")
	}

	// With an ACL, the group's bits are a mask. Without it they would open the file to its group.
	const attribute = "system.posix_acl_access"
	const acl = "\x02\x00\x00\x00" +
		"\x01\x00\x06\x00\xff\xff\xff\xff" + // user::rw-
		"\x02\x00\x06\x00\x92\x10\x00\x00" + // user:4242:rw-
		"\x04\x00\x00\x00\xff\xff\xff\xff" + // group::---
		"\x10\x00\x06\x00\xff\xff\xff\xff" + // mask::rw-
		"\x20\x00\x00\x00\xff\xff\xff\xff" // other::---
	check(t, unix.Setxattr(p.dir+"/tree/notes", attribute, []byte(acl), 0))
	p.ctl("cp", ":locked", p.dir+"/tree/notes").ok()
	got := make([]byte, len(acl))
	if _, err := unix.Getxattr(p.dir+"/tree/notes", attribute, got); err != nil || string(got) != acl {
		t.Errorf("the file that was replaced has the ACL %q: %v", got, err)
	}
}

func TestCopyGoesOnPastWhatFails(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh("mkdir -p u/d u/e; for f in a b c e/f; do echo $f >u/$f; done; chmod 0 u/b u/d; chmod 555 u/e").ok()
	p.ctl("cp", ":u", p.dir+"/out").exits(1).says("u/b: permission denied\n", "u/d: permission denied\n")
	onHost := func(script string) result { return run(t, exec.Command("sh", "-ec", "cd $0; "+script, p.dir)) }
	onHost("cat out/a out/c out/e/f; stat -c %A out/e | cut -c 1-4").prints("a\nc\ne/f\ndrwx")

	// At either end, the rest follows a destination that is refused, and nothing goes through a symlink.
	onHost("mkdir -p to/u/a to/u/aside; ln -s aside to/u/e").ok()
	p.sh("chmod 700 u/b u/d; echo z >u/z; mkdir -p to/out/a").ok()
	p.ctl("cp", ":u", p.dir+"/to").exits(1).says("u/a is a directory", "\nhermesctl: coder: "+p.dir+"/to/u/e is not a")
	onHost("cat to/u/c to/u/z; ls to/u/aside").prints("c\nz")
	p.ctl("cp", p.dir+"/out", ":to").exits(1).says("out/a is a directory")
	p.sh("cat to/out/c").prints("c")

	// Root reads every file, so a tenant sends the tree.
	p.set("access.group", "4242")
	onHost("touch out/b; chmod -R a+rX out; chmod 0 out/b").ok()
	run(t, as(p.command("cp", p.dir+"/out", ":in"), 4242)).exits(1).says("out/b: permission denied")
	p.sh("ls in; cat in/e/f").prints("a\nc\ne\ne/f")
}
