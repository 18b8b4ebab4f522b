package audit

import (
	"slices"
	"strings"
	"time"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/times"
	"hermesd/privsep/lib/zone"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// A filter chooses records.
type filter struct {
	tocontrol.LogQuery // whose times resolveTimes sets
	interval           times.Interval
}

func parseFilter(args cli.Args) (f filter, err error) {
	f.Kinds = args.Words("--kind")
	f.Verdicts = args.Words("--verdict")
	for _, option := range []string{"--kind", "--verdict"} {
		if args.Has(option) && len(args.Words(option)) == 0 {
			return f, proto.Invalid.Errorf("%s needs a value", option)
		}
	}
	if args.Has("--denied") {
		f.Verdicts = append(f.Verdicts, proto.Deny)
	}
	for _, kind := range f.Kinds {
		if !slices.Contains(toaudit.Kinds, kind) {
			return f, proto.Invalid.Errorf("--kind %s: the kinds are %s", kind, strings.Join(toaudit.Kinds, ", "))
		}
	}
	for _, verdict := range f.Verdicts {
		if verdict != proto.Allow && verdict != proto.Deny && verdict != proto.Ask {
			return f, proto.Invalid.Errorf("--verdict %s: the verdicts are allow, deny and ask", verdict)
		}
	}
	f.Kinds = slices.Compact(slices.Sorted(slices.Values(f.Kinds)))
	f.Verdicts = slices.Compact(slices.Sorted(slices.Values(f.Verdicts)))
	f.Session = strings.TrimSpace(args.Value("--session"))
	if args.Has("--session") && f.Session == "" {
		return f, proto.Invalid.Hinted("hermesctl sessions list", "--session needs an id")
	}
	f.interval, err = args.Interval()
	return f, err
}

// resolveTimes reads the interval in a profile's timezone, as hermesctl usage does.
func (f *filter) resolveTimes(c *cli.Client, profile string, now time.Time) error {
	if f.interval == (times.Interval{}) {
		return nil
	}
	name, err := cli.Ask(c, tocontrol.GetZone{Profile: profile})
	if err != nil {
		return err
	}
	location, err := zone.Load(name)
	if err != nil {
		return err
	}
	f.Since, f.Until, err = f.interval.At(now.In(location))
	return err
}
