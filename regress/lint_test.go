package regress

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestCheckNeedsNoRoot(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "daemon: {admin_group: not-here}\nterminal: {container_pids: 100}\n")
	file := d.dir + "/team.yaml"
	lint := func(args ...string) *exec.Cmd {
		cmd := exec.Command(d.prefix+"/sbin/hermesd", append([]string{"-n", "-f", d.managed, "-r", d.root}, args...)...)
		return as(cmd, 4242)
	}
	run(t, lint()).fails().says("cannot read the state directory")
	writeFile(t, d.root+"/config.yaml", "egress: {ca_file: /etc/not-here.pem}\n")
	writeFile(t, d.root+"/profiles/old/config.yaml", "terminal: {image: absent}\n")
	writeFile(t, d.root+"/profiles/old/.env", "A=b\n")
	check(t, os.Chmod(d.root+"/profiles/old/.env", 0o600))
	const sound = `profiles:
  ann:
    access: {group: devs-elsewhere}
    terminal:
      mounts: {add: [/srv/not-here:/src]}
`
	writeFile(t, file, sound)
	run(t, lint("-a", file)).prints("configuration OK").says("not checked: groups: devs-elsewhere, not-here",
		"mounts: /srv/not-here", "/etc/not-here.pem", "images: absent", "cannot read: .env")

	piped := lint("-a", "-")
	piped.Stdin = strings.NewReader(strings.Replace(sound, "/srv/", "/home/", 1) + "      container_pids: 7\n")
	run(t, piped).exits(1).says("-:5: terminal.mounts", "-:6: terminal.container_pids is managed")
	writeFile(t, d.root+"/config.yaml", "terminal: {mounts: [/srv/shared:/src]}\n")
	run(t, lint("-a", file)).exits(1).says("team.yaml:5: terminal.mounts: /src is the target of two mounts")
	writeFile(t, d.root+"/config.yaml", "")
	writeFile(t, d.root+"/profiles/old/config.yaml", "\nterminal: {timeout: soon}\n")
	run(t, lint()).exits(1).says("profiles/old/config.yaml:2: terminal.timeout")
	check(t, os.RemoveAll(d.root+"/profiles"))

	// Root gives its privileges up with -u, and without it checks against this host.
	run(t, d.hermesd("-nu", "-a", file)).prints("configuration OK")
	check(t, os.Chmod(d.managed, 0o600))
	run(t, d.hermesd("-nu")).fails().says("managed.yaml: permission denied")
	server := newDaemon(t, "")
	run(t, server.hermesd("-n", "-a", file)).fails().says("team.yaml:3: access.group", "team.yaml:5: terminal.mounts")
	writeFile(t, file, teamFile+"  default: {template: dev}\n")
	run(t, server.hermesd("-n", "-a", file)).prints("configuration OK")
	run(t, server.hermesd("-a", file)).exits(2).says("usage")
}
