package apply

import (
	"fmt"
	"slices"

	"hermesd/hermesd/shared/control/apply/manifest"
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// A plan is all that one apply would do.
type plan struct {
	*Applier
	request tocontrol.Apply
	base    profile.Base
	deleted []toparent.Trashed
	owner   string
	secrets map[string]map[string]string // values by profile and name; nil if secrets stay as they are

	said map[string]bool // the warnings about the manifest's own text, without their places

	steps            []*step
	faults, warnings notes
}

// A pool is what is left of the uids.
type pool struct {
	room     int    // for how many more profiles
	reserved string // a profile that does not exist yet, and has its uids besides those
}

// newPlan reads and checks everything, and changes nothing.
func (r *Applier) newPlan(b profile.Base, m tocontrol.Apply, uids pool, deleted []toparent.Trashed) *plan {
	p := &plan{Applier: r, request: m, base: b, faults: notes{file: m.Name}, warnings: notes{file: m.Name}}
	p.deleted = deleted
	data, err := privsep.ReadAll(m.Manifest, tocontrol.MaxManifest)
	if err != nil {
		p.faults.add("", fmt.Sprintf("%s: %v; split it into files, each with an owner of its own", m.Name, err))
		return p
	}
	var report diag.Report
	file := manifest.Parse(m.Name, data, &report)
	p.owner = file.Owner
	p.checkTemplates(file, &report)
	p.readSecrets(&report)
	p.faults.add("", report.Errors...)
	p.warnings.add("", report.Warnings...)
	p.said = placeless(report.Warnings, m.Name)

	p.listSteps(file, report.Errors == nil)
	if !p.fitsPool(uids) {
		return p
	}
	inParallel(p.steps, (*step).prepare)
	p.dropForeign()
	p.orderBots()
	for _, s := range p.steps {
		p.faults.add(s.Name, s.report.Errors...)
		p.warnings.add(s.Name, s.report.Warnings...)
	}
	p.warnOfStraySecrets()
	return p
}

// checkTemplates finds the faults that no profile would show, in a value that none of them takes.
func (p *plan) checkTemplates(file manifest.Manifest, report *diag.Report) {
	host := p.profiles.Host
	host.Provisions = config.Provisions{} // they are looked for where a profile has them
	for _, template := range file.Templates {
		var own diag.Report
		config.CheckValues(host, template, &own)
		report.Add(diag.Report{Errors: own.Errors})
	}
}

// listSteps makes a step for each declared profile and, if the file is sound, for each other that there is.
func (p *plan) listSteps(file manifest.Manifest, sound bool) {
	listed := map[string]bool{}
	for _, d := range file.Profiles {
		listed[d.Name] = true
		if proto.CheckName(d.Name) == nil {
			s := &step{plan: p, Profile: d, role: declared, exists: p.profiles.Find(d.Name) != nil}
			if !s.exists {
				s.findPruned()
			}
			p.steps = append(p.steps, s)
		}
	}
	for _, name := range p.profiles.Names() {
		if sound && !listed[name] {
			p.steps = append(p.steps, &step{plan: p, Profile: manifest.Profile{Name: name, Line: 1}, exists: true})
		}
	}
}

// fitsPool reports a fault at the first new profile for which there are no uids. Pruning frees none.
func (p *plan) fitsPool(uids pool) bool {
	room := uids.room
	fresh := slices.DeleteFunc(slices.Clone(p.steps), func(s *step) bool {
		return s.exists || s.trashed != nil || s.Name == uids.reserved
	})
	if len(fresh) <= room {
		return true
	}
	p.faults.add("", fmt.Sprintf("%s:%d: the uid pool has room for %d more profiles, and the file adds %d; "+
		"raise daemon.uid_count by %d and restart hermesd, or free some with hermesctl profile delete --purge",
		p.request.Name, fresh[room].Line, room, len(fresh), (len(fresh)-room)*proto.BlockSize))
	return false
}

// dropForeign forgets the profiles that are not the manifest's. One that cannot say whose it is gets a warning.
func (p *plan) dropForeign() {
	for _, s := range p.steps {
		if s.role == foreign && s.failure != nil {
			p.warnings.add(s.Name, fmt.Sprintf("%s: warning: a profile is left alone: %v", p.request.Name, s.failure))
		}
	}
	p.steps = slices.DeleteFunc(p.steps, func(s *step) bool { return s.role == foreign })
}

// warnOfTrash tells of each new profile whose namesake was deleted, since its files may be wanted back.
func (p *plan) warnOfTrash() {
	for _, s := range p.steps {
		if found := tocontrol.Named(p.deleted, s.Name); s.action == tocontrol.ActionCreate && found != nil {
			p.warnings.add(s.Name, p.request.Name+": warning: a new profile starts empty, and the trash has an "+
				"earlier one of its name; hermesctl profile undelete "+found[len(found)-1].ID+
				" NAME brings that back under another")
		}
	}
}

func (p *plan) result() tocontrol.Applied {
	result := tocontrol.Applied{
		DryRun:   p.request.DryRun,
		Profiles: []tocontrol.AppliedProfile{},
		Warnings: p.warnings.lines(),
		Faults:   p.faults.lines(),
	}
	if len(result.Faults) > 0 {
		return result
	}
	for _, s := range p.steps {
		one := tocontrol.AppliedProfile{Name: s.Name, Action: s.action, Differences: s.differences}
		if s.failure != nil {
			one.Error = s.failure.Error()
		}
		result.Changed = result.Changed || s.action != tocontrol.ActionNone && (s.failure == nil || s.stored)
		result.Profiles = append(result.Profiles, one)
	}
	return result
}
