package sandbox

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/spool"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/proto"
)

// In cp, - is the contents of one file.

// readInput takes all of standard input, since the size goes first.
func readInput(destination string) (*os.File, error) {
	if destination == "." || strings.HasSuffix(destination, "/") {
		return nil, proto.Invalid.Hinted("a tree goes in with tar -c . | hermesctl exec -- tar -x",
			"standard input has no name, so the destination must name the file")
	}
	name, err := spool.File()
	if err != nil {
		return nil, err
	}
	return os.Open(name)
}

func sendInput(archive io.Writer, input *os.File) error {
	defer input.Close()
	info, err := input.Stat()
	if err != nil {
		return err
	}
	w := tar.NewWriter(archive)
	err = w.WriteHeader(&tar.Header{Name: ".", Mode: 0o644, Size: info.Size(), ModTime: time.Now()})
	if err == nil {
		_, err = io.Copy(steps.Writer(w, "copying", info.Size()), input)
	}
	if err = cmp.Or(err, w.Close()); errors.Is(err, unix.EPIPE) {
		return nil // the other side has all that it wants, or has said why not
	}
	return err
}

func receiveToOutput(archive io.Reader, source string) error {
	r := tar.NewReader(archive)
	first, err := r.Next()
	if errors.Is(err, io.EOF) {
		return nil // the sender has said why
	}
	if err != nil {
		return err
	}
	if first.Typeflag != tar.TypeReg {
		return proto.Invalid.Hinted("a tree comes out with hermesctl exec -- tar -c "+shellword.Quote(source),
			"%s is a directory, and standard output takes one file", source)
	}
	_, err = io.Copy(cli.Stdout, r)
	return err
}
