package regress

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/regress/platforms"
)

// deploy puts a new directory with a README at dir, where nothing is.
func deploy(t *testing.T, dir, text string, owner int) {
	t.Helper()
	writeFile(t, dir+"/README", text+"\n")
	run(t, exec.Command("chown", "-R", fmt.Sprint(owner, ":", owner), dir)).ok()
}

// awaitGo is work that says what it finds in /mnt once the workspace has a file named go.
const awaitGo = "echo running; until [ -e go ]; do sleep 0.05; done; cat /mnt/README"

func TestCommandsSeeAReplacedSource(t *testing.T) {
	d, srv := startWithMounts(t)
	writeFile(t, srv+"/conf", "first\n")
	p := d.profile("coder", "terminal.mounts", "["+srv+"/repo:/mnt:rw, "+srv+"/conf:/etc/conf]")
	p.awaitSpare()
	check(t, os.RemoveAll(srv+"/repo"))
	deploy(t, srv+"/repo", "second", mountOwner)
	p.shIn("--fresh", "cat /mnt/README").prints("second")

	// What happens inside a source replaces nothing.
	p.sh("touch /mnt/made /tmp/kept").ok()
	run(t, exec.Command("stat", "-c", "%u", srv+"/repo/made")).prints(fmt.Sprint(mountOwner))
	writeFile(t, srv+"/conf", "rewritten\n")
	p.sh("cat /etc/conf /tmp/kept").prints("rewritten")

	writeFile(t, srv+"/conf.new", "renamed\n")
	check(t, os.Rename(srv+"/conf.new", srv+"/conf"))
	p.sh("cat /etc/conf").prints("renamed")
	if got := p.audit("mount"); len(got) != 4 {
		t.Errorf("want a record of each of four sources: %+v", got)
	}
}

func TestWorkGoesOnWhenASourceIsReplaced(t *testing.T) {
	d, srv := startWithMounts(t)
	p := d.profile("coder", "terminal.mounts", "["+srv+"/repo:/mnt:rw]")
	work, output := p.background(awaitGo)
	check(t, os.Rename(srv+"/repo", srv+"/first"))
	deploy(t, srv+"/repo", "second", mountOwner)
	p.ctl("config", "set", "approvals.timeout", "9").ok().neverSays("taken away")

	// A deploy script makes the directory as root, and gives it away afterwards.
	check(t, os.Rename(srv+"/repo", srv+"/second"))
	deploy(t, srv+"/repo", "third", 0)
	p.sh("cat /mnt/README; touch /mnt/made").fails().says("third", "Read-only")
	check(t, os.Chown(srv+"/repo", mountOwner, mountOwner))
	p.sh("touch /mnt/made go").ok()
	finished(t, work, output).prints("from the host")
}

func TestAReplacedSourceCanBeTakenAway(t *testing.T) {
	d, srv := startWithMounts(t)
	p := d.profile("coder", "terminal.mounts", "["+srv+"/repo:/mnt:rw]")
	work, output := p.background(awaitGo)
	check(t, os.Rename(srv+"/repo", srv+"/first"))
	deploy(t, srv+"/repo", "second", mountOwner)
	p.sh("cat /mnt/README").prints("second")
	p.ctl("config", "set", "terminal.mounts", "["+srv+"/repo:/mnt:ro]").ok().says("1 command was ended")
	finished(t, work, output).fails().says("/mnt was taken away")

	work, output = p.background(awaitGo)
	check(t, os.Chown(srv+"/repo", 0, 0))
	p.ctl("reload").ok()
	p.sh("touch go").ok()
	finished(t, work, output).fails().says("/mnt was taken away")
}

func TestAReplacedSourceIsChecked(t *testing.T) {
	d, srv := startWithMounts(t)
	source := srv + "/repo"
	p := d.profile("coder", "terminal.mounts", "["+source+":/mnt:rw]")
	work, output := p.background(awaitGo)
	refused := func(texts ...string) {
		t.Helper()
		p.sh("true").fails().says(source).says(texts...)
		p.shIn("--fresh", "true").fails().says(source).says(texts...)
	}
	check(t, os.Rename(source, srv+"/first"))
	refused("no such file", "put the source back")
	check(t, os.Symlink("first", source))
	refused("symlink")
	check(t, os.Remove(source))
	check(t, unix.Mkfifo(source, 0o666))
	refused("neither a directory nor a regular file")
	check(t, os.Remove(source))

	deploy(t, source, "another's", 0) // by way of root, too
	p.sh("true").ok()
	check(t, os.Chown(source, mountOwner+1, mountOwner+1))
	refused("belongs to 4322:4322", "reload")
	p.ctl("reload").ok()
	p.sh("touch /mnt/made go").ok()
	finished(t, work, output).prints("from the host")
}

func TestAChatSeesAReplacedSource(t *testing.T) {
	d, srv := startWithMounts(t)
	p := d.profile("coder", "terminal.mounts", "["+srv+"/repo:/mnt]").scripted()
	alice := p.ownBot(platforms.Relay(), "RELAY_ALLOWED_USERS=alice").direct("alice")
	alice.asks(terminal("cat /mnt/README")).says("from the host")
	check(t, os.RemoveAll(srv+"/repo"))
	deploy(t, srv+"/repo", "deployed anew", mountOwner)
	alice.asks(terminal("cat /mnt/README")).says("deployed anew")
}

func TestAJobStartsWithAReplacedSource(t *testing.T) {
	const server = `import json, sys
for line in sys.stdin:
    m = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
            "serverInfo": {"name": "reader", "version": "1"}},
        "tools/list": {"tools": [{"name": "read", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": open("/opt/repo/README").read()}]},
    }.get(m["method"])
    if result:
        print(json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": result}), flush=True)
`
	d, srv := startWithMounts(t)
	p := d.profile("p", "mcp_servers.reader",
		`{command: python3, args: [/opt/repo/server.py], mounts: ["`+srv+`/repo:/opt/repo"]}`)
	p.sh("true").ok()
	check(t, os.RemoveAll(srv+"/repo"))
	p.sh("true").ok() // the mount is not theirs
	writeFile(t, srv+"/repo/server.py", server)
	deploy(t, srv+"/repo", "deployed anew", mountOwner)
	p.tool("mcp_reader_read").ok().says("deployed anew")
}

func TestASpareServesAMountBehindALink(t *testing.T) {
	d, srv := startWithMounts(t)
	p := d.profile("coder", "terminal.mounts", "["+srv+"/repo:/var/run/repo]")
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/pid", p.awaitSpare())) // while open, it keeps its number
	check(t, err)
	defer namespace.Close()
	var spare unix.Stat_t
	check(t, unix.Fstat(int(namespace.Fd()), &spare))
	p.shIn("--fresh", "test -e /run/repo/README && stat -L -c %i /proc/self/ns/pid").prints(fmt.Sprint(spare.Ino))
}

func TestACommandCannotMoveAnotherUsersDirectoryIntoAMount(t *testing.T) {
	d, srv := startWithMounts(t)
	onHost(t, srv+"/repo", "mkdir -p ours/data theirs").ok()
	deploy(t, srv+"/repo/theirs/data", "private", mountOwner+1)
	deploy(t, srv+"/repo/uploads", "granted", mountOwner+1)
	check(t, os.Chmod(srv+"/repo/theirs/data", 0o700))
	outer := "[" + srv + "/repo:/repo:rw, " + srv
	p := d.profile("coder", "terminal.mounts", outer+"/repo/ours/data:/data, "+srv+"/repo/uploads:/uploads]")
	p.sh("cat /uploads/README; mv /repo/uploads /repo/moved").fails().says("granted", "cannot move")
	p.ctl("config", "set", "terminal.mounts", outer+"/repo/theirs/data:/data]").fails().says("could have moved it")

	p.sh("cd /repo; mv ours aside && mv theirs ours").ok()
	p.ctl("profile", "stop").ok()
	p.sh("cat /data/README").fails().says("could have moved it", "read-only").neverSays("private")

	// The same holds for the mount of a job.
	p.set("terminal.mounts", "["+srv+"/repo:/repo:rw]")
	p.ctl("config", "set", "mcp_servers.reader", `{command: cat, mounts: ["`+srv+`/repo/ours/data:/data"]}`)
	p.sh("true").fails().says("could have moved it")
}
