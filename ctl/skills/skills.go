// Package skills scans, installs, lists and removes skills. It runs as whoever runs hermesctl.
package skills

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/origin"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toscan"
)

// Commands are the rows of skills.
var Commands = []cli.Command{
	{Words: "skills scan", Usage: "dir", Run: skillsScan},
	{
		Words: "skills install",
		Usage: "[--force] [--name name] [--dismiss id] " + origin.Options + " source",
		Run:   skillsInstall,
	},
	{Words: "skills list", Run: skillsList},
	{Words: "skills remove", Usage: "name", Run: skillsRemove},
	{Words: "skills uninstall", Usage: "name", Run: skillsRemove},
}

// The exit statuses of skills scan.
const (
	scanDangerous = 1
	scanCaution   = 2
	scanFailed    = 3 // there is no verdict
)

// skillsScan needs no daemon. The scanner confines itself, and gets the files on a pipe.
func skillsScan(c *cli.Client, args cli.Args) error {
	c.Failure = scanFailed
	steps.Begin("scanning the skill")
	report, err := runScanner(args.At(0))
	if err != nil {
		return err
	}
	if report.Malformed != "" {
		cli.Complain(proto.Error{Text: args.At(0) + " cannot be installed: " + report.Malformed})
	}
	err = cli.Show(c, report, func(t *cli.Table) {
		findingRows(t, report.Findings)
		t.Row("verdict: " + report.Verdict)
	})
	switch {
	case err != nil:
		return err
	case report.Verdict == toscan.SkillDangerous:
		return cli.ExitStatus(scanDangerous)
	case report.Verdict == toscan.SkillCaution:
		return cli.ExitStatus(scanCaution)
	}
	return nil
}

func runScanner(name string) (report toscan.SkillReport, err error) {
	self, err := os.Executable()
	if err != nil {
		return report, err
	}
	files, err := origin.PipeFiles(name, toscan.MaxSkill)
	if err != nil {
		return report, err
	}
	defer files.Close()
	var stderr bytes.Buffer
	program := filepath.Join(self, "../../libexec/hermesd", toscan.Quarantine)
	scanner := exec.Command(program, "scan", fmt.Sprint(toscan.MaxSkill))
	scanner.Stdin = files
	scanner.Stderr = &stderr
	scanner.Env = []string{}
	printed, err := scanner.Output()
	if err == nil {
		err = json.Unmarshal(printed, &report)
	}
	if err != nil {
		why := cmp.Or(strings.TrimSpace(stderr.String()), "the scanner failed: "+err.Error())
		return report, fmt.Errorf("%s: %.1000s", name, why)
	}
	return report, nil
}

func findingRows(t *cli.Table, findings []toscan.SkillFinding) {
	if len(findings) > 0 {
		t.Row("ID", "SEVERITY", "WHERE", "RULE", "REASON")
	}
	for _, f := range findings {
		if f.Dismissed {
			f.Severity = "dismissed"
		}
		t.Row(f.ID, string(f.Severity), f.Where(), f.Rule, f.Reason)
	}
}

func skillsInstall(c *cli.Client, args cli.Args) (err error) {
	m := tocontrol.InstallSkill{
		Profile: c.Profile,
		Name:    args.Value("--name"),
		Force:   args.Has("--force"),
		Dismiss: args.Words("--dismiss"),
	}
	if m.Origin, err = origin.Of(args, toscan.MaxSkill); err != nil {
		return err
	}
	steps.Begin("fetching and scanning the skill")
	o, err := cli.Ask(c, m)
	if err != nil {
		return err
	}
	err = cli.Show(c, o, func(t *cli.Table) {
		findingRows(t, o.Findings)
		if o.Installed {
			t.Row("installed " + o.Name + ": " + o.Reason)
		}
	})
	if err == nil && !o.Installed {
		return proto.Denied.Hinted(o.Hint, "%s is not installed: %s", o.Name, o.Reason)
	}
	return err
}

func skillsList(c *cli.Client, _ cli.Args) error {
	s, err := c.Attach()
	if err != nil {
		return err
	}
	have, err := cli.Call(s, tohelper.ListSkills{})
	if err != nil {
		return err
	}
	return cli.Show(c, have, func(t *cli.Table) {
		t.Row("NAME", "TRUST", "VERDICT", "SOURCE", "DESCRIPTION")
		for _, s := range have {
			t.Row(s.Name, s.Trust, s.Verdict, cmp.Or(s.Source, "-"), fmt.Sprintf("%.60s", s.Description))
		}
	})
}

func skillsRemove(c *cli.Client, args cli.Args) error {
	_, err := cli.Ask(c, tocontrol.RemoveSkill{Profile: c.Profile, Name: args.At(0)})
	return err
}
