package bots

import (
	"slices"
	"strings"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
)

// undo takes back the last turn of the sender's own session, and returns the reply.
func (q *queue) undo(c chatCommand) string {
	keepChanged := slices.Contains(c.arguments, tocheckpoint.KeepChanged)
	done, err := q.link.gateway.host.UndoConversation(q.origin(), q.key, keepChanged)
	if err != nil && strings.Contains(proto.ErrorFrom(err).Hint, tocheckpoint.KeepChanged) {
		return q.link.errorReply(err) + "\n" + tocheckpoint.KeepChangedInChat
	}
	if err != nil {
		return q.link.errorReply(err)
	}
	lines := []string{"Undone: " + done.Changes.String(), done.KeptLine(), done.Incomplete}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
