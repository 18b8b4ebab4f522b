package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/toparent"
)

// cpuPeriod is the kernel's default accounting period, in microseconds.
const cpuPeriod = 100_000

// LimitDaemon limits the process that has entered g, and not the commands that it may start.
func (g *Group) LimitDaemon(l toparent.Limits) error {
	if !g.delegated {
		return g.limit(l, false)
	}
	if err := g.Branch(); err != nil {
		return err
	}
	return g.Self().limit(l, false)
}

// Limit sets g's limits. Swap never adds to the memory limit.
func (g *Group) Limit(l toparent.Limits) error { return g.limit(l, true) }

// A setting is a value for one of a cgroup's files.
type setting struct {
	controller  int
	file, value string
	swap        bool // the file is absent if the kernel does not count swap
}

func (g *Group) limit(l toparent.Limits, sockets bool) error {
	settings := settingsV1(l, sockets)
	if g.v2 {
		settings = settingsV2(l)
	}
	for _, s := range settings {
		err := g.write(s.controller, s.file, s.value)
		if s.swap && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if s.file == quotaV1 && errors.Is(err, unix.EINVAL) {
			err = g.lowerQuota(int64(l.CPU * cpuPeriod))
		}
		if err != nil {
			return fmt.Errorf("cannot set the %s limit: %w", Controllers[s.controller], err)
		}
	}
	return nil
}

func settingsV1(l toparent.Limits, sockets bool) []setting {
	const unlimited = "-1"
	bytes := l.MemoryMB << 20
	settings := []setting{
		// The sum may never be below memory alone, so lift it first.
		{controller: Memory, file: "memory.memsw.limit_in_bytes", value: unlimited, swap: true},
		{controller: Memory, file: "memory.limit_in_bytes", value: format(bytes, unlimited)},
		{controller: Memory, file: "memory.memsw.limit_in_bytes", value: format(bytes, unlimited), swap: true},
		{controller: CPU, file: quotaV1, value: format(int64(l.CPU*cpuPeriod), unlimited)},
	}
	if sockets { // which v1 counts apart, and not at all until they have a limit
		quarter := format(bytes/4, unlimited)
		settings = append(settings, setting{controller: Memory, file: "memory.kmem.tcp.limit_in_bytes", value: quarter})
	}
	return append(settings, setting{controller: Pids, file: "pids.max", value: format(l.Pids, "max")})
}

func settingsV2(l toparent.Limits) []setting {
	const unlimited = "max"
	quota := format(int64(l.CPU*cpuPeriod), unlimited)
	return []setting{
		{controller: Memory, file: "memory.max", value: format(l.MemoryMB<<20, unlimited)},
		{controller: Memory, file: "memory.swap.max", value: "0", swap: true},
		{controller: CPU, file: "cpu.max", value: fmt.Sprint(quota, " ", cpuPeriod)},
		{controller: Pids, file: "pids.max", value: format(l.Pids, unlimited)},
	}
}

// format writes a limit, or for 0 the file's word for none.
func format(limit int64, unlimited string) string {
	if limit <= 0 {
		return unlimited
	}
	return strconv.FormatInt(limit, 10)
}
