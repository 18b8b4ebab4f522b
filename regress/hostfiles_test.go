package regress

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// startWithOwnEtc starts a daemon whose /etc is the returned directory, which has no hosts,
// resolv.conf or CA bundle.
func startWithOwnEtc(t *testing.T) (*daemon, string) {
	t.Parallel()
	d := newDaemon(t, "")
	etc := d.dir + "/etc"
	check(t, os.MkdirAll(etc+"/ssl/certs", 0o755))
	run(t, exec.Command("cp", "-a", "/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group", etc)).ok()
	writeFile(t, etc+"/timezone", "Etc/UTC\n")
	check(t, os.Symlink("/usr/share/zoneinfo/Etc/UTC", etc+"/localtime"))
	// Not in a thread of the test's: at its end, every daemon that it had ever forked would get Pdeathsig.
	d.wrapper = []string{"unshare", "-m", "sh", "-ec", `mount --bind "$0" /etc; exec "$@"`, etc}
	return d.start(), etc
}

func replaceFile(t *testing.T, name, text string) {
	t.Helper()
	writeFile(t, name+".next", text)
	check(t, os.Rename(name+".next", name))
}

func repoint(t *testing.T, link, target string) {
	t.Helper()
	check(t, os.Symlink(target, link+".next"))
	check(t, os.Rename(link+".next", link))
}

// comesToSay runs a script until its output has a text.
func (p profile) comesToSay(script, text string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%s says %q", script, text), func() bool {
		r := p.sh(script)
		return strings.Contains(r.stdout+r.stderr, text)
	})
}

// nameServer serves a new internet's names on port 53, and returns the line for resolv.conf.
func nameServer(t *testing.T) (*internet, string) {
	n, addr := newInternet(t, t.TempDir()+"/ca.pem"), newAddress(publicRange)
	inFarNet(t, func() {
		conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, 53)))
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		go n.serveDNS(conn)
	})
	return n, fmt.Sprintln("nameserver", addr)
}

func TestHostResolverFilesAreFollowed(t *testing.T) {
	d, etc := startWithOwnEtc(t)
	first, firstLine := nameServer(t)
	second, secondLine := nameServer(t)
	first.site("first.test", nil)
	second.site("second.test", nil)
	listed := first.siteAt(newAddress(publicRange), "listed.test", nil)
	writeFile(t, d.dir+"/first.conf", firstLine)
	writeFile(t, d.dir+"/second.conf", secondLine)
	repoint(t, etc+"/resolv.conf", d.dir+"/first.conf")
	p := d.profile("coder", "egress.allow", "[first.test, second.test, listed.test]")
	p.sh("touch /tmp/same; curl -sS http://first.test/").prints("hello from first.test")

	repoint(t, etc+"/resolv.conf", d.dir+"/second.conf")
	writeFile(t, etc+"/hosts", fmt.Sprintln(listed.addr, "listed.test"))
	p.comesToSay("curl -sS http://second.test/", "hello from second.test")
	p.comesToSay("curl -sS http://listed.test/", "hello from listed.test")

	writeFile(t, d.dir+"/second.conf", firstLine)
	replaceFile(t, etc+"/hosts", "127.0.0.1 localhost\n")
	p.comesToSay("curl -sS http://first.test/", "hello from first.test")
	p.comesToSay("curl -sS http://listed.test/", "cannot be resolved")
	p.sh("test -e /tmp/same").ok()

	egressd := fmt.Sprintf("/proc/%d/root/etc", p.processes(p.name)["egressd"].PID)
	run(t, exec.Command("sh", "-c", `cd "$0"; find . ! -type d | sort`, egressd)).prints("./hosts\n./resolv.conf")
}

func TestHostAuthoritiesAreFollowed(t *testing.T) {
	d, etc := startWithOwnEtc(t)
	n, line := nameServer(t)
	writeFile(t, etc+"/resolv.conf", line)
	n.site("read.test", nil)
	n.site("tunnel.test", nil)
	trusted, other := readFile(t, n.caFile), readFile(t, newInternet(t, d.dir+"/other.pem").caFile)
	p := d.profile("coder", "egress.allow", "[read.test, tunnel.test]", "egress.tunnel", "[tunnel.test]")
	trusts := func(want bool) {
		t.Helper()
		for _, host := range []string{"read.test", "tunnel.test"} {
			answer := "hello from"
			if !want {
				answer = "certificate"
			}
			p.comesToSay("curl -sS https://"+host+"/", answer)
		}
	}
	p.sh("touch /tmp/same").ok()
	trusts(false)

	bundle := etc + "/ssl/certs/ca-certificates.crt"
	writeFile(t, bundle, trusted)
	trusts(true)
	replaceFile(t, bundle, other)
	trusts(false)
	writeFile(t, bundle, other+trusted)
	trusts(true)
	check(t, os.Remove(bundle))
	trusts(false)

	p.set("egress.ca_file", d.dir+"/other.pem")
	writeFile(t, p.path("config.yaml"), "a typo: [") // which must not keep an authority in force
	replaceFile(t, d.dir+"/other.pem", trusted)
	trusts(true)
	check(t, os.Remove(d.dir+"/other.pem"))
	trusts(false)
	p.sh("test -e /tmp/same").ok()
}

// A large bundle takes longer to write than the first sandbox takes to build.
func TestFirstCommandHasTheWholeRoot(t *testing.T) {
	d, etc := startWithOwnEtc(t)
	own := t.TempDir()
	writeFile(t, own+"/bazelrc", "from the host")
	d.stop()
	writeFile(t, d.managed, "daemon: {mount_roots: ["+own+"]}")
	d.start()
	authority := readFile(t, newInternet(t, d.dir+"/ca.pem").caFile)
	bundleOf := func(mb int) {
		replaceFile(t, etc+"/ssl/certs/ca-certificates.crt", strings.Repeat(authority, mb<<20/len(authority)))
	}
	const script = "test -s /etc/pki/java/cacerts && id -un"

	bundleOf(20) // more than the root holds
	p := d.profile("coder")
	p.sh(script).fails().says("no space left", "hermesctl -p coder profile stop")
	bundleOf(4)
	p.ctl("profile", "stop").ok()
	p.sh(script).prints("agent")

	mounting := d.profile("builder", "terminal.mounts", "["+own+"/bazelrc:/etc/bazel.bazelrc]")
	mounting.sh("cat /etc/bazel.bazelrc").prints("from the host")
}

func TestHostEtcFilesAreFollowed(t *testing.T) {
	d, etc := startWithOwnEtc(t)
	p := d.profile("coder")
	p.sh("touch /tmp/same; cat /etc/timezone").prints("Etc/UTC")
	replaceFile(t, etc+"/timezone", "Asia/Tokyo\n")
	repoint(t, etc+"/localtime", "/usr/share/zoneinfo/Asia/Tokyo")
	replaceFile(t, etc+"/ld.so.cache", readFile(t, etc+"/ld.so.cache")+"a new library")
	writeFile(t, etc+"/mime.types", "text/new new\n")
	p.comesToSay("cat /etc/timezone", "Asia/Tokyo")
	p.comesToSay("readlink /etc/localtime", "Asia/Tokyo")
	p.comesToSay("tail -c 13 /etc/ld.so.cache", "a new library")
	p.comesToSay("cat /etc/mime.types", "text/new")
	p.shIn("--fresh", "cat /etc/timezone").prints("Asia/Tokyo")
	p.sh("echo x >>/etc/timezone").fails()
	check(t, os.Remove(etc+"/timezone"))
	p.comesToSay("cat /etc/timezone", "No such file")
	p.sh("test -e /tmp/same").ok()
}

func TestCredentialFilesAreFollowed(t *testing.T) {
	p := startDaemon(t).profile("coder")
	writeFile(t, p.path("files/token"), "the first token")
	p.set("terminal.credential_files", "[files/token]")
	p.sh("touch /tmp/same; cat ~/.hermes/token").prints("the first token")
	p.set("egress.allow", "[example.test:8443]") // running sandboxes outlive the configuration that built them
	replaceFile(t, p.path("files/token"), "second")
	p.comesToSay("cat ~/.hermes/token", "second")
	p.sh("test -e /tmp/same && cat ~/.hermes/token").prints("second")
	if records := p.audit("mount"); len(records) != 2 {
		t.Errorf("want a record of each version, and got %+v", records)
	}

	check(t, os.Remove(p.path("files/token")))
	eventually(t, "the profile has stopped", func() bool { return len(p.processes(p.name)) == 0 })
	eventually(t, "status says why", func() bool { return strings.Contains(p.ctl("status").stdout, "files/token") })
}
