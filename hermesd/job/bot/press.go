package main

import (
	"context"
	"slices"
	"strings"

	"hermesd/hermesd/job/bot/chat"
	"hermesd/privsep"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toworker"
)

// maxPresses caps the presses that are being answered, since anybody who sees a button can press it.
// The platform shows one that goes unanswered as failed.
const maxPresses = 32

// Press asks the profile that showed the button, whichever one the sender's own messages go to.
func (b *bot) Press(p chat.Press) {
	if b.presses.Add(1) > maxPresses {
		b.presses.Add(-1)
		return
	}
	go func() {
		defer b.presses.Add(-1)
		ctx, cancel := context.WithTimeout(b.usable, 2*livePatience)
		defer cancel()
		// A failure of either is never fatal: the press may just be too old to answer.
		if p.Acknowledge != nil {
			_ = p.Acknowledge(ctx)
		}
		_ = p.Tell(ctx, b.askAbout(ctx, p))
	}()
}

// askAbout returns what to tell whoever has pressed.
func (b *bot) askAbout(ctx context.Context, p chat.Press) string {
	key, choice, _ := strings.Cut(p.Data, ":")
	n := b.noteWith(key, p.Chat)
	if n == nil {
		return "This no longer waits for an answer."
	}
	ctx, cancel := context.WithTimeout(ctx, livePatience)
	defer cancel()
	press := toworker.PressButton{
		Note: n.id, Choice: choice, Sender: p.Sender, Roles: p.Roles[:min(len(p.Roles), tobot.MaxBotList)],
	}
	answer, err := privsep.CallContext(ctx, n.channel, press)
	if err != nil {
		return "hermesd did not answer. Press it again, or type the command."
	}
	return display.Cut(answer, 200) // Telegram's limit
}

func (b *bot) noteWith(key, inChat string) *note {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.IndexFunc(b.notes, func(n *note) bool { return n.key == key && n.at.Chat == inChat })
	if at < 0 {
		return nil
	}
	return b.notes[at]
}
