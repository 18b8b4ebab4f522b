package bots

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hermesd/privsep/lib/hint"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toegressd"
)

// A chatCommand is a message that is meant for hermesd, and not for the agent.
type chatCommand struct {
	word      string
	arguments []string
}

var chatWords = map[string]string{
	"new": "new", "reset": "new", "stop": "stop", "approve": "approve", "deny": "deny", "help": "help", "start": "help",
	"undo": "undo", "usage": "usage", "status": "status",
}

// parseChatCommand takes ! as well as /, since Slack keeps a message with a slash for itself.
func parseChatCommand(text string) (c chatCommand, ok bool) {
	if text = strings.TrimSpace(text); text == "" || len(text) > 100 || text[0] != '/' && text[0] != '!' {
		return c, false
	}
	words := strings.Fields(strings.ToLower(text))
	c = chatCommand{chatWords[words[0][1:]], words[1:]}
	return c, c.word != ""
}

// queued reports whether it waits for the sender's earlier messages.
func (c chatCommand) queued() bool { return c.word == "new" || c.word == "undo" }

func (c chatCommand) urgent() bool {
	return c.word == "stop" || c.word == "approve" || c.word == "deny"
}

// conversationMeant returns the conversation whose turn a command is about. On Slack a turn in a channel
// runs in a thread, where no slash command can be given. So a command from outside means the sender's
// only conversation in that channel that has work.
func (l *link) conversationMeant(own string, m tobot.Inbound) (key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.platform != "slack" || l.queues[own] != nil {
		return own
	}
	var busy []string
	for key, q := range l.queues {
		q.mu.Lock()
		if q.letter.Chat == m.Chat && q.letter.Sender == m.Sender {
			busy = append(busy, key)
		}
		q.mu.Unlock()
	}
	if len(busy) != 1 {
		return own
	}
	return busy[0]
}

// obey carries out a command that does not wait in the queue, and returns the reply. It reaches
// only the sender's own conversation, so nobody can stop or answer for another.
func (l *link) obey(key string, m tobot.Inbound, c chatCommand) (reply string) {
	q := cmp.Or(l.queueOf(key), &queue{link: l})
	switch c.word {
	case "help":
		return chatHelp()
	case "status":
		return q.status(key)
	case "usage":
		spent, err := l.describeSpending(m)
		if err != nil {
			return l.errorReply(err)
		}
		return spent
	case "stop":
		dropped, err := l.box.Discard(l.name, key)
		stopped := q.stop(errChatStopped)
		if err != nil {
			return l.errorReply(err)
		}
		if dropped > 0 {
			return fmt.Sprintf("Stopped. Waiting messages dropped: %d.", dropped)
		}
		if !stopped {
			return "Nothing of yours is running here."
		}
		return "Stopped."
	}
	reply, err := q.answer(c)
	if err != nil {
		l.gateway.refusals.Add(senderEvent(l.name, m, proto.Deny, "/"+c.word+": "+err.Error()))
		return "Not taken: " + err.Error() + "."
	}
	return reply
}

func (q *queue) answer(c chatCommand) (string, error) {
	q.mu.Lock()
	asked := slices.Clone(q.asked)
	o := q.origin()
	q.mu.Unlock()
	choice := toegressd.Once
	for _, word := range c.arguments {
		word = strings.Trim(word, ".,`")
		if slices.Contains([]string{toegressd.Once, toegressd.Session, toegressd.Always}, word) {
			choice = word
		} else {
			asked = slices.DeleteFunc(asked, func(a toegressd.Approval) bool { return a.ID != word })
		}
	}
	if c.word == "deny" {
		choice = proto.Deny
	}
	if len(asked) == 0 {
		return "", errors.New("no such approval waits for you")
	}
	if len(asked) > 1 {
		return "", fmt.Errorf("%d approvals wait, so give the id", len(asked))
	}
	o.Session = asked[0].Session // which may be a subagent's
	return answerWords[choice] + ".", q.link.gateway.host.AnswerPrompt(o, asked[0].ID, choice)
}

// errorReply tells a chat of a failure.
func (l *link) errorReply(err error) string {
	return "Error: " + hint.Annotate(hint.Aim(l.gateway.host.Profile(), err.Error()))
}

func (l *link) describeSpending(m tobot.Inbound) (string, error) {
	rules, err := l.rules()
	if err != nil {
		return "", err
	}
	return l.gateway.host.DescribeSpending(privacy.ChatScope(l.name, m.Chat, m.Sender).Person(), rules.Person != nil)
}
