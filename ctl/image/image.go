// Package image imports, lists and deletes the images that sandboxes start from. It runs as whoever runs
// hermesctl, and reads the source and the registry's credentials with their rights.
package image

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
)

// Commands are the rows of image, but for image reset.
var Commands = []cli.Command{
	{Words: "image import", Usage: "[-q] [--tag tag] [--user user] name source", Run: imageImport},
	{Words: "image list", Run: imageList},
	{Words: "image delete", Usage: "name", Run: imageDelete},
}

func imageDelete(c *cli.Client, args cli.Args) error {
	_, err := cli.Ask(c, tohelper.DeleteImage{Name: args.At(0)})
	return err
}

func imageImport(c *cli.Client, args cli.Args) error {
	m := tocontrol.ImportImage{Name: args.At(0), Tag: args.Value("--tag")}
	if err := tohelper.CheckImageName(m.Name); err != nil {
		return err
	}
	source, err := openImageSource(&m, args)
	if err != nil {
		return err
	}
	if m.Progress, err = steps.Reporter(); err != nil {
		return err
	}
	steps.Begin("importing " + m.Name)
	// The daemon gets a pipe, never a descriptor of the caller's own.
	unread := make(chan error, 1)
	if source != nil {
		var archive *os.File
		if m.Archive, archive, err = os.Pipe(); err != nil {
			return err
		}
		go func() {
			defer archive.Close()
			counted := steps.Reader(source, "reading "+m.Source, source.size)
			if _, err := io.Copy(archive, counted); !errors.Is(err, syscall.EPIPE) {
				unread <- err
			}
		}()
	}
	image, err := cli.Ask(c, m)
	if err != nil && len(unread) > 0 {
		return cmp.Or(<-unread, err)
	}
	if err != nil {
		return err
	}
	return cli.Show(c, image, func(t *cli.Table) { t.Row(image.Name, image.ID, steps.Size(image.Size)) })
}

func imageList(c *cli.Client, _ cli.Args) error {
	images, err := cli.Ask(c, tohelper.ListImages{})
	if err != nil {
		return err
	}
	return cli.Show(c, images, func(t *cli.Table) {
		t.Row("IMAGE", "ID", "SIZE", "IMPORTED", "SOURCE")
		for _, i := range images {
			t.Row(i.Name, fmt.Sprintf("%.19s", i.ID), steps.Size(i.Size), i.Imported.Format(time.RFC3339), i.Source)
		}
	})
}
