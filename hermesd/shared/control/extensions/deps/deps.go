// Package deps audits the packages that a profile has installed, and runs under control's uid. The worker
// takes the inventory, a job looks it up, and this package makes the report.
package deps

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"hermesd/etc/advisories"
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/todeps"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

const program = privsep.Libexec + "/job-deps"

// Subscribe gives each profile's worker what it needs to take an inventory.
func Subscribe(profiles *profile.Set) {
	profiles.Subscribe(profile.Hooks{
		Jobs: pluginJobs,
		Worker: func(_ *profile.Profile, pol *profile.Policy, m *toworker.ConfigureWorker) {
			m.Deps = workerPolicy(profiles.Base(), pol)
		},
	})
}

// pluginJobs is, if there are plugins, a job that sees their files and has no network or credential.
func pluginJobs(pol *profile.Policy) []jobspec.Job {
	const dir = "/opt/plugins"
	job := jobspec.Job{Job: tosecretd.Job{Name: todeps.PluginDepsJob, Argv: []string{program, "plugins", dir}}}
	for _, p := range pol.Extensions.Plugins {
		if p.Digest != "" { // otherwise it may have no files yet, and does not run
			job.Shown = append(job.Shown, tosandboxd.Shown{Path: "plugins/" + p.Name, Target: dir + "/" + p.Name})
		}
	}
	if job.Shown == nil {
		return nil
	}
	return []jobspec.Job{job}
}

// workerPolicy lets the server-wide acknowledgements hold beside a profile's own.
func workerPolicy(b profile.Base, pol *profile.Policy) toworker.DepsPolicy {
	acked := pol.Deps.Acked
	if !pol.Amended(config.AckedKey) {
		acked = slices.Concat(b.Config.Deps.Acked, acked)
	}
	return toworker.DepsPolicy{Acked: acked, Servers: pol.ServerPackages(), Plugins: pluginJobs(pol) != nil}
}

// CheckAdvisories has the worker look for the packages that are known to be compromised.
func CheckAdvisories(a profile.Admin, m toworker.CheckAdvisories) (toworker.Compromises, error) {
	if m.NoStart {
		return checkWithoutStarting(a, m.Profile)
	}
	worker, done, err := a.BorrowWorker(m.Profile)
	if err != nil {
		return toworker.Compromises{}, err
	}
	defer done()
	return helper.Await(worker, toworker.CheckAdvisories{UID: a.UID})
}

// AckAdvisory silences an advisory.
func AckAdvisory(a profile.Admin, m tocontrol.AckAdvisory) (tocontrol.Changed, error) {
	id := strings.ToLower(strings.TrimSpace(m.ID))
	e := toaudit.Event{Kind: "config", Reason: "acknowledge", Key: config.AckedKey, Value: fmt.Sprintf("%.100s", id)}
	_, changed, err := a.Change(m.Profile, e, func(b profile.Base, f *store.Files) error {
		if !slices.Contains(advisories.IDs(), id) {
			return proto.NotFound.Hinted("it has "+strings.Join(advisories.IDs(), ", "),
				"the catalogue has no advisory %.100q", m.ID)
		}
		return a.AddToList(b, m.Profile, f, config.AckedKey, id)
	})
	return changed, err
}

// Audit returns the report, in a sealed file.
func Audit(a profile.Admin, m tocontrol.AuditDeps) (proto.File, error) {
	defer m.Data.Close()
	pol, err := a.View(m.Profile)
	if err != nil {
		return proto.File{}, err
	}
	worker, done, err := a.BorrowWorker(m.Profile)
	if err != nil {
		return proto.File{}, err
	}
	defer done()
	inventory, err := takeInventory(a, worker)
	if err != nil {
		inventory.Fail("", "the profile's packages", err)
	}
	inventory.Add(m.Own)
	inventory = Without(inventory, m.Skip)
	found, err := lookUp(a, m, pol.Deps, Releases(inventory))
	if err != nil {
		inventory.Fail("", "the look-up", err)
	}
	report := Report(inventory, found, m.FailOn)
	if err := a.Record(m.Profile, toaudit.Event{Kind: "deps", UID: &a.UID, Reason: report.Summary()}); err != nil {
		return proto.File{}, err
	}
	data, err := json.Marshal(report)
	if err != nil {
		return proto.File{}, err
	}
	sealed, err := privsep.Seal(data)
	return proto.File{File: sealed}, err
}

// takeInventory comes through a pipe, since it may not fit in a frame.
func takeInventory(a profile.Admin, worker *privsep.Chan) (inventory todeps.Inventory, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return inventory, err
	}
	decoded := make(chan error, 1)
	go func() {
		defer r.Close()
		decoded <- json.NewDecoder(io.LimitReader(r, todeps.MaxInventory)).Decode(&inventory)
	}()
	_, err = helper.Await(worker, toworker.TakeInventory{UID: a.UID, Out: w})
	w.Close()
	err = cmp.Or(err, <-decoded)
	return inventory, err
}

// lookUp runs a job that can reach OSV alone, or with archives nothing.
func lookUp(
	a profile.Admin, m tocontrol.AuditDeps, settings config.Deps, releases []todeps.Release,
) (found todeps.DepsReport, err error) {
	job := jobspec.Job{Job: tosecretd.Job{Argv: []string{program, "look-up"}}}
	if len(m.Archives) == 0 {
		job.Allow = []hostpattern.Pattern{settings.Host}
	}
	r, w, err := os.Pipe()
	if err != nil {
		return found, err
	}
	defer r.Close()
	go func() { // the job says what it lacks
		defer w.Close()
		request := todeps.LookUpDeps{URL: settings.URL, Archives: m.Archives, Releases: releases}
		if json.NewEncoder(w).Encode(request) == nil && m.Data != nil {
			// The wrappers keep Copy from splice, which control may not call.
			_, _ = io.Copy(struct{ io.Writer }{w}, struct{ io.Reader }{m.Data})
		}
	}()
	out, err := a.PipeFetch(m.Profile, job, r, todeps.MaxInventory)
	if err == nil {
		err = json.Unmarshal(out, &found)
	}
	return found, err
}
