package audit

import (
	"cmp"
	"fmt"
	"time"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// daemonLabel stands where a profile's name would. No profile can have it.
const daemonLabel = "-"

// A daemonLog follows what hermesd sends to the journal, syslog or standard error: crashes, refused reloads.
type daemonLog struct {
	since time.Time
	last  int64
}

// A logLine is one of its lines, under the names that a record has.
type logLine struct {
	Time   time.Time `json:"time"`
	Kind   string    `json:"kind"`
	Reason string    `json:"reason"`
}

func (l *daemonLog) printNew(c *cli.Client) error {
	lines, err := cli.Ask(c, toparent.ReadLog{After: l.last})
	if err != nil {
		return err
	}
	for _, line := range lines {
		missed := line.Number - l.last - 1
		l.last = line.Number
		if line.Time.Before(l.since) {
			continue
		}
		if missed > 0 {
			cli.Complain(proto.Error{
				Text: fmt.Sprintf("up to %d lines of hermesd's log came too fast to be shown", missed),
				Hint: "the journal or syslog has them",
			})
		}
		err := cli.Show(c, logLine{line.Time, "log", line.Text}, func(t *cli.Table) {
			t.Row(fmt.Sprintf("%s %s %-7s %-5s %s", daemonLabel, line.Time.Format(time.RFC3339), "log", "-", line.Text))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// monitorAll follows every audit log and hermesd's own. It outlasts a restart of control, whose cause it then shows.
func monitorAll(c *cli.Client) error {
	own := daemonLog{since: time.Now()}
	logs := map[string]*logReader{}
	for tick := 0; ; tick++ {
		var err error
		if tick%10 == 0 {
			err = openLogs(c, logs, true, own.since)
		}
		if err == nil {
			err = cmp.Or(printNew(c, logs, true, own.since), own.printNew(c))
		}
		if err != nil && c.ControlGone() {
			c.Control = nil
			err = c.Connect()
		}
		if err != nil {
			return err
		}
		time.Sleep(pollInterval)
	}
}
