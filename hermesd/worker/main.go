// Worker serves one profile's clients, agents and bots, as the profile's uid. Package gate is its
// core: it approves and records each command, and has the init of a sandbox run it. A client's
// streams pass through as descriptors, so the worker reads only those of work that outlasts its client.
//
// The other packages are features. Each says in its Host what it needs, and worker.go wires them.
package main

import (
	"github.com/landlock-lsm/go-landlock/landlock"

	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/tenant"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto/tocontrol"
)

// stateDir is the profile's db directory.
const stateDir = "/state"

func main() {
	proc := child.Begin("worker")
	proc.Unveil(landlock.RWDirs(stateDir))
	proc.Pledge()
	w := newWorker(proc)
	proc.Serve(privsep.Peers{
		"parent": {privsep.On(w.listen)},
		"control": {
			privsep.On(w.configure), privsep.Note(w.admit), privsep.On(w.retire),
			privsep.On(w.turns.Rule), privsep.From(w.drain), privsep.From(w.Revoke),

			// Approval and redaction.
			privsep.On(w.ListApprovals), privsep.On(w.AnswerCommand),

			// Views of all profiles.
			privsep.On(w.showActivity), privsep.On(w.listSessions),

			// Cron.
			privsep.On(w.crontab.CronDue),

			// The gateway.
			privsep.On(w.gateway.WakeRoute), privsep.On(w.gateway.WakePerson),
			privsep.On(w.gateway.AdmitBot), privsep.On(w.gateway.ReviewAccess), privsep.On(w.gateway.WhySender),
			privsep.On(w.gateway.ListPairing), privsep.On(w.gateway.FindPairing), privsep.On(w.gateway.VoidPairing),

			// Plugins and MCP servers.
			privsep.On(w.servers.CheckServers),

			// The audit of dependencies.
			privsep.From(w.auditor.TakeInventory), privsep.From(w.auditor.CheckAdvisories),

			// Remote backends.
			privsep.On(w.EndRemotes),
		},
		"board":   {privsep.From(w.boards.RunCard), privsep.On(w.boards.EndCard), privsep.From(w.boards.ReportCard)},
		"egressd": {privsep.On(w.NoteUnfilled), privsep.On(w.ListCallers), privsep.Note(w.hostWaits)},
		"audit":   nil, "secretd": nil, "sandboxd": nil,
	})
}

// clientTable lists what a client may send. It is the same for a tenant and an administrator, so nothing
// in it widens policy.
func (w *worker) clientTable(c *gate.Client) privsep.Table {
	containers := w.containers.NewClient(c)
	watcher := w.work.NewClient(c)
	agents := w.agents.NewClient(c, watcher)
	toolbox := w.toolbox.NewClient(c)
	boards := w.boards.NewClient(c)
	keeper := w.keeper.NewClient(c)
	own := tenant.Relay{Control: w.Control, Client: c.Chan, UID: *c.UID}
	return privsep.Table{
		// Commands and sandboxes.
		privsep.On(c.Exec), privsep.Note(c.Signal), privsep.Note(c.CloseOutput), privsep.On(c.Detach),
		privsep.On(watcher.ListCommands), privsep.On(watcher.KillCommands),
		privsep.On(c.Dial), privsep.On(c.ListMounts), privsep.On(c.DiscardTry), privsep.On(c.ResetImages),

		// Work that outlasts its client.
		privsep.On(watcher.DetachCommand), privsep.On(watcher.StartShell), privsep.On(agents.StartTurn),
		privsep.On(watcher.ListWork), privsep.On(watcher.WatchWork), privsep.On(watcher.ReadWork),
		privsep.On(watcher.TerminalInput), privsep.Note(watcher.ResizeTerminal),
		privsep.Note(watcher.CancelWork), privsep.Note(watcher.OutcomeSeen), privsep.On(agents.RecapChat),

		// Approval and redaction.
		privsep.On(c.ListApprovals), privsep.On(c.AnswerApproval), privsep.On(c.WhyCommand), privsep.On(c.OpenMask),

		// What control answers for a tenant.
		tenant.Pass[tocontrol.OwnWhy](own), tenant.Pass[tocontrol.OwnKeys](own), tenant.Pass[tocontrol.OwnZone](own),
		tenant.Pass[tocontrol.OwnProfile](own), tenant.Pass[tocontrol.OwnSecrets](own),
		tenant.Pass[tocontrol.OwnLog](own), tenant.Pass[tocontrol.OwnVerify](own),
		privsep.On(own.SetSecret), privsep.On(own.Login), privsep.On(own.Stop),

		// hermes-docker.
		privsep.On(containers.CreateContainer), privsep.On(containers.ChangeContainer),
		privsep.On(containers.ContainerExec), privsep.On(containers.ListContainers),
		privsep.On(containers.CheckContainerImage),

		// Agents.
		privsep.On(agents.OpenChat), privsep.On(agents.TakeTurn), privsep.Note(agents.CancelTurn),
		privsep.On(w.listSessions), privsep.On(agents.ShowSession), privsep.On(agents.SearchSessions),
		privsep.On(agents.DeleteSession), privsep.On(agents.SessionExec),
		privsep.On(agents.RunAgent), privsep.On(agents.CheckAgent), privsep.On(agents.AddPicture),
		privsep.On(agents.StartAgent),

		// Spending.
		privsep.On(w.usage.ReportUsage),
		// Checkpoints.
		privsep.On(keeper.CreateCheckpoint), privsep.On(keeper.ListCheckpoints), privsep.On(keeper.DeleteCheckpoints),
		privsep.On(keeper.DiffCheckpoint), privsep.On(keeper.ReadCheckpointDiff),
		privsep.On(keeper.RestoreCheckpoint), privsep.On(keeper.UndoTurn),

		// Tools.
		privsep.On(toolbox.ListTools), privsep.On(toolbox.CallTool), privsep.On(toolbox.CloseTools),
		privsep.On(toolbox.ListProjects), privsep.On(toolbox.ShowProject),
		privsep.On(toolbox.CreateProject), privsep.On(toolbox.DeleteProject),

		// Kanban.
		privsep.On(boards.Kanban), privsep.On(boards.ListBoards),

		// Cron.
		privsep.On(w.crontab.NewClient(c).Cron),

		// Skills.
		privsep.On(w.skills.NewClient(c).ListSkills),

		// The audit of dependencies.
		privsep.On(w.auditor.NewClient(c).CheckAdvisories),
	}
}
