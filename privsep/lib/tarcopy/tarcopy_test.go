package tarcopy

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// FuzzUnpackStaysInside gives Unpack what Pack never writes: a symlink, and then a file
// with any name. TOP stands for the directory that holds the destination.
func FuzzUnpackStaysInside(f *testing.F) {
	for _, seed := range [][3]string{
		{"link", "..", "link/outside"}, {"link", "TOP", "link/outside"}, {"link", "TOP/outside", "link"},
		{"link", ".", "../outside"}, {"link", ".", "TOP/outside"}, {"../outside", "x", "file"}, {".", "..", "outside"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, link, target, file string) {
		top := t.TempDir()
		outside := filepath.Join(top, "outside")
		if err := os.WriteFile(outside, []byte("untouched"), 0o600); err != nil {
			t.Fatal(err)
		}
		var stream bytes.Buffer
		w, expand := tar.NewWriter(&stream), strings.NewReplacer("TOP", top).Replace
		_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: ".", Mode: 0o755})
		_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: expand(link), Linkname: expand(target)})
		_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: expand(file), Mode: 0o6777})
		_ = w.Close()
		_ = Unpack(&stream, filepath.Join(top, "copy"), "source")
		text, _ := os.ReadFile(outside)
		if entries, _ := os.ReadDir(top); len(entries) != 2 || string(text) != "untouched" {
			t.Errorf("beside the copy there is %v, and the file outside holds %q", entries, text)
		}
	})
}

// Opening the FIFO would wait for good, and opening a device may act on it.
func TestUnpackOpensNoSpecialFileAsADirectory(t *testing.T) {
	top := t.TempDir()
	if err := unix.Mkfifo(top+"/fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "."})
	_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: "new/deep/file", Mode: 0o600})
	_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: "fifo/file"})
	_ = w.Close()
	if err := Unpack(&stream, top, "."); !errors.Is(err, unix.ENOTDIR) {
		t.Errorf("the error is %v", err)
	}
	if _, err := os.Stat(top + "/new/deep/file"); err != nil {
		t.Error(err)
	}
}

// The old file's ACL and the right to write it are looked up by path, which must not lead out of the copy.
func TestUnpackNoticesThatItHasReplacedALinkOnItsPath(t *testing.T) {
	top, outside := t.TempDir(), t.TempDir()
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "."})
	_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: "."})
	_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "link/link", Linkname: outside})
	_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: "link/file", Mode: 0o600})
	_ = w.Close()
	if err := Unpack(&stream, top, "."); err == nil {
		t.Error("a path that leads out of the copy was accepted")
	}
	for _, dir := range []string{top, outside} {
		if _, err := os.Lstat(dir + "/file"); err == nil {
			t.Errorf("%s has the file", dir)
		}
	}
}
