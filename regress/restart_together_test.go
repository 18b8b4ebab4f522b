package regress

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

// Two children that are connected twice at once may each keep the channel that the other has closed.
func TestSharedChildrenRestartTogether(t *testing.T) {
	d := startDaemon(t)
	for round := range 24 {
		if round%2 == 0 { // which keeps the delays before the restarts short
			d.stop()
			d.start()
		}
		before := d.processes("")
		for _, role := range []string{"control", "audit"} {
			check(t, unix.Kill(before[role].PID, unix.SIGKILL))
		}
		eventually(t, "both have ended", func() bool {
			return !alive(before["control"].PID) && !alive(before["audit"].PID)
		})
		profile{d, "default"}.insist("config", "set", "notes.count", fmt.Sprint(round))
	}
}
