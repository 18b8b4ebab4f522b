package main

import (
	"fmt"
	"slices"
	"strings"

	"hermesd/privsep"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toworker"
)

// clipMessage brings a message within the limits that a worker accepts.
func clipMessage(m tobot.Inbound) tobot.Inbound {
	text := strings.TrimSpace(m.Text)
	m.Text = display.Cut(text, tobot.MaxBotText)
	m.Quotes, m.Clipped = clipQuotes(m.Quotes, tobot.MaxBotText-len(m.Text))
	m.Clipped = m.Clipped || len(text) > tobot.MaxBotText
	m.Batch = display.Cut(m.Batch, tobot.MaxBotID)
	files := len(m.Attachments)
	m.Name = display.Cut(m.Name, tobot.MaxBotID)
	m.Addressed = m.Addressed || !m.Group && !m.Bot
	m.Aliases = slices.DeleteFunc(m.Aliases, func(id string) bool { return id == "" || id == m.Sender })
	m.Roles = m.Roles[:min(len(m.Roles), tobot.MaxBotList)]
	m.Attachments = slices.DeleteFunc(m.Attachments, func(a tobot.Attachment) bool {
		return len(a.Handle) > tobot.MaxBotHandle/2
	})
	m.Attachments = m.Attachments[:min(len(m.Attachments), tobot.MaxAttachments)]
	m.LeftOut = files - len(m.Attachments)
	for i, a := range m.Attachments {
		m.Attachments[i] = tobot.Attachment{
			Name:   display.Cut(a.Name, tobot.MaxBotID),
			Type:   display.Cut(a.Type, tobot.MaxBotID),
			Size:   max(a.Size, 0),
			Quoted: a.Quoted,
			Handle: a.Handle,
		}
	}
	return m
}

// clipQuotes brings quotes within the limits, and reports whether text was lost. room is in bytes.
func clipQuotes(quotes []tobot.Quote, room int) (kept []tobot.Quote, clipped bool) {
	kept = slices.Clone(quotes[:min(len(quotes), tobot.MaxQuotes)])
	clipped = len(kept) < len(quotes)
	for i, q := range kept {
		text := strings.TrimSpace(q.Text)
		clipped = clipped || len(text) > room
		kept[i].Text = display.Cut(text, room)
		kept[i].Author = display.Cut(q.Author, tobot.MaxBotID)
		room -= len(kept[i].Text)
	}
	return kept, clipped
}

var errBadID = fmt.Errorf("a message is dropped: an id is missing, or longer than %d bytes", tobot.MaxBotID)

// deliverable is false for a message with an id so long that it would have to be cut, which could
// make it somebody else's.
func deliverable(m tobot.Inbound) bool {
	ids := slices.Concat([]string{m.ID, m.Chat, m.Thread, m.Parent, m.Server, m.Sender}, m.Aliases, m.Roles)
	if slices.ContainsFunc(ids, func(id string) bool { return len(id) > tobot.MaxBotID }) {
		return false
	}
	return m.ID != "" && m.Chat != "" && len(m.Handle) <= tobot.MaxBotHandle/2
}

func (b *bot) Dropped(chat, sender string, why error) {
	note := toworker.BotDropped{
		Chat:   display.Cut(chat, tobot.MaxBotID),
		Sender: display.Cut(sender, tobot.MaxBotID),
		Reason: b.describe(why),
	}
	_ = privsep.Send(b.owner, note) // the job ends if its owner is gone
}
