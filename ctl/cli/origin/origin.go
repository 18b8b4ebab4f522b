// Package origin says where a skill or a plugin is to be installed from, and sends the files if they are on this
// host. It runs as whoever runs hermesctl, and reads them with their rights.
package origin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/bundle"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toscan"
)

// Options belong in the usage of a command that calls Of.
const Options = "[--ref ref] [--path dir]"

// Of takes the first operand for local files if there are such, and otherwise for a
// repository. The files may hold limit bytes.
func Of(args cli.Args, limit int64) (o toscan.Origin, err error) {
	o = toscan.Origin{Name: args.At(0), Ref: args.Value("--ref"), Path: args.Value("--path")}
	name := strings.TrimPrefix(o.Name, "file://")
	first, _, several := strings.Cut(name, "/")
	remote := (several || strings.Contains(name, ":")) && strings.Trim(first, ".~") != ""
	if _, err := os.Lstat(name); remote && errors.Is(err, fs.ErrNotExist) {
		return o, nil
	}
	if o.Ref != "" {
		return o, proto.Invalid.Errorf("--ref is for a repository that is fetched, and %s is on this host", name)
	}
	if o.Name, err = filepath.Abs(filepath.Join(name, o.Path)); err != nil {
		return o, err
	}
	if name == "-" {
		o.Name = toscan.StandardInput
	}
	o.Data, err = PipeFiles(filepath.Join(name, o.Path), limit)
	return o, err
}

// PipeFiles returns a pipe that holds a directory as a bundle, or an archive as it is. A
// SKILL.md stands for its directory, and - for standard input.
func PipeFiles(name string, limit int64) (*os.File, error) {
	if filepath.Base(name) == toscan.SkillManifest {
		name = filepath.Dir(name)
	}
	data, err := readFiles(name, limit)
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = w.Write(data) // the reader says why it stopped
		w.Close()
	}()
	return r, nil
}

func readFiles(name string, limit int64) ([]byte, error) {
	if name == "-" {
		return readArchive(os.Stdin, limit)
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		files, err := bundle.ReadDir(name, limit)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return files.Encode(), nil
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readArchive(f, limit)
}

// readArchive stops past what any archive within limit takes, and leaves the refusal to the reader.
func readArchive(r io.Reader, limit int64) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, bundle.ArchiveLimit(limit)+1))
}
