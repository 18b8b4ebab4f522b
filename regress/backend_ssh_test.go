package regress

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"hermesd/privsep/proto"
)

// serveAccount runs the real sshd at box.test, with one account and few sessions to a connection.
func serveAccount(d *daemon) (home string) {
	const uid = 47001
	home = d.dir + "/account"
	writeFile(d.t, home+"/.bashrc", "echo a noisy login; echo and its warning >&2\n")
	check(d.t, os.Chown(home, uid, uid))
	writeFile(d.t, d.dir+"/passwd",
		fmt.Sprintf("worker:*:%d:%[1]d::%s:/bin/bash\nsshd:*:65534:65534::/:/bin/false\n", uid, home))
	writeFile(d.t, d.dir+"/sshd_config",
		fmt.Sprintf("HostKey %s/host\nHostKey %[1]s/second\nAuthorizedKeysFile %[1]s/id.pub\n"+
			"StrictModes no\nMaxSessions 3\nSetEnv TMPDIR=%s\n", d.dir, home))
	egressShell(d, `for key in host id stranger; do ssh-keygen -q -t ed25519 -N '' -f $key; done; `+
		`ssh-keygen -q -t ecdsa -N '' -f second; chmod a+r id.pub`).ok()
	egressServe(d.internet(), "box.test", 2222, func(conn *net.TCPConn) {
		socket, _ := conn.File()
		defer socket.Close()
		cmd := exec.Command("unshare", "-m", "sh", "-ec",
			`mount -t tmpfs run /run; mkdir /run/sshd; mount --bind "$0/passwd" /etc/passwd; `+
				`exec /usr/sbin/sshd -i -f "$0/sshd_config"`, d.dir)
		cmd.Stdin, cmd.Stdout = socket, socket
		_ = cmd.Run()
	})
	return home
}

func TestBackendSSH(t *testing.T) {
	d := startDaemon(t)
	home, file := serveAccount(d), func(name string) string { return readFile(t, d.dir+"/"+name) }
	p := d.profile("p", "terminal.backend", "ssh")
	p.pipe("\ufeffTERMINAL_SSH_HOST=Box.Test \r\nTERMINAL_SSH_PORT=2222\r\nexport TERMINAL_SSH_USER=worker\r\n"+
		"TERMINAL_SSH_KEY=~/.ssh/id\r\n", "secret", "load", "-").ok()
	p.sh("true").exits(proto.StatusFailed).says("secret set TERMINAL_SSH_KEY")
	p.pipe(file("stranger"), "secret", "set", "TERMINAL_SSH_KEY").ok().neverSays("--host")

	offered := strings.Join(strings.Fields(file("host.pub"))[:2], " ")
	p.sh("touch ran").exits(proto.StatusFailed).
		says("none is pinned", "SHA256:", "terminal.ssh_host_keys '"+offered+"'")
	p.set("terminal.ssh_host_keys", file("stranger.pub")).sh("touch ran").exits(proto.StatusFailed).
		says("not the one that is pinned", offered, "hermesctl -p p config set terminal.ssh_host_keys")
	p.set("terminal.ssh_host_keys", egressShell(d, "ssh-keygen -lf host.pub").text())
	p.sh("touch ran").exits(proto.StatusFailed).says("cannot log in to box.test:2222 as worker")
	p.secret("TERMINAL_SSH_KEY", file("id"))
	p.set("terminal.ssh_host_keys", "box.test,other.test "+file("second.pub"))
	p.sh("pwd; ls ran").says(home, "No such file")

	keepsBackendContract(p, "ssh", strings.Split(file("id"), "\n")[3])
	p.sh("env").ok().neverSays("PROXY", "proxy", "SSL_CERT", "TERMINAL_SSH")
	p.set("terminal.tasks.t.image", "debian:12").ctl("exec", "--task", "t", "true").
		exits(proto.StatusFailed).says("has no images")

	// A subagent starts here, and its tools in a directory that only the host has.
	writeFile(t, p.path("home/scripted.py"), scriptedAgent)
	p.set("agent.command", "[/usr/bin/python3, -S, /home/agent/scripted.py]")
	p.toolIn("parent", "project_create", "name", "far").ok()
	p.toolIn("parent", "project_switch", "name", "far").ok()
	p.toolIn("parent", "delegate_task", "goal", toolStep("terminal", "command", "pwd")).ok().
		says(home+"/", "/far").neverSays("noisy")

	// The job is within this limit.
	p.set("terminal.container_memory", "48")
	flood := p.command("exec", "--", "head", "-c", "64M", "/dev/zero")
	check(t, flood.Run())

	// Whatever ends the sandbox ends its processes.
	for _, end := range []func(){func() { killBackendJobs(p) }, func() { p.ctl("profile", "stop", "p").ok() }} {
		pid, _ := strconv.Atoi(p.sh(`setsid sleep 600 >/dev/null 2>&1 & echo $!`).text())
		if !alive(pid) {
			t.Fatal("a process that was left behind has ended")
		}
		end()
		eventually(t, "the process has ended", func() bool { return !alive(pid) })
	}

	p.ctl("secret", "delete", "TERMINAL_SSH_KEY").ok()
	writeFile(t, p.path("files/id"), file("id"))
	p.set("terminal.ssh_key", "files/id", "terminal.cwd", "~/my work").sh("pwd").prints(home + "/my work")
	p.ctl("config", "set", "terminal.credential_files", "[files/id]").fails().says("no sandbox may see")
	p.set("terminal.container_persistent", "false").sh("touch once; ls").prints("once")
	p.sh("ls").prints("")
	p.toolIn("one", "write_file", "path", "kept", "content", "for the session").ok()
	p.toolIn("one", "read_file", "path", "kept").ok().says("for the session")
	p.toolIn("two", "read_file", "path", "kept").fails()
	p.ctl("tools", "close", "one").ok()
	p.ctl("tools", "close", "two").ok()
	eventually(t, "the temporary directories are removed", func() bool {
		left, _ := filepath.Glob(home + "/tmp.*")
		return left == nil
	})
}
