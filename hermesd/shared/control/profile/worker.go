package profile

import (
	"maps"
	"slices"

	"hermesd/privsep"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/toworker"
)

// configureTerminal configures sandboxd, and then the worker.
func (p *Profile) configureTerminal(pol *Policy, needs secretNeeds, worker *privsep.Chan) error {
	given, err := p.configureSandboxd(pol, needs)
	if err != nil {
		return err
	}
	mounted := newMountedPolicy(pol, needs, given)
	t := pol.Terminal
	settings := toworker.ConfigureWorker{
		Timeout:      t.Timeout,
		StopGrace:    t.StopGrace,
		IdleTimeout:  pol.IdleTimeout,
		Group:        pol.AccessGroup,
		AdminGroup:   p.set.Base().Config.AdminGroup,
		Capped:       len(pol.Budget.Caps) > 0,
		Persistent:   t.Persistent,
		MaxSandboxes: t.MaxSandboxes,
		Image:        given.images[t.Image],
		Grants:       given.mounts[""],
		WithMounts:   slices.Sorted(maps.Keys(mounted.sources)),
		Containers:   toworker.ContainerPolicy{Limits: pol.Limits, TmpMB: pol.Tmp().MB, Image: t.Image, Tasks: t.Tasks},
		Env:          t.Env,
		Bound:        pol.Secrets.Bound(),
		Guard:        pol.Guard.Guard,
		Agent:        pol.Agent.AgentPolicy,
		Tools:        pol.Tools,
		Cron:         pol.Cron,
		Servers:      pol.Extensions.Servers,
		Checkpoints:  pol.Checkpoints(p.set.MinFree()),
		Backend:      pol.Backend.BackendPolicy,
	}
	for _, h := range p.set.subscribers {
		if h.Worker != nil {
			h.Worker(p, pol, &settings)
		}
	}
	for _, task := range t.Tasks {
		settings.Tasks = append(settings.Tasks, toremote.Task{ID: task.ID, Image: given.images[task.Image]})
	}
	p.stopGrace.Store(int64(t.StopGrace))
	if _, err := privsep.Call(worker, settings); err != nil {
		return halfConfigured{err}
	}
	p.mounted.Store(mounted)
	return nil
}
