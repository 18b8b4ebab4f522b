package profile

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"math"
	"os"
	"strings"

	"golang.org/x/term"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/pod"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/sizes"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
)

// An archive travels through a pipe, so that no child of hermesd holds a caller's descriptor.

func profileExport(c *cli.Client, args cli.Args) error {
	name := named(c, args)
	file := cmp.Or(args.Value("-o"), "-")
	if file == "-" {
		if term.IsTerminal(1) {
			return proto.Invalid.Errorf("an archive is not written to a terminal; give -o file")
		}
		cli.PrintsBytes()
		return export(c, name, os.Stdout)
	}
	if err := pod.CheckLasting(file, "profile export "+name+" > "+name+".tar"); err != nil {
		return err
	}
	info, err := os.Lstat(file)
	if err == nil && !info.Mode().IsRegular() {
		return proto.Invalid.Errorf("%s is not a regular file; without -o, the archive goes to standard output", file)
	}
	if err == nil && info.Size() > 0 && !args.Has("--force") && archivedProfile(file) != name {
		return proto.Exists.Hinted("choose another name, or add --force to replace it",
			"%s exists, and is not an earlier archive of %s", file, name)
	}
	return writeArchive(file, func(out io.Writer) error {
		if !strings.HasSuffix(file, ".gz") && !strings.HasSuffix(file, ".tgz") {
			return export(c, name, out)
		}
		packed := gzip.NewWriter(out)
		if err := export(c, name, packed); err != nil {
			return err
		}
		return packed.Close()
	})
}

// archivedProfile returns the name of the profile that a file is an archive of, or "".
func archivedProfile(name string) string {
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	var in io.Reader = io.NewSectionReader(file, 0, math.MaxInt64)
	if unzipped, err := gzip.NewReader(file); err == nil {
		in = unzipped
	}
	members := tar.NewReader(in)
	if first, err := members.Next(); err != nil || first.Name != tohelper.ArchiveManifestName {
		return ""
	}
	var manifest tohelper.ArchiveManifest
	_ = json.NewDecoder(io.LimitReader(members, 4096)).Decode(&manifest) // a damaged one names no profile
	return manifest.Profile
}

func export(c *cli.Client, profile string, out io.Writer) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	steps.Begin("exporting " + profile)
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(out, steps.Reader(r, "exporting "+profile, 0))
		r.Close()
		copied <- err
	}()
	err = cli.Warn(cli.Ask(c, tocontrol.ExportProfile{Profile: profile, Archive: w}))
	w.Close()
	return cmp.Or(<-copied, err)
}

func profileRestore(c *cli.Client, args cli.Args) (err error) {
	m := tocontrol.RestoreProfile{
		Profile: strings.ToLower(args.At(1)),
		Trust:   args.Has("--trust"),
		Limit:   tohelper.RestoreLimit,
	}
	if args.Has("--max-size") {
		if m.Limit, err = parseMaxSize(args.Value("--max-size")); err != nil {
			return err
		}
	}
	in := os.Stdin
	if args.At(0) != "-" {
		if in, err = os.Open(args.At(0)); err != nil {
			return err
		}
	}
	info, err := in.Stat()
	if err == nil && info.IsDir() {
		return proto.Invalid.Hinted("a Hermes Agent home is moved in by hermesctl import",
			"%s is a directory, not an archive", in.Name())
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	steps.Begin("restoring")
	counted := steps.Reader(in, "restoring", steps.SizeOf(info))
	go func() {
		_, _ = io.Copy(w, counted) // the reader finds out that the archive is cut short
		w.Close()
	}()
	m.Archive = r
	restored, err := cli.Ask(c, m)
	if err := cli.Warn(tocontrol.Changed{Warnings: restored.Warnings}, err); err != nil {
		return err
	}
	return cli.Show(c, restored, func(t *cli.Table) { printRestored(t, restored) })
}

func parseMaxSize(text string) (int64, error) {
	mb, ok := sizes.Megabytes(text)
	if !ok {
		return 0, proto.Invalid.Errorf("--max-size %s is not a size such as 500M, 100G or 2T", text)
	}
	return mb << 20, nil
}
