package bots

import (
	"errors"
	"fmt"
	"slices"

	"hermesd/hermesd/shared/control/config"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

// What workers ask of control for their bots. Who asks is known by the channel, and what it
// may have by the configuration.

// errGatewayClosed must not read as a refusal, or a restart of control would lose messages.
var errGatewayClosed = proto.Unavailable.Errorf("the configuration is not in force yet")

func (g *Gateway) ownedBot(owner, platform string) (*config.Chats, config.Bot, error) {
	chats := g.chatsInForce(owner)
	if !g.profiles.Ready() || chats == nil {
		return nil, config.Bot{}, errGatewayClosed
	}
	bot, ok := chats.Bot(platform)
	if !ok {
		return chats, bot, proto.NotFound.Errorf("%s has no %.40s bot", owner, platform)
	}
	return chats, bot, nil
}

// BindBot returns the listener of a bot that has one.
func (g *Gateway) BindBot(worker *privsep.Chan, m tocontrol.BindBot) (proto.File, error) {
	_, bot, err := g.ownedBot(worker.Profile, m.Platform)
	if err != nil {
		return proto.File{}, err
	}
	if !bot.Listens {
		return proto.File{}, fmt.Errorf("a %s bot has no listener", bot.Platform)
	}
	return privsep.Call(g.profiles.Proc.Parent, toparent.Bind{Address: bot.Listen.String()})
}

// routeRefusal says why a route to a profile leads nowhere, if it does.
func (g *Gateway) routeRefusal(profile string) string {
	if profile == toworker.Nobody {
		return "the route refuses every message"
	}
	if g.profiles.Find(profile) == nil {
		return fmt.Sprintf("the route leads to the profile %s, which does not exist", profile)
	}
	return ""
}

// ConnectBot gives a bot's job and one of the profiles that it delivers to a channel to each other.
func (g *Gateway) ConnectBot(worker *privsep.Chan, m tocontrol.ConnectBot) (proto.File, error) {
	_, bot, err := g.ownedBot(worker.Profile, m.Platform)
	if err != nil {
		return proto.File{}, err
	}
	routed := slices.ContainsFunc(bot.Routes, func(r tobot.Route) bool { return r.Profile == m.Profile })
	if m.Profile != worker.Profile && !routed {
		// No refusal: the job may be one whose routes have just changed, and its successor decides.
		return proto.File{}, fmt.Errorf("no route of the bot's names %.64q", m.Profile)
	}
	if refusal := g.routeRefusal(m.Profile); refusal != "" {
		return proto.File{}, &proto.Error{Text: refusal, Status: proto.StatusRefused}
	}
	return g.Connect(worker.Profile, bot.Platform, m.Profile, m.HasMessage)
}

// Connect starts a profile that a bot may deliver to, and returns the job's end of a channel to it.
func (g *Gateway) Connect(owner, platform, name string, hasMessage bool) (proto.File, error) {
	p, err := g.profiles.Acquire(name)
	if err != nil {
		return proto.File{}, err
	}
	defer p.Unlock()
	if !p.AdmitBot(hasMessage) {
		return proto.File{}, fmt.Errorf("%s has been stopped", p.Name) // no refusal, so the job asks again
	}
	if err := p.Run(); err != nil {
		// Its faults are not the owner's business.
		return proto.File{}, fmt.Errorf("%s cannot start; hermesctl status says why", p.Name)
	}
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		return proto.File{}, err
	}
	admit := toworker.AdmitBot{Owner: owner, Platform: platform, Channel: theirs}
	if _, err := privsep.Call(p.Worker(), admit); err != nil {
		ours.Close()
		return proto.File{}, errors.New(p.Name + ": " + err.Error())
	}
	return proto.File{File: ours}, nil
}

// AskAccess tells a worker who may reach it through a bot that delivers to it.
func (g *Gateway) AskAccess(worker *privsep.Chan, m tocontrol.AskAccess) (toworker.ChatAccess, error) {
	if !g.profiles.Ready() {
		return toworker.ChatAccess{}, errGatewayClosed
	}
	if g.profiles.Find(m.Owner) == nil {
		return toworker.ChatAccess{Closed: "the bot's owner has been deleted"}, nil
	}
	owner, _, err := g.ownedBot(m.Owner, m.Platform)
	if owner == nil {
		return toworker.ChatAccess{}, err
	}
	if err != nil || m.Owner != worker.Profile && !slices.Contains(owner.Targets(m.Platform), worker.Profile) {
		return toworker.ChatAccess{Closed: "the bot no longer delivers to this profile"}, nil
	}
	return g.access(worker.Profile, m.Owner, m.Platform)
}

// access says who may reach a profile through an owner's bot.
func (g *Gateway) access(profile, owner, platform string) (toworker.ChatAccess, error) {
	chats := g.chatsInForce(profile)
	if chats == nil {
		return toworker.ChatAccess{}, errGatewayClosed
	}
	var theirs *config.Chats
	if owner != profile {
		theirs = g.chatsInForce(owner)
	}
	access, inherited := chats.Access(platform, theirs)
	if inherited {
		access.ListsOf = owner
	}
	paired, err := g.ReadPaired(profile)
	for _, user := range paired.Approved {
		if user.Platform == platform {
			access.Paired = append(access.Paired, user.ID)
		}
	}
	return access, err
}
