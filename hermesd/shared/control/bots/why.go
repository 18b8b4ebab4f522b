package bots

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/chatid"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toworker"
)

// WhySender routes as a bot's job does, and then asks the worker that would decide.
func (g *Gateway) WhySender(m toworker.WhySender) (v toworker.SenderVerdict, err error) {
	if g.profiles.Find(m.Profile) == nil {
		return v, proto.NoProfile(m.Profile)
	}
	if m.Platform, err = checkPlatform(cmp.Or(m.Platform, "?")); err != nil {
		return v, err
	}
	in := &m.Message
	for _, id := range []*string{&in.Sender, &in.Chat, &in.Server} {
		*id = chatid.Canonical(m.Platform, *id)
	}
	if m.Platform == "discord" && in.Thread != "" { // there a thread is a chat of its own
		in.Parent = in.Chat
		in.Chat = in.Thread
	}
	var notes []string
	if _, ok := tobot.PlatformNamed(m.Platform); !ok && !g.pluginProvides(m.Profile, m.Platform) {
		notes = append(notes, "hermesd has no adapter for "+m.Platform)
	}
	owner := g.botOf(m.Profile, m.Platform)
	target, route, routeNotes := g.route(owner, m)
	notes = append(notes, routeNotes...)
	if refusal := g.routeRefusal(target); refusal != "" {
		v = toworker.SenderVerdict{Verdict: proto.Deny, Reason: refusal}
	} else if v, err = g.judgeSender(target, owner, m); err != nil {
		return v, err
	}
	if v.Verdict != proto.Allow && target != "default" && owner != "default" {
		notes = append(notes, g.serverWideLists(m.Platform)...)
	}
	v.Profile = target
	v.Route = route
	v.Notes = append(v.Notes, notes...)
	return v, nil
}

// route returns the profile that is to judge a message to an owner's bot, and the route that leads there.
func (g *Gateway) route(owner string, m toworker.WhySender) (target, name string, notes []string) {
	chats := g.chatsInForce(owner)
	if chats == nil {
		return m.Profile, "", nil
	}
	route, found := tobot.RouteFor(chats.Routes, m.Platform, m.Message.ChatPlace, m.Message.Sender)
	target = cmp.Or(route.Profile, owner)
	if owner != m.Profile && target != m.Profile {
		note := fmt.Sprintf("the bot of %s sends this chat to %s; the verdict is for a chat that it routes here",
			owner, target)
		return m.Profile, "", []string{note}
	}
	if found {
		name = cmp.Or(route.Name, describeRoute(route))
	}
	return target, name, nil
}

// serverWideLists notes each variable of the server-wide .env that might be expected to admit a sender.
func (g *Gateway) serverWideLists(platform string) (notes []string) {
	env := g.profiles.Base().Env
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if env[name] != "" && config.AdmitsOn(platform, name) {
			notes = append(notes, name+" in the server-wide .env counts only for default and its bots")
		}
	}
	return notes
}

// botOf returns the profile whose bot a question to a profile is about: its own, or else one
// that delivers to it. Where no token is set yet, routes tell who will have it.
func (g *Gateway) botOf(profile, platform string) (owner string) {
	all := g.allChats()
	best := 0
	for _, name := range slices.Sorted(maps.Keys(all)) {
		chats := all[name]
		rank := 0
		_, has := chats.Bot(platform)
		own := name == profile
		routed := slices.Contains(chats.Targets(platform), profile)
		will := name == "default" || chats.OwnRoutes
		switch {
		case has && own:
			rank = 4
		case has && routed:
			rank = 3
		case will && own:
			rank = 2
		case will && routed:
			rank = 1
		}
		if rank > best {
			owner, best = name, rank
		}
	}
	return owner
}

func (g *Gateway) judgeSender(profile, owner string, m toworker.WhySender) (v toworker.SenderVerdict, err error) {
	p, err := g.profiles.Acquire(profile)
	if err != nil {
		return v, err
	}
	defer p.Unlock()
	if err := p.Run(); err != nil {
		return v, err
	}
	if m.Access, err = g.access(profile, owner, m.Platform); err != nil {
		return v, err
	}
	return privsep.Call(p.Worker(), m)
}

func describeRoute(r tobot.Route) string {
	text := r.Platform
	fields := [][2]string{{"guild_id", r.Server}, {"chat_id", r.Chat}, {"thread_id", r.Thread}, {"user_id", r.User}}
	for _, field := range fields {
		if field[1] != "" {
			text += " " + field[0] + " " + field[1]
		}
	}
	return text
}

// checkPlatform returns a platform's name as a person typed it, tidied.
func checkPlatform(text string) (string, error) {
	name := chatid.PlatformName(text)
	if name != "" && proto.CheckName(name) != nil {
		var known []string
		for _, p := range tobot.Platforms {
			known = append(known, p.Name)
		}
		return "", proto.Invalid.Errorf("%.40q is not a platform: use one of %s", text, strings.Join(known, ", "))
	}
	return name, nil
}

// pluginProvides reports whether a profile has a bot on a platform that hermesd does not know.
func (g *Gateway) pluginProvides(profile, platform string) bool {
	_, ok := cmp.Or(g.chatsInForce(profile), &config.Chats{}).Bot(platform)
	return ok
}
