package tohelper

import (
	"os"
	"time"

	"hermesd/privsep/proto"
)

// An Image is a name for a root file system in the store, and how to run commands in it.
type Image struct {
	Name       string    `json:"name"`
	ID         string    `json:"id"`   // sha256-HEX: its files are in images/ID/rootfs
	Size       int64     `json:"size"` // of those files, in bytes
	Imported   time.Time `json:"imported"`
	Source     string    `json:"source"`
	Env        []string  `json:"env,omitempty"`
	WorkingDir string    `json:"working_dir,omitempty"`
}

// The limits of an import. They hold for the archive, and again for all the layers in it.
const (
	MaxImageBytes   = 64 << 30
	MaxImageEntries = 2_000_000
	MaxImageLayers  = 256
)

// CheckImageName returns an error unless name can name an image.
func CheckImageName(name string) error {
	ok := name != "" && len(name) <= 128
	for i, c := range name {
		ok = ok && (c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' ||
			i > 0 && (c == '.' || c == '_' || c == '-' || c == ':' || c == '/'))
	}
	if !ok {
		return proto.Invalid.Errorf("%.140q is not an image name: "+
			"use 1 to 128 letters, digits and . _ - : /, beginning with a letter or digit", name)
	}
	return nil
}

// ImageProgress says how many bytes of a step are done. A Total of 0 is unknown.
type ImageProgress struct {
	Step        string
	Done, Total int64
}

// ListImages returns the index, by name. Control asks the image helper the same.
type ListImages struct{ proto.Returns[[]Image] }

// DeleteImage removes a name, and returns what is left. Control asks the image helper the same.
type DeleteImage struct {
	proto.Returns[[]Image]
	Name string
}

// What control asks of the image helper.

// UnpackImage checks an archive and flattens it in a stage, where nothing refers to it.
type UnpackImage struct {
	proto.Returns[Image]
	Stage, Tag        string
	MinFree           int64    // daemon.min_free, in bytes
	Archive, Progress *os.File `json:"-"`
}

// NameImage puts what the helper has unpacked in the store, and returns the new index.
type NameImage struct {
	proto.Returns[[]Image]
	Image Image
}

// SweepImages removes the files that no name refers to and no helper is working on. It
// waits for the helper of Stage to end.
type SweepImages struct {
	proto.Returns[proto.OK]
	Stage string
}
