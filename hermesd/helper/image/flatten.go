package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"

	"hermesd/privsep/lib/diskspace"
	"hermesd/privsep/lib/progress"
	"hermesd/privsep/lib/untar"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
)

// What a stage holds. With only the second left in it, it becomes sha256-HEX.
const (
	archiveDir = "archive"
	rootfsDir  = "rootfs"
)

// flatten makes a root file system of an archive, in an empty stage. The image's ID is the
// OCI chain id of its layers, so it is the same however they were packed or fetched.
func flatten(stage *os.Root, disk diskspace.Guard, m tohelper.UnpackImage) (image tohelper.Image, err error) {
	var received int64
	source := bufio.NewReaderSize(m.Archive, bufferSize)
	if isSIF(source) {
		return flattenSIF(stage, disk, source, m.Tag)
	}
	archive, err := newTree(stage, archiveDir, &received, disk)
	if err != nil {
		return image, err
	}
	outer, err := archive.apply(meter{source, &received, &archive.budget})
	switch {
	case err != nil:
		return image, err
	case received == 0 || outer.ended && len(outer.own) == 0:
		return image, errors.New("the archive is empty")
	case !outer.ended:
		return image, untar.ErrCutShort
	}
	r, err := findImage(archive, m.Tag)
	if err != nil {
		return image, err
	}
	if r == nil {
		return adoptRootfs(stage, outer, m.Tag)
	}
	rootfs, err := newTree(stage, rootfsDir, &received, disk)
	if err != nil {
		return image, err
	}
	if err := r.build(rootfs, m.Progress); err != nil {
		return image, err
	}
	if err := stage.RemoveAll(archiveDir); err != nil {
		return image, err
	}
	image, err = rootfs.image(r.config.RootFS.DiffIDs...)
	image.Env = r.config.Config.Env
	image.WorkingDir = r.config.Config.WorkingDir
	return image, err
}

// adoptRootfs makes an image of an unpacked archive that is itself a root file system.
func adoptRootfs(stage *os.Root, outer *layer, tag string) (image tohelper.Image, err error) {
	if tag != "" {
		return image, errors.New("it is a root file system, which has no tags")
	}
	if outer.badOwner != nil {
		return image, outer.badOwner
	}
	if err := stage.Rename(archiveDir, rootfsDir); err != nil {
		return image, err
	}
	return outer.image(outer.diffID)
}

// image returns the ID and the size of a tree that was made of these layers.
func (t *tree) image(diffIDs ...digest.Digest) (tohelper.Image, error) {
	size, err := t.size(".", map[uint64]bool{})
	return tohelper.Image{ID: imagePrefix + identity.ChainID(diffIDs).Encoded(), Size: size}, err
}

// build applies the layers in order.
func (r *archivedImage) build(rootfs *tree, reporter io.Writer) error {
	for i, b := range r.layers {
		step := fmt.Sprintf("layer %d of %d", i+1, len(r.layers))
		if err := r.applyLayer(rootfs, b, r.config.RootFS.DiffIDs[i], reporter, "unpacking "+step); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}

func (r *archivedImage) applyLayer(rootfs *tree, b blob, diffID digest.Digest, reporter io.Writer, step string) error {
	f, size, err := r.open(b)
	if err != nil {
		return err
	}
	defer f.Close()
	l, err := rootfs.apply(progress.Reader(f, reporter, step, size))
	if err != nil {
		return err
	}
	if l.diffID != diffID {
		return fmt.Errorf("its contents have the digest %s, and the image's configuration says %.80s", l.diffID, diffID)
	}
	return l.badOwner
}

// maxSettings caps what an image adds to the index, and to each command.
const maxSettings = 64 << 10

// check refuses, before any layer is unpacked, what could not be run here.
func (r *archivedImage) check() error {
	c := r.config
	settings := strings.Join(c.Config.Env, " ") + c.Config.WorkingDir
	switch {
	case !runsHere(c.Platform):
		return wrongPlatform([]string{platformName(c.Platform)})
	case len(r.layers) == 0:
		return errors.New("the image has no layers")
	case len(r.layers) > tohelper.MaxImageLayers:
		return proto.Limit.Errorf("the image has %d layers; the limit is %d", len(r.layers), tohelper.MaxImageLayers)
	case len(r.layers) != len(c.RootFS.DiffIDs):
		return fmt.Errorf("the image has %d layers, and its configuration has digests for %d",
			len(r.layers), len(c.RootFS.DiffIDs))
	case len(settings) > maxSettings:
		return fmt.Errorf("the image's environment is larger than the limit of %d KB", maxSettings>>10)
	case strings.Contains(settings, "\x00"):
		return errors.New("the image's environment or working directory has a NUL in it")
	}
	return nil
}
