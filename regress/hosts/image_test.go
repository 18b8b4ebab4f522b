package hosts

import (
	"testing"
)

// unpackImage puts the image's files in dir/rootfs, and its configuration in dir/image.json.
// skopeo checks every digest.
func unpackImage(t *testing.T, archive string) (dir string) {
	t.Helper()
	dir = scratch(t)
	sh(t, `
		cd "$1"
		skopeo copy -q --insecure-policy "oci-archive:$2" dir:blobs
		skopeo inspect --config dir:blobs >image.json
		mkdir rootfs
		for layer in $(jq -r '.layers[].digest[7:]' blobs/manifest.json); do tar -C rootfs -xf "blobs/$layer"; done
		rm -r blobs
		ln -s "$2" image.tar`, dir, archive)
	return dir
}

// packagesIn returns the names and versions of what a build took from Debian and from conda-forge.
func packagesIn(t *testing.T, obj string) string {
	t.Helper()
	return sh(t, `
		tar -xOf "$1"/image/debian-*/blob ./var/lib/dpkg/status | grep -E '^(Package|Version):'
		tar -xOf "$1"/image/node-*/blob usr/local/lib/node/packages`, obj)
}

// TestImage builds the OCI image, and runs it under runc.
func TestImage(t *testing.T) {
	t.Parallel()
	// Both builds start from nothing. The first leaves its layers for whatever needs the image next.
	sh(t, `rm -rf obj/image obj/*.oci.tar; make -s image OBJ=obj`)
	archive := only(t, source+"/obj/*.oci.tar")

	t.Run("on cgroup v2", func(t *testing.T) {
		t.Parallel()
		dir := unpackImage(t, archive)
		sh(t, `
			mkdir -p "$1/rootfs/dev" "$1/rootfs/test"
			cp regress/hosts/testdata/container* /bin/busybox "$1/image.json" "$1/rootfs/test"
			cp "$(command -v runc)" "$1/rootfs/usr/sbin"`, dir)
		passed(t, boot(t, dir+"/rootfs", "next=/test/container-guest", false), "container")
	})
	t.Run("on this kernel", func(t *testing.T) {
		t.Parallel()
		dir := unpackImage(t, archive)
		traces := sh(t, `
			cd "$1/rootfs"
			grep -rlF "$2/" . || true
			find etc/hostname etc/resolv.conf etc/apt/apt.conf.d/99* etc/apt/sources.list.d/* \
				usr/local/share/ca-certificates/* usr/local/lib/node/conda-meta 2>/dev/null || true`,
			dir, only(t, source+"/obj/image"))
		if traces != "" {
			t.Errorf("these tell of the machine that built the image:\n%s", traces)
		}
		passed(t, sh(t, `unshare -mn regress/hosts/testdata/container "$1/rootfs" "$1" private host`, dir), "container")
	})
	t.Run("is reproducible", func(t *testing.T) {
		t.Parallel()
		build := func() string {
			obj := scratch(t)
			sh(t, `make -s image OBJ="$1"`, obj)
			return obj
		}
		first, second := "obj", build()
		if packagesIn(t, first) != packagesIn(t, second) {
			t.Log("a mirror has had an update between the two builds")
			first = build()
		}
		sh(t, `cmp "$1"/*.oci.tar "$2"/*.oci.tar`, first, second)
	})
}
