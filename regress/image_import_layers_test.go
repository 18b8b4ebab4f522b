package regress

import (
	"archive/tar"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"hermesd/privsep/proto/tohelper"
)

// importImage builds an image whose layers are packed with gzip and zstd in turn.
func importImage(t testing.TB, arch string, layers ...string) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/opt/bin", "A=b c"}, WorkingDir: "/app"},
	})
	check(t, err)
	for i, archive := range layers {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(archive)), nil
		},
			tarball.WithCompression([]compression.Compression{compression.GZip, compression.ZStd}[i%2]))
		check(t, err)
		image, err = mutate.AppendLayers(image, layer)
		check(t, err)
	}
	return image
}

// importSample has all that one layer can do to another, and importSampleFiles is the outcome.
func importSample(t testing.TB) v1.Image {
	t.Helper()
	nothing := importTar(t)
	return importImage(t, runtime.GOARCH,
		importTar(t, importSymlink("lib", "usr/lib"), importFile("usr/lib/old", "1"), importFile("gone/deep/file", "1"),
			importFile("opaque/old", "1"), importFile("opaque/sub/old", "1"),
			importFile("was-dir/file", "1"), importFile("was-file", "1"),
			importFile("shared", "1"), importNode(tar.TypeLink, "twin", "shared"), importSymlink("link", "twin")),
		nothing,
		importTar(t, importFile("lib/new", "2"), importFile("lib/.wh.old", ""),
			importFile(".wh.gone", ""), importFile("never/.wh.there", ""),
			importFile("opaque/sub/early", "2"), importFile("opaque/.wh..wh..opq", ""), importFile("opaque/late", "2"),
			importFile("was-dir", "2"), importDir("was-file"), importFile("was-file/file", "2"),
			importFile("shared", "2"), importFile(".wh.shared", ""), importFile(".wh.link", "")),
		nothing)
}

const importSampleFiles = "lib->usr/lib opaque/late=2 opaque/sub/early=2 shared=2 " +
	"twin=1 usr/lib/new=2 was-dir=2 was-file/file=2"

func (d *daemon) requireSample(r result) tohelper.Image {
	d.t.Helper()
	image := decode[tohelper.Image](r)
	r.require(d.importedFiles(image) == importSampleFiles, "the image holds %s", d.importedFiles(image))
	r.require(slices.Equal(image.Env, []string{"PATH=/opt/bin", "A=b c"}) && image.WorkingDir == "/app",
		"the configuration is lost")
	return image
}

// importIndex lists images by their platforms.
func importIndex(t testing.TB, images ...v1.Image) (index v1.ImageIndex) {
	t.Helper()
	index = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		check(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
	}
	return index
}

func importLayout(t testing.TB, index v1.ImageIndex) string {
	t.Helper()
	dir := t.TempDir()
	_, err := layout.Write(dir, index)
	check(t, err)
	return dir
}

func importSaved(t testing.TB, images map[string]v1.Image) string {
	t.Helper()
	byTag := map[name.Reference]v1.Image{}
	for text, image := range images {
		tag, err := name.NewTag(text)
		check(t, err)
		byTag[tag] = image
	}
	var b strings.Builder
	check(t, tarball.MultiRefWrite(byTag, &b))
	return b.String()
}

func TestImageImportLayers(t *testing.T) {
	d := startDaemon(t)
	sample, foreign := importSample(t), importImage(t, "mips", importTar(t, importFile("mips", "")))
	other := importImage(t, runtime.GOARCH, importTar(t, importFile("other", "")))

	dir := importLayout(t,
		mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: importIndex(t, foreign, sample)}))
	d.requireSample(d.ctl("-j", "image", "import", "directory", dir))
	// As somebody with a large uid would pack it.
	d.requireSample(d.importFrom("tar",
		run(t, exec.Command("tar", "--owner=:1234567", "-C", dir, "-cz", ".")).ok().stdout))
	d.requireSample(d.importFrom("wrapped",
		run(t, exec.Command("tar", "-C", dir+"/..", "-c", dir[strings.LastIndex(dir, "/")+1:])).ok().stdout))
	d.requireSample(d.importFrom("saved", importSaved(t, map[string]v1.Image{"sample:1": sample})))

	both := importSaved(t, map[string]v1.Image{"sample:1": sample, "other:2": other})
	d.importFrom("both", both).fails().says("--tag", "sample:1", "other:2")
	d.importFrom("both", both, "--tag", "third").fails().says("no image tagged third")
	d.requireSample(d.importFrom("both", both, "--tag", "sample:1"))
	tagged := func(image v1.Image, tag string) mutate.IndexAddendum {
		return mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": tag}},
		}
	}
	dir = importLayout(t, mutate.AppendManifests(empty.Index, tagged(other, "old"), tagged(sample, "new")))
	d.ctl("image", "import", "both", dir).fails().says("--tag", "new, old")
	d.requireSample(d.ctl("-j", "image", "import", "both", dir, "--tag", "new"))
	dir = importLayout(t, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: other},
		mutate.IndexAddendum{Add: sample}))
	digest, err := sample.Digest()
	check(t, err)
	d.ctl("image", "import", "both", dir).fails().says("--tag", digest.String())
	d.requireSample(d.ctl("-j", "image", "import", "both", dir, "--tag", digest.String()))
	if stored := d.importLeftovers(); len(stored) != 1 {
		t.Errorf("one image is stored as %v", stored)
	}
}

func TestImageImportDigests(t *testing.T) {
	d := startDaemon(t)
	refuses := func(dir string, why ...string) {
		t.Helper()
		d.ctl("image", "import", "bad", dir).exits(1).says(why...)
		d.requireNoImages()
	}
	genuine, forged := importTar(t, importFile("a", "genuine")), importTar(t, importFile("a", "altered"))
	image := importImage(t, runtime.GOARCH, genuine)
	manifest, err := image.Manifest()
	check(t, err)
	own, err := image.Digest()
	check(t, err)
	for _, digest := range []v1.Hash{own, manifest.Config.Digest, manifest.Layers[0].Digest} {
		dir := importLayout(t, importIndex(t, image))
		blob := dir + "/blobs/sha256/" + digest.Hex
		// Neither change alters the meaning, so only the blob's digest can tell.
		if digest == manifest.Layers[0].Digest {
			writeFile(t, blob, genuine)
		} else {
			writeFile(t, blob, readFile(t, blob)+" ")
		}
		refuses(dir, digest.String(), "is damaged")
		check(t, os.Rename(blob, d.dir+"/blob"))
		refuses(dir, digest.Hex, "is missing")
		check(t, os.Symlink(d.dir+"/blob", blob))
		refuses(dir, "escapes")
	}

	// docker save gives its layers no digests but those in the configuration.
	config, err := image.RawConfigFile()
	check(t, err)
	saved := func(config, layer, layerName string) string {
		name := manifest.Config.Digest.Hex + ".json"
		return importTar(t, importFile(name, config), importFile("1/layer.tar", layer),
			importSymlink("2/layer.tar", "../1/layer.tar"),
			importFile("manifest.json", `[{"Config": "`+name+`", "Layers": ["`+layerName+`"]}]`))
	}
	d.importFrom("bad", saved(string(config), forged, "1/layer.tar")).fails().
		says("layer 1 of 1", "the image's configuration says")
	d.importFrom("bad", saved(string(config)+" ", genuine, "1/layer.tar")).fails().says("is damaged")
	d.importFrom("bad", saved(string(config), genuine, "../../index.json")).fails().says("leads out of the image")

	refuses(importLayout(t, importIndex(t, importImage(t, "mips", genuine))),
		"is for linux/mips", "this host is linux/"+runtime.GOARCH)
	d.importFrom("bad", importSaved(t, map[string]v1.Image{"m:1": importImage(t, "mips", genuine)})).fails().
		says("is for linux/mips")
	refuses(importLayout(t, importIndex(t, importImage(t, runtime.GOARCH, genuine,
		importTar(t, importFile("../archive/x", ""))))), "layer 2 of 2", "leads out")
	refuses(importLayout(t, importIndex(t, importImage(t, runtime.GOARCH,
		importTar(t, importFile("x", "").owned(70000, 0, 0))))), `"x": its owner is 70000:0`)
	d.importFrom("good", saved(string(config), genuine, "2/layer.tar")).ok()
}
