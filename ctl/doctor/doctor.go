// Package doctor examines the host, the daemon and a throw-away sandbox, and says how to mend what it finds. It
// runs as whoever runs hermesctl; some of its checks need root.
package doctor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/pod"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/userns"
)

// Commands is the row of doctor.
var Commands = []cli.Command{
	{Words: "doctor", Usage: "[--ack id]", Run: doctor},
}

// An examination collects doctor's findings.
type examination struct {
	*cli.Client
	findings []tocontrol.Finding
}

func (e *examination) sound(check, format string, args ...any) {
	e.add(tocontrol.Sound, check, "", fmt.Sprintf(format, args...))
}

func (e *examination) warning(check, fix, format string, args ...any) {
	e.add(tocontrol.Warning, check, fix, fmt.Sprintf(format, args...))
}

func (e *examination) fault(check, fix, format string, args ...any) {
	e.add(tocontrol.Fault, check, fix, fmt.Sprintf(format, args...))
}

func (e *examination) add(status, check, fix, detail string) {
	e.findings = append(e.findings, tocontrol.Finding{Check: check, Status: status, Detail: detail, Fix: fix})
	steps.Say(fmt.Sprintf("examining: %d checks done, the last of them %s", len(e.findings), check))
}

// soundUnless reports a check as sound if it has found nothing.
func (e *examination) soundUnless(check, format string, args ...any) {
	if !slices.ContainsFunc(e.findings, func(f tocontrol.Finding) bool { return f.Check == check }) {
		e.sound(check, format, args...)
	}
}

func doctor(c *cli.Client, args cli.Args) error {
	if args.Has("--ack") {
		return acknowledge(c, args.Values("--ack"))
	}
	steps.Begin("examining")
	e := &examination{Client: c}
	e.kernel()
	if daemon, err := cli.Ask(c, toparent.Status{}); err != nil {
		e.whyNotRunning(err)
	} else if err := cli.CheckVersion(daemon.Version); err != nil {
		e.fault("daemon", proto.ErrorFrom(err).Hint, "%v", err)
	} else {
		asked := e.askedAbout(daemon)
		e.daemon(asked)
		e.appArmor(userns.ReadAppArmor(daemon.PID))
		e.board()
		e.pool(daemon)
		e.modes(asked)
		e.disk(daemon.Root)
		e.advisories(asked)
		e.diskLimits()
		e.selfTest(daemon)
	}
	err := cli.Show(c, e.findings, func(t *cli.Table) {
		for _, f := range e.findings {
			t.Row(f.Status, f.Check, f.Detail)
			if f.Fix != "" {
				t.Row("", "", "fix: "+f.Fix)
			}
		}
	})
	faulty := slices.ContainsFunc(e.findings, func(f tocontrol.Finding) bool { return f.Status == tocontrol.Fault })
	if err == nil && faulty {
		return cli.ExitStatus(1)
	}
	return err
}

// askedAbout leaves out the other profiles, if one was named.
func (e *examination) askedAbout(d toparent.Daemon) toparent.Daemon {
	if !e.ProfileNamed {
		return d
	}
	other := func(p toparent.Profile) bool { return p.Name != e.Profile }
	d.Profiles = slices.DeleteFunc(slices.Clone(d.Profiles), other)
	if len(d.Profiles) == 0 {
		e.fault("configuration", "hermesctl profile list names the profiles", "%v", proto.NoProfile(e.Profile))
	}
	return d
}

func (e *examination) daemon(d toparent.Daemon) {
	e.sound("daemon", "hermesd %s is running, on cgroup v%d", d.Version, d.Cgroup)
	if m := d.Metrics; m != nil && m.Error != "" {
		e.fault("metrics", "mend what it names", "%s", m)
	} else if m != nil {
		e.sound("metrics", "%s", m)
	}
	if d.Error != "" {
		const fix = "correct the file, and run hermesctl reload; hermesd would not start with it"
		e.fault("configuration", valuesOr(fix), "%s", d.Error)
	}
	for _, fault := range d.Unapplied {
		e.fault("configuration", valuesOr("mend what it names; hermesctl apply --watch then goes on"), "%s", fault)
	}
	for _, p := range d.Profiles {
		if p.State == toparent.Missing {
			fix := "mount its disk or put it back, or run hermesctl profile delete --purge " + p.Name
			e.fault("configuration", fix,
				"%s is missing: %s/profiles/%[1]s is not there or is empty", p.Name, d.Root)
		} else if p.Error != "" && p.Error != tocontrol.HeldForDisk {
			e.fault("configuration", "mend what it names, and run hermesctl reload", "%s: %s",
				p.Name, hint.Aim(p.Name, p.Error))
		}
	}
	e.soundUnless("configuration", "the files of %d profiles are in force", len(d.Profiles))
}

// valuesOr returns the fix for a file that, in a pod, the chart has written.
func valuesOr(fix string) string {
	if pod.Inside() {
		return "mend it in the chart's values or the Secret, and run helm upgrade; or run helm rollback"
	}
	return fix
}

// board tries the last of the shared children. Control has answered already, and the self-test tries audit.
func (e *examination) board() {
	if boards, err := cli.Ask(e.Client, toboard.ListBoards{}); err != nil {
		const fix = "see hermesd's log; until it is back, kanban does not work and no profile can be deleted"
		e.fault("board", fix, "%v", err)
	} else {
		e.sound("board", "it answers, and has %d boards", len(boards))
	}
}

// whyNotRunning reports what hermesd said when it last failed, or else what it says now.
func (e *examination) whyNotRunning(cause error) {
	const start = "start it: systemctl start hermesd, rc-service hermesd start, or hermesd -d"
	if !errors.Is(cause, cli.ErrNotRunning) {
		e.fault("daemon", "run doctor as root", "%v", cause)
		return
	}
	e.fault("daemon", start, "%v", cause)
	said, err := os.ReadFile(e.Rundir + "/" + proto.FailureFile)
	if err != nil && os.Geteuid() == 0 {
		self, _ := os.Executable()
		check := exec.Command(filepath.Join(self, "../../sbin/hermesd"), "-n", "-s", e.Rundir)
		if said, err = check.CombinedOutput(); err == nil {
			return
		}
	}
	const fix = "mend what it names, check with hermesd -n, and start it again"
	for line := range strings.Lines(string(said)) {
		e.fault("start-up", fix, "%s", strings.TrimSpace(line))
	}
}
