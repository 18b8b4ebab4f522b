package tosandboxd

import (
	"net/netip"
	"os"
	"slices"

	"hermesd/privsep/proto"
)

// ConfigureSandbox, from control, says how to build sandboxes, and updates the network
// and the trusted certificates of those that exist.
type ConfigureSandbox struct {
	proto.Returns[proto.OK]
	Certificates []byte // PEM, trusted beside the system's roots
	Reach        Reach
	Jobs         []JobSandbox
	Grants       []Furnishing
	Images       []SandboxImage
	Tmp          Tmp
	SSH          SSH
}

// Tmp describes /tmp and /var/tmp.
type Tmp struct {
	MB     int64 // the size of each, in memory
	OnDisk bool  // a new sandbox has them on the profile's disk instead, if it can
}

// MaxGrants caps a profile's host mounts and credential files together, and MaxImages the
// images that it names. Each takes a descriptor in one message.
const (
	MaxGrants = 32
	MaxImages = 32
)

// A Mount is one line of a sandbox's mount list.
type Mount struct {
	Target   string `json:"target"`
	Kind     string `json:"kind"`
	Source   string `json:"source,omitempty"`
	Writable bool   `json:"writable"`
	Found    Found  `json:"found,omitzero"`
}

// Found is what was at the source of a host mount.
type Found struct {
	Identity   string // differs once the source is another file
	Owner      string // the uid:gid that is mapped; empty if root owns it
	WouldWrite bool   // the mount is read-only just because root owns it
}

// A Furnishing is something of the host's that sandboxes see: a mount, or a credential file.
// Taking one away ends the sandboxes that have it.
type Furnishing struct {
	Job   string // whose it is; empty for the profile's own sandboxes
	Mount Mount
	Tree  *os.File `json:"-"`
	Data  []byte   // the file, if there is no Tree

	Checkpoint bool // checkpoints cover it
}

// A SandboxImage is an image's files, as a detached mount.
type SandboxImage struct {
	ID, Name string
	Env      []string
	Tree     *os.File `json:"-"`
}

// Reach is where a sandbox needs a listener, to be served without proxy settings.
type Reach struct {
	Ports     []uint16
	Addresses []netip.Addr // allowed by number rather than by name
	// Loopback is where the sandbox's loopback stands for the host's.
	Loopback []netip.AddrPort
}

// Revoked returns the first of a sandbox's mounts that granted no longer allows.
func Revoked(mounted, granted []Mount) (Mount, bool) {
	for _, m := range mounted {
		if !slices.ContainsFunc(granted, m.allowedBy) {
			return m, true
		}
	}
	return Mount{}, false
}

func (m Mount) allowedBy(grant Mount) bool {
	switch {
	case !m.sameEntry(grant):
		return false
	case m.Found.Identity != grant.Found.Identity: // a new file at the path takes no right to the old one away
		return !m.Writable || grant.Writable || grant.Found.WouldWrite
	case m.Found.Owner != "" && m.Found.Owner != grant.Found.Owner:
		return false
	}
	return !m.Writable || grant.Writable
}

// Replaced reports whether one of a sandbox's mounts is now granted with another file or owner at its source.
func Replaced(mounted, granted []Mount) bool {
	return slices.ContainsFunc(mounted, func(m Mount) bool { return slices.ContainsFunc(granted, m.replacedBy) })
}

func (m Mount) replacedBy(grant Mount) bool {
	return m.sameEntry(grant) && (m.Found.Identity != grant.Found.Identity || m.Found.Owner != grant.Found.Owner)
}

func (m Mount) sameEntry(other Mount) bool {
	return m.Target == other.Target && m.Kind == other.Kind && m.Source == other.Source
}
