package regress

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// A workstation is an administrator's own machine, which has no daemon. It reaches one through the real OpenSSH.
type workstation struct {
	*daemon
	home string
}

// newWorkstation gives it the aliases "server", and "coder" for that profile. The server's login shell is shell.
func newWorkstation(d *daemon, shell string) workstation {
	t := d.t
	w := workstation{d, d.dir + "/workstation"}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	egressShell(d, `mkdir spool; for key in host id; do ssh-keygen -q -t ed25519 -N '' -f $key; done`)
	writeFile(t, d.dir+"/passwd", "root:*:0:0::"+d.dir+":"+shell+"\nsshd:*:65534:65534::/:/bin/false\n")
	// The server has a /run of its own, so its hermesctl finds the daemon only through the alias's -s.
	writeFile(t, d.dir+"/sshd_config", fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %[1]s/id.pub\n"+
		"StrictModes no\nSetEnv PATH=%s/bin:/usr/bin TMPDIR=%[1]s/spool\n", d.dir, d.prefix))
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go serveSSH(conn, d.dir)
		}
	}()
	writeFile(t, w.home+"/ssh_config", fmt.Sprintf("HostName 127.0.0.1\nPort %d\nIdentityFile %s/id\n"+
		"UserKnownHostsFile %s/known\nStrictHostKeyChecking accept-new\nKexAlgorithms curve25519-sha256\n",
		listener.Addr().(*net.TCPAddr).Port, d.dir, w.home))
	w.program("ssh", `exec /usr/bin/ssh -F "$HOME/ssh_config" "$@"`)
	w.sh(`"$0" -s "$1" profile alias --ssh server --admin; "$0" -s "$1" profile alias --ssh root@server coder`,
		d.prefix+"/bin/hermesctl", d.rundir).ok()
	return w
}

func serveSSH(conn *net.TCPConn, dir string) {
	defer func() { _ = conn.Close() }()
	socket, _ := conn.File()
	defer socket.Close()
	cmd := exec.Command("unshare", "-m", "sh", "-ec", `mount -t tmpfs run /run; mkdir /run/sshd; `+
		`mount --bind "$0/passwd" /etc/passwd; exec /usr/sbin/sshd -i -f "$0/sshd_config"`, dir)
	cmd.Stdin, cmd.Stdout = socket, socket
	_ = cmd.Run()
}

func (w workstation) program(name, script string) {
	writeFile(w.t, w.home+"/bin/"+name, "#!/bin/sh\n"+script+"\n")
	check(w.t, os.Chmod(w.home+"/bin/"+name, 0o755))
}

func (w workstation) script(text string, args ...string) *exec.Cmd {
	cmd := w.command() // for its deadline
	cmd.Path = "/bin/sh"
	cmd.Args = append([]string{"sh", "-ec", text}, args...)
	cmd.Dir = w.home
	cmd.Env = []string{"HOME=" + w.home, "PATH=" + w.home + "/.local/bin:" + w.home + "/bin:/usr/bin", "TERM=xterm"}
	return cmd
}

func (w workstation) sh(text string, args ...string) result {
	w.t.Helper()
	return run(w.t, w.script(text, args...))
}

func TestAliasThroughSSH(t *testing.T) {
	words := []string{"a  b", "", "it's", `"$HOME"`, "`id`;*", `\`, `\'\\`, "two\nlines\n\n", "ünï", "-t", "~", "%s"}
	for _, shell := range []string{"/bin/sh", "/usr/bin/zsh", "/usr/bin/fish"} {
		t.Run(shell, func(t *testing.T) {
			d := startDaemon(t)
			d.profile("coder")
			newWorkstation(d, shell).sh(`coder exec -- printf '[%s]' "$@"`, append([]string{"sh"}, words...)...).
				prints("[" + strings.Join(words, "][") + "]")
		})
	}
}

func TestAliasPassesStreams(t *testing.T) {
	d := startDaemon(t)
	d.profile("coder")
	w := newWorkstation(d, "/bin/sh")
	w.sh(`echo in | coder exec -- sh -c 'cat; echo apart >&2; exit 42' 2>errors`).
		exits(42).says("in").neverSays("apart")
	w.sh(`cat errors`).prints("apart")

	screen, _ := onPty(t, w.script(`coder shell || echo "status $?"; printf 'a\nb' | coder cp - :lines
		coder cp :lines - >lines; echo "$(wc -c <lines) bytes"`))
	screen.press("", "agent@sandbox")
	screen.press("tty; exit 7\n", "/dev/pts/", "status 7", "3 bytes")
}

func TestAliasThroughKubectl(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	w := workstation{d, d.dir + "/workstation"}
	w.program("kubectl", `printf '[%s]' "$@"`)
	w.program("hermesctl", "exec "+d.prefix+`/bin/hermesctl "$@"`)
	w.sh(`hermesctl profile alias --kubectl team-0 --context "my cluster" --namespace agents coder >/dev/null
		coder exec "a b"`).
		prints("[exec][-q][-i][team-0][--context][my cluster][--namespace][agents][--]" +
			"[hermesctl][-p][coder][exec][a b]")
	w.sh(`hermesctl profile alias --admin --kubectl pod/team-0
		hermesctl profile alias --print --admin --kubectl pod/team-0 | cmp - .local/bin/team-0`).ok()
	screen, _ := onPty(t, w.script(`team-0 top; team-0 status | cat`))
	screen.press("", "[-i][-t][pod/team-0][--][hermesctl][top]", "[-i][pod/team-0][--][hermesctl][status]")
	w.sh(`hermesctl profile alias --remove team-0; ls .local/bin`).prints("coder")

	for options, refusal := range map[string]string{
		"--ssh=-v coder":              "takes a name",
		"--ssh 'host -p 22' coder":    "~/.ssh/config",
		"--ssh a --kubectl b coder":   "either",
		"--namespace agents coder":    "--kubectl",
		"--sudo coder":                "--ssh",
		"--admin --ssh a coder":       "--name",
		"--admin --ssh me@a.example":  "--name",
		"--ssh a --name kubectl test": "confused",
	} {
		w.sh("hermesctl profile alias " + options).fails().says(refusal)
	}
}

// TestJobsThroughAPipe does each job that names a file, with the file on the workstation.
func TestJobsThroughAPipe(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	w := newWorkstation(d, "/bin/sh")

	w.sh(`head -c 3000000 /dev/urandom >data; coder cp - :data <data; server cp coder:data - | cmp - data`).ok()
	w.sh(`coder cp - :empty </dev/null; coder cp :empty - | wc -c`).prints("0")
	w.sh(`coder cp - : <data`).fails().says("must name the file")
	w.sh(`coder cp :. -`).fails().says("is a directory", "tar -c")
	w.sh(`coder cp :absent -`).fails().says("absent")
	w.sh(`echo TOKEN=value-from-afar | coder secret load -; coder secret list`).ok().says("TOKEN")
	w.sh(`server profile export coder | server profile restore --trust - moved
		server cp moved:data - | cmp - data; server -p moved audit verify`).ok()

	writeFile(t, w.home+"/notes/SKILL.md", "---\nname: notes\ndescription: Takes notes\n---\nWrite them down.\n")
	w.sh(`tar -c notes | coder skills scan -; tar -c notes | coder skills install -; coder skills list`).
		ok().says("notes")
	w.sh(`mkdir -p root/bin; cp /bin/busybox root/bin; tar -C root -c . | server image import tiny -`).ok()

	const scanner = "#!/bin/sh\n"
	writeFile(t, w.home+"/scanner", scanner)
	w.sh(`server tirith install - <scanner`).fails().says("--sha256")
	w.sh(fmt.Sprintf(`server tirith install --sha256 %x - <scanner`, sha256.Sum256([]byte(scanner)))).ok()
	w.sh(`coder audit deps --offline - <data`).exits(2).says("not a valid zip")

	w.sh(`server backup - >backup.tar; mkdir backup; tar -C backup -xf backup.tar`).ok()
	profile{restoredFrom(t, w.home+"/backup"), p.name}.sh("wc -c <data").prints("3000000")
	w.sh(`server backup - | head -c 1 >/dev/null`).ok()
	eventually(t, "the server keeps nothing of the streams", func() bool {
		left, err := os.ReadDir(d.dir + "/spool")
		return err == nil && len(left) == 0
	})
}

func TestImportFromStandardInput(t *testing.T) {
	d := startDaemon(t)
	w := workstation{d, d.dir + "/user"}
	w.program("hermesctl", "exec "+d.prefix+"/bin/hermesctl -s "+d.rundir+` "$@"`)
	home := moveinHome(d, map[string]string{"config.yaml": "{}\n", "memories/MEMORY.md": "remembered\n"})
	for name, tar := range map[string]string{
		"dot": "tar -C .hermes -c .", "named": "tar -cz .hermes", "bare": "tar -C .hermes -c config.yaml memories",
		"deep": "tar -cz " + home,
	} {
		w.sh(tar + " | hermesctl import --as " + name + " -").ok()
		w.sh(`cat "$0"`, profile{d, name}.path("memories/MEMORY.md")).prints("remembered")
	}
	w.sh(`hermesctl import --as none - </dev/null`).fails().says("not a whole tar archive")
	w.sh(`tar -c .hermes | head -c 512 | hermesctl import --as cut -`).fails().says("not a whole tar archive")

	// The files become root's on the way, so their owner cannot tell what a link may lead to.
	writeFile(t, d.dir+"/private", "OF_THE_SERVER=not-for-this-profile\n")
	check(t, os.Symlink(d.dir+"/private", home+"/.env"))
	w.sh(`tar -c .hermes | hermesctl import --as linked -`).fails().says("link out of the archive")
	profile{d, "linked"}.ctl("secret", "list").neverSays("OF_THE_SERVER")
}
