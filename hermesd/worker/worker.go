package main

import (
	"context"
	"time"

	"hermesd/hermesd/worker/agent"
	"hermesd/hermesd/worker/bots"
	"hermesd/hermesd/worker/checkpoints"
	"hermesd/hermesd/worker/cron"
	"hermesd/hermesd/worker/deps"
	"hermesd/hermesd/worker/docker"
	"hermesd/hermesd/worker/drain"
	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/kanban"
	"hermesd/hermesd/worker/mcp"
	"hermesd/hermesd/worker/report"
	"hermesd/hermesd/worker/skills"
	"hermesd/hermesd/worker/tools"
	"hermesd/hermesd/worker/usage"
	"hermesd/hermesd/worker/work"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

// A worker wires the features to the gate and to one another. It is the Host of each.
type worker struct {
	*gate.Gate
	proc       *child.Proc
	clients    *clients
	turns      drain.Turns
	configured chan struct{} // closed by the first policy

	work       *work.Registry
	registry   tools.Registry
	servers    *mcp.Servers
	toolbox    *tools.Toolbox
	agents     *agent.Agents
	crontab    *cron.Crontab
	boards     *kanban.Boards
	gateway    *bots.Gateway
	containers *docker.Containers
	skills     *skills.Skills
	auditor    *deps.Auditor
	usage      *usage.Reports
	keeper     *checkpoints.Keeper
}

func newWorker(proc *child.Proc) *worker {
	w := &worker{Gate: gate.New(proc, stateDir), proc: proc, configured: make(chan struct{})}
	w.clients = newClients(w.Busy, func() { _ = privsep.Send(w.Control(), tocontrol.Idle{}) })

	w.work = work.New(w, stateDir)
	w.servers = mcp.New(w, &w.registry)
	w.toolbox = tools.NewToolbox(w, stateDir, &w.registry, w.servers)
	w.agents = agent.New(w, stateDir, w.toolbox)
	w.crontab = cron.New(w, stateDir)
	w.boards = kanban.New(w)
	w.gateway = bots.New(w, stateDir)
	w.containers = docker.New(w)
	w.skills = skills.New(w)
	w.auditor = deps.New(w)
	w.usage = usage.New(w)
	w.keeper = checkpoints.New(w)

	w.registry.Provide(w.agents.Tools()...)
	w.registry.Provide(w.boards.Tools()...)
	w.registry.Provide(w.crontab.Tools()...)
	w.registry.Provide(w.gateway.Tools()...)
	w.registry.Provide(w.skills.Tools()...)
	return w
}

// configure puts a policy in force.
func (w *worker) configure(m toworker.ConfigureWorker) (proto.OK, error) {
	w.Configure(m)
	w.clients.configure(m)
	_, _ = w.turns.Rule(toworker.RuleTurns{Rule: m.Turns}) // which cannot fail
	w.work.Configure(m)
	w.keeper.Resume()
	w.registry.Disable(m.Tools.Disabled)
	w.crontab.RemindControl()
	w.crontab.ResumeReports()
	w.gateway.Configure(m)
	w.servers.Configure(m.Servers)
	w.auditor.Configure(m.Bots)

	select {
	case <-w.configured:
	default:
		close(w.configured)
	}
	return proto.OK{}, nil
}

// retire agrees to a stop if the profile is still idle.
func (w *worker) retire(toworker.Retire) (bool, error) {
	retired := w.clients.retireIfIdle()
	if retired {
		w.gateway.Rest()
	}
	return retired, nil
}

// tellPatience is how long a stop waits for the clients of the turns that it has ended to hear why.
const tellPatience = time.Second

// drain comes before the profile is stopped, idle or not.
func (w *worker) drain(control *privsep.Chan, m toworker.Drain) (proto.OK, error) {
	w.clients.retire() // so that whoever comes now wakes the next worker
	awaitWork := w.work.Drain()
	quiet := w.keeper.Stopping(m.Patience - 2*tellPatience)
	ok, err := w.Drain(control, m)
	quiet()
	if hadTurns := awaitWork(control.Context()); hadTurns {
		w.clients.awaitNone(tellPatience)
	}
	return ok, err
}

// What the features need beside the gate.

func (w *worker) Control() *privsep.Chan { return w.proc.Peer("control") }

func (w *worker) Board() *privsep.Chan { return w.proc.Peer("board") }

func (w *worker) Hold() (release func(), err error) { return w.clients.hold() }

func (w *worker) Turns() *drain.Turns { return &w.turns }

func (w *worker) BeginWork(ctx context.Context, o gate.Origin, info toworker.WorkInfo) (*work.Item, error) {
	return w.work.Begin(ctx, o, info)
}

func (w *worker) DescribeSpending(person string, ownProfile bool) (string, error) {
	return w.usage.Describe(person, ownProfile)
}

func (w *worker) Report(ctx context.Context, r report.Report) error { return w.gateway.Report(ctx, r) }

func (w *worker) ToolCaller(ctx context.Context, o gate.Origin) tools.Caller {
	return w.toolbox.Caller(ctx, o)
}

func (w *worker) ForgetWork(session string) error { return w.work.ForgetSession(session) }

func (w *worker) Converse(ctx context.Context, t agent.Turn) (agent.Result, error) {
	return w.agents.Converse(ctx, t)
}

func (w *worker) EndConversation(key string, reset bool) error {
	return w.agents.EndConversation(key, reset)
}

func (w *worker) CountCronJobs(scope privacy.Scope) (int, error) { return w.crontab.Count(scope) }
