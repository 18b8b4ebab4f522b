package metrics

import (
	"fmt"
	"io"

	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toparent"
)

// printLimits prints how often each profile has met each limit.
func printLimits(out io.Writer, profiles []toparent.Profile, counts []toaudit.RecordCount) {
	type series struct {
		profile string
		limit   toaudit.Limit
	}
	met := map[series]int64{}
	for _, n := range counts {
		met[series{n.Profile, n.Limit}] += n.Count
	}
	printFamily(out, "limits_met_total", "counter", "Times that it was seen to meet a limit.")
	for _, p := range profiles {
		for _, limit := range toaudit.Limits {
			fmt.Fprintf(out, "hermesd_limits_met_total{profile=%q,limit=%q} %d\n",
				p.Name, limit, met[series{p.Name, limit}])
		}
	}
}

// sumLimits adds up the counts that differ in their limit alone. audit lists those next to each other.
func sumLimits(counts []toaudit.RecordCount) (sums []toaudit.RecordCount) {
	alike := func(a, b toaudit.RecordCount) bool {
		return a.Profile == b.Profile && a.Kind == b.Kind && a.Verdict == b.Verdict
	}
	for _, n := range counts {
		last := len(sums) - 1
		if last >= 0 && alike(sums[last], n) {
			sums[last].Count += n.Count
		} else {
			sums = append(sums, n)
		}
	}
	return sums
}
