package cgroup

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"hermesd/privsep/proto/toparent"
)

// Usage returns what g's processes take, or nil if there is no such cgroup.
func (g *Group) Usage() *toparent.Usage {
	u := &toparent.Usage{Tasks: g.firstNumber(Pids, "pids.current")}
	if u.Tasks < 0 {
		return nil
	}
	if g.v2 {
		u.Memory = g.firstNumber(Memory, "memory.current")
		u.CPU = seconds(g.firstNumber(CPU, "cpu.stat"), 1e6) // from microseconds
		return u
	}
	u.Memory = g.firstNumber(Memory, "memory.usage_in_bytes")
	// Processor time is cpuacct's, which is usually mounted together with cpu.
	u.CPU = seconds(g.firstNumber(CPU, "cpuacct.usage"), 1e9) // from nanoseconds
	return u
}

// seconds converts a time, and leaves an unknown one at -1.
func seconds(n int64, perSecond float64) float64 {
	if n < 0 {
		return -1
	}
	return float64(n) / perSecond
}

// ProcessTime stands in for Usage's CPU where cpuacct is mounted apart from cpu. It returns the seconds
// that the processes in and below g have used, with the children that they have reaped.
func (g *Group) ProcessTime() float64 {
	var pids []int
	_ = filepath.WalkDir(g.Dirs[Pids], func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			list, _ := os.ReadFile(dir + "/cgroup.procs") // it may have just been removed
			pids = append(pids, ParsePIDs(list)...)
		}
		return nil
	})
	slices.Sort(pids)
	var ticks int64
	for _, pid := range slices.Compact(pids) {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		ticks += parseTicks(string(stat))
	}
	const ticksPerSecond = 100 // USER_HZ
	return float64(ticks) / ticksPerSecond
}

// parseTicks adds utime, stime, cutime and cstime. It skips the process's name, which may hold anything.
func parseTicks(stat string) (ticks int64) {
	const utime = 11 // among the fields after the name
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < utime+4 {
		return 0
	}
	for _, field := range fields[utime : utime+4] {
		n, _ := strconv.ParseInt(field, 10, 64)
		ticks += n
	}
	return ticks
}

// firstNumber returns the first number in a file, or -1.
func (g *Group) firstNumber(controller int, file string) int64 {
	text, _ := os.ReadFile(filepath.Join(g.Dirs[controller], file))
	for field := range strings.FieldsSeq(string(text)) {
		if n, err := strconv.ParseInt(field, 10, 64); err == nil {
			return n
		}
	}
	return -1
}
