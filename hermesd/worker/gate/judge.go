package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/worker/danger"
	"hermesd/hermesd/worker/gate/internal/approval"
	"hermesd/hermesd/worker/gate/internal/tirith"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// A guard is the worker's state for approval and redaction.
type guard struct {
	book       approval.Book
	unredacted atomic.Bool
	streams    atomic.Int32
	breaker    tirith.Breaker
	// Each holds a token for a run of Tirith, or of smart mode's job.
	scanning, asking chan struct{}

	mu      sync.Mutex
	policy  toworker.Guard
	changed chan struct{} // closed when policy is replaced; nil before the first
}

func (g *guard) configure(policy toworker.Guard) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.changed == nil {
		g.unredacted.Store(!policy.Redact)
		g.scanning = make(chan struct{}, maxConsulted)
		g.asking = make(chan struct{}, maxConsulted)
	} else {
		close(g.changed)
	}
	if policy.Redact { // only turning it off waits for the next start
		g.unredacted.Store(false)
	}
	g.breaker.Note(time.Now(), nil) // the change may have mended it
	g.policy = policy
	g.changed = make(chan struct{})
}

func (g *guard) current() (toworker.Guard, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy, g.changed
}

// An approvalRequest is something that may need approval: an argv, a script, or an act that is no command.
type approvalRequest struct {
	Origin
	argv     []string
	script   string // for an argv, as a shell would spell it
	act, why string
	dir      string
	where    toinit.Where
	command  int  // its number in the log, if the worker is to run it
	helper   bool // hermesctl's own work, which only a denial stops
}

// helperWork is what hermesctl asks of tosandboxd.Tool. None of it runs another program.
var helperWork = []string{"pack", "unpack", "diff", "keep", "self-test", "fill"}

func (r approvalRequest) subject() approval.Subject {
	return approval.About(r.script, r.act, r.dir, describe(r.where))
}

// event begins a record about the request, given its masked parts.
func (r approvalRequest) event(parts []string, dir string) toaudit.Event {
	return toaudit.Event{
		Kind: "approval", Command: r.command, Argv: parts, Dir: dir,
		UID: r.UID, Session: r.Session, Turn: r.Turn, ToolCall: r.ToolCall,
	}
}

// classify is the verdict of the rules and the lists, before the mode has its say.
func (r approvalRequest) classify(policy toworker.Guard) danger.Verdict {
	lists := danger.Policy{Deny: policy.Deny, Allow: policy.Allow, Dir: r.dir}
	switch {
	case r.act != "":
		return danger.Verdict{Action: danger.Ask, Reason: r.why}
	case r.argv == nil:
		return danger.Judge(r.script, lists)
	case slices.Equal(r.argv, []string{"sh", "-c", toworker.Shell}):
		return danger.JudgeArgv(r.argv[:1], lists)
	}
	return danger.JudgeArgv(r.argv, lists)
}

// A judgement is a verdict, and whether command_allowlist could change it.
type judgement struct {
	toworker.Judged
	listable bool
}

// judge gives the verdict that both enforcement and why use. It asks neither a person nor a model.
func (g *Gate) judge(ctx context.Context, policy toworker.Guard, r approvalRequest) judgement {
	v := r.classify(policy)
	j := judgement{Judged: toworker.Judged{Rule: v.Rule, Hardline: v.Hardline, Mode: policy.Mode}}
	j.Verdict = toegressd.Verdict{Verdict: string(v.Action), Reason: v.Reason}
	j.listable = r.act == ""
	for _, m := range v.Matches {
		if m.Rule != v.Rule && !m.Waived {
			j.Also = append(j.Also, m.Rule+": "+m.Reason)
		}
	}
	if v.Action != danger.Deny && r.helper {
		return judgement{Judged: toworker.Judged{Verdict: toegressd.Verdict{Verdict: proto.Allow}}}
	}
	if v.Action != danger.Deny && policy.Tirith.On && r.act == "" {
		j.add(g.scan(ctx, policy.Tirith, r))
	}
	if j.Verdict.Verdict == proto.Ask && policy.Mode == toworker.ModeOff {
		j.Verdict = toegressd.Verdict{Verdict: proto.Allow, Reason: j.Reason + ", but approvals.mode is off"}
	}
	return j
}

// add takes in Tirith's verdict, which can only make a judgement stricter.
func (j *judgement) add(scanned toegressd.Verdict) {
	switch {
	case scanned.Reason == "":
	case j.Verdict.Verdict == proto.Ask && scanned.Verdict != proto.Deny:
		j.Reason = j.Reason + "; " + scanned.Reason
		j.listable = scanned.Verdict == proto.Allow
	default:
		j.Verdict = scanned
		j.Rule = "tirith"
		j.listable = false
	}
}

// String gives the reason with its rule.
func (j judgement) String() string {
	if j.Rule == "" || strings.Contains(j.Reason, j.Rule) {
		return j.Reason
	}
	return fmt.Sprintf("%s (%s)", j.Reason, j.Rule)
}

// WhyCommand gives the verdict that a script would get.
func (c *Client) WhyCommand(m toworker.WhyCommand) (toworker.Judged, error) {
	if len(m.Script) > toworker.MaxArgv {
		return toworker.Judged{}, proto.Limit.Errorf(
			"the command is longer than the limit of %d KB", toworker.MaxArgv>>10)
	}
	policy, _ := c.gate.guard.current()
	j := c.gate.judge(c.Context(), policy, approvalRequest{Origin: c.Origin, script: string(m.Script)})
	texts, err := c.gate.MaskCommand(append(j.Also, j.Reason)...)
	if err != nil {
		return toworker.Judged{}, err
	}
	j.Reason = texts[len(j.Also)]
	j.Also = texts[:len(j.Also)]
	return j.Judged, nil
}

// Forbids reports whether a script is refused in every mode.
func (g *Gate) Forbids(script string) bool {
	policy, _ := g.guard.current()
	return len(script) <= toworker.MaxArgv && approvalRequest{script: script}.classify(policy).Action == danger.Deny
}
