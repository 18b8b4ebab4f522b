package bots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"hermesd/hermesd/worker/agent"
	"hermesd/hermesd/worker/bots/access"
	"hermesd/hermesd/worker/bots/mailbox"
	"hermesd/hermesd/worker/drain"
	"hermesd/hermesd/worker/gate"
	"hermesd/privsep"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

// A queue works through the queued messages of one person in one chat.
type queue struct {
	link *link
	key  string

	mu     sync.Mutex
	letter mailbox.Letter // the one in hand
	cancel context.CancelCauseFunc
	live   *liveTurn            // nil unless an agent has it
	asked  []toegressd.Approval // the prompts that have been shown, and wait

	pictures [][]byte // among the attachments of the letter that is being answered

	files []mailbox.File // that go with its reply
}

// accessRevoked ends the turn of a user who is no longer let in.
type accessRevoked struct{ reason string }

func (s accessRevoked) Error() string { return s.reason }

var errChatStopped = errors.New("stopped by the user")

// queueOf returns nil for a conversation that has no work.
func (l *link) queueOf(key string) *queue {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queues[key]
}

// drainQueue makes sure that a conversation's queue is being worked through.
func (l *link) drainQueue(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queues[key] != nil {
		return
	}
	release, err := l.gateway.host.Hold()
	if err != nil {
		return
	}
	q := &queue{link: l, key: key}
	l.queues[key] = q
	go func() {
		defer release()
		q.drain()
	}()
}

// drain takes letters until there is none.
func (q *queue) drain() {
	retry := privsep.Backoff{Healthy: privsep.UntilReset}
	for {
		ctx, err := q.next()
		if errors.Is(err, mailbox.ErrEmpty) {
			return
		}
		if err == nil {
			err = q.take(ctx)
			q.stop(context.Canceled)
		}
		if drain.Caused(err) {
			q.postpone(err)
			continue
		}
		if err == nil {
			retry.Reset()
			continue
		}
		if !errors.Is(err, privsep.ErrGone) {
			log.Printf("%s: a message waits: %v", q.link.name, err)
		}
		time.Sleep(retry.Next())
	}
}

// next takes the oldest letter in hand. It does so before the letter is judged, so that no
// review can fall between the two unnoticed.
func (q *queue) next() (ctx context.Context, err error) {
	q.link.mu.Lock()
	defer q.link.mu.Unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.letter, err = q.link.box.Next(q.link.name, q.key); errors.Is(err, mailbox.ErrEmpty) {
		delete(q.link.queues, q.key)
	} else if err == nil {
		ctx, q.cancel = context.WithCancelCause(context.Background())
	}
	return ctx, err
}

// stop ends the turn in hand, and reports whether there was one.
func (q *queue) stop(why error) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	cancel := q.cancel
	q.cancel = nil
	if cancel != nil {
		cancel(why)
	}
	return cancel != nil
}

func (q *queue) review(rules toworker.ChatAccess) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if v := access.Judge(rules, q.letter.Inbound); !v.Allow && q.cancel != nil {
		q.cancel(accessRevoked{v.Reason})
	}
}

// take sees a letter through. After an error it is still queued.
func (q *queue) take(ctx context.Context) error {
	l := q.link
	gw := q.link.gateway
	if err := q.gather(ctx); err != nil {
		return err
	}
	letter := q.letter
	release := gw.slots.take(ctx, l.name+" "+letter.Sender)
	defer release()
	rules, err := l.rules()
	if err != nil {
		return err
	}
	v := access.Judge(rules, letter.Inbound)
	if !v.Allow {
		gw.refusals.Add(senderEvent(l.name, letter.Inbound, proto.Deny, "while the message waited: "+v.Reason))
		return l.box.Finish(letter, "")
	}
	if ctx.Err() != nil {
		return nil // /stop has discarded it, or its sender has been let in again
	}
	ctx, done, err := gw.host.Turns().Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	defer q.awaitReply()
	if err := gw.host.Record(senderEvent(l.name, letter.Inbound, proto.Allow, v.Reason)); err != nil {
		return err
	}
	command, _ := parseChatCommand(letter.Text)
	if command.word == "undo" {
		if started, err := l.box.Start(letter); !started { // so that no crash has it done twice
			return err
		}
		return q.finish(mailbox.Answer{Text: q.undo(command)})
	}
	if command.word == "new" {
		reply := "This is a new session."
		if err := gw.host.EndConversation(q.key, true); err != nil {
			reply = q.link.errorReply(err)
		}
		return q.finish(mailbox.Answer{Text: reply})
	}
	defer q.goLive(ctx)()
	prompt, notices, err := q.fetchAttachments(ctx, rules.AttachmentLimit)
	if err != nil || ctx.Err() != nil {
		return err
	}
	if err := l.box.Remember(letter); err != nil {
		return err
	}
	if err := gw.host.GoingDown(); err != nil { // that would fail the turn, which could then never be run
		return err
	}
	if started, err := l.box.Start(letter); !started {
		return err
	}
	answer := q.converse(ctx, prompt, notices)
	answer.Files = q.files
	for {
		err := q.finish(answer)
		if err == nil {
			return nil
		}
		log.Printf("%s: a reply cannot be stored: %v", l.name, err)
		time.Sleep(30 * time.Second)
	}
}

func (q *queue) finish(a mailbox.Answer) error {
	q.stop(context.Canceled)
	defer q.link.send(q.letter.Chat)
	return q.store(a)
}

// maxChatReply caps a reply, which a platform may take at one part a second.
const maxChatReply = 128 << 10

func (q *queue) origin() gate.Origin {
	return gate.Origin{
		By:    q.link.platform + " user " + cmp.Or(q.letter.Sender, "unknown"),
		Scope: privacy.ChatScope(q.link.name, q.letter.Chat, q.letter.Sender),
		Chat:  gate.Chat{Reachable: true, Thread: q.letter.Thread},
	}
}

// converse takes the turn, and returns the text to answer with.
func (q *queue) converse(ctx context.Context, prompt string, notices []string) mailbox.Answer {
	gw := q.link.gateway
	o := q.origin()
	if q.letter.Sender == "" || q.letter.Bot {
		o.Unattended = toworker.UnattendedOther
	} else {
		o.Ask = q.showApproval
		o.Settled = q.link.settleQuestion
	}
	turn := agent.Turn{Origin: o, Prompt: prompt, Pictures: q.pictures, Key: q.key, Source: q.link.platform}
	turn.Place = describePlace(q.link.platform, q.letter.Group)
	turn.Gather = q.takeMedia(ctx)
	turn.Watcher = q.live
	res, err := gw.host.Converse(ctx, turn)
	if out, ok := errors.AsType[accessRevoked](context.Cause(ctx)); ok {
		gw.host.ForgetGrants(res.Session)
		_ = gw.host.EndConversation(q.key, false) // with whatever its agent left running
		_ = gw.host.Record(senderEvent(q.link.name, q.letter.Inbound, proto.Deny, "the turn was stopped: "+out.reason))
		return mailbox.Answer{}
	}
	if errors.Is(err, errChatStopped) {
		return mailbox.Answer{}
	}
	if err != nil {
		withholdMedia(&res)
	}
	text := strings.ToValidUTF8(strings.TrimSpace(res.Text), "\ufffd") // or its length would change on the way
	if len(text) > maxChatReply {
		text = strings.ToValidUTF8(text[:maxChatReply], "")
		const format = "The reply is cut at %d KB; session %s has all of it."
		notices = append(notices, fmt.Sprintf(format, maxChatReply>>10, res.Session))
	}
	markdown := len(text)
	notices = append(notices, res.Notices...)
	if err != nil {
		notices = append(notices, q.link.errorReply(err))
	}
	if res.Changes != nil {
		notices = append(notices, res.Changes.String())
	}
	if notices != nil { // the reply itself has been redacted as it came
		text = strings.TrimSpace(text + "\n\n" + gw.host.Redact(strings.Join(notices, "\n")))
	}
	if text == "" && q.files == nil {
		text = "The agent has finished, and said nothing."
	}
	return mailbox.Answer{Text: text, Markdown: markdown}
}
