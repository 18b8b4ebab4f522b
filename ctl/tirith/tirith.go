// Package tirith has the command scanner of that name installed, from a download or from local files. It runs as
// whoever runs hermesctl.
package tirith

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/spool"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/lib/bundle"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

// Commands is the row of tirith install.
var Commands = []cli.Command{
	{
		Words: "tirith install",
		Usage: "[--sha256 sum] [--checksums file] [--version version] [file]",
		Run:   installTirith,
	},
}

func installTirith(c *cli.Client, args cli.Args) (err error) {
	req := tocontrol.InstallTirith{Profile: c.Profile, Version: args.Value("--version"), SHA256: args.Value("--sha256")}
	file := args.At(0)
	if file == spool.Stream {
		if req.SHA256 == "" {
			return proto.Invalid.Errorf(
				"standard input has no name to look up in a list of sums; give its sum with --sha256")
		}
		if file, err = spool.File(); err != nil {
			return err
		}
	}
	if file != "" {
		if req.Files, err = tirithRelease(file, args.Value("--checksums"), req.SHA256 == ""); err != nil {
			return err
		}
	} else if args.Has("--checksums") {
		return proto.Invalid.Errorf("--checksums is for a local file; a download comes with its own")
	}
	steps.Begin("installing tirith")
	installed, err := cli.Ask(c, req)
	if err != nil {
		return err
	}
	return cli.Show(c, installed, func(t *cli.Table) {
		t.Row("installed: " + installed.Verified)
		if !installed.On {
			t.Row("warning: security.tirith_enabled is false, so it is not used")
		}
	})
}

// tirithRelease bundles a file with the sums that are named or, if beside is set, lie beside it, and their signature.
func tirithRelease(file, sums string, beside bool) (*os.File, error) {
	files := bundle.Builder{Limit: bundle.MaxBytes}
	if err := addFile(&files, "release/"+filepath.Base(file), file); err != nil {
		return nil, err
	}
	if sums != "" || beside {
		from := cmp.Or(sums, filepath.Join(filepath.Dir(file), toworker.TirithSums))
		for _, suffix := range []string{"", ".sig", ".pem"} {
			required := sums != "" && suffix == ""
			err := addFile(&files, toworker.TirithSums+suffix, from+suffix)
			if err != nil && (required || !errors.Is(err, fs.ErrNotExist)) {
				return nil, err
			}
		}
	}
	release, err := files.Finish()
	if err != nil {
		return nil, err
	}
	return privsep.Seal(release.Encode())
}

func addFile(files *bundle.Builder, name, from string) error {
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	data, err := privsep.ReadAll(f, bundle.MaxBytes)
	if err != nil {
		return err
	}
	return files.Add(bundle.File{Path: name, Kind: bundle.Plain, Data: data})
}
