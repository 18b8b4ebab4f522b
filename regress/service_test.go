package regress

import (
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto/toparent"
)

// These tests play systemd's part, to see each message. ./hosts has the real one.

func TestServiceNotifies(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	manager, err := net.ListenPacket("unixgram", d.dir+"/notify")
	check(t, err)
	defer func() { _ = manager.Close() }()
	check(t, manager.SetDeadline(time.Now().Add(patience)))
	hear := func(want string) {
		t.Helper()
		for state := make([]byte, 4096); ; {
			n, _, err := manager.ReadFrom(state)
			check(t, err)
			if strings.HasPrefix(string(state[:n]), want) {
				return
			} else if !strings.HasPrefix(string(state[:n]), "WATCHDOG=1\n") {
				t.Fatalf("heard %q, want %q", state[:n], want)
			}
		}
	}
	d.env = []string{"NOTIFY_SOCKET=" + d.dir + "/notify", "WATCHDOG_USEC=900000"}
	d.start()
	hear("READY=1")
	hear("WATCHDOG=1\nSTATUS=profiles: 0 running, 1 stopped, 0 failed")
	d.ctl("exec", "env").ok().neverSays("NOTIFY_SOCKET")
	hear("WATCHDOG=1\nSTATUS=profiles: 1 running, 0 stopped, 0 failed")
	check(t, d.cmd.Process.Signal(unix.SIGHUP))
	hear("RELOADING=1\nMONOTONIC_USEC=")
	hear("READY=1")
	check(t, d.cmd.Process.Signal(unix.SIGTERM))
	hear("STOPPING=1")
}

func TestServiceRefusesAnotherSocket(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	other, err := privsep.Listen(d.dir + "/other.sock")
	check(t, err)
	defer other.Close()
	cmd := d.hermesd("-d")
	cmd.Args[2] = "export LISTEN_PID=$$ LISTEN_FDS=1; " + cmd.Args[2]
	cmd.ExtraFiles = []*os.File{other}
	run(t, cmd).exits(1).says("ListenStream=" + d.rundir + "/hermesd.sock")
}

func TestServiceDetaches(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "daemon: {idle_timeout: soon}")
	detach := func() result {
		// The daemon must not find this machine's syslog.
		cmd := d.hermesd()
		cmd.SysProcAttr.Unshareflags = unix.CLONE_NEWNS
		cmd.Args[2] = `[ ! -e /dev/log ] || mount --bind /dev/null /dev/log; ` + cmd.Args[2]
		return run(t, cmd)
	}
	detach().exits(1).says("managed.yaml:1")
	writeFile(t, d.managed, "")
	detach().ok()
	pid, err := strconv.Atoi(strings.TrimSpace(readFile(t, d.rundir+"/hermesd.pid")))
	check(t, err)
	defer func() {
		check(t, unix.Kill(pid, unix.SIGTERM))
		eventually(t, "hermesd has ended", func() bool { return !alive(pid) })
		if _, err := os.Stat(d.rundir + "/hermesd.pid"); err == nil {
			t.Error("the pid file is left")
		}
	}()
	if running := decode[toparent.Daemon](d.ctl("-j", "status")).PID; running != pid {
		t.Errorf("the pid file says %d, and the daemon %d", pid, running)
	}
	d.ctl("exec", "echo", "hello").prints("hello")
}

// TestCompletion asks each shell, through the installed script, what it would offer.
func TestCompletion(t *testing.T) {
	d := startDaemon(t)
	d.profile("coder")
	for shell, script := range map[string]string{
		"bash": `. "$SHARE/bash-completion/completions/hermesctl"
			read -ra COMP_WORDS <<<"$LINE"; [[ $LINE != *' ' ]] || COMP_WORDS+=('')
			COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _hermesctl hermesctl; printf '%s\n' "${COMPREPLY[@]}"`,
		"zsh": `compadd() { print -rl -- ${(P)2} }; words=("${(@s: :)LINE}"); CURRENT=$#words
			fpath=($SHARE/zsh/site-functions); autoload _hermesctl; _hermesctl`,
		"fish": `source $SHARE/fish/vendor_completions.d/hermesctl.fish; complete -C $LINE`,
	} {
		for line, want := range map[string]string{
			"hermesctl aud":                     "audit",
			"hermesctl -j audit ":               "deps rotate show tail verify",
			"hermesctl -p coder audit show --s": "--session --since --suggest",
			"hermesctl help aud":                "audit",
			"hermesctl help try d":              "diff discard",
			"hermesctl -p ":                     "coder default",
			"hermesctl profile stop c":          "coder",
			"hermesctl exec ls --":              "",
			"hermesctl audit show --since aud":  "",
		} {
			cmd := exec.Command(shell, "-c", script)
			cmd.Dir = d.rundir
			cmd.Env = []string{
				"PATH=" + d.prefix + "/bin:/usr/bin", "HOME=" + d.dir, "HERMES_RUNDIR=" + d.rundir,
				"SHARE=" + d.prefix + "/share", "LINE=" + line,
			}
			r := run(t, cmd)
			if got := strings.Join(strings.Fields(r.stdout), " "); got != want || r.stderr != "" {
				t.Errorf("%s completes %q with %q, want %q\n%s", shell, line, got, want, r.stderr)
			}
		}
	}
}
