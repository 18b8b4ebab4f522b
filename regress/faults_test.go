package regress

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// make soak sets these.
var (
	faultSeed   = flag.Uint64("seed", 1, "the seed of the fault tests")
	faultKills  = flag.Int("kills", len(killed)+len(featureNames), "how many processes TestKills kills")
	faultFrames = flag.Int("frames", 1,
		"how many unlisted messages, and malformed frames, a rogue sends on each channel")
)

// seeded returns the random numbers of one part of a test.
func seeded(part string) *rand.Rand {
	return rand.New(rand.NewPCG(*faultSeed, uint64(crc32.ChecksumIEEE([]byte(part)))))
}

// A descendant is a process below a daemon's parent.
type descendant struct {
	pid           int
	kind, profile string // kind is the program's name, or "agent"
}

// descendants asks the kernel, and so works while control is away.
func (d *daemon) descendants() (found []descendant) {
	children := map[int][]descendant{}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, name := range stats {
		stat, _ := os.ReadFile(name)
		head, tail, _ := strings.Cut(string(stat), ") ")
		pid, kind, _ := strings.Cut(head, " (")
		var state string
		var parent int
		if _, err := fmt.Sscan(tail, &state, &parent); err == nil {
			n, _ := strconv.Atoi(pid)
			children[parent] = append(children[parent], descendant{pid: n, kind: kind})
		}
	}
	var descend func(parent int, profile string)
	descend = func(parent int, profile string) {
		for _, p := range children[parent] {
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid))
			args := append(strings.Split(string(line), "\x00"), "", "")
			if p.profile = profile; parent == d.cmd.Process.Pid {
				p.profile = args[1]
			} else if strings.HasSuffix(args[2], "/scripted.py") {
				p.kind = "agent"
			}
			found = append(found, p)
			descend(p.pid, p.profile)
		}
	}
	descend(d.cmd.Process.Pid, "")
	return found
}

// descriptors lists what a process has open.
func descriptors(pid int) (targets []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		if to, err := os.Readlink(link); err == nil {
			targets = append(targets, to)
		}
	}
	return targets
}
