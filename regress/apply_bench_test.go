package regress

import (
	"fmt"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkApply times apply beside the shell loop that it replaces: the first time, with nothing to
// change, and with one change to the template.
func BenchmarkApply(b *testing.B) {
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				benchmarkApply(b, size)
			}
		})
	}
}

func benchmarkApply(b *testing.B, size int) {
	ours, theirs := startDaemon(b), startDaemon(b)
	timed := func(d *daemon, script string) float64 {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Env = []string{"PATH=" + d.prefix + "/bin:/usr/bin:/bin", "HERMES_RUNDIR=" + d.rundir}
		began := time.Now()
		run(b, cmd).ok()
		return time.Since(began).Seconds()
	}
	const memory = "hermesctl -p p$i config set terminal.container_memory 512; "
	for _, stage := range []struct{ name, host, loop string }{
		{"first", "a.test", "hermesctl profile create p$i; " + memory},
		{"same", "a.test", memory},
		{"template", "b.test", ""},
	} {
		writeFile(b, ours.dir+"/team.yaml", fleet(size, stage.host))
		applied := timed(ours, "hermesctl apply "+ours.dir+"/team.yaml")
		body := stage.loop + "hermesctl -p p$i config set egress.allow " + stage.host
		looped := timed(theirs, fmt.Sprintf("for i in $(seq %d); do %s; done", size, body))
		b.ReportMetric(applied, stage.name+"-s")
		b.ReportMetric(applied/looped, stage.name+"/loop")
	}
	ours.stop()
	theirs.stop()
}
