package deps

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"time"

	"hermesd/etc/advisories"
	"hermesd/hermesd/worker/gate"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/todeps"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

// searchTimeout bounds the search of one sandbox.
const searchTimeout = 5 * time.Minute

// inventory lists what the profile depends on. A quick one gives up early, and leaves out the tasks' images.
func (au *Auditor) inventory(ctx context.Context, o gate.Origin, mode string) (all todeps.Inventory) {
	policy := au.host.Policy()
	add := func(source, what string, out gate.Output, err error) {
		var part todeps.Inventory
		if err == nil && out.Status != 0 {
			err = fmt.Errorf("listing them ended with status %d", out.Status)
		} else if err == nil {
			err = json.Unmarshal(out.Stdout, &part)
		}
		if err != nil {
			all.Fail(source, what, err)
		} else {
			all.Add(part)
		}
	}
	search := func(task toremote.Task, dirs ...string) {
		if task.Image != "" {
			dirs = append(dirs, "/")
		}
		argv := slices.Concat([]string{tosandboxd.Tool, "packages", mode}, dirs)
		exec := toinit.Exec{Argv: toinit.Argv(argv...), Where: toinit.Where{Task: task.ID}, Timeout: searchTimeout}
		request := gate.ExecRequest{Origin: o, SkipApproval: true, Local: true, Exec: exec}
		out, err := au.host.Run(ctx, request, nil, todeps.MaxInventory)
		add("", "Python environments", out, err)
	}
	dirs := []string{proto.WorkspaceDir, proto.HomeDir}
	for _, m := range policy.Grants {
		if m.Kind == "host" {
			dirs = append(dirs, m.Target)
		}
	}
	if mode != "quick" || !au.host.Crowded() {
		search(toremote.Task{Image: policy.Image}, dirs...)
	}
	for _, task := range policy.Tasks {
		if mode != "quick" {
			search(task, dirs...)
		}
	}
	if backend := policy.Backend.Backend; backend != "" {
		all.Unchecked = append(all.Unchecked, todeps.Omission{
			Source: todeps.FromPython,
			What:   "the files on " + backend,
			Why:    "only the profile's own sandboxes are searched",
		})
	}
	if policy.Deps.Plugins {
		out, err := au.host.RunJob(ctx, tosecretd.StartJob{Name: todeps.PluginDepsJob}, nil, todeps.MaxInventory)
		add(todeps.FromPlugins, "the plugins' requirements", out, err)
	}
	all.Add(policy.Deps.Servers)
	seen := map[todeps.Package]bool{} // each task has the workspace too
	all.Packages = slices.DeleteFunc(all.Packages, func(p todeps.Package) (again bool) {
		again = seen[p]
		seen[p] = true
		return again
	})
	return all
}

// TakeInventory writes the whole inventory for control.
func (au *Auditor) TakeInventory(control *privsep.Chan, m toworker.TakeInventory) (proto.OK, error) {
	defer m.Out.Close()
	release, err := au.host.Hold()
	if err != nil {
		return proto.OK{}, err
	}
	defer release()
	inventory := au.inventory(control.Context(), gate.Origin{UID: &m.UID, By: "the audit of dependencies"}, "full")
	return proto.OK{}, json.NewEncoder(m.Out).Encode(inventory)
}

// compromises holds the inventory against the catalogue.
func (au *Auditor) compromises(ctx context.Context, uid *int, mode string) (toworker.Compromises, error) {
	release, err := au.host.Hold()
	if err != nil {
		return toworker.Compromises{}, err
	}
	defer release()
	inventory := au.inventory(ctx, gate.Origin{UID: uid, By: "the check for compromised packages"}, mode)
	return advisories.Check(inventory, au.host.Policy().Deps.Acked), nil
}

func (au *Auditor) CheckAdvisories(control *privsep.Chan, m toworker.CheckAdvisories) (toworker.Compromises, error) {
	return au.compromises(control.Context(), &m.UID, "full")
}

func (c *Client) CheckAdvisories(toworker.CheckAdvisories) (toworker.Compromises, error) {
	c.auditor.looking.Take()
	defer c.auditor.looking.Release()
	return c.auditor.compromises(c.Context(), c.UID, "quick")
}

// Configure looks for compromised packages if the policy starts a bot, which does not wait for that.
func (au *Auditor) Configure(bots []toworker.Bot) {
	known := au.bots
	starts := false
	au.bots = nil
	for _, b := range bots {
		name := b.Platform + " " + b.Identity
		au.bots = append(au.bots, name)
		starts = starts || !slices.Contains(known, name)
	}
	if !starts {
		return
	}
	go func() {
		au.looking.Take()
		defer au.looking.Release()
		c, _ := au.compromises(context.Background(), nil, "quick") // it fails only as the profile stops
		for _, f := range c.Found {
			if !f.Acked {
				log.Printf("warning: %s; see hermesctl doctor", proto.Printable(au.host.Redact(f.String())))
				_ = au.host.Record(toaudit.Event{
					Kind: "deps", Reason: "a gateway started beside a compromised package",
					Key: f.ID, Value: f.Release.String(), Path: au.host.Redact(f.Where),
				})
			}
		}
	}()
}
