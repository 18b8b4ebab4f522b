package main

import (
	"errors"
	"log"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"hermesd/sandboxd/internal/imagefiles"
	"hermesd/sandboxd/internal/truststore"
)

// prepareImage makes an overlay on the image the root.
func (l *layout) prepareImage(s *sandbox, overlays *overlays) (err error) {
	dir := s.scratch() + "/root"
	if s.shape.Layer != "" {
		dir = path.Join(imageLayers, path.Join("/", s.shape.Layer), l.image.id)
	}
	l.root, err = overlays.acquire(s, s.withTrustLayer(l.image), dir)
	if err != nil {
		return err
	}
	return l.copyCoveredDirs(s, overlays)
}

// withTrustLayer returns the lower directories of an overlay on an image. With no room for the layer, that is the
// image alone: a sandbox must start on a full disk, and most clients go by the environment.
func (s *sandbox) withTrustLayer(im *image) string {
	// It is on the disk. An overlay of two file systems would show two devices, and mislead du -x.
	layer := scratchDir + "/" + thisRun + ".trust." + digest(im.id)
	err := os.MkdirAll(scratchDir, 0o700)
	if err == nil {
		err = truststore.KeepLayer(layer, im.path)
	}
	if err != nil {
		log.Printf("image %s: its own bundle lacks the profile's authorities: %v", im.name, err)
		s.makeshift = true
		return im.path
	}
	return layer + ":" + im.path
}

// copyCoveredDirs gives the places that cover a directory of the image what it has there. It reads the image
// as it was imported, and writes where no command is yet, so nothing changes under it.
func (l *layout) copyCoveredDirs(s *sandbox, overlays *overlays) error {
	image, err := os.OpenRoot(l.image.path)
	if err != nil {
		return err
	}
	defer image.Close()
	for i := range l.places {
		p := &l.places[i]
		isOwn := p.Kind == "tmpfs" || p.Kind == "scratch"
		if !isOwn || !slices.Contains(imagefiles.Covered, p.Target) || !imagefiles.HasFiles(image, p.Target) {
			continue
		}
		if p.from == "" {
			if p.from, err = overlays.mountTmpfs(s, *p); err != nil {
				return err
			}
			p.options = ""
		}
		if err := imagefiles.Copy(image, p.Target, p.from); err != nil { // lack of room must not keep it from starting
			log.Printf("sandbox %d lacks some of its image's %s: %v", s.id, p.Target, err)
			if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) { // any other would meet the next one too
				s.makeshift = true
			}
		}
	}
	return nil
}
