package toparent

import (
	"os"

	"hermesd/privsep/proto"
)

// What control asks of the parent, for a profile's sandboxes.

// CloneHostTree asks for a detached mount of Path, which is relative to Root. The parent refuses a
// Root that is not one of daemon.mount_roots. With no profile it only checks that there could be one.
type CloneHostTree struct {
	proto.Returns[HostTree]
	Profile    string
	Root, Path string
	Writable   bool
	Seat       proto.Seat // whose user its owner becomes
}

// A HostTree is a detached mount. What root owns is read-only, whatever was asked.
type HostTree struct {
	Mount    *os.File `json:"-"`
	Identity string   // its device and inode
	Owner    string   // the uid:gid that is mapped; empty if root owns it
}

// RootOwned reports whether root owns the source.
func (t HostTree) RootOwned() bool { return t.Owner == "" }

// CloneImage asks for a detached, read-only mount of an image's files.
type CloneImage struct {
	proto.Returns[proto.File]
	Profile, ID string
}
