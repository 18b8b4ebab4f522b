package main

import (
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/lint"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// check compiles the files and applies nothing.
func (c *control) check(m tochild.Check) (tochild.Checked, error) {
	c.profiles.Learn(m.Setup)
	c.profiles.Host.Image = nil // this control can start no helper to read the store
	return c.checkFiles(m)
}

// lintFiles is check for a caller who is not root, or not on the server. It returns the exit status.
func lintFiles(args []string) int {
	return lint.Run(args, func(machine *lint.Machine, m tochild.Check) (tochild.Checked, error) {
		c := newControl(&child.Proc{Parent: machine.Parent})
		c.profiles.Learn(m.Setup)
		c.profiles.Host = machine.Host(c.profiles.Host.Getenv)
		return c.checkFiles(m)
	})
}

func (c *control) checkFiles(m tochild.Check) (tochild.Checked, error) {
	var report diag.Report
	serverWide, err := c.profiles.ReadFiles("")
	report.AddError(err)
	b := c.profiles.CompileBase(serverWide, c.profiles.ReadManaged(&report), &report)
	if m.Profiles {
		if err := c.checkProfiles(b, &report); err != nil {
			return tochild.Checked{}, err
		}
	}
	if m.Manifest != nil {
		report.Add(c.applier.Check(b, m.ManifestName, m.Manifest))
	}
	return tochild.Checked{
		Errors:     report.Errors,
		Warnings:   report.Warnings,
		Pool:       b.Config.Pool,
		MountRoots: b.Config.Terminal.MountRoots(),
	}, nil
}

func (c *control) checkProfiles(b profile.Base, report *diag.Report) error {
	daemon, err := privsep.Call(c.profiles.Proc.Parent, toparent.Status{})
	if err != nil {
		return err
	}
	for _, p := range daemon.Profiles {
		c.profiles.Track(p.Name)
	}
	reports := make([]diag.Report, len(daemon.Profiles))
	for i, p := range daemon.Profiles {
		pol := c.profiles.ReadPolicy(b, p.Name, &reports[i])
		reports[i].Errors = append(reports[i].Errors, pol.Terminal.Missing(config.Terminal{})...)
		reports[i].Warnings = append(reports[i].Warnings, c.bots.DeadRoutes(p.Name, pol)...)
		reports[i].Warnings = append(reports[i].Warnings, c.bots.MissingTemplate(p.Name, pol)...)
		// For those that follow. A conflict is in the report already.
		_, _ = c.bots.Claim(c.profiles.Track(p.Name), b, pol.Gateway.Chats)
	}
	report.Add(reports...)
	if c.profiles.Find("default") == nil { // it will be made
		c.bots.ChatsOf(b, "default", store.Files{}, report)
	}
	return nil
}
