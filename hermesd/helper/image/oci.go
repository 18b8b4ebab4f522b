package main

import (
	"bytes"
	"cmp"
	_ "crypto/sha512" // a blob may be named by one
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"hermesd/privsep"
	"hermesd/privsep/proto"
)

const (
	maxDocument  = 4 << 20 // a manifest, an index or a configuration
	maxDocuments = 64      // read in search of one image

	savedManifest  = "manifest.json"
	exportManifest = "hermesd-profile"
)

// An archivedImage is one image in an unpacked archive.
type archivedImage struct {
	archive *tree
	dir     string
	read    int // documents so far

	config oci.Image
	layers []blob
}

// A blob is a file of the archive, with its digest if the format gives one.
type blob struct {
	name   string
	digest digest.Digest
}

// findImage reads an OCI layout or what docker save wrote. For anything else it returns nil.
func findImage(archive *tree, tag string) (*archivedImage, error) {
	r := &archivedImage{archive: archive, dir: "."}
	// tar cf image.tar layout/ puts all in one directory.
	if top, err := archive.children("."); err == nil && len(top) == 1 && top[0].IsDir() {
		r.dir = top[0].Name()
	}
	var config blob
	var err error
	switch {
	case r.has(oci.ImageLayoutFile), r.has(oci.ImageIndexFile) && r.has(oci.ImageBlobsDir):
		config, err = r.fromLayout(tag)
	case r.has(savedManifest) && !r.has("bin") && !r.has("usr") && !r.has("etc"):
		config, err = r.fromSaved(tag)
	case r.has(exportManifest) && r.has("kept"): // its credentials would be shared with every profile that used it
		return nil, errors.New("it is an exported profile, not an image; hermesctl profile restore reads it")
	case r.dir != "." && r.has("etc") && r.has("usr"):
		return nil, fmt.Errorf("the root file system is inside the directory %.200q; "+
			"pack it with tar -C DIR -c . instead", r.dir)
	default:
		return nil, nil
	}
	if err == nil {
		err = r.decode(config, &r.config)
	}
	if err != nil {
		return nil, err
	}
	return r, r.check()
}

func (r *archivedImage) has(name string) bool {
	_, err := r.archive.root.Lstat(path.Join(r.dir, name))
	return err == nil
}

// open returns a blob only once it has been found to match its digest.
func (r *archivedImage) open(b blob) (*os.File, int64, error) {
	if b.digest != "" && b.digest.Validate() != nil {
		return nil, 0, fmt.Errorf("%.140q is not a digest", b.digest)
	}
	f, size, err := r.archive.open(r.dir + "/" + b.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, fmt.Errorf("%.200q is missing from the archive", b.name)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%.200q: %w", b.name, err)
	}
	if b.digest == "" {
		return f, size, nil
	}
	got, err := b.digest.Algorithm().FromReader(io.NewSectionReader(f, 0, size))
	if err == nil && got != b.digest {
		err = fmt.Errorf("the blob %s is damaged: its digest is %s", b.digest, got)
	}
	if err != nil {
		f.Close()
		return nil, 0, err
	}
	return f, size, nil
}

func (r *archivedImage) decode(b blob, into any) error {
	r.read++
	if r.read > maxDocuments {
		return fmt.Errorf("it has more than the limit of %d manifests", maxDocuments)
	}
	f, _, err := r.open(b)
	if err != nil {
		return err
	}
	data, err := privsep.ReadAll(f, maxDocument)
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into)
	}
	if err != nil {
		return fmt.Errorf("%.200q: %w", b.name, err)
	}
	return nil
}

func (r *archivedImage) fromSaved(tag string) (config blob, err error) {
	type saved struct {
		Config           string
		RepoTags, Layers []string
	}
	var images []saved
	if err := r.decode(blob{name: savedManifest}, &images); err != nil {
		return config, err
	}
	images, err = withTag(images, tag, func(s saved) []string { return s.RepoTags })
	if err != nil {
		return config, err
	}
	if len(images) > 1 {
		return config, fmt.Errorf("it holds %d images that no tag tells apart", len(images))
	}
	for _, name := range images[0].Layers {
		r.layers = append(r.layers, blob{name: name})
	}
	// The configuration vouches for the layers, and is itself named by its digest.
	config.name = images[0].Config
	hex := strings.TrimPrefix(strings.TrimSuffix(path.Base(config.name), ".json"), "sha256:")
	if named := digest.NewDigestFromEncoded(digest.SHA256, hex); named.Validate() == nil {
		config.digest = named
	}
	return config, nil
}

func (r *archivedImage) fromLayout(tag string) (config blob, err error) {
	var top oci.Index
	if err := r.decode(blob{name: oci.ImageIndexFile}, &top); err != nil {
		return config, err
	}
	if top.Manifests == nil && r.has(savedManifest) {
		return r.fromSaved(tag) // docker save writes both, and only that one need list an untagged image
	}
	entries, err := withTag(unique(top.Manifests, tag), tag, tagsOf)
	if err != nil {
		return config, err
	}
	var others []string
	m, err := r.choose(entries, &others)
	if err != nil {
		return config, err
	}
	if m == nil {
		return config, wrongPlatform(others)
	}
	for _, layer := range m.Layers {
		r.layers = append(r.layers, blobOf(layer))
	}
	return blobOf(m.Config), nil
}

// unique leaves out signatures and the like, and an image's second names unless a tag is to
// choose among them.
func unique(entries []oci.Descriptor, tag string) []oci.Descriptor {
	seen := map[digest.Digest]bool{}
	return slices.DeleteFunc(entries, func(d oci.Descriptor) bool {
		again := seen[d.Digest]
		seen[d.Digest] = true
		return again && tag == "" || d.Annotations["io.containerd.manifest.subject"] != ""
	})
}

// tagsOf counts the digest as a tag where no platform tells an image from the next.
func tagsOf(d oci.Descriptor) []string {
	tags := []string{d.Annotations["io.containerd.image.name"], d.Annotations[oci.AnnotationRefName]}
	if d.Platform == nil {
		tags = append(tags, string(d.Digest))
	}
	return slices.DeleteFunc(tags, func(tag string) bool { return tag == "" })
}

func blobOf(d oci.Descriptor) blob {
	// An empty digest must not pass for a format that has none.
	return blob{oci.ImageBlobsDir + "/" + strings.Replace(string(d.Digest), ":", "/", 1), cmp.Or(d.Digest, ":")}
}

// withTag returns the images that have a tag. With no tag it returns all, if they share theirs.
func withTag[T any](images []T, tag string, tagsOf func(T) []string) (found []T, err error) {
	// Docker writes debian:12 out as docker.io/library/debian:12.
	wanted := func(t string) bool { return t == tag || strings.HasSuffix(t, "/"+tag) }
	var names []string
	for _, image := range images {
		tags := tagsOf(image)
		if len(tags) > 0 {
			names = append(names, tags[0])
		}
		if tag == "" || slices.ContainsFunc(tags, wanted) {
			found = append(found, image)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	switch list := strings.Join(names, ", "); {
	case len(images) == 0:
		return nil, errors.New("it lists no image")
	case len(found) == 0:
		return nil, proto.NotFound.Errorf("it has no image tagged %s; its tags are: %.1000s", tag, cmp.Or(list, "none"))
	case tag == "" && len(names) > 1:
		return nil, fmt.Errorf("it holds several images; choose one with --tag: %.1000s", list)
	}
	return found, nil
}

// choose returns the first manifest for this host, and lists the platforms that it passes over.
func (r *archivedImage) choose(entries []oci.Descriptor, others *[]string) (*oci.Manifest, error) {
	for _, d := range entries {
		if d.Platform != nil && !runsHere(*d.Platform) {
			if d.Platform.OS != "unknown" { // an attestation
				*others = append(*others, platformName(*d.Platform))
			}
			continue
		}
		var either struct {
			oci.Manifest
			Manifests []oci.Descriptor `json:"manifests"`
		}
		if err := r.decode(blobOf(d), &either); err != nil {
			return nil, err
		}
		if either.Manifests == nil {
			return &either.Manifest, nil
		}
		if m, err := r.choose(either.Manifests, others); m != nil || err != nil {
			return m, err
		}
	}
	return nil, nil
}

// runsHere gives an image that names no platform the benefit of the doubt.
func runsHere(p oci.Platform) bool {
	return cmp.Or(p.OS, runtime.GOOS) == runtime.GOOS && cmp.Or(p.Architecture, runtime.GOARCH) == runtime.GOARCH
}

func platformName(p oci.Platform) string { return path.Join(p.OS, p.Architecture, p.Variant) }

func wrongPlatform(has []string) error {
	list := cmp.Or(strings.Join(has, ", "), "no platform")
	return fmt.Errorf("the image is for %.500s, and this host is %s/%s", list, runtime.GOOS, runtime.GOARCH)
}
