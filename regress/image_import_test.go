package regress

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
)

// An importEntry is one member of a tar.
type importEntry struct {
	tar.Header
	body string
}

var importTime = time.Unix(1_600_000_000, 0)

func importFile(name, body string) importEntry {
	return importEntry{
		tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(body)), ModTime: importTime},
		body,
	}
}

func importNode(kind byte, name, link string) importEntry {
	return importEntry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: link, Mode: 0o755, ModTime: importTime}}
}

func importDir(name string) importEntry { return importNode(tar.TypeDir, name, "") }

func importSymlink(name, to string) importEntry { return importNode(tar.TypeSymlink, name, to) }

func (e importEntry) owned(uid, gid int, mode int64) importEntry {
	e.Uid, e.Gid, e.Mode = uid, gid, mode
	return e
}

func importTar(t testing.TB, entries ...importEntry) string {
	t.Helper()
	var b strings.Builder
	w := tar.NewWriter(&b)
	for _, e := range entries {
		check(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.body)
		check(t, err)
	}
	check(t, w.Close())
	return b.String()
}

// importFrom imports an archive from standard input.
func (d *daemon) importFrom(name, archive string, options ...string) result {
	d.t.Helper()
	return profile{d, "default"}.pipe(archive, append([]string{"-j", "image", "import", name, "-"}, options...)...)
}

func (d *daemon) importedRoot(image tohelper.Image) string {
	return d.root + "/images/" + image.ID + "/rootfs"
}

// importedFiles describes all but the directories of an image, as name=contents and name->target.
func (d *daemon) importedFiles(image tohelper.Image) string {
	d.t.Helper()
	var files []string
	check(d.t, filepath.WalkDir(d.importedRoot(image), func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, d.importedRoot(image)+"/")
		if target, notLink := os.Readlink(path); notLink == nil {
			files = append(files, name+"->"+target)
		} else if err == nil && entry.Type().IsRegular() {
			files = append(files, name+"="+readFile(d.t, path))
		} else if err == nil && !entry.IsDir() {
			files = append(files, name+"?")
		}
		return err
	}))
	return strings.Join(files, " ")
}

// importLeftovers lists the directories in the store.
func (d *daemon) importLeftovers() []string {
	names, _ := filepath.Glob(d.root + "/images/s*")
	return names
}

func (d *daemon) requireNoImages() {
	d.t.Helper()
	d.ctl("-j", "image", "list").prints("[]")
	if left := d.importLeftovers(); left != nil {
		d.t.Fatalf("left in the store: %v", left)
	}
}

func importStat(t testing.TB, name string) (stat unix.Stat_t) {
	t.Helper()
	check(t, unix.Lstat(name, &stat))
	return stat
}

func TestImageImportRootfs(t *testing.T) {
	d := startDaemon(t)
	capable := importFile("usr/bin/ping", "ping")
	capable.PAXRecords = map[string]string{"SCHILY.xattr.user.overlay.opaque": "y"}
	archive := importTar(t,
		importDir("./").owned(0, 0, 0o700),
		importSymlink("lib", "usr/lib"), importFile("lib/libc.so", "libc"),
		importDir("run"), importSymlink("var/run", "/run"), importFile("var/run/pid", "1"),
		importSymlink("lib/up", "../../run"), importFile("/absolute", "a"),
		importFile("usr/bin/su", "su").owned(0, 42, 0o6755),
		importNode(tar.TypeLink, "usr/bin/su2", "./usr/bin/su"), capable,
		importSymlink("etc/mtab", "/proc/mounts"), importSymlink("etc/motd", "/absolute"),
		importFile("etc/motd", "hello"),
		importNode(tar.TypeChar, "dev/null", ""), importNode(tar.TypeLink, "dev/null2", "dev/null"),
		importNode(tar.TypeFifo, "run/fifo", ""),
		importDir("tmp").owned(0, 0, 0o1777), importDir("home/caf\xe9").owned(65535, 1000, 0o500),
		importFile("home/caf\xe9/a b", "x"),
	)
	image := decode[tohelper.Image](d.importFrom("small", archive))
	want := "absolute=a etc/motd=hello etc/mtab->/proc/mounts home/caf\xe9/a b=x lib->usr/lib run/pid=1 " +
		"usr/bin/ping=ping usr/bin/su=su usr/bin/su2=su usr/lib/libc.so=libc usr/lib/up->../../run var/run->/run"
	if got := d.importedFiles(image); got != want {
		t.Errorf("the image holds\n%s\nwant\n%s", got, want)
	}
	if image.ID != fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(archive))) || image.Size != 18 ||
		time.Since(image.Imported) > patience {
		t.Errorf("the image is %+v", image)
	}
	root, first := d.importedRoot(image), importStat(t, d.root+"/images").Uid
	for name, want := range map[string]string{
		".":            "0:0 755",
		"usr/bin/su":   "0:42 755",
		"tmp":          "0:0 1777",
		"home/caf\xe9": "65535:1000 500",
	} {
		s := importStat(t, root+"/"+name)
		if got := fmt.Sprintf("%d:%d %o", s.Uid-first, s.Gid-first, s.Mode&0o7777); got != want || first == 0 {
			t.Errorf("%q is %s above uid %d, want %s", name, got, first, want)
		}
		if name != "." && s.Mtim.Sec != importTime.Unix() {
			t.Errorf("%q has lost its time", name)
		}
	}
	n, _ := unix.Getxattr(root+"/usr/bin/ping", "user.overlay.opaque", nil)
	if n > 0 || importStat(t, root+"/usr/bin/su").Nlink != 2 {
		t.Error("an extended attribute was kept, or a hard link was not")
	}

	for _, tool := range []string{"gzip", "zstd", "xz", "bzip2"} {
		cmd := exec.Command(tool)
		cmd.Stdin = strings.NewReader(archive)
		writeFile(t, d.dir+"/packed", run(t, cmd).ok().stdout)
		d.ctl("image", "import", tool, d.dir+"/packed").ok().says(image.ID)
	}
	if stored := d.importLeftovers(); len(stored) != 1 {
		t.Errorf("the same files are stored as %v", stored)
	}
	d.stop()
	d.start().ctl("image", "list").ok().says("small", "bzip2", image.ID[:19], "standard input")
	for _, name := range []string{"gzip", "zstd", "xz", "bzip2"} {
		d.ctl("image", "delete", name).prints("")
	}
	if d.importedFiles(image) != want {
		t.Error("deleting its other names changed the image")
	}
	next := decode[tohelper.Image](d.importFrom("small", importTar(t, importFile("a", "b")), "-q").neverSays("reading"))
	if stored := d.importLeftovers(); len(stored) != 1 || d.importedFiles(next) != "a=b" {
		t.Errorf("after a replacement the store holds %v", stored)
	}
	d.ctl("image", "delete", "small").ok()
	d.ctl("image", "delete", "small").fails().says("no image named small")
	d.requireNoImages()
	var records []string
	for line := range strings.Lines(readFile(t, d.root+"/logs/audit.jsonl")) {
		var e toaudit.Entry
		if check(t, json.Unmarshal([]byte(line), &e)); e.Kind == "image" && e.Key == "small" {
			records = append(records, fmt.Sprintf("%s %.6s %s", e.Verdict, e.Reason, e.Value))
		}
	}
	if want := []string{"allow read ", "allow import " + image.ID, "allow read ", "allow import " + next.ID,
		"allow delete " + next.ID, "deny delete "}; !slices.Equal(records, want) {
		t.Errorf("the audit log has %q, want %q", records, want)
	}
}

func TestImageImportLinksAcrossDirectories(t *testing.T) {
	d := startDaemon(t)
	image := decode[tohelper.Image](d.importFrom("git", importTar(t,
		importFile("usr/bin/git", "git").owned(1, 2, 0o750), importSymlink("bin", "usr/bin"),
		importNode(tar.TypeLink, "usr/libexec/git", "bin/git"))))
	if got := d.importedFiles(image); got != "bin->usr/bin usr/bin/git=git usr/libexec/git=git" {
		t.Errorf("the image holds %s", got)
	}
	a, b := importStat(t, d.importedRoot(image)+"/usr/bin/git"), importStat(t, d.importedRoot(image)+"/usr/libexec/git")
	if a.Ino != b.Ino {
		t.Error("the two names are two files")
	}
}

func TestImageImportMendsProfileThatLackedIt(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	writeFile(t, p.path("config.yaml"), "terminal: {image: late}")
	d.ctl("reload").fails().says("no image named late")
	d.importFrom("late", importTar(t, importFile("a", "a"))).ok()
	if state := p.state(); state.State != toparent.Stopped || state.Error != "" {
		t.Errorf("the profile is %s: %s", state.State, state.Error)
	}
}

func TestImageImportRefusals(t *testing.T) {
	d := startDaemon(t)
	outside := d.dir + "/outside"
	writeFile(t, outside+"/kept", "kept")
	check(t, os.Chmod(outside, 0o777))
	good := importTar(t, importFile("a", "a"), importFile("b", "b"))
	var huge, bomb bytes.Buffer
	check(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: tohelper.MaxImageBytes + 1}))
	packer, err := zstd.NewWriter(&bomb, zstd.WithEncoderLevel(zstd.SpeedFastest))
	check(t, err)
	_, err = io.WriteString(packer, good)
	for zeros, i := make([]byte, 1<<20), 0; i < 300 && err == nil; i++ {
		_, err = packer.Write(zeros)
	}
	check(t, err)
	check(t, packer.Close())
	writeFile(t, d.dir+"/sparse", "")
	check(t, os.Truncate(d.dir+"/sparse", 1<<30))
	sparse := run(t, exec.Command("tar", "-C", d.dir, "-cSf", "-", "sparse")).ok().stdout

	const escapes = "leads out of the image"
	for _, c := range []struct{ archive, why string }{
		{importTar(t, importFile("ok", ""), importFile("../index.json", "x")), escapes},
		{importTar(t, importFile("/a/../../x", "x")), escapes},
		{importTar(t, importSymlink("up", "../..")), escapes},
		{importTar(t, importSymlink("up", "/../x")), escapes},
		{importTar(t, importSymlink("a/b/top", "/"), importSymlink("a/b/top/up", "..")), escapes},
		{importTar(t, importSymlink("here", "."), importSymlink("up", "here/.."), importFile("up/x", "x")), escapes},
		{importTar(t, importSymlink("out", outside), importFile("out/new", "x")), escapes},
		{importTar(t, importSymlink("store", "/images"), importFile("store/index.json", "x")), escapes},
		{importTar(t, importNode(tar.TypeLink, "hard", "../../index.json")), escapes},
		{importTar(t, importNode(tar.TypeLink, "hard", outside+"/kept")), "which is not in the image"},
		{importTar(t, importFile("a/.wh...", "")), escapes},
		{importTar(t, importSymlink(".", "/")), "the root must be a directory"},
		{importTar(t, importSymlink("loop", "loop"), importFile("loop/x", "")), "too many levels of symbolic links"},
		{importTar(t, importFile(strings.Repeat("d/", 200)+"x", "")), "limit of 128 directories"},
		{importTar(t, importFile("home/\x1b[2J", "").owned(65536, 0, 0o644)),
			`"home/\x1b[2J": its owner is 65536:0, and ids in an image end at 65535`},
		{importTar(t, importFile("g", "").owned(0, 1<<20, 0o644)), "ids in an image end at 65535"},
		{huge.String(), "limit of 64 GB"},
		{bomb.String(), "decompression bomb"},
		{sparse, "decompression bomb"},
		{good[:1024], "cut short"},
		{good[:1537], "cut short"},
		{good[:1100], "cut short"},
		{importTar(t, importDir("debian/etc"), importDir("debian/usr")), "tar -C"},
		{"", "empty"},
		{importTar(t), "empty"},
		{"<html>Not found</html>", "not a tar archive"},
		{strings.Repeat("PK\x03\x04", 1000), "not a tar archive"},
	} {
		profile{d, "default"}.pipe(c.archive, "image", "import", "bad", "-").exits(1).says(c.why).neverSays("\x1b")
		d.requireNoImages()
	}
	if names, _ := filepath.Glob(outside + "/*"); len(names) != 1 || importStat(t, outside+"/kept").Nlink != 1 {
		t.Errorf("outside the store there is now %v", names)
	}

	kept := decode[tohelper.Image](d.importFrom("kept", good))
	d.importFrom("kept", good[:1024]).fails()
	hasID := func(i tohelper.Image, id string) bool { return i.ID == id }
	if !slices.EqualFunc(decode[[]tohelper.Image](d.ctl("-j", "image", "list")), []string{kept.ID}, hasID) {
		t.Error("a refused import changed the image of that name")
	}
	d.importFrom("../x", good).fails().says("not an image name")
	d.ctl("image", "import", "x", "typo.tar").fails().says("typo.tar: no such file")
	d.ctl("image", "import", "rootfs.tar", "127.0.0.1:1/name").fails().says("name comes first")
	d.ctl("profile", "export", "-o", d.dir+"/default.tar").ok()
	d.ctl("image", "import", "x", d.dir+"/default.tar").fails().says("profile restore")
	d.ctl("image", "import", "x", outside).fails().says("not an OCI layout", "tar -C")
	run(t, as(d.command("image", "delete", "kept"), 4242)).fails().says("permission denied")

	d.stop()
	writeFile(t, d.root+"/images/index.json", `{"version": 2}`)
	d.start().importFrom("x", good).fails().says("has format 2")
	if d.importedFiles(kept) != "a=a b=b" {
		t.Error("an index that cannot be read cost an image")
	}
}

// importStalled begins an import, and returns once it has written a file and waits for more.
func (d *daemon) importStalled(name string) (cmd *exec.Cmd, finish func()) {
	d.t.Helper()
	archive := importTar(d.t, importFile(name, strings.Repeat("x", 1<<20)))
	cmd = d.command("image", "import", name, "-")
	input, err := cmd.StdinPipe()
	check(d.t, err)
	check(d.t, cmd.Start())
	_, err = io.WriteString(input, archive[:len(archive)-1024])
	check(d.t, err)
	eventually(d.t, "the import has begun", func() bool {
		written, _ := filepath.Glob(d.root + "/images/stage-*/*/" + name)
		return written != nil
	})
	return cmd, func() {
		_, _ = io.WriteString(input, archive[len(archive)-1024:])
		input.Close()
	}
}

func TestImageImportKilled(t *testing.T) {
	d := startDaemon(t)
	cleared := func() bool { return d.importLeftovers() == nil }
	cmd, _ := d.importStalled("client")
	d.ctl("-j", "image", "list").prints("[]")
	check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	eventually(t, "what a killed client left is cleared", cleared)
	d.requireNoImages()

	cmd, _ = d.importStalled("daemon")
	d.signal(syscall.SIGKILL)
	if !endsBadly(cmd) {
		t.Error("the import succeeded without a daemon")
	}
	d.start().ctl("-j", "image", "list").prints("[]")
	eventually(t, "what a killed daemon left is cleared", cleared)

	// One import's clearing up must spare another's work.
	cmd, finish := d.importStalled("slow")
	d.importFrom("quick", importTar(t, importFile("a", "a"))).ok()
	finish()
	check(t, cmd.Wait())
	d.ctl("image", "list").says("slow", "quick")
}
