// Package bots is the gateway's part in control, and runs under control's uid. It decides which profile owns
// each bot, which profiles a bot may deliver to, and who may speak to it. The bots themselves are jobs.
package bots

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// A Gateway is control's state for all bots.
type Gateway struct {
	profiles *profile.Set

	claiming sync.Mutex  // held from looking for a conflict over a bot until the bot is listed
	writing  sync.Mutex  // held while gateway_state.json is written
	due      atomic.Bool // it will be written soon
	stopped  atomic.Bool // hermesd is stopping

	// mu guards each profileBots, so that a worker can be answered while its profile is locked.
	mu sync.Mutex
}

// A profileBots is one profile's part in the gateway.
type profileBots struct {
	chats    *config.Chats // in force; nil until the profile's files have been found sound
	reporter *privsep.Chan // the worker from which reports came
	reports  map[string]toworker.BotState
	accounts map[string]string // by platform, a digest of the token that the bot has logged in with
}

// botsOf returns a profile's part, and an empty one for nil.
func botsOf(p *profile.Profile) *profileBots {
	if p == nil {
		return &profileBots{}
	}
	return profile.Local[profileBots](p)
}

func (b *profileBots) has(platform string) bool {
	if b.chats == nil {
		return false
	}
	_, has := b.chats.Bot(platform)
	return has
}

// New subscribes the gateway to the profiles.
func New(profiles *profile.Set) *Gateway {
	g := &Gateway{profiles: profiles}
	profiles.Subscribe(profile.Hooks{
		Compile:    g.joinChats,
		CheckBase:  g.checkBase,
		CheckStart: g.checkStart,
		Ready:      func() { go g.startBots() },
		Demand:     g.demand,
		Jobs:       botJobs,
		Worker:     configureWorker,
		Wanted:     g.hasRunnable,
	})
	return g
}

// readChats finds a profile's bots and lists, and reports what is not compliant.
func (g *Gateway) readChats(b profile.Base, name string, pol *profile.Policy, report *diag.Report) *config.Chats {
	env := config.ChatEnv{
		File:       g.profiles.Path(name, proto.Env),
		Own:        pol.Env.Values(),
		Root:       b.Env,
		Default:    name == "default",
		Provisions: g.profiles.Host.Provisions,
	}
	return pol.Chats(env, report)
}

// joinChats completes a policy with its part in the gateway.
func (g *Gateway) joinChats(b profile.Base, name string, pol *profile.Policy, report *diag.Report) {
	chats := g.readChats(b, name, pol, report)
	pol.Gateway.Chats = chats
	for _, variable := range chats.FromRoot {
		pol.Secrets.TakeFromRoot(variable)
	}
	for _, bot := range chats.Bots {
		if bot.Lacks == "" && (chats.InUse(bot) || g.hasPaired(name, bot.Platform)) {
			pol.WithholdTokens(bot, report)
		}
	}
	for _, r := range g.Conflicts(b, name, chats) {
		report.Errors = append(report.Errors, r.Error())
	}
}

// DeadRoutes warns of the routes whose profiles do not exist.
func (g *Gateway) DeadRoutes(name string, pol *profile.Policy) (warnings []string) {
	chats := pol.Gateway.Chats
	if !chats.OwnRoutes && chats.Bots == nil && name != "default" {
		return nil
	}
	for _, r := range chats.Routes {
		if r.Profile != toworker.Nobody && g.profiles.Find(r.Profile) == nil {
			warnings = append(warnings, fmt.Sprintf(
				"%s: warning: gateway.profile_routes: there is no profile %s, so its route refuses every message",
				name, r.Profile))
		}
	}
	return slices.Compact(warnings)
}

// allChats returns the bots and lists of each profile whose files are in force.
func (g *Gateway) allChats() map[string]*config.Chats {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := map[string]*config.Chats{}
	for _, p := range g.profiles.All() {
		if chats := botsOf(p).chats; chats != nil {
			all[p.Name] = chats
		}
	}
	return all
}

// Owners returns the bots and lists of each profile that has a bot.
func (g *Gateway) Owners() map[string]*config.Chats {
	owners := g.allChats()
	maps.DeleteFunc(owners, func(_ string, chats *config.Chats) bool { return chats.Bots == nil })
	return owners
}

func (g *Gateway) chatsInForce(name string) *config.Chats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return botsOf(g.profiles.Find(name)).chats
}

// Claim puts a profile's bots and lists in force, and returns those that were.
func (g *Gateway) Claim(p *profile.Profile, b profile.Base, chats *config.Chats) (*config.Chats, error) {
	if chats.Bots != nil {
		g.claiming.Lock()
		defer g.claiming.Unlock()
		if conflicts := g.Conflicts(b, p.Name, chats); conflicts != nil {
			return nil, conflicts[0]
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	bots := botsOf(p)
	old := bots.chats
	bots.chats = chats
	return old, nil
}

// demand is the gateway's share of a reconcile. It reports whether the profile must run.
func (g *Gateway) demand(p *profile.Profile, pol *profile.Policy) (run bool, err error) {
	chats := pol.Gateway.Chats
	old, err := g.Claim(p, g.profiles.Base(), chats)
	if err != nil {
		return false, err
	}
	// Those that the bots deliver to, or did, may go by this profile's lists.
	targets := map[string]bool{}
	for _, version := range []*config.Chats{chats, cmp.Or(old, chats)} {
		for _, bot := range version.Bots {
			for _, name := range version.Targets(bot.Platform) {
				targets[name] = true
			}
			g.publishSoon()
		}
	}
	if reflect.DeepEqual(old, chats) { // or a stuck one would hold up each start of this profile
		clear(targets)
	}
	var wg sync.WaitGroup
	for name := range targets {
		wg.Go(func() { _ = g.reviewAccess(name) }) // it has forgotten its answers even if it is slow to say so
	}
	wg.Wait()

	return g.profiles.Ready() && Runnable(chats) != nil, nil
}

func (g *Gateway) reviewAccess(profile string) error {
	_, err := privsep.Call(g.profiles.Proc.PeerOf(profile, "worker"), toworker.ReviewAccess{})
	if errors.Is(err, privsep.ErrGone) {
		return nil
	}
	return err
}

// Runnable returns the bots that lack nothing.
func Runnable(chats *config.Chats) (bots []toworker.Bot) {
	for _, bot := range chats.Bots {
		if bot.Lacks == "" {
			bots = append(bots, bot.Bot)
		}
	}
	return bots
}

func botJobs(pol *profile.Policy) (jobs []jobspec.Job) {
	for _, bot := range pol.Gateway.Chats.Bots {
		if bot.Lacks == "" {
			jobs = append(jobs, bot.Declaration)
		}
	}
	return jobs
}

func configureWorker(_ *profile.Profile, pol *profile.Policy, m *toworker.ConfigureWorker) {
	m.Bots = Runnable(pol.Gateway.Chats)
}

func (g *Gateway) hasRunnable(p *profile.Profile) bool {
	chats := g.chatsInForce(p.Name)
	return chats != nil && Runnable(chats) != nil
}
