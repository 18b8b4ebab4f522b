package image

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// A source is a tar to send. A size of 0 is unknown.
type source struct {
	io.Reader
	size int64
}

// openImageSource fills in where an image comes from. It returns nil for a registry.
func openImageSource(m *tocontrol.ImportImage, args cli.Args) (*source, error) {
	name := args.At(1)
	reference, forced := strings.CutPrefix(name, "docker://")
	_, err := os.Lstat(name)
	guessed := !forced && err != nil && !looksLikeFile(name)
	if guessed && looksLikeFile(m.Name) {
		return nil, proto.Invalid.Errorf(
			"the image's name comes first, and then its source: image import %s %s", name, m.Name)
	}
	if forced || guessed {
		return nil, fromRegistry(m, reference, args)
	}
	if args.Has("--user") {
		return nil, proto.Invalid.Errorf("--user is for a registry, and this source is a file")
	}
	if name == "-" {
		m.Source = "standard input"
		if term.IsTerminal(0) {
			return nil, proto.Invalid.Errorf("standard input is a terminal, not an archive")
		}
		return &source{Reader: os.Stdin}, nil
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if m.Source, err = filepath.Abs(name); err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return &source{f, info.Size()}, nil
	}
	return packLayout(name)
}

// looksLikeFile keeps a mistyped file name from being sent to a registry.
func looksLikeFile(name string) bool {
	extensions := []string{".tar", ".tgz", ".txz", ".gz", ".zst", ".xz", ".bz2", ".oci", ".sif"}
	return name == "" || strings.ContainsAny(name[:1], "/.~-") || slices.Contains(extensions, filepath.Ext(name))
}

// packLayout streams an OCI layout as a tar. It follows no link out of the directory.
func packLayout(dir string) (*source, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if _, err := root.Stat("index.json"); err != nil {
		return nil, proto.Invalid.Hinted("for a root file system: tar -C DIR -c . | hermesctl image import NAME -",
			"%s is a directory, and not an OCI layout: it has no index.json", dir)
	}
	blobs, err := fs.Glob(root.FS(), "blobs/*/*")
	if err != nil {
		return nil, err
	}
	if blobs == nil {
		return nil, proto.Invalid.Errorf("%s is not an OCI layout: it has no blobs that can be read", dir)
	}
	r, w := io.Pipe()
	go func() {
		archive := tar.NewWriter(w)
		for _, name := range append(blobs, "index.json") {
			if err := packBlob(archive, root, name); err != nil {
				w.CloseWithError(fmt.Errorf("%s: %w", dir, err))
				return
			}
		}
		w.CloseWithError(archive.Close())
	}()
	return &source{Reader: r}, nil
}

func packBlob(archive *tar.Writer, root *os.Root, name string) error {
	info, err := root.Stat(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", name)
	}
	f, err := root.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600}); err != nil {
		return err
	}
	_, err = io.Copy(archive, f)
	return err
}
