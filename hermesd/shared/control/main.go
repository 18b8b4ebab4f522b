// Control answers administrators on hermesd.sock, under a uid of its own. It compiles the configuration
// into typed policy and hands each child its share. It has no files of its own: it reads
// through descriptors from the parent, and writes by asking the parent to commit.
//
// Package profile is the core. The features are the packages beside it, and control.go wires them.
package main

import (
	"os"

	"hermesd/hermesd/shared/control/agents"
	"hermesd/hermesd/shared/control/approval"
	"hermesd/hermesd/shared/control/backup"
	"hermesd/hermesd/shared/control/extensions/deps"
	"hermesd/hermesd/shared/control/logins"
	"hermesd/hermesd/shared/control/overview"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/secrets"
	"hermesd/hermesd/shared/control/settings"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == tochild.Lint {
		os.Exit(lintFiles(os.Args[2:]))
	}
	proc := child.Begin("control")
	proc.Unveil()
	proc.Pledge()
	c := newControl(proc)
	proc.Serve(privsep.Peers{
		"parent": {
			privsep.On(c.check),
			privsep.On(c.begin),
			privsep.On(c.reload),
			privsep.On(c.profiles.Wake),
			privsep.On(c.drain.BeforeStop),
			privsep.On(c.stopping),
		},
		"worker": {
			privsep.Note(c.profiles.Idle),
			privsep.From(c.profiles.FollowMounts),
			privsep.From(c.cron.SetWakeup),

			privsep.From(c.bots.BindBot),
			privsep.From(c.bots.ClaimBot),
			privsep.From(c.people.ConnectRoute),
			privsep.From(c.people.Connect),
			privsep.From(c.people.AskAccess),
			privsep.From(c.people.CallBot),
			privsep.Note(c.bots.ReportBot),

			privsep.From(c.skills.ListSkills),
			privsep.From(c.skills.ReadSkill),
			privsep.From(c.skills.SubmitSkill),

			privsep.From(c.images.UnpackSIF),
			privsep.From(c.usage.OpenOwn),

			// What its tenants ask.
			privsep.From(c.tenants.OwnWhy), privsep.From(c.tenants.OwnKeys), privsep.From(c.tenants.OwnZone),
			privsep.From(c.tenants.OwnProfile), privsep.From(c.tenants.OwnStop),
			privsep.From(c.tenants.OwnSecrets), privsep.From(c.tenants.OwnSetSecret), privsep.From(c.tenants.OwnLogin),
			privsep.From(c.tenants.OwnLog), privsep.From(c.tenants.OwnVerify),
		},
		"board": {
			privsep.On(c.boards.WakeAssignee),
			privsep.On(c.boards.HaltAssignee),
		},
		"secretd": {privsep.From(logins.NewLedger(c.profiles).ClaimGrant)},

		"audit": nil, "egressd": nil, "sandboxd": nil,
	})
}

// adminTable lists what an administrator may send.
func (c *control) adminTable(a profile.Admin) privsep.Table {
	return privsep.Table{
		// The daemon.
		privsep.On(c.status),
		as(a, c.drain.Drain),
		as(a, c.drain.Cancel),
		privsep.On(c.processes),
		privsep.On(c.readLog),
		as(a, c.reloadByHand),
		privsep.On(c.disk.Show),
		privsep.On(c.metrics.Read),
		as(a, backup.Plan),
		as(a, backup.Part),

		// Profiles.
		privsep.On(a.Attach),
		privsep.On(a.StopProfile),
		as(a, settings.ShowProfile),
		as(a, c.archives.Create),
		as(a, c.archives.Export),
		as(a, c.archives.Restore),
		as(a, c.homes.Import),
		as(a, c.trash.Delete),
		as(a, c.trash.Undelete),
		privsep.On(c.trash.List),

		// Views of all profiles.
		as(a, overview.Activity),
		as(a, overview.Sessions),

		// Configuration and secrets.
		as(a, settings.Get),
		as(a, c.setKey),
		as(a, settings.Unset),
		as(a, settings.EditList),
		as(a, c.applier.Apply),
		as(a, secrets.List),
		as(a, secrets.Set),
		as(a, secrets.Bind),
		as(a, secrets.Load),
		as(a, secrets.Delete),
		as(a, logins.Login),

		// Approval.
		as(a, approval.Why),
		as(a, approval.List),
		as(a, approval.Answer),
		as(a, c.tirith.Install),

		// Images.
		as(a, c.images.Import),
		privsep.On(c.images.List),
		as(a, c.images.Delete),

		// Installed agents.
		privsep.On(agents.NodeFor),
		as(a, c.agents.Install),
		privsep.On(c.agents.List),
		as(a, c.agents.Remove),

		// The audit logs.
		privsep.On(c.logs.NextPart),
		as(a, c.logs.Verify),
		as(a, c.logs.Rotate),

		// Spending.
		privsep.On(c.usage.Open),
		privsep.On(c.usage.GetZone),
		privsep.On(c.usage.ListSpending),

		// Kanban.
		as(a, c.boards.Act),
		privsep.On(c.boards.List),
		as(a, c.boards.Change),

		// The gateway.
		privsep.On(c.bots.Status),
		privsep.On(c.people.WhySender),
		privsep.On(c.people.List),
		as(a, c.bots.ListPairing),
		as(a, c.bots.ApprovePairing),
		as(a, c.people.RevokePairing),

		// Skills, plugins and MCP servers.
		as(a, c.skills.Install),
		as(a, c.skills.Remove),
		as(a, c.plugins.Install),
		privsep.On(c.plugins.List),
		as(a, c.plugins.Consent),
		as(a, c.plugins.Remove),
		privsep.On(c.plugins.CheckMCP),

		// The audit of dependencies.
		as(a, deps.Audit),
		as(a, deps.CheckAdvisories),
		as(a, deps.AckAdvisory),
	}
}

// as is privsep.On for a handler that must know which administrator asks.
func as[Q proto.Request[R], R any](a profile.Admin, answer func(profile.Admin, Q) (R, error)) privsep.Handler {
	return privsep.On(func(req Q) (R, error) { return answer(a, req) })
}
