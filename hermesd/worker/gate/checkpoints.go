package gate

import (
	"os"

	"hermesd/privsep"
	"hermesd/privsep/proto/tosandboxd"
)

// OpenCheckpoints starts the checkpoint program, which can run no command, and returns the socket to it.
func (g *Gate) OpenCheckpoints(restore bool) (*os.File, error) {
	if restore { // the others may run while control stops the profile, and waits for them
		if err := g.followMounts(""); err != nil {
			return nil, err
		}
	}
	end, err := privsep.Call(g.proc.Peer("sandboxd"), tosandboxd.OpenCheckpoints{Restore: restore})
	return end.File, err
}
