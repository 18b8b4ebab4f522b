package bots

import (
	"errors"
	"slices"

	"hermesd/hermesd/worker/bots/access"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

// The owner of a bot that gives each person a profile answers only where a route names it. It still
// refuses strangers and pairs them, and tells the others if they cannot have a profile.

// openPerson refuses a stranger itself, so that none costs control anything.
func (b *bot) openPerson(job *privsep.Chan, m toworker.OpenPerson) (proto.File, error) {
	connect := tocontrol.ConnectPerson{Platform: b.Platform, User: m.User, Message: m.Message}
	if m.Message == nil {
		return privsep.CallContext(job.Context(), b.gateway.host.Control(), connect)
	}
	l := b.ownLink()
	if l == nil {
		return proto.File{}, errors.New("the bot has no channel to its owner yet")
	}
	rules, err := l.rules()
	if err != nil {
		return proto.File{}, err
	}
	in := *m.Message
	v := access.Judge(rules, in)
	if !withinLimits(in) {
		in = tobot.Inbound{}
		v = access.Verdict{Reason: "a message is past the limits"}
	}
	if !v.Allow {
		v.Pair = v.Pair && !m.NoTurn
		l.refuse(in, v)
		return proto.File{}, &proto.Error{Text: v.Reason, Status: proto.StatusRefused}
	}
	f, err := privsep.CallContext(job.Context(), b.gateway.host.Control(), connect)
	if err != nil && proto.ErrorFrom(err).Status == proto.StatusRefused {
		if err := l.turnDown(in, err.Error()); err != nil {
			return proto.File{}, err
		}
	}
	return f, err
}

// ownLink returns the link on which the bot delivers to its owner, or nil if the job has yet to open it.
func (b *bot) ownLink() *link {
	for _, l := range b.gateway.allLinks() {
		if l.owner == b.gateway.host.Profile() && l.platform == b.Platform && !l.channel().Gone() {
			return l
		}
	}
	return nil
}

// unrouted reports whether a message has reached the owner only because no route matches it, although
// the bot gives each person a profile.
func (l *link) unrouted(m tobot.Inbound) bool {
	gw := l.gateway
	gw.mu.Lock()
	defer gw.mu.Unlock()
	at := slices.IndexFunc(gw.bots, func(b *bot) bool { return b.Platform == l.platform && b.PerPerson })
	if at < 0 || l.owner != gw.host.Profile() {
		return false
	}
	_, routed := tobot.RouteFor(gw.bots[at].Routes, l.platform, m.ChatPlace, m.Sender)
	return !routed
}

// turnDownUnrouted is deliver for such a message, whose sender is admitted.
func (l *link) turnDownUnrouted(m tobot.Inbound) error {
	if m.Personal() { // the job is from before the key was set, and its successor will know better
		return errors.New("the message is for its sender's own profile")
	}
	return l.turnDown(m, tobot.NotPersonal)
}

// turnDown records that an admitted sender's message is not taken. A person who spoke to the bot is told why, once.
func (l *link) turnDown(m tobot.Inbound, reason string) error {
	l.gateway.refusals.Add(senderEvent(l.name, m, proto.Deny, reason))
	if m.Bot || m.Notice || !m.Addressed {
		return nil
	}
	l.receiving.Take()
	defer l.receiving.Release()
	fresh, err := l.box.Room(l.name, l.conversationKey(m), m.ID)
	if !fresh || err != nil {
		return err
	}
	defer l.send(m.Chat)
	return l.box.Settle(l.name, m, "Not taken: "+reason+".")
}

// WakePerson passes the call of a person's profile on to one of this profile's bots.
func (gw *Gateway) WakePerson(m toworker.WakePerson) (proto.OK, error) {
	if job := gw.jobOf(m.Platform); job != nil {
		return privsep.Call(job, tobot.WakePerson{User: m.User})
	}
	return proto.OK{}, proto.Unavailable.Errorf("the bot is not running")
}
