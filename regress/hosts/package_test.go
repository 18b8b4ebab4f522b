package hosts

import (
	"regexp"
	"strings"
	"testing"
)

// testUnit runs the guest's test once it has booted, and then ends the guest.
const testUnit = `[Unit]
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=/test/systemd
StandardOutput=tty
TimeoutStartSec=18min
`

// debian returns a copy of the minimal system, with the package and the scripts in /test.
// new.deb is the same package with a later version.
func debian(t *testing.T, built string) string {
	t.Helper()
	root := scratch(t) + "/root"
	sh(t, `
		cp -a obj/hosts/debian "$1"
		cp -a regress/hosts/testdata "$1/test"
		cp -a obj/hosts/openrc "$2"/old.deb "$2"/new.deb "$2/serve" "$1/test"
		echo '127.0.0.1 localhost example.com' >"$1/etc/hosts"
		: >"$1/etc/resolv.conf"
		printf %s "$3" >"$1/etc/systemd/system/test.service"`, root, built, testUnit)
	return root
}

func passed(t *testing.T, console, script string) {
	t.Helper()
	if !strings.Contains(console, "\n"+script+" test exited with 0\n") {
		t.Fatalf("the guest's console:\n%s", console[max(0, len(console)-12_000):])
	}
}

// TestPackage builds the Debian package from the source tarball, with no module proxy.
func TestPackage(t *testing.T) {
	t.Parallel()
	built := scratch(t)
	sh(t, `
		make deb OBJ="$1"
		CGO_ENABLED=0 go build -trimpath -o "$1/serve" ./regress/hosts/testdata/site
		cd "$1"
		dpkg-deb -R hermesd_*.deb tree
		test -s tree/usr/share/doc/hermesd/CHANGELOG.md.gz
		dpkg-deb -Znone -b tree old.deb
		sed -i '/^Version:/s/$/+1/' tree/DEBIAN/control
		dpkg-deb -Znone -b tree new.deb`, built)

	// This guest takes about as long as all the rest, so it must not wait behind them.
	t.Run("systemd on cgroup v2", func(t *testing.T) {
		t.Parallel()
		passed(t, boot(t, debian(t, built), "next=/sbin/init systemd.unit=test.service", false), "systemd")
	})
	t.Run("in turn", func(t *testing.T) {
		t.Parallel()
		t.Run("nspawn", func(t *testing.T) {
			passed(t, sh(t, `regress/hosts/testdata/nspawn "$1" systemd.unit=test.service`, debian(t, built)),
				"systemd")
		})
		t.Run("SysV and OpenRC", func(t *testing.T) {
			passed(t, boot(t, debian(t, built), "next=/test/rc", false), "rc")
		})
		t.Run("lintian", func(t *testing.T) {
			sh(t, `lintian --fail-on error "$1"/hermesd_*.deb`, built)
		})
		t.Run("reproducible", func(t *testing.T) {
			sh(t, `
				umask 077
				TZ=Asia/Tokyo make deb OBJ="$2"
				for file in $(cd "$1" && ls hermesd_*.deb hermesd-*.tar.gz); do cmp "$1/$file" "$2/$file"; done`,
				built, scratch(t))
		})
	})
}

func TestUninstall(t *testing.T) {
	t.Parallel()
	files := sh(t, `
		make -s install OBJ="$1/obj" DESTDIR="$1/root"
		cd "$1/root" && find . ! -type d && grep -rl '@PREFIX@\|@SYSCONFDIR@' . && exit 1
		cd - >/dev/null
		make -s uninstall DESTDIR="$1/root"
		echo left: $(find "$1/root" ! -type d)`, scratch(t))
	if !regexp.MustCompile(`^(\./usr/local/.*\n){20,}left:\n$`).MatchString(files) {
		t.Errorf("installed, and then left:\n%s", files)
	}
}
