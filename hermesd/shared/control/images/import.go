package images

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tohelper"
)

// Import stores an image from an archive or a registry.
func (s *Store) Import(a profile.Admin, m tocontrol.ImportImage) (tohelper.Image, error) {
	defer m.Archive.Close()
	defer m.Progress.Close()
	if err := tohelper.CheckImageName(m.Name); err != nil {
		return tohelper.Image{}, err
	}
	// The request is on record before a registry is asked or a byte is written.
	e := toaudit.Event{Kind: "image", Reason: "read", Key: m.Name, Path: m.Source}
	if _, err := s.List(tohelper.ListImages{}); err != nil {
		return tohelper.Image{}, err
	}
	if err := a.Audit("", e, nil); err != nil {
		return tohelper.Image{}, err
	}
	e.Reason = "import"
	image, err := s.storeImage(a, e, func(unpacker *privsep.Chan, stage string) (tohelper.Image, error) {
		image, err := s.unpackImage(a.Client.Context(), unpacker, stage, m)
		if err != nil {
			err = fmt.Errorf("%s: %w", m.Source, err)
		}
		return image, err
	})
	if err == nil {
		s.retryUsers(m.Name)
	}
	return image, err
}

// storeImage has unpack fill a stage of the store, and calls the result e.Key. It clears what a failure leaves.
func (s *Store) storeImage(
	a profile.Admin, e toaudit.Event, unpack func(unpacker *privsep.Chan, stage string) (tohelper.Image, error),
) (tohelper.Image, error) {
	unpacker, err := helper.Start(a.Proc.Parent, "image")
	if err != nil {
		return tohelper.Image{}, err
	}
	stage := rand.Text()
	defer s.sweep(stage)
	defer unpacker.Close()
	image, err := unpack(unpacker, stage)
	if err != nil {
		return tohelper.Image{}, a.Audit("", e, err)
	}
	image.Name = e.Key
	image.Imported = time.Now().UTC().Truncate(time.Second)
	e.Path = image.Source
	e.Value = image.ID
	commit := func() ([]tohelper.Image, error) { return helper.Await(unpacker, tohelper.NameImage{Image: image}) }
	return image, s.changeImage(a, e, &image, commit)
}

// retryUsers compiles again the stopped profiles that may have failed for want of an image.
func (s *Store) retryUsers(image string) {
	for _, name := range s.users(image) {
		if p, err := s.profiles.Acquire(name); err == nil {
			if p.Peer("worker").Gone() {
				p.Refresh()
			}
			p.Unlock()
		}
	}
}

// unpackImage has the store read the client's archive, or one that a pull helper writes. So
// the process with the network writes no file, and its blobs are checked like any others.
func (s *Store) unpackImage(
	ctx context.Context, unpacker *privsep.Chan, stage string, m tocontrol.ImportImage,
) (image tohelper.Image, err error) {
	var pulling sync.WaitGroup
	var pullErr error
	source := m.Source
	if m.Archive == nil {
		pull, err := helper.Start(s.profiles.Proc.Parent, "pull")
		if err != nil {
			return image, err
		}
		defer pull.Close()
		egress := s.profiles.Base().Config.Egress
		req := tohelper.PullImage{Reference: m.Source, Access: m.Access, DNS: egress.DNS, CA: egress.CA}
		if req.Access.Proxy == "" && egress.Proxy.Address != "" {
			req.Access.Proxy, req.Access.NoProxy = ProxyVariables(egress.Proxy)
		}
		if req.Progress, err = privsep.Dup(m.Progress); err != nil {
			return image, err
		}
		if m.Archive, req.Archive, err = os.Pipe(); err != nil {
			req.Progress.Close()
			return image, err
		}
		pulling.Go(func() { source, pullErr = privsep.CallContext(ctx, pull, req) })
	}
	unpack := tohelper.UnpackImage{
		Stage:    stage,
		Tag:      m.Tag,
		MinFree:  s.profiles.MinFree(),
		Archive:  m.Archive,
		Progress: m.Progress,
	}
	image, err = privsep.CallContext(ctx, unpacker, unpack)
	pulling.Wait()
	if ctx.Err() != nil {
		return image, proto.Cancelled.Errorf("the import was interrupted")
	}
	image.Source = source
	return image, cmp.Or(pullErr, proto.Invalid.Wrap(err)) // a failed pull is why the archive was cut short
}

// ProxyVariables writes egress.proxy as the values of HTTPS_PROXY and NO_PROXY.
func ProxyVariables(p toegressd.Proxy) (proxy, noProxy string) {
	u := url.URL{Scheme: "http", Host: p.Address}
	if p.TLS {
		u.Scheme = "https"
	}
	if p.User != "" {
		u.User = url.UserPassword(p.User, p.Password)
	}
	for _, host := range p.Bypass {
		noProxy += host.String() + ","
	}
	return u.String(), noProxy
}
