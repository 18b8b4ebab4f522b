package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"hermesd/hermesd/worker/danger"
	"hermesd/hermesd/worker/gate/internal/inflight"
	"hermesd/hermesd/worker/gate/internal/pool"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

// An ExecRequest is a command to be run. Every command of the profile's is one.
type ExecRequest struct {
	Origin
	toinit.Exec
	Sandbox *Sandbox // one that the caller holds, in place of what Where chooses, or its like on a backend
	Env     []string // more variables
	// Offered are a client's variables, which yield to all others, placeholders among them.
	Offered []string
	// SkipApproval marks a command line that hermesd or the administrator wrote, such as an agent's.
	// It needs no approval, and has no timeout but its own. It is recorded like any other.
	SkipApproval bool
	// Local keeps it in the profile's own sandboxes, whatever terminal.backend says.
	Local bool
	// Script, if set, is all that Argv runs of the caller's. Approval judges it, and not its wrapper.
	Script string
	// Wrapper is how many of Argv's first words are hermesd's own, which a reader of the audit log is spared.
	Wrapper int
	// Title, if set, stands for Argv in the list of commands, and never in the audit log.
	Title string
	// Payer, if set, is the budget for the calls that it makes to the model.
	Payer toegressd.Payer
	// ID, if set, is one from ReserveID, for a command that must be named before it starts.
	ID int
	// Prologue, if set, is called before it starts. It returns what is called once it has ended or
	// has failed to start, which gives notes for the caller.
	Prologue func() (epilogue func() []proto.Error)
	// totalTimeout, if set, bounds the wait for approval and the run together.
	totalTimeout time.Duration
}

// A Command is an ExecRequest that runs.
type Command struct {
	gate    *Gate
	ID      int
	caller  context.Context // done once whoever asked for it has gone
	ctx     context.Context // below caller; it is killed when this is done
	cancel  context.CancelCauseFunc
	box     *pool.Sandbox
	process pool.Process
	slot    inflight.Slot
	began   time.Time
	absent  []proto.Error // why variables that it may expect are not set

	// cancelKill calls off the kill that ctx would bring, and reports whether that was in time.
	cancelKill func() bool
	done       chan struct{} // closed once its end is on record, and told

	// These four are for the caller to set before Wait.
	// Supervised says that hermesd runs it for no client, and cancels its context with the reason for ending it.
	Supervised bool
	// Recording lets Wait return while the end is being recorded. The caller waits for it.
	Recording *sync.WaitGroup
	// tell is given the end once that is on record.
	tell func(toclient.Exit)
	// followed keeps the sandbox for what the command leaves running, until detach.
	followed bool

	held     bool // the sandbox is being kept so
	epilogue func() []proto.Error

	// These are guarded by commands.mu, and set once it has a sandbox.
	listing toworker.CommandInfo
	placed  *pool.Sandbox
}

// Start has a command approved, records it and starts it. The caller must close the streams, and call Wait.
func (g *Gate) Start(ctx context.Context, o ExecRequest) (*Command, toinit.Streams, error) {
	cmd, err := g.newCommand(ctx, o.ID)
	if err != nil {
		return nil, toinit.Streams{}, g.Audit(o.Origin, toaudit.Event{Kind: "exec"}, err)
	}
	cmd.epilogue = func() []proto.Error { return nil }
	if o.Prologue != nil {
		cmd.epilogue = o.Prologue()
	}
	streams, err := cmd.start(o)
	if err != nil {
		cmd.epilogue()
		g.commands.remove(cmd)
		return nil, toinit.Streams{}, err
	}
	return cmd, streams, nil
}

func (cmd *Command) start(o ExecRequest) (streams toinit.Streams, err error) {
	g := cmd.gate
	cmd.limit(o.totalTimeout)
	event := toaudit.Event{Kind: "exec", Command: cmd.ID, Wrapper: o.Wrapper}
	env, err := cmd.prepare(o, &event)
	if err == nil {
		err = g.pool.Charge(cmd.box, cmd.ID, o.Payer)
	}
	if err := g.Audit(o.Origin, event, err); err != nil {
		if cmd.box != nil {
			g.pool.Discharge(cmd.box, cmd.ID)
			g.pool.Release(cmd.box)
		}
		return streams, err
	}
	cmd.box.Limits.Begin(cmd.ID, o.Follow || o.Script != "") // hermesctl's, or the terminal tool's
	cmd.slot = g.exits.expect(cmd.ID)
	g.commands.place(cmd, o, event.Argv)
	cmd.addCaller(o.Origin)
	streams, cmd.process, err = cmd.box.Start(cmd.ID, adapt(cmd.box, o, g.Policy().Env), env)
	if err != nil {
		cmd.box.RemoveCaller(cmd.ID, false)
		g.pool.Discharge(cmd.box, cmd.ID)
		g.pool.Release(cmd.box)
		cmd.box.Limits.Abandon(cmd.ID)
		// The error quotes the command, which is masked only in the record above.
		g.exits.record(cmd.slot, max(proto.ErrorFrom(err).Status, proto.StatusFailed), "it could not be started")
		return streams, o.explainNotFound(err, g.Policy().Env)
	}
	cmd.limit(o.runTimeout(g.Policy()))
	cmd.cancelKill = context.AfterFunc(cmd.ctx, func() { _ = cmd.box.Kill([]int{cmd.ID}, g.commands.grace()) })
	return streams, nil
}

// runTimeout is how long a request may run, or 0 for ever.
func (o ExecRequest) runTimeout(policy toworker.ConfigureWorker) time.Duration {
	limit := policy.Timeout
	if o.Terminal != nil || o.SkipApproval { // with a terminal, a person is there
		limit = 0
	}
	if o.Timeout > 0 && (limit == 0 || o.Timeout < limit) {
		return o.Timeout
	}
	return limit
}

// limit has the command killed after a time from now, unless that is 0.
func (cmd *Command) limit(after time.Duration) {
	if after <= 0 {
		return
	}
	ctx, release := context.WithTimeoutCause(cmd.ctx, after, timedOut(after))
	context.AfterFunc(ctx, release)
	cmd.ctx = ctx
}

// Run runs a command to its end, with input on its standard input. Each of its two streams
// may hold limit bytes.
func (g *Gate) Run(ctx context.Context, o ExecRequest, input []byte, limit int) (Output, error) {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	cmd, streams, err := g.Start(ctx, o)
	if err != nil {
		return Output{}, err
	}
	defer context.AfterFunc(ctx, streams.Close)()
	out, err := exchange(streams, input, limit)
	if err != nil {
		kill()
	}
	exit := cmd.Wait()
	out.Status = exit.Status
	out.Notes = exit.Notes
	if err == nil {
		err = context.Cause(ctx)
	}
	return out, err
}

// prepare has the command approved, finds it its sandbox and its environment, and describes it in event.
func (cmd *Command) prepare(o ExecRequest, event *toaudit.Event) (env []string, err error) {
	g := cmd.gate
	if !g.configured.Load() {
		return nil, proto.Unavailable.Errorf("the profile has no policy yet")
	}
	if err := o.checkSize(); err != nil {
		return nil, err
	}
	if err := o.checkVariables(); err != nil {
		return nil, err
	}
	var how string
	if !o.SkipApproval { // before the environment is fetched, which a long wait would leave stale
		if how, err = cmd.authorize(o, event); err != nil {
			return nil, err
		}
	}
	variables, err := cmd.askSecretd(o, how, event)
	if err != nil {
		return nil, err
	}
	if cmd.box, err = g.sandboxFor(o, cmd.ID); err != nil {
		return nil, err
	}
	event.Value = cmd.box.Machine.Backend
	if why, ok := cmd.ending(); ok {
		return nil, why.refusal("before it could start")
	}
	if cmd.ctx.Err() != nil {
		return nil, errors.New("the client went away before the command could start")
	}
	return g.environment(cmd.box, o, variables)
}

func (o ExecRequest) checkSize() error {
	if len(o.Argv) == 0 {
		return proto.Invalid.Errorf("no command given")
	}
	size := len(o.Dir) + len(o.Where.Task)
	for _, arg := range o.Argv {
		size += len(arg) + 1
	}
	if size > toworker.MaxArgv {
		return proto.Limit.Errorf("the arguments are longer than the limit of %d KB", toworker.MaxArgv>>10)
	}
	return nil
}

// words is the command as it is judged and recorded, in which env stands for -e.
func (o ExecRequest) words() (words []string) {
	if len(o.Variables) > 0 {
		words = append([]string{"env"}, o.Variables...)
	}
	for _, arg := range o.Argv {
		words = append(words, string(arg))
	}
	return words
}

// texts returns what describeCommand takes, once it is masked.
func (o ExecRequest) texts() []string {
	return append([]string{string(o.Dir), describe(o.Where)}, o.words()...)
}

// authorize waits until the command may run. If it may not, event describes it.
func (cmd *Command) authorize(o ExecRequest, event *toaudit.Event) (how string, err error) {
	how, err = cmd.gate.authorize(cmd.ctx, cmd.approvalRequest(o))
	if err == nil {
		cmd.began = time.Now()
		return how, nil
	}
	if masked, err := cmd.gate.MaskCommand(o.texts()...); err == nil {
		describeCommand(event, masked)
	}
	if why, ok := cmd.ending(); ok {
		return "", why.refusal("while it waited for approval")
	}
	return "", err
}

// askSecretd fetches the command's variables. The same call masks the command, and how it came to
// be approved, for event.
func (cmd *Command) askSecretd(o ExecRequest, how string, event *toaudit.Event) (variables []string, err error) {
	texts := o.texts()
	secrets, err := privsep.Call(cmd.gate.proc.Peer("secretd"), tosecretd.Environment{Texts: append(texts, how)})
	if err != nil {
		return nil, err
	}
	if len(secrets.Texts) != len(texts)+1 {
		return nil, errors.New("secretd lost an argument")
	}
	cmd.absent = secrets.Notes
	describeCommand(event, secrets.Texts[:len(texts)])
	event.Reason = secrets.Texts[len(texts)]
	return secrets.Env, nil
}

func (cmd *Command) approvalRequest(o ExecRequest) approvalRequest {
	r := approvalRequest{Origin: o.Origin, script: o.Script, dir: string(o.Dir), where: o.Where, command: cmd.ID}
	if o.Script == "" {
		r.argv = o.words()
		r.script = danger.Script(r.argv)
		isTool := len(r.argv) > 1 && r.argv[0] == tosandboxd.Tool
		r.helper = o.By == "" && isTool && slices.Contains(helperWork, r.argv[1])
	}
	return r
}

// describeCommand puts in a record the directory, the choice of sandbox and the arguments.
func describeCommand(event *toaudit.Event, masked []string) {
	logged := abridge(masked)
	event.Dir = logged[0]
	event.Key = logged[1]
	event.Argv = logged[2:]
}
