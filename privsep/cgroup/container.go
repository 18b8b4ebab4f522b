package cgroup

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// isContainer reports whether g, on v2, is the cgroup of a container that was started for the caller:
// it holds pid 1, which is the caller's parent. The host's root cgroup may too, but has no type.
func (g *Group) isContainer() bool {
	_, err := os.Stat(g.Dirs[Pids] + "/cgroup.type")
	return err == nil && os.Getppid() == 1 && slices.Contains(g.Processes(), 1)
}

// branchContainer moves all of a container's processes from g into leaf, and branches g. A probe may join g
// until then. Afterwards g takes none, and the container's runtime puts them in the cgroup of pid 1.
func (g *Group) branchContainer(leaf *Group) (err error) {
	for range 1000 {
		for _, pid := range g.Processes() {
			_ = leaf.admit(pid) // it may have ended
		}
		if err = g.Branch(); !errors.Is(err, unix.EBUSY) {
			break
		}
		time.Sleep(10 * time.Millisecond) // the runtime's own process has no pid here, and soon ends
	}
	return err
}

// quotaV1 is the file of the limit on CPU. It refuses more than a cgroup above allows, where v2 takes the lesser.
const quotaV1 = "cpu.cfs_quota_us"

// lowerQuota sets the highest quota below refused that the kernel takes. It has to be searched for,
// since a container cannot see the cgroups above its own.
func (g *Group) lowerQuota(refused int64) error {
	const least = 1000 // microseconds
	taken := int64(least)
	for refused-taken > 1 {
		middle := (taken + refused) / 2
		if g.write(CPU, quotaV1, strconv.FormatInt(middle, 10)) == nil {
			taken = middle
		} else {
			refused = middle
		}
	}
	return g.write(CPU, quotaV1, strconv.FormatInt(taken, 10))
}
