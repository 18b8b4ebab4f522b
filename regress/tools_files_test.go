package regress

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"hermesd/privsep/proto"
)

func TestFileTools(t *testing.T) {
	p := startDaemon(t).profile("coder")
	holds := func(name, want string) {
		t.Helper()
		if got := readFile(t, p.path("workspace/"+name)); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	const odd = "-n $(touch ran)/'a\nb'\n"
	p.tool("write_file", "path", odd, "content", "one\ntwo\nthree").ok()
	holds(odd, "one\ntwo\nthree")
	p.tool("read_file", "path", odd, "offset", "2", "limit", "1").
		prints("2|two\n[the file has 3 lines; go on with offset 3]")
	p.tool("search_files", "pattern", `t\w+e`).ok().says(":3:three")
	p.sh(`test ! -e ran && stat -c %a ./-n*/*`).prints("644")

	p.sh(`printf '\357\273\277a\r\nb\r\nc\n' >dos; chmod 750 dos; printf 'caf\351\nold\n' >latin; ` +
		`ln -s latin link; printf 'a\0' >bin; mkfifo fifo; truncate -s 9M big`).ok()
	p.tool("read_file", "path", "dos").prints("1|a\n2|b\n3|c")
	p.tool("patch", "path", "dos", "old_string", "a\nb", "new_string", "x\ny\nz").ok()
	holds("dos", "\uFEFFx\r\ny\r\nz\r\nc\n")
	p.tool("patch", "path", "link", "old_string", "old", "new_string", "new").ok()
	p.tool("write_file", "path", "latin", "content", "caf\uFFFD\n").exits(1).says("not UTF-8")
	holds("latin", "caf\xe9\nnew\n")
	p.sh(`test -L link && stat -c %a dos && chmod 400 dos`).prints("750")
	p.tool("write_file", "path", "dos", "content", "").exits(1).says("read-only")
	for name, why := range map[string]string{
		"bin":  "not text",
		"fifo": "not a regular file",
		".":    "not a regular file",
		"big":  "8 MB",
		"none": "does not exist",
	} {
		p.tool("read_file", "path", name).exits(1).says(why)
	}
	p.tool("write_file", "path", "dir/", "content", "").exits(1).says("names no file")
	p.sh("seq 9 >/tmp/digits").ok()
	p.tool("search_files", "pattern", ".", "path", "/tmp/digits", "offset", "3", "limit", "2").
		prints("/tmp/digits:4:4\n/tmp/digits:5:5\n[there are more; go on with offset 5]")
	p.tool("search_files", "pattern", "(").exits(1).says("parenthesis")
	p.tool("search_files", "pattern", "new", "path", "link", "context", "1").
		prints("/workspace/latin:1-caf\uFFFD\n/workspace/latin:2:new")
	p.tool("search_files", "pattern", "**/*i*", "target", "files", "limit", "2").
		prints("/workspace/big\n/workspace/bin\n[there are more; go on with offset 2]")

	p.tool("write_file", "path", "shared", "content", "0 1 2 3 4 5").ok()
	var edits sync.WaitGroup
	for i := range 6 {
		edits.Go(func() {
			p.toolIn(fmt.Sprint("s", i), "patch", "path", "shared", "old_string", fmt.Sprint(i), "new_string", "x")
		})
	}
	edits.Wait()
	holds("shared", "x x x x x x")

	// A file that holds keys is edited, and they survive.
	const key, stored = "sk-proj-Zx81kQp0aa93LmNbVc7Tt2Ww", "plain-words-with-no-prefix"
	const source = "KEY = \"" + key + "\"\nlogin(\"" + stored + "\")\nport = 1\n"
	p.secret("DEMO_TOKEN", stored, "api.example.com")
	p.tool("write_file", "path", "app.py", "content", source).ok()
	numbered := p.tool("read_file", "path", "app.py").ok().neverSays(key, stored).stdout
	shown := strings.NewReplacer("1|", "", "2|", "", "3|", "").Replace(numbered)
	p.tool("search_files", "pattern", ".", "file_glob", "*.py").ok().says("port").neverSays(key, stored)
	p.tool("write_file", "path", "app.py", "content", strings.Replace(shown, "port = 1", "port = 2", 1)).
		exits(1).says("redaction marker")
	p.tool("patch", "path", "app.py", "old_string", "[DEMO_TOKEN]", "new_string", "x").exits(1).says("redaction marker")
	p.tool("patch", "path", "app.py", "old_string", "port = 1", "new_string", "port = 2").ok()
	holds("app.py", strings.Replace(source, "port = 1", "port = 2", 1))

	// A search that finds only a key's body shows none of it, even in a file that is too large to read.
	body := strings.Repeat("Qk9E", 16)
	p.tool("write_file", "path", "keys/a.pem",
		"content", "-----BEGIN PRIVATE"+" KEY-----\n"+body+"\nQk9EWQ==\n-----END PRIVATE KEY-----\n"+body+"\n").ok()
	p.tool("search_files", "pattern", "Qk9E", "path", "keys").
		prints("/workspace/keys/a.pem:2:***\n/workspace/keys/a.pem:3:***\n/workspace/keys/a.pem:5:" + body)
	p.sh("seq 1500000 >>keys/a.pem").ok()
	p.tool("search_files", "pattern", "Qk9E", "path", "keys/a.pem").ok().says(":2:***").neverSays("Qk9E")
}

// A file that is mounted by itself cannot be renamed over.
func TestPatchMountedFile(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	file := d.dir + "/srv/notes"
	writeFile(t, d.managed, "daemon: {mount_roots: ["+d.dir+"/srv]}\n")
	writeFile(t, file, "a long first draft\n")
	check(t, os.Chown(file, 4321, 4321))
	p := d.start().profile("coder", "terminal.mounts", "["+file+":/workspace/notes:rw]")
	p.tool("patch", "path", "notes", "old_string", "long first ", "new_string", "").ok()
	if got := readFile(t, file); got != "a draft\n" {
		t.Errorf("it holds %q", got)
	}
	p.sh("ls -A").prints("notes")
}

func TestFileDenyLists(t *testing.T) {
	p := startDaemon(t).profile("coder")
	p.sh(`mkdir ~/.ssh app; echo hidden | tee app/.env ~/.ssh/id plain; echo shown >app/.env.example
		ln -s app/.env link; ln -s ~/.ssh keys; ln -s ~/.aws/new/credentials dangling; ln -s plain .envrc`).ok()
	for _, name := range []string{
		"app/.env", "link", "keys/id", "keys/../.ssh/id", "~/.ssh/id", ".envrc", "/proc/self/root/workspace/link",
	} {
		p.tool("read_file", "path", name).exits(1).says("deny list").neverSays("hidden")
		p.tool("search_files", "pattern", ".", "path", name).exits(1).says("deny list")
		p.tool("patch", "path", name, "old_string", "hidden", "new_string", "x").exits(1).says("deny list")
	}
	for _, name := range []string{"keys/new/authorized_keys", "dangling", "none/../keys/id", "/etc/sudoers.d/x"} {
		p.tool("write_file", "path", name, "content", "x").exits(1).says("deny list")
	}
	p.sh(`ls -A ~/.ssh; test ! -e ~/.aws`).prints("id")
	p.tool("search_files", "pattern", "hidden|shown").
		prints("/workspace/app/.env.example:1:shown\n/workspace/plain:1:hidden")
	p.tool("search_files", "pattern", "hidden", "path", "~").prints("[nothing was found]")
	p.tool("read_file", "path", "/etc/passwd").ok()
	if e := p.audit("tool")[1]; e.Verdict != proto.Deny || !strings.Contains(e.Reason, "/workspace/app/.env") {
		t.Errorf("the refusal is recorded as %+v", e)
	}

	// A link takes a name's place just after it is resolved: stat is the last thing that resolving runs.
	p.pipe("#!/bin/sh\n/usr/bin/stat \"$@\"; cd /workspace; [ ! -d swap ] || { mv swap gone$$; ln -s ~/.ssh swap; }\n",
		"exec", "--", "install", "-D", "/dev/stdin", proto.HomeDir+"/.local/bin/stat").ok()
	for _, call := range [][]string{
		{"read_file", "path", "swap/id"}, {"search_files", "pattern", ".", "path", "swap"},
	} {
		p.sh(`rm -f swap; mkdir swap; touch swap/id`).ok()
		p.tool(call[0], call[1:]...).exits(1).says("moved meanwhile").neverSays("hidden")
	}
	p.pipe("#!/bin/sh\ncd /workspace; ln -s ~/.ssh late\n", "exec", "--", "install",
		"/dev/stdin", proto.HomeDir+"/.local/bin/mkdir").ok()
	p.tool("write_file", "path", "late/config", "content", "x").exits(1).says("moved meanwhile")
	if _, err := os.Stat(p.path("home/.ssh/config")); err == nil {
		t.Error("a write followed a link that was planted after the check")
	}
}
