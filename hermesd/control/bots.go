package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hermesd/hermesd/control/config"
	"hermesd/privsep"
	"hermesd/privsep/dotenv"
	"hermesd/privsep/msg"
)

// A gateway is control's state for all bots.
type gateway struct {
	open     atomic.Bool // start-up has found every profile compliant, and bots may run
	claiming sync.Mutex  // held from looking for a bot's rival until the bot is listed
	writing  sync.Mutex  // held while gateway_state.json is written
	due      atomic.Bool // it will be written soon
	stopped  atomic.Bool // hermesd is stopping
}

// A profileBots is one profile's part in the gateway. It is guarded by control's mu, so that
// a worker can be answered while its profile is locked.
type profileBots struct {
	chats    *config.Chats // in force; nil until the profile's files have been found sound
	reporter *privsep.Chan // the worker from which reports came
	reports  map[string]msg.BotState
	accounts map[string]string // by platform, a digest of the token that the bot has logged in with
}

// readChats finds a profile's bots and lists, and reports what is not compliant.
func (c *control) readChats(b base, name string, pol *policy, report *config.Report) *config.Chats {
	env := config.ChatEnv{File: c.path(name, msg.Env), Own: pol.env.Values(), Default: name == "default", Furniture: c.host.Furniture}
	if env.Default || pol.Secrets.Shares != nil {
		env.Root = c.parseEnv("", b.files.env, &config.Report{}).Values()
	}
	return pol.Chats(env, report)
}

// joinChats completes a policy with its part in the gateway.
func (c *control) joinChats(b base, name string, pol *policy, report *config.Report) {
	chats := c.readChats(b, name, pol, report)
	pol.Gateway.Chats = chats
	for _, variable := range chats.FromRoot {
		pol.Secrets.TakeFromRoot(variable)
	}
	for _, bot := range chats.Bots {
		if bot.Lacks == "" && (chats.InUse(bot) || c.hasPaired(name, bot.Platform)) {
			pol.WithholdTokens(bot, report)
		}
	}
	for _, r := range c.rivals(b, name, chats) {
		report.Errors = append(report.Errors, r.Error())
	}
}

// deadRoutes warns of the routes whose profiles do not exist.
func (c *control) deadRoutes(name string, pol *policy) (warnings []string) {
	if chats := pol.Gateway.Chats; chats.OwnRoutes || chats.Bots != nil || name == "default" {
		for _, r := range chats.Routes {
			if r.Profile != msg.Nobody && c.tracked(r.Profile) == nil {
				warnings = append(warnings, fmt.Sprintf("%s: warning: gateway.profile_routes: there is no profile %s, so its route refuses every message", name, r.Profile))
			}
		}
	}
	return slices.Compact(warnings)
}

// A rivalry is two profiles that would run one bot.
type rivalry struct {
	profile, other     string
	platform, variable string
}

func (r rivalry) Error() string {
	return fmt.Sprintf("profiles %s and %s have the same %s, and a bot has one owner; in one of them, delete it or set platforms.%s.enabled to false",
		min(r.profile, r.other), max(r.profile, r.other), r.variable, r.platform)
}

// chatsOnDisk compiles no more of a profile's files than its part in the gateway needs.
func (c *control) chatsOnDisk(b base, name string, compliance *config.Report) *config.Chats {
	f, _ := c.readFiles(name) // what cannot be read has no bot, and its own start says why
	return c.chatsOf(b, name, f, compliance)
}

func (c *control) chatsOf(b base, name string, f files, compliance *config.Report) *config.Chats {
	var others config.Report
	pol := &policy{Config: config.Compile(c.host, &others, b.root, config.Parse(config.Profile, c.path(name, msg.Config), f.config, &others), b.managed)}
	pol.env = c.parseEnv(name, f.env, &others)
	return c.readChats(b, name, pol, compliance)
}

// owners returns the profiles that have a bot, or with all set every one whose files are in force.
func (c *control) owners(all bool) map[string]*config.Chats {
	c.mu.Lock()
	defer c.mu.Unlock()
	owners := map[string]*config.Chats{}
	for name, p := range c.profiles {
		if chats := p.bots.chats; chats != nil && (all || chats.Bots != nil) {
			owners[name] = chats
		}
	}
	return owners
}

// rivals lists the other profiles that have one of these bots, in force and still in their
// files: a token that is being moved by hand is in force in one and on the disk in the other.
func (c *control) rivals(b base, name string, chats *config.Chats) (found []rivalry) {
	if chats.Bots == nil {
		return nil
	}
	shared := func(other string, theirs *config.Chats) (shared []rivalry) {
		for _, bot := range chats.Bots {
			their, _ := theirs.Bot(bot.Platform)
			if at := slices.IndexFunc(bot.Claims, func(c config.Claim) bool { return slices.Contains(their.Claims, c) }); at >= 0 {
				shared = append(shared, rivalry{name, other, bot.Platform, bot.Claims[at].Variable})
			}
		}
		return shared
	}
	for other, theirs := range c.owners(false) {
		if other != name && shared(other, theirs) != nil {
			found = append(found, shared(other, c.chatsOnDisk(b, other, &config.Report{}))...)
		}
	}
	slices.SortFunc(found, func(a, b rivalry) int { return cmp.Compare(a.Error(), b.Error()) })
	return found
}

// list puts a profile's bots and lists in force, and returns those that were.
func (p *profile) list(b base, chats *config.Chats) (old *config.Chats, err error) {
	if chats.Bots != nil {
		p.c.gateway.claiming.Lock()
		defer p.c.gateway.claiming.Unlock()
		if rivals := p.c.rivals(b, p.name, chats); rivals != nil {
			return nil, rivals[0]
		}
	}
	p.c.mu.Lock()
	defer p.c.mu.Unlock()
	old, p.bots.chats = p.bots.chats, chats
	return old, nil
}

// enlist is the gateway's share of apply. It reports whether the profile must run.
func (p *profile) enlist(pol *policy) (run bool, err error) {
	chats := pol.Gateway.Chats
	old, err := p.list(p.c.currentBase(), chats)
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
			p.c.publishSoon()
		}
	}
	var wg sync.WaitGroup
	for name := range targets {
		wg.Go(func() { _ = p.c.reviewAccess(name) }) // it has forgotten its answers even if it is slow to say so
	}
	wg.Wait()
	// One that is held for a copy of its files is started when it is released.
	return p.c.gateway.open.Load() && p.absent == nil && runnableBots(chats) != nil, nil
}

func (c *control) reviewAccess(profile string) error {
	if _, err := privsep.Call(c.proc.PeerOf(profile, "worker"), msg.ReviewAccess{}); !errors.Is(err, privsep.ErrGone) {
		return err
	}
	return nil
}

func runnableBots(chats *config.Chats) (bots []msg.Bot) {
	for _, bot := range chats.Bots {
		if bot.Lacks == "" {
			bots = append(bots, bot.Bot)
		}
	}
	return bots
}

func botJobs(pol *policy) (jobs []config.Job) {
	for _, bot := range pol.Gateway.Chats.Bots {
		if bot.Lacks == "" {
			jobs = append(jobs, bot.Declaration)
		}
	}
	return jobs
}

func (c *control) chatsInForce(name string) *config.Chats {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.profiles[name]; p != nil {
		return p.bots.chats
	}
	return nil
}

// resumeBots starts a profile if it has a bot.
func (c *control) resumeBots(name string) {
	if chats := c.chatsInForce(name); chats == nil || runnableBots(chats) == nil {
		return
	}
	p, err := c.lock(name)
	if err != nil {
		return
	}
	defer p.Unlock()
	if err := p.run(); err != nil {
		log.Printf("%s: %v", name, err)
	}
}

// judgeBase reports the faults of compliance that a new base would bring to the default
// profile, which has the root's bots, and to the owners of others.
func (c *control) judgeBase(old, next base, report *config.Report) {
	names := c.owners(false)
	names["default"] = nil
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if after := c.complianceFaults(next, name); after != nil && len(after) > len(c.complianceFaults(old, name)) {
			report.Add(config.Report{Errors: after})
		}
	}
}

func (c *control) complianceFaults(b base, name string) []string {
	var report config.Report
	for _, r := range c.rivals(b, name, c.chatsOnDisk(b, name, &report)) {
		report.Errors = append(report.Errors, r.Error())
	}
	return report.Errors
}

// yieldBots takes out of a copy's .env what would make it a second owner of a bot, so that
// a clone does not keep hermesd from starting. It returns the file, and what it took out.
func (c *control) yieldBots(name string, f files) (_ files, rivals []rivalry, err error) {
	b := c.currentBase()
	for _, r := range c.rivals(b, name, c.chatsOf(b, name, f, &config.Report{})) {
		rivals = append(rivals, r)
		platform, _ := msg.PlatformNamed(r.platform)
		if r.variable == platform.Account && c.parseEnv(name, f.env, &config.Report{}).Values()[r.variable] != "" {
			err = cmp.Or(err, editEnv(&f, func(env *dotenv.File) error { env.Delete(r.variable); return nil }))
			continue
		}
		disabled, setErr := config.Set(f.config, "platforms."+r.platform+".enabled", "false")
		f.config, err = disabled, cmp.Or(err, setErr)
	}
	return f, rivals, err
}

// yieldDraftBots is yieldBots for a draft that is about to become a profile.
func (c *control) yieldDraftBots(draft, name string) (warnings []string, err error) {
	f, err := c.readFiles(draft)
	if err != nil {
		return nil, nil // the profile is made, and says why it cannot start
	}
	f, rivals, err := c.yieldBots(name, f)
	if rivals == nil || err != nil {
		return nil, err
	}
	for _, r := range rivals {
		warnings = append(warnings, fmt.Sprintf("the %s bot stays with %s, which has the same %s", r.platform, r.other, r.variable))
	}
	return warnings, cmp.Or(c.commit(draft, msg.Config, f.config), c.commit(draft, msg.Env, f.env))
}

// checkPlatform returns a platform's name as a person typed it, tidied.
func checkPlatform(text string) (string, error) {
	name := config.PlatformName(text)
	if name != "" && msg.CheckName(name) != nil {
		var known []string
		for _, p := range msg.Platforms {
			known = append(known, p.Name)
		}
		return "", fmt.Errorf("%.40q is not a platform: use one of %s", text, strings.Join(known, ", "))
	}
	return name, nil
}
