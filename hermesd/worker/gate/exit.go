package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/worker/gate/internal/limits"
	"hermesd/privsep"
	"hermesd/privsep/lib/pipes"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toinit"
)

// An Ending is why hermesd ends a command.
type Ending struct {
	text   string
	status int // that the command gets in place of its own, unless it is 0
	// failure says that the profile could not let it finish, so that dying of our signals counts as our failure.
	failure bool
}

func (e Ending) Error() string { return e.text }

func timedOut(after time.Duration) Ending {
	return Ending{text: fmt.Sprintf("timed out after %v", after), status: proto.StatusTimeout}
}

// KilledBecause is the cause with which to cancel a command's context, so that its end says why.
func KilledBecause(reason string) Ending { return Ending{text: "killed, because " + reason} }

// interruptedBecause is for a command that a stop or a change of settings ends.
func interruptedBecause(reason string) Ending {
	return Ending{text: "killed, because " + reason, failure: true}
}

// statusOf returns the exit status of a command that was ended, and exited with own.
func (e Ending) statusOf(own int) int {
	const terminated, killed = 128 + int(unix.SIGTERM), 128 + int(unix.SIGKILL)
	const hungUp = 128 + int(unix.SIGHUP)
	switch {
	case e.status != 0:
		return e.status
	case e.failure && (own == 0 || own == hungUp || own == terminated || own == killed):
		return proto.StatusFailed
	case own == 0: // whatever its trap says, a command that was cut short has not succeeded
		return terminated
	}
	return own
}

func (e Ending) code() proto.Code {
	switch {
	case e.status == proto.StatusTimeout:
		return proto.Timeout
	case e.failure:
		return proto.Unavailable
	}
	return proto.Cancelled
}

// refusal is the error of a command that was ended before it began.
func (e Ending) refusal(when string) error {
	return &proto.Error{Text: e.text + ", " + when, Code: e.code(), Status: cmp.Or(e.status, proto.StatusFailed)}
}

// ending returns why hermesd has ended the command, if it has. Its caller's leaving is no such reason.
func (cmd *Command) ending() (Ending, bool) {
	return errors.AsType[Ending](context.Cause(cmd.ctx))
}

// Killed returns the Ending with which hermesd has begun to end the command, or else nil.
func (cmd *Command) Killed() error {
	if why, ok := cmd.ending(); ok {
		return why
	}
	return nil
}

// Wait waits for a command to end, and tells the log.
func (cmd *Command) Wait() toclient.Exit {
	g := cmd.gate
	end := cmd.process.Wait()
	killed := !cmd.cancelKill()
	cmd.box.RemoveCaller(cmd.ID, end.Left)
	g.pool.Discharge(cmd.box, cmd.ID)

	status, why := cmd.explain(end, killed)
	limitsMet, metBefore := cmd.box.Limits.End(end)
	var refusals []proto.Error
	if status != 0 {
		refusals = cmd.refusals()
	} else {
		refusals = cmd.notices()
	}
	if end.Left {
		cmd.box.NoteLeftover(cmd.listing)
	}
	if end.Left && cmd.followed {
		cmd.held = g.pool.HoldUnlessLasting(cmd.box)
	}
	if err := g.pool.Finish(cmd.box, status == 0); err != nil {
		status = proto.StatusFailed
		why = proto.Error{Text: err.Error()}
	}

	report := toclient.Exit{Status: status, Signal: end.Signal, Held: cmd.held}
	if !killed {
		report.Linger = cmd.linger()
	}
	if why.Text != "" {
		report.Cause = &why
		report.Notes = []proto.Error{why}
	} else if end.Signal == int(unix.SIGKILL) {
		report.Cause = limits.Killer(limitsMet)
	}
	report.Notes = append(report.Notes, limitsMet...)
	reason := joinTexts(report.Notes)
	report.Notes = slices.Concat(report.Notes, withoutStaleWarnings(refusals), metBefore, cmd.epilogue())
	conclude := func() {
		defer g.commands.remove(cmd)
		if killed {
			cmd.recordTimeout()
		}
		g.exits.recordEnd(cmd.slot, toinit.Exited{Status: status, CPU: end.CPU, PeakMemory: end.PeakMemory}, reason)
		if cmd.tell != nil {
			cmd.tell(report)
		}
	}
	if cmd.Recording != nil {
		cmd.Recording.Go(conclude)
	} else {
		conclude()
	}
	return report
}

// recordTimeout records the limit that a killed command has met, if its time ran out.
func (cmd *Command) recordTimeout() {
	if why, ok := cmd.ending(); ok && why.status == proto.StatusTimeout {
		met := toaudit.Event{Kind: toaudit.LimitKind, Key: string(toaudit.TimeLimit), Command: cmd.ID, Reason: why.text}
		_ = cmd.gate.proc.Record(met) // the record of its end says so too
	}
}

func joinTexts(notes []proto.Error) string {
	var texts []string
	for _, note := range notes {
		texts = append(texts, note.Text)
	}
	return strings.Join(texts, "; ")
}

// explain returns a command's exit status and, if it did not end of itself, why.
func (cmd *Command) explain(end toinit.Exited, killed bool) (status int, why proto.Error) {
	switch {
	case killed:
		return cmd.explainKill(end)
	case end.Failure != "":
		return end.Status, proto.Error{Text: end.Failure, Code: proto.Unavailable}
	}
	return end.Status, proto.Error{}
}

func (cmd *Command) explainKill(end toinit.Exited) (status int, why proto.Error) {
	cause, ok := cmd.ending()
	switch {
	case ok:
	case cmd.Supervised:
		cause = Ending{text: fmt.Sprint("ended by hermesd: ", context.Cause(cmd.ctx))}
	default:
		cause = KilledBecause("its client went away")
	}
	why = proto.Error{Text: cause.text, Code: cause.code()}
	switch {
	case end.Failure != "":
		why.Text += "; " + end.Failure
	case end.Status == 128+int(unix.SIGKILL) && cmd.gate.commands.grace() > 0:
		why.Text += "; it outlasted SIGTERM by terminal.stop_grace, and got SIGKILL"
	}
	return cause.statusOf(end.Status), why
}

// refusals says what the command may have failed of. Most tools do not show why a proxy refused them.
func (cmd *Command) refusals() []proto.Error {
	ask := toegressd.Refusals{Sandbox: cmd.box.ID, Since: cmd.began}
	refusals, _ := privsep.Call(cmd.gate.proc.Peer("egressd"), ask)
	refusals = append(refusals, cmd.absent...)
	if cmd.box.Shape.RemoveOnly {
		refusals = append(refusals, toaudit.ShortOfDisk(cmd.gate.proc.Profile))
	}
	return refusals
}

// linger is how long the command's output may be waited for, now that it has ended.
func (cmd *Command) linger() time.Duration {
	if deadline, ok := cmd.ctx.Deadline(); ok {
		return min(max(time.Until(deadline), time.Second), pipes.MaxLinger)
	}
	return pipes.MaxLinger
}
