package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermesd/hermesd/worker/danger"
	"hermesd/hermesd/worker/gate/internal/approval"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

// Approve returns nil if an agent may run a script by itself. It may wait for a person, and is recorded.
func (g *Gate) Approve(ctx context.Context, o Origin, script string) error {
	return g.permit(ctx, approvalRequest{Origin: o, script: script})
}

// ApproveAct is Approve for what is no command, and always needs a person unless approvals are off.
// An act reads like "write to ~/.ssh/config", and why like "it configures ssh".
func (g *Gate) ApproveAct(ctx context.Context, o Origin, act, why string) error {
	return g.permit(ctx, approvalRequest{Origin: o, act: cmp.Or(act, "something that it does not name"), why: why})
}

func (g *Gate) permit(ctx context.Context, r approvalRequest) error {
	if len(r.script)+len(r.act) > toworker.MaxArgv {
		tooLong := refusal("it is longer than the limit of %d KB", toworker.MaxArgv>>10)
		return g.Audit(r.Origin, toaudit.Event{Kind: "approval"}, tooLong)
	}
	how, refused := g.authorize(ctx, r)
	e := toaudit.Event{Kind: "approval"}
	texts, err := g.MaskCommand(how, r.script+r.act)
	if err == nil {
		e.Reason = texts[0]
		e.Argv = abridge(texts[1:])
	}
	return g.Audit(r.Origin, e, cmp.Or(refused, err))
}

func refusal(format string, args ...any) error {
	return &proto.Error{Text: fmt.Sprintf(format, args...), Status: proto.StatusRefused}
}

// authorize returns nil once a request may go ahead and, if a rule had to be overcome, says how.
// That may quote the command, and is the caller's to mask along with it, which spares a round trip.
func (g *Gate) authorize(ctx context.Context, r approvalRequest) (how string, err error) {
	a := authorization{gate: g, request: r}
	defer func() { a.waiting.close() }()
	for {
		how, err := a.round(ctx)
		if !errors.Is(err, errJudgeAgain) {
			return how, err
		}
	}
}

// An authorization is a request on its way to a verdict. It goes round once more after every wait,
// even for an approval, since a denial may have been added to the policy meanwhile.
type authorization struct {
	gate        *Gate
	request     approvalRequest
	judgement   judgement
	judgedUnder <-chan struct{} // names the policy of that judgement
	opinion     string          // the model's, which is asked for once
	waiting     *inquiry        // nil until it is put to people
}

var errJudgeAgain = errors.New("the request is to be judged again")

// round judges the request under the policy in force.
func (a *authorization) round(ctx context.Context) (how string, err error) {
	policy, changed := a.gate.guard.current()
	if changed == nil {
		return "", proto.Unavailable.Errorf("the profile has no policy yet")
	}
	if changed != a.judgedUnder {
		a.judgement = a.gate.judge(ctx, policy, a.request)
		a.judgedUnder = changed
	}
	j := &a.judgement
	if j.Verdict.Verdict == proto.Allow {
		if j.Rule == "" && a.waiting == nil {
			return "", nil
		}
		return j.String(), nil
	}
	said, err := a.gate.MaskCommand(j.Reason) // which may quote the command
	if err != nil {
		return "", err
	}
	j.Reason = said[0]
	switch {
	case j.Hardline:
		return "", refusal("refused in every mode, as hardline: %s", j)
	case j.Verdict.Verdict != proto.Ask:
		return "", &proto.Error{Text: "refused: " + j.String(), Hint: j.Fix, Status: proto.StatusRefused}
	}
	return a.ask(ctx, policy)
}

// ask finds who approves a request that needs it: an earlier answer, the policy, a model or a person.
func (a *authorization) ask(ctx context.Context, policy toworker.Guard) (how string, err error) {
	r := a.request
	j := a.judgement
	smart := policy.Mode == toworker.ModeSmart && j.listable
	switch {
	case a.waiting != nil && a.waiting.answer != nil:
		return fmt.Sprintf("%s; approval %s: %s", j, a.waiting.ID, a.waiting.answer.Choice), nil
	case a.gate.guard.book.Granted(r.Session, r.subject()):
		return j.String() + "; approved earlier for the session", nil
	case slices.Contains(policy.Approving, r.Unattended):
		return fmt.Sprintf("%s; approved by %s", j, r.Unattended), nil
	case smart && a.opinion == "":
		if a.opinion, err = a.gate.opinion(ctx, policy.Smart, r, j); err != nil {
			return "", err
		}
		return "", errJudgeAgain
	case smart && a.opinion == proto.Allow:
		return j.String() + "; approved by smart mode's model", nil
	case smart && a.opinion == proto.Deny:
		return "", refusal("refused: %s; smart mode's model denied it", j)
	case r.Unattended != "":
		return "", refusal("refused: %s; nobody is there to approve it, and %s does not", j, r.Unattended)
	}
	if a.waiting == nil {
		if a.waiting, err = a.gate.inquire(r, j, policy.Timeout); err != nil {
			return "", err
		}
	}
	if err := a.waiting.await(ctx, a.judgedUnder); err != nil {
		return "", refusal("refused: %s; %v", j, err)
	}
	return "", errJudgeAgain
}

// An inquiry is a request that has been put to people.
type inquiry struct {
	*approval.Ticket
	gate     *Gate
	event    toaudit.Event
	withdraw func()
	answer   *approval.Answer
	settled  func(id string, how Settlement)
	outcome  Settlement
}

// maxShown caps a command that is put to a person. One that cannot be shown whole is refused.
const maxShown = 60 << 10

// show gives a request as a person or a model may see it.
func (g *Gate) show(r approvalRequest) (text, dir string, parts []string, err error) {
	if parts = r.argv; parts == nil {
		parts = []string{r.script + r.act}
	}
	if parts, err = g.MaskCommand(append([]string{r.dir}, parts...)...); err != nil {
		return "", "", nil, err
	}
	dir = parts[0]
	parts = parts[1:]
	text = parts[0]
	if r.argv != nil {
		text = danger.Script(parts)
	}
	if len(text)+len(dir) > maxShown {
		err = refusal("refused: it needs approval, and is longer than the %d KB that a prompt may show", maxShown>>10)
	}
	// JSON would make every stray byte the same character.
	return escapeInvalid(text), escapeInvalid(dir), parts, err
}

func escapeInvalid(text string) string {
	var b strings.Builder
	for i, r := range text {
		if r == '\uFFFD' && !strings.HasPrefix(text[i:], "\uFFFD") {
			fmt.Fprintf(&b, `\x%02x`, text[i])
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (g *Gate) inquire(r approvalRequest, j judgement, timeout time.Duration) (*inquiry, error) {
	text, dir, parts, err := g.show(r)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	ticket, err := g.guard.book.Open(toegressd.Approval{Since: now, Question: toegressd.Question{
		Command: text, Dir: dir, Rule: j.Rule, Reason: j.Reason,
		Expires: now.Add(timeout), Listable: j.listable && text == r.script,
		UID: r.UID, By: r.By, Session: r.Session, Turn: r.Turn, ToolCall: r.ToolCall,
	}}, r.subject())
	if err != nil {
		return nil, refusal("refused: %s; %v", j, err)
	}
	q := &inquiry{Ticket: ticket, gate: g, event: r.event(parts, dir), settled: r.Settled}
	q.event.Verdict = proto.Ask
	q.event.Reason = ticket.ID + ": " + j.String()
	if err := g.proc.Record(q.event); err != nil {
		q.close()
		return nil, err
	}
	if r.Ask != nil {
		q.withdraw = r.Ask(ticket.Approval)
	}
	return q, nil
}

func (q *inquiry) close() {
	if q == nil {
		return
	}
	q.gate.guard.book.Close(q.Ticket)
	if q.settled != nil {
		q.settled(q.ID, q.outcome)
	}
	if q.withdraw != nil {
		q.withdraw()
	}
}

// await returns nil if the request is to be judged again: it has been approved, or the policy has changed.
func (q *inquiry) await(ctx context.Context, changed <-chan struct{}) error {
	var ended error
	select {
	case answer := <-q.Answered:
		return q.take(answer)
	case <-changed:
		if len(q.Answered) > 0 {
			return q.take(<-q.Answered)
		}
		return nil
	case <-ctx.Done():
		ended = errors.New("whoever asked left before it was approved")
		if why, ok := errors.AsType[Ending](context.Cause(ctx)); ok {
			ended = why
		}
	case <-time.After(time.Until(q.Expires)):
		ended = fmt.Errorf("nobody approved it in %v (approvals.timeout)", q.Expires.Sub(q.Since))
		q.outcome.Expired = true
	}
	if !q.gate.guard.book.Close(q.Ticket) && ctx.Err() == nil { // whoever answered was told that it counts
		return q.take(<-q.Answered)
	}
	q.event.Verdict = proto.Deny
	q.event.Reason = q.ID + ": " + ended.Error()
	_ = q.gate.proc.Record(q.event) // the refusal stands either way
	return ended
}

// take records an answer, under the uid of whoever gave it.
func (q *inquiry) take(answer approval.Answer) error {
	q.outcome = Settlement{Choice: answer.Choice, By: answer.By}
	e := q.event
	e.Verdict = proto.Allow
	e.UID = answer.UID
	e.Reason = fmt.Sprintf("%s: %s, by %s", q.ID, answer.Choice, answer.By)
	if answer.Choice == proto.Deny {
		e.Verdict = proto.Deny
		_ = q.gate.proc.Record(e) // the refusal stands either way
		return fmt.Errorf("it was denied by %s", answer.By)
	}
	q.answer = &answer
	return q.gate.proc.Record(e)
}

// AnswerPrompt answers, with once, session or deny, a prompt that was shown to o: one of the
// same session, and of the same turn and tool call if o has them.
func (g *Gate) AnswerPrompt(o Origin, id, choice string) error {
	return g.answerAs(o, id, choice, func(a toegressd.Approval) bool {
		sameTurn := o.Turn == "" || o.Turn == a.Turn
		sameCall := o.ToolCall == "" || o.ToolCall == a.ToolCall
		return o.Session != "" && a.Session == o.Session && sameTurn && sameCall
	})
}

func (g *Gate) answerAs(o Origin, id, choice string, may func(toegressd.Approval) bool) error {
	if choice == toegressd.Always {
		return proto.Denied.Errorf(
			"only an administrator can approve always, with hermesctl approve; answer once or session")
	}
	by := "an administrator"
	if o.Tenant {
		by = "a tenant"
	} else if o.UID == nil {
		by = cmp.Or(o.By, "the conversation")
	}
	return g.guard.book.Answer(id, approval.Answer{Choice: choice, UID: o.UID, By: by}, may)
}

// ForgetGrants drops what was approved for a session.
func (g *Gate) ForgetGrants(session string) { g.guard.book.Forget(session) }

// owns reports whether a client may see and answer a question.
func (c *Client) owns(a toegressd.Approval) bool {
	return c.admitted || a.UID != nil && *a.UID == *c.UID
}

func (c *Client) ListApprovals(toegressd.ListApprovals) ([]toegressd.Approval, error) {
	return c.gate.guard.book.List(c.owns), nil
}

func (c *Client) AnswerApproval(m toegressd.Answer) (proto.OK, error) {
	return proto.OK{}, c.gate.answerAs(c.Origin, m.ID, m.Choice, c.owns)
}

func anyApproval(toegressd.Approval) bool { return true }

func (g *Gate) ListApprovals(toegressd.ListApprovals) ([]toegressd.Approval, error) {
	return g.guard.book.List(anyApproval), nil
}

// AnswerCommand takes an administrator's answer from control.
func (g *Gate) AnswerCommand(m toworker.AnswerCommand) (proto.OK, error) {
	answer := approval.Answer{Choice: m.Choice, UID: &m.UID, By: "an administrator"}
	return proto.OK{}, g.guard.book.Answer(m.ID, answer, anyApproval)
}
