package hosts

import (
	"debug/elf"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestRPM builds the RPM from the source tarball, and takes it through its life in a container.
func TestRPM(t *testing.T) {
	t.Parallel()
	dir := scratch(t)
	sh(t, `
		make rpm OBJ="$1"
		cp -a obj/hosts/debian "$1/root"
		cp -a regress/hosts/testdata "$1/root/test"
		regress/hosts/testdata/rpm-root "$1/root" "$1"/hermesd-*.rpm
		printf %s "$2" >"$1/root/etc/systemd/system/test.service"`,
		dir, strings.Replace(testUnit, "/test/systemd", "/test/rpm", 1))
	query := func(option string) string {
		return sh(t, `rpm --dbpath "$1/db" -qp "$1"/hermesd-*.rpm "$2"`, dir, option)
	}
	checkModes(t, query(`--qf=[%{FILEMODES:perms} %{FILEUSERNAME}:%{FILEGROUPNAME} %{FILENAMES}\n]`))
	checkLibraries(t, dir+"/root.work/files", query("--requires"))
	passed(t, sh(t, `regress/hosts/testdata/nspawn "$1/root" systemd.unit=test.service`, dir), "rpm")
}

// checkModes holds that only root can change a file, that none is setuid, and that none is among the state.
func checkModes(t *testing.T, listing string) {
	t.Helper()
	sound := regexp.MustCompile(`^([-d]rwxr-xr-x|-rw-r--r--|lrwxrwxrwx) root:root /(usr/.*|etc/hermes)\n$`)
	for line := range strings.Lines(listing) {
		if !sound.MatchString(line) {
			t.Errorf("the package has %s", line)
		}
	}
	for _, want := range []string{
		"-rwxr-xr-x root:root /usr/sbin/hermesd\n",
		"-rw-r--r-- root:root /usr/libexec/hermesd/init.bpf\n",
		"-rw-r--r-- root:root /usr/lib/systemd/system/hermesd.socket\n",
		" /usr/share/man/man8/hermesd.8",
		"/CHANGELOG.md",
	} {
		if !strings.Contains(listing, want) {
			t.Errorf("the package lacks %s", want)
		}
	}
}

// checkLibraries holds that the package requires every library that its programs load.
func checkLibraries(t *testing.T, files, requires string) {
	t.Helper()
	loaded := 0
	check(t, filepath.WalkDir(files, func(path string, _ fs.DirEntry, err error) error {
		program, notELF := elf.Open(path)
		if notELF != nil {
			return err
		}
		defer func() { check(t, program.Close()) }()
		libraries, err := program.ImportedLibraries()
		for _, library := range libraries {
			loaded++
			if !strings.Contains(requires, library+"()") {
				t.Errorf("%s loads %s, and the package requires only:\n%s", path, library, requires)
			}
		}
		return err
	}))
	if loaded == 0 {
		t.Error("not even sandboxd loads a library")
	}
}
