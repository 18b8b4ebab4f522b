// Package deps has a profile's packages, and hermesd's own modules, checked for known vulnerabilities. It runs
// as whoever runs hermesctl.
package deps

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/spool"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/todeps"
)

// Commands is the row of audit deps.
var Commands = []cli.Command{
	{Words: "audit deps", Usage: "[--offline archive] [--skip source] [--fail-on severity]", Run: auditDeps},
}

// The exit statuses of audit deps. Any failure of ours is unknown too.
const (
	statusVulnerable = 1
	statusUnknown    = 2
)

func auditDeps(c *cli.Client, args cli.Args) (err error) {
	c.Failure = statusUnknown
	m := tocontrol.AuditDeps{Profile: c.Profile, Own: ownModules()}
	failOn := strings.ToLower(cmp.Or(args.Value("--fail-on"), todeps.Severities[0]))
	m.FailOn = strings.Replace(failOn, "moderate", "medium", 1)
	if !slices.Contains(todeps.Severities, m.FailOn) {
		return proto.Invalid.Errorf("--fail-on takes one of %s", strings.Join(todeps.Severities, ", "))
	}
	m.Skip = args.Words("--skip")
	for _, source := range m.Skip {
		if !slices.Contains(todeps.PackageSources, source) {
			return proto.Invalid.Errorf("--skip takes some of %s", strings.Join(todeps.PackageSources, ", "))
		}
	}
	steps.Begin("checking packages for known vulnerabilities")
	if m.Archives, err = findArchives(args.Values("--offline")); err != nil {
		return err
	}
	if m.Archives != nil {
		if m.Data, err = pipeArchives(m.Archives); err != nil {
			return err
		}
	}
	sealed, err := cli.Ask(c, m)
	if err != nil {
		return fmt.Errorf("%s: %w", todeps.DepsUnknown, err)
	}
	data, err := privsep.ReadAll(sealed.File, 2*todeps.MaxInventory)
	if err != nil {
		return err
	}
	var report todeps.DepsReport
	if err := json.Unmarshal(data, &report); err != nil {
		return err
	}
	if err := cli.Show(c, report, func(t *cli.Table) { printDeps(t, report) }); err != nil {
		return err
	}
	switch report.Status {
	case todeps.DepsClean:
		return nil
	case todeps.DepsVulnerable:
		return cli.ExitStatus(statusVulnerable)
	}
	return cli.ExitStatus(statusUnknown)
}

func printDeps(t *cli.Table, r todeps.DepsReport) {
	detail := func(label, text string) {
		if text != "" {
			t.Row("    " + label + text)
		}
	}
	for _, f := range r.Findings {
		ids := strings.Join(append([]string{f.ID}, f.Aliases...), ", ")
		t.Row(fmt.Sprintf("%s: %s (%s): %s", f.Severity, f.Release, f.Ecosystem, ids))
		detail("", f.Summary)
		detail("fixed in ", strings.Join(f.Fixed, ", "))
		detail("found in ", strings.Join(f.Where, ", "))
	}
	for _, o := range r.Unchecked {
		t.Row("not checked: " + o.String())
	}
	for _, o := range r.Unknown {
		t.Row("unknown: " + o.String())
	}
	t.Row(r.Summary())
}

// findArchives takes a directory for the zip files in it and one level below, as OSV's bucket has them.
func findArchives(names []string) (archives []todeps.OSVArchive, err error) {
	for _, name := range names {
		if name == spool.Stream {
			if name, err = spool.File(); err != nil {
				return nil, err
			}
		}
		files := []string{name}
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			here, _ := filepath.Glob(name + "/*.zip")
			below, _ := filepath.Glob(name + "/*/*.zip")
			if files = append(here, below...); files == nil {
				return nil, proto.Invalid.Errorf("%s holds no zip file", name)
			}
		}
		for _, file := range files {
			info, err := os.Stat(file)
			if err != nil {
				return nil, err
			}
			if !info.Mode().IsRegular() || info.Size() > todeps.MaxOSVArchive {
				return nil, proto.Invalid.Errorf(
					"%s is not a file within the limit of %d MB", file, todeps.MaxOSVArchive>>20)
			}
			archives = append(archives, todeps.OSVArchive{Name: file, Size: info.Size()})
		}
	}
	return archives, nil
}

// pipeArchives returns a pipe that holds them, one after another.
func pipeArchives(archives []todeps.OSVArchive) (*os.File, error) {
	var parts []io.Reader
	var total int64
	for _, archive := range archives {
		f, err := os.Open(archive.Name)
		if err != nil {
			return nil, err
		}
		parts = append(parts, io.LimitReader(f, archive.Size))
		total += archive.Size
	}
	r, w, err := os.Pipe()
	if err == nil {
		go func() {
			all := steps.Reader(io.MultiReader(parts...), "reading advisories", total)
			_, _ = io.Copy(w, all) // the job reports one that ends early
			w.Close()
		}()
	}
	return r, err
}
