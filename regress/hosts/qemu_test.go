package hosts

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

// boot runs Debian's kernel on a disk made from the directory root, until it powers off, and
// returns its console. With hostUsr, the guest's /usr is this machine's, read-only.
// The emulation is in software, so that it works wherever the tests do.
func boot(t *testing.T, root, commandLine string, hostUsr bool) string {
	t.Helper()
	return bootKernel(t, fetched+"/kernel", root, commandLine, hostUsr)
}

// kernelOptions has no_timer_check, without which the kernel panics if its first ticks are late on a busy host.
const kernelOptions = "console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 no_timer_check "

// bootKernel is boot with the kernel of an unpacked package.
func bootKernel(t *testing.T, kernel, root, commandLine string, hostUsr bool) string {
	t.Helper()
	dir := scratch(t)
	sh(t, `
		mkdir "$1/initrd"
		cp /bin/busybox regress/hosts/testdata/init "$1/initrd"
		for module in $(sed -n 's/^modules="\(.*\)"/\1/p' regress/hosts/testdata/init); do
			find "$3" -name "$module.ko" -exec cp {} "$1/initrd" \;
			find "$3" -name "$module.ko.xz" -exec xz -dc {} \; >>"$1/initrd/$module.ko"
		done
		(cd "$1/initrd" && find . | busybox cpio -o -H newc >../initrd.cpio)
		mkfs.ext4 -q -d "$2" "$1/disk" 8G`, dir, root, only(t, kernel))
	args := []string{
		"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
		"-accel", "tcg", "-m", "4G",
		"-kernel", only(t, kernel+"/boot/vmlinuz-*"), "-initrd", dir + "/initrd.cpio",
		"-append", kernelOptions + commandLine,
		"-drive", "if=virtio,format=raw,cache=unsafe,file=" + dir + "/disk",
	}
	// The product's deadlines run in real time, so a guest goes before the builds beside it.
	qemu := `exec nice -n -5 qemu-system-x86_64 "$@"`
	if hostUsr {
		qemu = `exec qemu-system-x86_64 "$@"` // but not before its own virtiofsd
		serveUsr(t, dir+"/usr.sock")
		args = append(args, "-smp", "2", "-object", "memory-backend-memfd,id=memory,size=4G,share=on",
			"-numa", "node,memdev=memory",
			"-chardev", "socket,id=usr,path="+dir+"/usr.sock", "-device", "vhost-user-fs-pci,chardev=usr,tag=usr")
	}
	return sh(t, qemu, args...)
}

// serveUsr offers a read-only view of /usr to one guest.
func serveUsr(t *testing.T, socket string) {
	t.Helper()
	server := script(t, `exec unshare -m sh -ec 'mount --bind -o ro /usr /usr
		exec /usr/lib/qemu/virtiofsd --socket-path="$0" -o source=/usr -o cache=always -o log_level=err' "$1"`, socket)

	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(socket); err == nil {
			return
		}
	}
	t.Fatal("virtiofsd did not start")
}

// TestDebianKernel runs the confinement tests where there is cgroup v2, mounted as systemd
// mounts it, and Landlock ABI 2. GUEST_TESTS chooses other tests of ../.
// It runs alone: beside the others, the guest is so slow that a TLS handshake can pass egressd's limit.
func TestDebianKernel(t *testing.T) {
	root := scratch(t)
	sh(t, `
		make -s install OBJ="$1/obj" PREFIX=/opt/hermesd DESTDIR="$1"
		rm -r "$1/obj"
		mkdir -p "$1/src/regress"
		cp -a rc "$1/src"
		[ ! -d regress/testdata ] || cp -a regress/testdata "$1/src/regress"
		go test -trimpath -c -o "$1/src/regress/regress.test" ./regress
		cp regress/hosts/testdata/confine "$1"
		cd "$1"
		chmod 755 .
		mkdir -p dev etc/ssl home mnt proc root run srv sys tmp usr var/tmp
		chmod 1777 tmp var/tmp
		cp -a /bin /sbin /lib /lib64 .
		cp -a /etc/alternatives /etc/java* /etc/ld.so.cache /etc/passwd /etc/group /etc/hosts etc
		cp -a /etc/ssl/certs etc/ssl
		printf %s "$2" >tests`, root,
		cmp.Or(os.Getenv("GUEST_TESTS"), kernelTests))
	console := boot(t, root, "next=/confine usr=host", true)
	for _, want := range []string{"Linux 6.1.", "nsdelegate", "--- PASS: Test", "\nregress exited with 0\n"} {
		if !strings.Contains(console, want) {
			t.Fatalf("the guest did not say %q:\n%s", want, console)
		}
	}
	t.Log("\n" + strings.Join(regexp.MustCompile(`(?m)^--- .*`).FindAllString(console, -1), "\n"))
}

// kernelTests are the tests of ../ that depend most on the kernel's version.
const kernelTests = "^Test(Confine|Cgroup|CredentialNeverSeen|DiskQuota|EarlierProcesses|HomesFollow|" +
	"AllowedPortStays|LimitsAreShown|LimitOnMemory|LimitOnProcesses|SharedRepository|FreezeEnds)"
