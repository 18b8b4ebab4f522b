package metrics

import (
	"fmt"
	"io"
	"strconv"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// print writes Prometheus's text format. Only a model's name needs escaping: every other label is a plain word.
func (f figures) print(out io.Writer) {
	printFamily(out, "start_time_seconds", "gauge", "When the daemon started.")
	fmt.Fprintln(out, "hermesd_start_time_seconds", f.started.Unix())
	printFamily(out, "configuration_faulty", "gauge", "Whether a shared or a watched file is not in force.")
	fmt.Fprintln(out, "hermesd_configuration_faulty", oneIf(f.faulty))
	printProfiles(out, f.Profiles, f.Records)
	printLimits(out, f.Profiles, f.Records)
	printDisk(out, f.Disk)
	printApprovals(out, f.Approvals)
	printSpending(out, f.Spending)
	printFamily(out, "audit_records_total", "counter",
		"Recorded events, repeats included; the daemon's have an empty profile.")
	for _, n := range sumLimits(f.Records) {
		fmt.Fprintf(out, "hermesd_audit_records_total{profile=%q,kind=%q,verdict=%q} %d\n",
			n.Profile, n.Kind, n.Verdict, n.Count)
	}
}

// printSample prints a figure that has no label but its profile.
func printSample(out io.Writer, name, profile string, figure float64) {
	fmt.Fprintf(out, "hermesd_%s{profile=%q} %s\n", name, profile, strconv.FormatFloat(figure, 'f', -1, 64))
}

func printFamily(out io.Writer, name, kind, help string) {
	fmt.Fprintf(out, "# HELP hermesd_%s %s\n# TYPE hermesd_%[1]s %[3]s\n", name, help, kind)
}

// printProfiles prints the families that have a figure for each profile.
func printProfiles(out io.Writer, profiles []toparent.Profile, counts []toaudit.RecordCount) {
	commands := map[string]int64{}
	refusals := map[string]int64{}
	for _, n := range counts {
		if n.Kind == "exec" && n.Verdict == proto.Allow {
			commands[n.Profile] += n.Count
		}
		if n.Verdict == proto.Deny {
			refusals[n.Profile] += n.Count
		}
	}
	// family leaves out a profile whose figure is negative.
	family := func(name, kind, help string, figure func(toparent.Profile) float64) {
		printFamily(out, name, kind, help)
		for _, p := range profiles {
			if n := figure(p); n >= 0 {
				printSample(out, name, p.Name, n)
			}
		}
	}
	family("profile_running", "gauge", "Whether the profile runs.",
		func(p toparent.Profile) float64 { return oneIf(p.State == toparent.Running) })
	family("profile_faulty", "gauge", "Whether it has failed, or its files are not in force.",
		func(p toparent.Profile) float64 { return oneIf(p.Error != "" && p.Error != tocontrol.HeldForDisk) })
	family("profile_restarts_total", "counter", "Restarts after a failure.",
		func(p toparent.Profile) float64 { return float64(p.Restarts) })
	family("profile_memory_bytes", "gauge", "Memory of its commands.",
		func(p toparent.Profile) float64 { return float64(usageOf(p).Memory) })
	family("profile_cpu_seconds_total", "counter", "Processor time of its commands.",
		func(p toparent.Profile) float64 { return usageOf(p).CPU })
	family("profile_tasks", "gauge", "Processes and threads of its commands.",
		func(p toparent.Profile) float64 { return float64(usageOf(p).Tasks) })
	family("commands_total", "counter", "Commands allowed.",
		func(p toparent.Profile) float64 { return float64(commands[p.Name]) })
	family("refusals_total", "counter", "Refusals of any kind.",
		func(p toparent.Profile) float64 { return float64(refusals[p.Name]) })
}

func usageOf(p toparent.Profile) toparent.Usage {
	if p.Usage == nil {
		return toparent.Usage{}
	}
	return *p.Usage
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
