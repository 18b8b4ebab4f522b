package main

import (
	"cmp"
	"fmt"
	"log"
	"slices"

	"hermesd/hermesd/shared/control/agents"
	"hermesd/hermesd/shared/control/apply"
	"hermesd/hermesd/shared/control/archive"
	"hermesd/hermesd/shared/control/auditlog"
	"hermesd/hermesd/shared/control/awaited"
	"hermesd/hermesd/shared/control/bots"
	"hermesd/hermesd/shared/control/disk"
	"hermesd/hermesd/shared/control/drain"
	"hermesd/hermesd/shared/control/extensions/deps"
	"hermesd/hermesd/shared/control/extensions/plugins"
	"hermesd/hermesd/shared/control/extensions/quarantine"
	"hermesd/hermesd/shared/control/extensions/skills"
	"hermesd/hermesd/shared/control/extensions/tirith"
	"hermesd/hermesd/shared/control/homes"
	"hermesd/hermesd/shared/control/images"
	"hermesd/hermesd/shared/control/kanban"
	"hermesd/hermesd/shared/control/metrics"
	"hermesd/hermesd/shared/control/people"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/quota"
	"hermesd/hermesd/shared/control/settings"
	"hermesd/hermesd/shared/control/staging"
	"hermesd/hermesd/shared/control/tenant"
	"hermesd/hermesd/shared/control/trash"
	"hermesd/hermesd/shared/control/usage"
	"hermesd/hermesd/shared/control/wakeup"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// A control is the core, and the features around it.
type control struct {
	profiles *profile.Set
	admins   adminClients

	agents   *agents.Store
	applier  *apply.Applier
	archives *archive.Archiver
	boards   *kanban.Boards
	bots     *bots.Gateway
	cron     *wakeup.Clock
	disk     *disk.Guard
	drain    *drain.Drainer
	homes    *homes.Importer
	images   *images.Store
	logs     *auditlog.Logs
	metrics  *metrics.Listener
	people   *people.Registry
	plugins  *plugins.Registry
	skills   *skills.Library
	staging  *staging.Area
	tenants  *tenant.Service
	tirith   *tirith.Installer
	trash    *trash.Bin
	usage    *usage.Ledgers
}

// newControl wires the features. Those that subscribe to the profiles are called in this order.
func newControl(proc *child.Proc) *control {
	c := &control{profiles: profile.NewSet(proc)}
	c.cron = wakeup.New(c.profiles)
	c.drain = drain.New(c.profiles)
	c.logs = auditlog.New(c.profiles)
	c.disk = disk.New(c.profiles, c.logs)
	c.images = images.New(c.profiles)
	c.agents = agents.New(c.profiles)
	c.usage = usage.New(c.profiles)
	c.tenants = tenant.New(c.profiles, c.logs, c.usage)
	unapplied := func() []string { return c.applier.Unapplied() } // which is made last
	c.metrics = metrics.NewListener(metrics.NewGatherer(c.profiles, c.disk, c.usage, unapplied))

	q := quarantine.New(c.profiles, c.disk)
	c.skills = skills.New(c.profiles, q)
	c.tirith = tirith.New(q)
	c.plugins = plugins.New(c.profiles, q)
	deps.Subscribe(c.profiles)
	quota.Subscribe(c.profiles)
	awaited.Subscribe(c.profiles)
	c.bots = bots.New(c.profiles) // after plugins, which may provide a platform

	c.boards = kanban.New(c.profiles, c.cron)
	c.staging = staging.New(c.profiles, c.bots)
	c.trash = trash.New(c.profiles, c.staging, c.boards, c.cron, c.disk)
	c.archives = archive.New(c.profiles, c.staging, c.bots, c.logs, c.cron)
	c.homes = homes.New(c.staging, c.bots, c.disk)
	c.people = people.New(c.profiles, c.bots, c.archives)
	c.applier = apply.New(c.profiles, c.staging, c.trash, c.bots)
	return c
}

func (c *control) begin(m tochild.Begin) (proto.OK, error) {
	c.profiles.Learn(m.Setup)
	if m.First {
		if err := c.staging.MakeDefault(); err != nil {
			return proto.OK{}, err
		}
	}
	missing := c.profiles.Missing()
	resumeDrain := c.drain.Recall()
	if _, err := c.reloadFor(nil); err != nil {
		return proto.OK{}, err
	}
	resumeDrain()
	if err := c.profiles.Record("", toaudit.Event{Kind: "daemon", Reason: "control started"}); err != nil {
		log.Print(err)
	}
	if err := c.staging.Sweep(); err != nil {
		return proto.OK{}, err
	}
	go c.accept(m.Listener)
	go c.logs.Tend(c.disk.PublishHolds)
	go c.disk.Watch()
	go c.profiles.WatchFiles()
	go c.cron.Load()
	go c.trash.Tend()
	go c.profiles.WatchMissing(missing)
	return proto.OK{}, nil
}

func (c *control) stopping(tochild.Stopping) (proto.OK, error) {
	c.metrics.Stop()
	c.bots.Stop()
	wait := c.profiles.Shutdown()
	defer wait()
	return proto.OK{}, c.bots.PublishState()
}

func (c *control) reload(tochild.Reload) (tochild.Checked, error) { return c.reloadFor(nil) }

func (c *control) reloadByHand(a profile.Admin, _ tochild.Reload) (tochild.Checked, error) {
	if err := a.Audit("", toaudit.Event{Kind: "daemon", Reason: "reload"}, nil); err != nil {
		return tochild.Checked{}, err
	}
	return c.reloadFor(a.Client)
}

// reloadFor reads every file again, for an administrator or, with no caller, for the parent.
func (c *control) reloadFor(caller *privsep.Chan) (tochild.Checked, error) {
	dismissCaller := func() {}
	checked, err := c.profiles.Reload(func() { dismissCaller = c.admins.dismiss(caller) })
	dismissCaller()
	if c.profiles.Ready() {
		checked.Warnings = append(checked.Warnings, c.metrics.Follow()...)
	}
	return checked, err
}

func (c *control) status(m toparent.Status) (toparent.Daemon, error) {
	daemon, err := c.drain.Status(m)
	daemon.Metrics = c.metrics.State()
	daemon.Unapplied = c.applier.Unapplied()
	return daemon, err
}

func (c *control) readLog(m toparent.ReadLog) ([]toparent.LogLine, error) {
	return privsep.Call(c.profiles.Proc.Parent, m)
}

func (c *control) setKey(a profile.Admin, m tocontrol.SetKey) (tocontrol.Changed, error) {
	return settings.Set(a, c.bots, m)
}

func (c *control) processes(m toparent.ListProcesses) ([]toparent.Process, error) {
	table, err := privsep.Call(c.profiles.Proc.Parent, m)
	// The daemon's own stay in the order of their start, and a profile's inits come last.
	place := func(p toparent.Process) string {
		if p.Profile == "" {
			return ""
		}
		return fmt.Sprint(p.Profile, " ", p.Role == "init", " ", p.Role)
	}
	slices.SortStableFunc(table, func(a, b toparent.Process) int { return cmp.Compare(place(a), place(b)) })
	return table, err
}
