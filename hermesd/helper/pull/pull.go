package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"hermesd/privsep/lib/progress"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
)

type puller struct{ roots *x509.CertPool }

func (p puller) pull(m tohelper.PullImage) (string, error) {
	defer m.Archive.Close()
	defer m.Progress.Close()
	ref, err := name.ParseReference(m.Reference)
	if err != nil {
		return "", proto.Invalid.Errorf(
			"it is neither a file nor a reference such as registry.example.com/team/image:tag")
	}
	pinned, err := p.fetch(ref, m)
	if gone, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(gone, syscall.EPIPE) {
		return "", nil // the reader has refused the archive, and says why
	}
	if err != nil {
		return "", explain(err, ref, m.Access)
	}
	return pinned, nil
}

func (p puller) fetch(ref name.Reference, m tohelper.PullImage) (string, error) {
	rt, err := p.transport(m)
	if err != nil {
		return "", err
	}
	auth := authn.Anonymous
	if a := m.Access; a.User+a.Password+a.IdentityToken != "" {
		auth = authn.FromConfig(authn.AuthConfig{
			Username:      a.User,
			Password:      a.Password,
			IdentityToken: a.IdentityToken,
		})
	}
	registry, err := remote.NewPuller(remote.WithTransport(rt), remote.WithAuth(auth), remote.WithUserAgent("hermesd"),
		remote.WithPlatform(v1.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH}))
	if err != nil {
		return "", err
	}
	_ = json.NewEncoder(m.Progress).Encode(tohelper.ImageProgress{Step: "pulling " + ref.Name()})
	top, err := registry.Get(context.Background(), ref)
	if err != nil {
		return "", err
	}
	image, err := top.Image() // from an index, this host's
	if err != nil {
		return "", err
	}
	l := layout{
		tar:      tar.NewWriter(m.Archive),
		registry: registry,
		repo:     ref.Context(),
		progress: m.Progress,
		written:  map[v1.Hash]bool{},
	}
	// A reference that is a digest already does not get it twice.
	pinned := ref.Name() + strings.TrimPrefix("@"+top.Digest.String(), "@"+ref.Identifier())
	return pinned, l.write(image)
}

// A layout is an OCI layout being written as a tar.
type layout struct {
	tar      *tar.Writer
	registry *remote.Puller
	repo     name.Repository
	progress io.Writer
	written  map[v1.Hash]bool
}

func (l layout) write(image v1.Image) error {
	raw, err := image.RawManifest()
	if err != nil {
		return err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return err
	}
	if err := checkManifest(manifest); err != nil {
		return err
	}
	if err := l.blob(manifest.Config, "fetching the configuration"); err != nil {
		return err
	}
	for i, layer := range manifest.Layers {
		if err := l.blob(layer, fmt.Sprintf("fetching layer %d of %d", i+1, len(manifest.Layers))); err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(manifest.Layers), err)
		}
	}
	digest, size, _ := v1.SHA256(bytes.NewReader(raw))
	index, err := json.Marshal(v1.IndexManifest{
		SchemaVersion: 2,
		Manifests:     []v1.Descriptor{{MediaType: manifest.MediaType, Size: size, Digest: digest}},
	})
	if err != nil {
		return err
	}
	if err := l.file(blobName(digest), size, bytes.NewReader(raw)); err != nil {
		return err
	}
	if err := l.file("index.json", int64(len(index)), bytes.NewReader(index)); err != nil {
		return err
	}
	return l.tar.Close()
}

// checkManifest refuses before the download what would be refused after it.
func checkManifest(m *v1.Manifest) error {
	if !m.Config.MediaType.IsConfig() {
		return proto.Invalid.Errorf(
			"it is not a container image: its configuration has the type %.100q", m.Config.MediaType)
	}
	if len(m.Layers) > tohelper.MaxImageLayers {
		return proto.Limit.Errorf("the image has %d layers; the limit is %d", len(m.Layers), tohelper.MaxImageLayers)
	}
	left := int64(tohelper.MaxImageBytes)
	for _, layer := range m.Layers {
		left -= layer.Size
		if layer.Size < 0 || left < 0 {
			return proto.Limit.Errorf("the image is larger than the limit of %d GB", tohelper.MaxImageBytes>>30)
		}
	}
	return nil
}

// blob asks the registry by digest, and so never follows the URLs that a manifest may list.
func (l layout) blob(d v1.Descriptor, step string) error {
	if l.written[d.Digest] {
		return nil
	}
	l.written[d.Digest] = true
	blob, err := l.registry.Layer(context.Background(), l.repo.Digest(d.Digest.String()))
	if err != nil {
		return err
	}
	body, err := blob.Compressed()
	if err != nil {
		return err
	}
	defer body.Close()
	return l.file(blobName(d.Digest), d.Size, progress.Reader(body, l.progress, step, d.Size))
}

func blobName(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

func (l layout) file(name string, size int64, body io.Reader) error {
	if err := l.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600}); err != nil {
		return err
	}
	n, err := io.Copy(l.tar, body)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && n != size {
		return fmt.Errorf("the blob does not have the %d bytes that the manifest says", size)
	}
	return err
}

// explain adds the likely cure, and takes out any credential that a server has echoed.
func explain(err error, ref name.Reference, access tohelper.RegistryAccess) error {
	text := err.Error()
	if secret := cmp.Or(access.Password, access.IdentityToken); secret != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(access.User + ":" + secret))
		text = strings.NewReplacer(basic, "***", secret, "***", url.QueryEscape(secret), "***").Replace(text)
	}
	var hint string
	refusal, refused := errors.AsType[*transport.Error](err)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		hint = "name the registry's CA with hermesctl config set --root egress.ca_file FILE"
	} else if refused && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		hint = "check the name; for a private image, give --user, or log in to " +
			ref.Context().RegistryStr() + " with docker login"
	}
	return codeOf(err).Hinted(hint, "%.1000s", text)
}

// codeOf tells a registry's refusal from its absence.
func codeOf(err error) proto.Code {
	refusal, refused := errors.AsType[*transport.Error](err)
	_, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case unreachable, refused && refusal.StatusCode >= http.StatusInternalServerError:
		return proto.Unavailable
	case !refused:
		return proto.CodeOf(err)
	case refusal.StatusCode == http.StatusUnauthorized, refusal.StatusCode == http.StatusForbidden:
		return proto.Denied
	case refusal.StatusCode == http.StatusNotFound:
		return proto.NotFound
	case refusal.StatusCode == http.StatusTooManyRequests:
		return proto.Limit
	}
	return ""
}
