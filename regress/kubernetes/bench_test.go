package kubernetes

import (
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"
)

var profiles = flag.Int("profiles", 100, "how many running profiles BenchmarkPod puts in its pod")

// usageScript prints a container's working set in bytes, as the kubelet reckons it, and its processor time in ns.
const usageScript = `cd /sys/fs/cgroup
	field() { awk -v name="$1" '$1 == name { print $2 }' "$2"; }
	if [ -d memory ]; then
		echo $(($(cat memory/memory.usage_in_bytes) - $(field total_inactive_file memory/memory.stat))) \
			"$(cat cpuacct/cpuacct.usage)"
	else
		# A privileged container sees the whole node's cgroups.
		cd "./$(grep -o '/k8s.io/[^/]*' /proc/1/cgroup)"
		echo $(($(cat memory.current) - $(field inactive_file memory.stat))) "$(field usage_usec cpu.stat)000"
	fi`

// usage returns the megabytes and the processor time of the pod's containers together.
func (p pod) usage(b *testing.B) (megabytes float64, cpu time.Duration) {
	for _, container := range []string{"hermesd", "apply"} {
		var bytes, nanoseconds int64
		_, err := fmt.Sscan(run(b, "kubectl", "exec", string(p), "-c", container, "--", "sh", "-ec", usageScript),
			&bytes, &nanoseconds)
		check(b, err)
		megabytes += float64(bytes) / (1 << 20)
		cpu += time.Duration(nanoseconds)
	}
	return megabytes, cpu
}

// idleCost reports what the pod uses while nobody asks anything of it. Its probes count.
func (p pod) idleCost(b *testing.B, state string) (megabytes float64) {
	const span = 30 * time.Second
	_, before := p.usage(b)
	time.Sleep(span)
	megabytes, after := p.usage(b)
	b.ReportMetric(megabytes, "MB/"+state)
	b.ReportMetric(1000*float64(after-before)/float64(span), "millicores/"+state)
	return megabytes
}

// BenchmarkPod measures what a pod costs with its profiles stopped, and with a process in the sandbox of each.
func BenchmarkPod(b *testing.B) {
	useCluster(b)
	const p pod = "bench-g-0"
	declared := fmt.Sprintf("groups:\n  g:\n    uidSlot: 0\n    uidSlots: %d\n    profiles:\n", (*profiles+2)/126+1)
	for n := range *profiles {
		declared += fmt.Sprintf("      p%d: {egress: {allow: [api.example.com]}}\n", n+1)
	}
	start := time.Now()
	run(b, helm("bench", valuesFile(b, declared))...)
	p.awaitReady(b)
	b.ReportMetric(time.Since(start).Seconds(), "s/install")
	stopped := p.idleCost(b, "stopped")

	each := func(unit, command string) {
		start := time.Now()
		run(b, p.exec("sh", "-ec", `for n in $(seq $0); do hermesctl -p p$n exec `+command+`; done`,
			strconv.Itoa(*profiles))...)
		b.ReportMetric(1000*time.Since(start).Seconds()/float64(*profiles), unit)
	}
	each("ms/first-request", "-- sh -c 'sleep inf >/dev/null 2>&1 & curl -fsS https://api.example.com/'")
	each("ms/command", "-- true")
	perProfile := (p.idleCost(b, "running") - stopped) / float64(*profiles)
	b.ReportMetric(perProfile, "MB/profile")
	b.ReportMetric(1024/perProfile, "profiles/GB")

	start = time.Now()
	run(b, "kubectl", "delete", "pod", string(p))
	p.awaitReady(b)
	b.ReportMetric(time.Since(start).Seconds(), "s/replace")
	b.ReportMetric(0, "ns/op")
	run(b, "helm", "uninstall", "bench", "--wait")
	run(b, "kubectl", "delete", "pvc", "state-"+string(p))
}
