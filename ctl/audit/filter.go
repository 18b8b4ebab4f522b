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

// A filter chooses records. An empty part of it admits all.
type filter struct {
	interval        times.Interval
	since, until    time.Time // set by resolveTimes
	session         string
	kinds, verdicts []string
}

func parseFilter(args cli.Args) (f filter, err error) {
	f.kinds = args.Words("--kind")
	f.verdicts = args.Words("--verdict")
	for _, option := range []string{"--kind", "--verdict"} {
		if args.Has(option) && len(args.Words(option)) == 0 {
			return f, proto.Invalid.Errorf("%s needs a value", option)
		}
	}
	if args.Has("--denied") {
		f.verdicts = append(f.verdicts, proto.Deny)
	}
	for _, kind := range f.kinds {
		if !slices.Contains(toaudit.Kinds, kind) {
			return f, proto.Invalid.Errorf("--kind %s: the kinds are %s", kind, strings.Join(toaudit.Kinds, ", "))
		}
	}
	for _, verdict := range f.verdicts {
		if verdict != proto.Allow && verdict != proto.Deny && verdict != proto.Ask {
			return f, proto.Invalid.Errorf("--verdict %s: the verdicts are allow, deny and ask", verdict)
		}
	}
	f.session = strings.TrimSpace(args.Value("--session"))
	if args.Has("--session") && f.session == "" {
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
	f.since, f.until, err = f.interval.At(now.In(location))
	return err
}

// inSession returns a test for the session's records, which must be given every record in order. One that
// names no session, such as an exit, goes with its command.
func (f filter) inSession() func(toaudit.Entry) bool {
	commands := map[int]bool{}
	return func(e toaudit.Entry) bool {
		switch {
		case f.session == "":
			return true
		case e.Kind == "exec" && e.Session == f.session:
			commands[e.Command] = true
		case e.Kind == "exec": // the numbers start again when the profile does
			delete(commands, e.Command)
		}
		return e.Session == f.session || e.Session == "" && e.Command != 0 && commands[e.Command]
	}
}

func (f filter) admits(e toaudit.Entry) bool {
	return !e.Time.Before(f.since) && (f.until.IsZero() || e.Time.Before(f.until)) && f.admitsKind(e.Kind, e.Verdict)
}

func (f filter) admitsKind(kind, verdict string) bool {
	return (len(f.kinds) == 0 || slices.Contains(f.kinds, kind)) &&
		(len(f.verdicts) == 0 || slices.Contains(f.verdicts, verdict))
}
