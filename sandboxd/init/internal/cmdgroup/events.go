package cmdgroup

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
)

// MemoryKills counts the profile's processes that the kernel has killed at the memory limit.
func (c *Set) MemoryKills() int64 { return readCounter(c.memoryEvents, "oom_kill") }

// RefusedForks counts the forks that the limit on processes has refused the profile. It stays 0 on v1,
// which counts them in the cgroup of the command alone.
func (c *Set) RefusedForks() int64 {
	if !c.v2 {
		return 0
	}
	return readCounter(c.pidsEvents, "max")
}

// RefusedForkIn reports, on v1, whether a fork has been refused in the cgroup name since the last call.
func (c *Set) RefusedForkIn(name string) bool {
	if c.v2 || name == "" {
		return false
	}
	events, err := c.open(name+"/pids.events", unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer events.Close()
	count := readCounter(events, "max")
	if count <= c.refusedIn[name] {
		return false
	}
	c.refusedIn[name] = count
	return true
}

// readCounter returns the number that follows key in a cgroup's file, or 0.
func readCounter(file *os.File, key string) int64 {
	for line := range strings.Lines(readShort(file)) {
		if count, ok := strings.CutPrefix(line, key+" "); ok {
			n, _ := strconv.ParseInt(strings.TrimSpace(count), 10, 64)
			return n
		}
	}
	return 0
}

// readShort returns the start of a cgroup's file, or "". The kernel makes up the whole text for each read.
func readShort(file *os.File) string {
	var text [256]byte
	size, _ := unix.Pread(privsep.Fd(file), text[:], 0)
	return string(text[:max(size, 0)])
}
