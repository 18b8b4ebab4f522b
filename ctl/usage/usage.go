// Package usage reports what profiles have spent on models. It runs as whoever runs hermesctl.
package usage

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/survey"
	"hermesd/privsep/lib/usagelog"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

const synopsis = "[-a] [--since time] [--until time] [--by model|session|person|day|month|provider|profile] " +
	"[-n count] [--csv]"

// Commands is the row of usage.
var Commands = []cli.Command{{Words: "usage", Usage: synopsis, Run: usage}}

// byProfile is a grouping that no one ledger has.
const byProfile = "profile"

// tableRows is how many rows a table has, unless -n says otherwise.
const tableRows = 100

// A report is that of one profile, or of several together.
type report struct {
	by    string
	all   bool // its rows name their profiles
	rows  []*row
	total toaudit.Total
	caps  []capState
	zones []string
}

type row struct {
	profile, name string
	others        int // how many rows it stands for, if it is the rest of them
	toaudit.Total
}

type capState struct {
	profile string
	usagelog.CapState
}

func usage(c *cli.Client, args cli.Args) error {
	r := &report{by: strings.ToLower(cmp.Or(args.Value("--by"), usagelog.ByModel)), all: args.Has("-a")}
	ask := toworker.ReportUsage{By: r.by}
	if r.by == byProfile {
		ask.By = usagelog.ByDay
	}
	limit, err := checkOptions(c, args, ask.By)
	if err == nil {
		ask.Interval, err = args.Interval()
	}
	if err != nil {
		return c.Misused(err)
	}
	debug.SetGCPercent(400) // nearly all that a report allocates is in use until its end
	faults, err := r.gather(c, ask)
	if err != nil {
		return err
	}
	r.sort()
	r.shorten(limit)
	switch {
	case args.Has("--csv"):
		err = r.writeCSV(os.Stdout)
	case c.JSON:
		err = r.writeJSON(cli.Stdout)
	default:
		err = r.printTables(c)
	}
	return cmp.Or(err, faults.Report())
}

// checkOptions returns how many rows are wanted, or 0 for all.
func checkOptions(c *cli.Client, args cli.Args, by string) (limit int, err error) {
	if usagelog.CheckBy(by) != nil {
		return 0, fmt.Errorf("--by %.32q is not model, session, person, day, month, provider or profile", by)
	}
	if len(args.Values("--by")) > 1 {
		return 0, errors.New("a report has one --by; choose its days with --since and --until")
	}
	if c.JSON && args.Has("--csv") {
		return 0, errors.New("choose one of -j and --csv")
	}
	if !args.Has("-n") && !c.JSON && !args.Has("--csv") {
		return tableRows, nil
	}
	if limit, err = args.Number("-n"); limit < 0 {
		err = errors.New("-n takes a count, or 0 for all rows")
	}
	return limit, err
}

// gather reads the ledger of the profile or, under -a, of every one that the caller may see.
func (r *report) gather(c *cli.Client, ask toworker.ReportUsage) (survey.Faults, error) {
	if err := cli.IgnorePermission(c.Connect()); err != nil {
		return nil, err
	}
	names := []string{c.Profile}
	if r.all {
		var err error
		if names, err = survey.Names(c); err != nil {
			return nil, err
		}
	}
	faults := survey.Faults{}
	for _, name := range names {
		part, err := readReport(c, name, ask)
		if err != nil && !r.all {
			return nil, err
		}
		if err != nil {
			faults[name] = proto.ErrorFrom(err)
			continue
		}
		r.add(name, part)
	}
	return faults, nil
}

// readReport reads the ledger for an administrator. A tenant has the profile's worker do that.
func readReport(c *cli.Client, profile string, ask toworker.ReportUsage) (part usagelog.Report, err error) {
	if c.Control != nil {
		ledger, err := cli.Ask(c, tocontrol.OpenLedger{Profile: profile})
		if err != nil {
			return part, err
		}
		return usagelog.NewReport(ledger, ask)
	}
	stream, err := cli.AskWorker(&cli.Client{Rundir: c.Rundir, Profile: profile}, ask)
	if err != nil {
		return part, err
	}
	defer stream.File.Close()
	if err := json.NewDecoder(stream.File).Decode(&part); err != nil {
		return part, fmt.Errorf("%s: the report was cut short: %w", profile, err)
	}
	return part, nil
}

func (r *report) add(profile string, part usagelog.Report) {
	if part.Damaged > 0 {
		const format = "%s: the usage ledger has damaged entries, which are left out: %d"
		cli.Complain(proto.Error{Text: fmt.Sprintf(format, profile, part.Damaged)})
	}
	var total toaudit.Total
	for _, each := range part.Rows {
		total.Add(each.Total)
		if r.by != byProfile {
			r.rows = append(r.rows, &row{profile: profile, name: each.Name, Total: each.Total})
		}
	}
	if r.by == byProfile && total.Calls > 0 {
		r.rows = append(r.rows, &row{profile: profile, name: profile, Total: total})
	}
	r.total.Add(total)
	for _, state := range part.Caps {
		r.caps = append(r.caps, capState{profile, state})
	}
	if (total.Calls > 0 || !r.all) && !slices.Contains(r.zones, part.Zone) {
		r.zones = append(r.zones, part.Zone)
	}
}

func (r *report) byDate() bool { return r.by == usagelog.ByDay || r.by == usagelog.ByMonth }

// sort puts dates in their order, and anything else with the dearest first.
func (r *report) sort() {
	slices.SortFunc(r.rows, func(a, b *row) int {
		if !r.byDate() {
			if a.USD != b.USD {
				return b.USD.Compare(a.USD)
			}
			if a.Sum() != b.Sum() {
				return cmp.Compare(b.Sum(), a.Sum())
			}
		}
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.profile, b.profile))
	})
}

// shorten keeps the latest dates or the dearest rows, and one more row for all the others.
func (r *report) shorten(limit int) {
	if limit == 0 || len(r.rows) <= limit {
		return
	}
	if r.byDate() {
		slices.Reverse(r.rows)
		defer func() { slices.Reverse(r.rows) }()
	}
	rest := &row{others: len(r.rows) - limit}
	rest.name = fmt.Sprintf("(%d more)", rest.others)
	for _, each := range r.rows[limit:] {
		rest.Add(each.Total)
	}
	r.rows = append(r.rows[:limit], rest)
}
