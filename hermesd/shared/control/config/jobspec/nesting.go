package jobspec

import (
	"fmt"
	"path"
	"strings"

	"hermesd/privsep/proto"
)

// Owned is a mount, with the uid:gid that its source belongs to. That is empty for root.
type Owned struct {
	Mount
	Owner string
}

func (m Owned) user() string {
	uid, _, _ := strings.Cut(m.Owner, ":")
	return uid
}

// CheckNesting refuses another user's source that a command could have put in place. The kernel lets no command
// rename that user's own entries, but a directory on the way to one may be the command's to rename.
func (m Owned) CheckNesting(all []Owned) error {
	for _, outer := range all {
		if !outer.Writable || outer.Owner == "" || m.Owner == "" || m.user() == outer.user() {
			continue
		}
		if dir := path.Dir(m.Source()); dir != outer.Source() && proto.Below(dir, outer.Source()) {
			return fmt.Errorf("%s belongs to uid %s, and a command could have moved it there through the writable "+
				"mount of %s; make that mount read-only, or give both sources one owner",
				m.Source(), m.user(), outer.Source())
		}
	}
	return nil
}
