// Package people gives each person whom a bot admits a profile of their own, and runs under control's uid.
//
// A profile says whose it is in a file that it has from the moment that it appears (record.go). There is no
// other list, so a crash, a backup and the trash cannot part the two. The bot's owner decides who is admitted,
// each time anew (admit.go).
package people

import (
	"errors"
	"fmt"
	"log"

	"hermesd/hermesd/shared/control/archive"
	"hermesd/hermesd/shared/control/bots"
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

// A Registry knows whose each profile is. It stands before the gateway for the requests in which that matters.
type Registry struct {
	profiles *profile.Set
	bots     *bots.Gateway
	archives *archive.Archiver
}

// New subscribes the registry to the profiles. It must follow the gateway, which puts an owner's rules in force.
func New(profiles *profile.Set, gateway *bots.Gateway, archives *archive.Archiver) *Registry {
	r := &Registry{profiles: profiles, bots: gateway, archives: archives}
	profiles.Subscribe(profile.Hooks{Demand: r.followRules, Barred: r.barred, Deleted: r.ownerDeleted})
	return r
}

// refusal ends a message, where any other error has the job ask again. Its text is sent to the user.
func refusal(format string, args ...any) error {
	return &proto.Error{Text: fmt.Sprintf(format, args...), Status: proto.StatusRefused}
}

func isRefusal(err error) bool {
	return err != nil && proto.ErrorFrom(err).Status == proto.StatusRefused
}

// Connect gives a bot's job and a person's profile a channel to each other. It makes the profile if need be.
func (r *Registry) Connect(worker *privsep.Chan, m tocontrol.ConnectPerson) (proto.File, error) {
	owner := worker.Profile
	chats, _, err := r.bots.Rules(owner, m.Platform)
	if err != nil {
		return proto.File{}, err
	}
	bot, _ := chats.Bot(m.Platform)
	if !bot.PerPerson || !r.profiles.Ready() {
		// No refusal: the job may be one whose settings have just changed, and its successor decides.
		return proto.File{}, fmt.Errorf("no %.40s bot of %s gives each person a profile now", m.Platform, owner)
	}
	if m.Message != nil {
		if err := checkMessage(bot, m.User, *m.Message); err != nil {
			return proto.File{}, err
		}
	}
	who, found := find(r.of(owner), m.Platform, m.User)
	if !found && (m.Message == nil || m.Message.Notice) {
		return proto.File{}, refusal("the user has no profile")
	}
	if !found {
		if who, err = r.create(worker, chats, m.Platform, *m.Message); err != nil {
			return proto.File{}, err
		}
	}
	if err := r.admit(who); err != nil {
		return proto.File{}, err
	}
	f, err := r.bots.Connect(owner, m.Platform, who.profile, m.Message != nil)
	// A revocation that came meanwhile may have found nothing running.
	if again := r.admit(who); isRefusal(again) {
		f.File.Close()
		r.stop(who, again)
		return proto.File{}, again
	}
	// The profile may have been deleted meanwhile, and its name given to one that would drop every message.
	if err == nil && !r.stillHas(who) {
		f.File.Close()
		return proto.File{}, errors.New("the user's profile has been replaced") // no refusal, so the job asks again
	}
	return f, err
}

// checkMessage returns an error unless a message is one for the user's own profile.
func checkMessage(bot config.Bot, user string, m tobot.Inbound) error {
	if _, routed := tobot.RouteFor(bot.Routes, bot.Platform, m.ChatPlace, m.Sender); routed {
		return errors.New("a route takes the message") // the job's successor knows of it
	}
	if !m.Personal() || m.Sender != user {
		return refusal("%s", tobot.NotPersonal)
	}
	return nil
}

// servedBy returns whose a profile is, if it is a person's and the bot still treats it so.
func (r *Registry) servedBy(name, owner, platform string) (who person, ok bool) {
	who, ok = r.whose(r.profiles.Find(name))
	if !ok || who.Owner != owner || who.Platform != platform {
		return who, false
	}
	chats, _, err := r.bots.Rules(owner, platform)
	if err != nil {
		return who, true // the caller meets the same error
	}
	bot, _ := chats.Bot(platform)
	return who, bot.PerPerson
}

// ConnectRoute keeps a bot's routes from leading to a profile that the same bot has made for a person.
func (r *Registry) ConnectRoute(worker *privsep.Chan, m tocontrol.ConnectBot) (proto.File, error) {
	if _, ok := r.servedBy(m.Profile, worker.Profile, m.Platform); ok {
		return proto.File{}, refusal(routedToPerson, m.Profile)
	}
	return r.bots.ConnectBot(worker, m)
}

const routedToPerson = "the route leads to %s, which is one person's own profile on this bot; name another"

// AskAccess tells a worker who may reach it through a bot.
func (r *Registry) AskAccess(worker *privsep.Chan, m tocontrol.AskAccess) (toworker.ChatAccess, error) {
	who, ok := r.servedBy(worker.Profile, m.Owner, m.Platform)
	if !ok {
		return r.bots.AskAccess(worker, m)
	}
	access, err := r.access(who)
	if err != nil {
		return access, err
	}
	_, own, err := r.bots.Rules(who.profile, who.Platform)
	access.AttachmentLimit = own.AttachmentLimit
	return access, err
}

// CallBot has a bot's job connect to the profile that asks. No job opens a resting person's channel by
// itself, so such a profile gets an error, and asks again, until the job has heard.
func (r *Registry) CallBot(worker *privsep.Chan, m tocontrol.CallBot) (proto.OK, error) {
	who, ok := r.servedBy(worker.Profile, m.Owner, m.Platform)
	if !ok {
		return r.bots.CallBot(worker, m)
	}
	if err := r.admit(who); err != nil {
		return proto.OK{}, err
	}
	owner := r.profiles.Proc.PeerOf(who.Owner, "worker")
	if owner.Gone() { // a job of its own would start it too
		var err error
		if owner, err = r.profiles.Rouse(who.Owner); err != nil {
			return proto.OK{}, errors.New("the bot's owner cannot start; hermesctl status says why")
		}
	}
	return privsep.CallContext(worker.Context(), owner, toworker.WakePerson{Platform: who.Platform, User: who.User})
}

// stop stops the profile of somebody who is no longer admitted.
func (r *Registry) stop(who person, why error) {
	p, err := r.profiles.Acquire(who.profile)
	if err != nil {
		return // it is deleted, or stopped for a copy
	}
	defer p.Unlock()
	if !p.Alive() {
		return
	}
	// Stopping takes power away, so it does not wait on a working audit log.
	_ = r.profiles.Record(p.Name, who.event(proto.Deny, "the profile is stopped: "+why.Error()))
	if err := p.Stop("the profile's user is no longer admitted"); err != nil {
		log.Printf("%s: %v", p.Name, err)
	}
}
