// Package spool lets a standard stream stand for a file or a directory, so that a command works through
// ssh and kubectl exec. It runs as whoever runs hermesctl, and keeps the data in TMPDIR or /var/tmp meanwhile.
package spool

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/tarcopy"
	"hermesd/privsep/proto"
)

// Stream is the operand that stands for standard input or output.
const Stream = "-"

func place() string { return cmp.Or(os.Getenv("TMPDIR"), "/var/tmp") }

func noPlace(err error) error {
	return fmt.Errorf("%w; set TMPDIR to a directory with room for the data", err)
}

// Dir calls use with a private directory, and removes that afterwards or when a signal ends the program.
func Dir(use func(dir string) error) error {
	dir, err := os.MkdirTemp(place(), "hermesctl")
	if err != nil {
		return noPlace(err)
	}
	defer os.RemoveAll(dir)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // the write fails instead
	go func() {
		sig := <-signals
		os.RemoveAll(dir)
		os.Exit(128 + int(sig.(unix.Signal)))
	}()
	return use(dir)
}

// File returns the name of a file that holds all of standard input. The file goes when the program ends.
func File() (string, error) {
	if cli.IsTerminal() {
		return "", errTerminal
	}
	f, err := os.CreateTemp(place(), "hermesctl")
	if err != nil {
		return "", noPlace(err)
	}
	defer f.Close()
	if err := os.Remove(f.Name()); err != nil {
		return "", err
	}
	if _, err := io.Copy(f, os.Stdin); err != nil {
		return "", err
	}
	kept, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return fmt.Sprint("/proc/self/fd/", kept), err
}

var errTerminal = proto.Invalid.Errorf("standard input is a terminal; redirect it from a file or a pipe")

// Tree calls use with the files of the tar archive on standard input, which may be compressed with gzip. If they
// are all in one directory, however deep, it is that directory, or one named top on the way there.
// Its links are a stranger's, and may lead anywhere.
func Tree(top string, use func(dir string) error) error {
	if cli.IsTerminal() {
		return errTerminal
	}
	return Dir(func(dir string) error {
		dir += "/tree"
		err := unpack(os.Stdin, dir)
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			return noPlace(err)
		}
		if err != nil {
			return proto.Invalid.Errorf(
				"standard input is not a whole tar archive of files, directories and symlinks: %w; "+
					"tar --hard-dereference, without -P, makes one", err)
		}
		entries, err := os.ReadDir(dir)
		for len(entries) == 1 && entries[0].IsDir() && filepath.Base(dir) != top {
			dir = filepath.Join(dir, entries[0].Name())
			entries, err = os.ReadDir(dir)
		}
		if len(entries) == 0 {
			return cmp.Or(err,
				proto.Invalid.Errorf("standard input holds no file; pipe in a tar archive of the directory"))
		}
		return use(dir)
	})
}

func unpack(r io.Reader, dir string) (err error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if r, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	// tarcopy takes the first member for the whole tree, which tar(1) need not have put there.
	var top bytes.Buffer
	if err := tar.NewWriter(&top).WriteHeader(&tar.Header{Name: ".", Typeflag: tar.TypeDir}); err != nil {
		return err
	}
	if err := tarcopy.Unpack(io.MultiReader(&top, endless{r}), dir, ""); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, r) // the padding, and gzip's checksum
	return err
}

// endless makes an error of an end that comes before the archive's own mark, which archive/tar lets pass.
type endless struct{ io.Reader }

func (e endless) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	switch {
	case !errors.Is(err, io.EOF):
		return n, err
	case n > 0:
		return n, nil
	}
	return 0, io.ErrUnexpectedEOF
}
