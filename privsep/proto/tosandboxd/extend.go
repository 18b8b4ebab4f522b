package tosandboxd

import (
	"hermesd/privsep/proto"
)

// ClaimSandbox comes before the first use of a sandbox that was built ahead. The answer says whether it
// is still what a new one would be.
type ClaimSandbox struct {
	proto.Returns[bool]
	ID int
}

// ExtendSandbox, from a worker, gives a running sandbox the mounts that were granted since it was
// built. Landlock would keep the commands of its init out of them, so the answer has a further init.
type ExtendSandbox struct {
	proto.Returns[Sandbox]
	ID int
}
