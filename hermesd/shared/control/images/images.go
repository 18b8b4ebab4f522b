// Package images keeps the names of the image store, and runs under control's uid. It reads no image:
// the pull helper fetches one, and the image helper unpacks it.
package images

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tohelper"
)

// A Store is the image store as control knows it.
type Store struct {
	profiles *profile.Set

	changing sync.Mutex // held while a name changes; take it before a profile
	loading  sync.Mutex
	// index caches what only a helper can read. It is nil until first use, and never changed in place.
	index atomic.Pointer[[]tohelper.Image]

	mu sync.Mutex // guards the names in each profileSIFs
}

// New gives the profiles their image store.
func New(profiles *profile.Set) *Store {
	s := &Store{profiles: profiles}
	profiles.FindImage = s.Find
	profiles.Subscribe(profile.Hooks{Images: s.withSIFs})
	return s
}

// List returns every image.
func (s *Store) List(m tohelper.ListImages) ([]tohelper.Image, error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if images := s.index.Load(); images != nil {
		return *images, nil
	}
	images, err := helper.Ask(s.profiles.Proc.Parent, "image", m)
	if err == nil {
		s.index.Store(&images)
		go s.sweep("") // the last daemon may have died during an import
	}
	return images, err
}

// Find returns the image that has a name. Only its first use starts a process.
func (s *Store) Find(name string) (tohelper.Image, error) {
	if err := tohelper.CheckImageName(name); err != nil {
		return tohelper.Image{}, err
	}
	images, err := s.List(tohelper.ListImages{})
	if err != nil {
		return tohelper.Image{}, fmt.Errorf("image %s: %w", name, err)
	}
	if i := slices.IndexFunc(images, imageNamed(name)); i >= 0 {
		return images[i], nil
	}
	return tohelper.Image{}, proto.NotFound.Errorf(
		"no image named %s; import it with hermesctl image import %[1]s SOURCE", name)
}

func imageNamed(name string) func(tohelper.Image) bool {
	return func(image tohelper.Image) bool { return image.Name == name }
}

func (s *Store) sweep(stage string) {
	if _, err := helper.Ask(s.profiles.Proc.Parent, "image", tohelper.SweepImages{Stage: stage}); err != nil {
		log.Printf("images: clearing unused files: %v", err)
	}
}

// Delete removes an image that no profile uses, and lists the rest.
func (s *Store) Delete(a profile.Admin, m tohelper.DeleteImage) ([]tohelper.Image, error) {
	if err := tohelper.CheckImageName(m.Name); err != nil {
		return nil, err
	}
	e := toaudit.Event{Kind: "image", Reason: "delete", Key: m.Name}
	commit := func() ([]tohelper.Image, error) { return helper.Ask(a.Proc.Parent, "image", m) }
	if err := s.changeImage(a, e, nil, commit); err != nil {
		return nil, err
	}
	s.sweep("")
	return s.List(tohelper.ListImages{})
}

// changeImage records that the name e.Key is to mean next, or with nil nothing, and has
// commit store that. It refuses to take an image from under a profile.
func (s *Store) changeImage(
	a profile.Admin, e toaudit.Event, next *tohelper.Image, commit func() ([]tohelper.Image, error),
) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	images, err := s.List(tohelper.ListImages{})
	if err != nil {
		return err
	}
	now := &images
	defer func() { s.index.Store(now) }()
	i := slices.IndexFunc(images, imageNamed(e.Key))
	switch {
	case i < 0 && next == nil:
		err = proto.NotFound.Errorf("no image named %s; hermesctl image list shows those that exist", e.Key)
	case i >= 0 && !sameImage(images[i], next):
		e.Value = cmp.Or(e.Value, images[i].ID)
		if err = s.checkImageUnused(e.Key); err == nil {
			// Hide it and look again, or a profile could take it up before it goes.
			s.index.Store(new(slices.Delete(slices.Clone(images), i, i+1)))
			err = s.checkImageUnused(e.Key)
		}
	}
	if err := a.Audit("", e, err); err != nil {
		return err
	}
	committed, err := commit()
	now = &committed
	if err != nil {
		now = nil // only the disk knows how far it got
	}
	return err
}

func sameImage(old tohelper.Image, next *tohelper.Image) bool {
	return next != nil && old.ID == next.ID && old.WorkingDir == next.WorkingDir && slices.Equal(old.Env, next.Env)
}

func (s *Store) checkImageUnused(name string) error {
	if profiles := s.users(name); len(profiles) > 0 {
		return proto.Conflict.Hinted("change terminal.image there first, or use another name",
			"image %s is in use by %s", name, strings.Join(profiles, ", "))
	}
	return nil
}

// users lists the profiles whose configuration names an image.
func (s *Store) users(name string) (profiles []string) {
	b := s.profiles.Base()
	host := s.profiles.Host
	host.Provisions = config.Provisions{} // the caller may hold the store's lock
	for _, profile := range s.profiles.Names() {
		var report diag.Report
		data, err := s.profiles.Read(profile, proto.Config)
		layer := config.Parse(layered.Profile, "", data, &report)
		named := config.Compile(host, &report, b.Root, layer, b.Managed).Terminal.Images()
		// One that runs on while its file is broken may have any image.
		unknown := (err != nil || report.Errors != nil) && !s.profiles.Proc.PeerOf(profile, "worker").Gone()
		if unknown || slices.Contains(named, name) || s.runsSIF(profile, name) {
			profiles = append(profiles, profile)
		}
	}
	return profiles
}
