package audit

import (
	"cmp"
	"fmt"
	"time"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// MonitorCommands is the row of monitor.
var MonitorCommands = []cli.Command{
	{Words: "monitor", Usage: "[-a]", Run: monitor},
}

// monitor prints records as they are written. It reads the logs, so it shows nothing that
// is not on the record, and cannot slow a sandbox.
func monitor(c *cli.Client, args cli.Args) error {
	all := args.Has("-a")
	if all {
		return monitorAll(c)
	}
	began := time.Now()
	logs := map[string]*logReader{}
	for tick := 0; ; tick++ {
		if tick%10 == 0 {
			if err := openLogs(c, logs, all, began); err != nil {
				return err
			}
		}
		if err := printNew(c, logs, all, began); err != nil {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// lookSpacing is the time, on average, between two requests for logs that have no file yet.
const lookSpacing = 3 * time.Millisecond

// printNew prints what the logs have gained. Among all profiles' logs, one that fails is only dropped.
func printNew(c *cli.Client, logs map[string]*logReader, all bool, since time.Time) error {
	for name, log := range logs {
		if time.Now().Before(log.due) {
			continue
		}
		show := printer(c, name, all, since)
		err := log.each(show)
		if log.file == nil {
			log.due = time.Now().Add(time.Duration(len(logs)) * lookSpacing)
		}
		if err == nil {
			continue
		}
		if c.ControlGone() {
			return err
		}
		log.finish(show)
		if !all {
			return err
		}
		if proto.CodeOf(err) != proto.NotFound { // the daemon's log tells of a deletion
			cli.Complain(proto.Error{Text: name + ": " + err.Error()})
		}
		delete(logs, name)
	}
	return nil
}

// printer returns what prints the records of one profile's log.
func printer(c *cli.Client, name string, all bool, since time.Time) func([]byte, toaudit.Entry) {
	return func(line []byte, e toaudit.Entry) {
		if e.Time.Before(since) || !c.JSON && e.Kind == toaudit.OutcomeKind {
			return
		}
		if all && !c.JSON {
			fmt.Fprint(cli.Stdout, cmp.Or(name, daemonLabel), " ")
		}
		printEntry(c, line, e)
	}
}

// finish reads what is left in the open file, which outlasts its profile. It then closes the file, or a
// deleted profile's log would keep its room on the disk.
func (l *logReader) finish(use func([]byte, toaudit.Entry)) {
	_ = l.drain(parsed(use)) // the log is given up in any case
	l.file.Close()
}

// openLogs adds to logs the profile's, or every profile's and the daemon's, and drops those that are deleted.
func openLogs(c *cli.Client, logs map[string]*logReader, all bool, since time.Time) error {
	if !all && c.IsTenant() {
		if logs[c.Profile] == nil {
			logs[c.Profile] = &logReader{c: c, next: tocontrol.NextPart{Profile: c.Profile, Since: since}}
		}
		return nil
	}
	daemon, err := cli.Ask(c, toparent.Status{})
	if err != nil {
		return err
	}
	names := []string{c.Profile}
	if all {
		names = []string{""} // the daemon's own
	}
	uids := map[string]int{}
	for _, p := range daemon.Profiles {
		uids[p.Name] = p.UID
		if all {
			names = append(names, p.Name)
		}
	}
	for name, log := range logs {
		if log.uid != uids[name] { // its name may be a new profile's by now
			log.finish(printer(c, name, all, since))
			delete(logs, name)
		}
	}
	for _, name := range names {
		if logs[name] != nil {
			continue
		}
		log, err := openLog(c, name)
		if err != nil && !all {
			return err
		}
		if err == nil {
			log.next.Since = since // which spares reading the rotated parts
			log.uid = uids[name]
			logs[name] = log
		}
	}
	return nil
}
