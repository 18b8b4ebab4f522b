package plugins

import (
	"slices"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

// CheckMCP gives the verdicts that compiling the files gives, so they are those of config set and of a start.
func (r *Registry) CheckMCP(m toworker.CheckMCP) ([]toworker.MCPCheck, error) {
	if r.profiles.Find(m.Profile) == nil {
		return nil, proto.NoProfile(m.Profile)
	}
	var report diag.Report
	checks := verdicts(r.profiles.ReadPolicy(r.profiles.Base(), m.Profile, &report), m)
	refused := slices.ContainsFunc(checks, func(c toworker.MCPCheck) bool { return c.State == toworker.MCPRefused })
	fault := report.Err()
	switch {
	case fault != nil && !refused:
		return nil, fault
	case m.Name != "" && len(checks) == 0:
		return nil, proto.NotFound.Errorf("%s has no MCP server or plugin %.70q", m.Profile, m.Name)
	case fault != nil || !m.Connect:
		return checks, nil
	}
	return checks, r.connectMCP(m, checks)
}

// verdicts says what a policy makes of the servers and plugins that m asks about.
func verdicts(pol *profile.Policy, m toworker.CheckMCP) []toworker.MCPCheck {
	checks := []toworker.MCPCheck{}
	for _, e := range pol.Extensions.Entries {
		check := toworker.MCPCheck{Name: e.Name, Job: "mcp." + e.Name, State: toworker.MCPSound}
		if e.Disabled {
			check.State = toworker.MCPDisabled
		} else if e.Refusal != nil {
			check.State = toworker.MCPRefused
			check.Reason = e.Refusal.Error()
		}
		if m.Name == "" || m.Name == e.Name {
			checks = append(checks, check)
		}
	}
	for _, p := range pol.DescribePlugins() {
		check := toworker.MCPCheck{Name: p.Name, Job: "plugin." + p.Name, State: toworker.MCPSound}
		if p.State != tocontrol.PluginEnabled {
			check.State = toworker.MCPDisabled
			check.Reason = p.State
		}
		if m.Name == "" && m.Connect || m.Name == p.Name {
			checks = append(checks, check)
		}
	}
	return checks
}

// connectMCP replaces each sound verdict with what the worker finds when it starts that server.
func (r *Registry) connectMCP(m toworker.CheckMCP, checks []toworker.MCPCheck) error {
	p, err := r.profiles.Acquire(m.Profile)
	if err != nil {
		return err
	}
	err = p.ReconcileAndRun()
	worker := p.Worker()
	p.Unlock()
	if err != nil {
		return err
	}
	found, err := helper.Await(worker, m)
	for _, f := range found {
		if at := slices.IndexFunc(checks, func(c toworker.MCPCheck) bool { return c.Job == f.Job }); at >= 0 {
			f.Name = checks[at].Name
			checks[at] = f
		}
	}
	return err
}
