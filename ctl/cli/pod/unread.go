package pod

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/spool"
)

// pause is how long an input may be silent before the rest of it is given up.
const pause = 2 * time.Second

// DiscardUnread reads the rest of the input of a command that has failed in a pod. With containerd,
// kubectl exec may never return from a command that has left much of its input unread.
// It goes by argv, since the command may have failed before it knew its operands.
func DiscardUnread(argv []string) {
	if !Inside() || cli.IsTerminal() || !slices.Contains(argv, spool.Stream) {
		return
	}
	input := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}
	buffer := make([]byte, 64<<10)
	for {
		ready, err := unix.Poll(input, int(pause.Milliseconds()))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if ready <= 0 {
			return
		}
		if n, _ := unix.Read(unix.Stdin, buffer); n <= 0 {
			return
		}
	}
}
