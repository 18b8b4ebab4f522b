package bots

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/tocontrol"
)

// A bot has one owner: two that polled with one token would each get half of its messages.

// A Conflict is two profiles that would run one bot.
type Conflict struct {
	Profile, Other     string
	Platform, Variable string
}

func (c Conflict) Error() string {
	return fmt.Sprintf("profiles %s and %s have the same %s, and a bot has one owner; "+
		"in one of them, delete it or set platforms.%s.enabled to false",
		min(c.Profile, c.Other), max(c.Profile, c.Other), c.Variable, c.Platform)
}

// chatsOnDisk compiles no more of a profile's files than its part in the gateway needs.
func (g *Gateway) chatsOnDisk(b profile.Base, name string, compliance *diag.Report) *config.Chats {
	f, _ := g.profiles.ReadFiles(name) // what cannot be read has no bot, and its own start says why
	return g.ChatsOf(b, name, f, compliance)
}

// ChatsOf is the part in the gateway that these files would give a profile.
func (g *Gateway) ChatsOf(b profile.Base, name string, f store.Files, compliance *diag.Report) *config.Chats {
	var others diag.Report
	layer := config.Parse(layered.Profile, g.profiles.Path(name, proto.Config), f.Config, &others)
	pol := &profile.Policy{Config: config.Compile(g.profiles.Host, &others, b.Root, layer, b.Managed)}
	pol.Env = g.profiles.ParseEnv(name, f.Env, &others)
	return g.readChats(b, name, pol, compliance)
}

// Shared lists the bots that two profiles both have.
func Shared(name string, chats *config.Chats, other string, theirs *config.Chats) (shared []Conflict) {
	for _, bot := range chats.Bots {
		their, _ := theirs.Bot(bot.Platform)
		at := slices.IndexFunc(bot.Claims, func(c config.Claim) bool { return slices.Contains(their.Claims, c) })
		if at >= 0 {
			shared = append(shared, Conflict{name, other, bot.Platform, bot.Claims[at].Variable})
		}
	}
	return shared
}

// Conflicts lists the other profiles that have one of these bots, in force and still in their
// files: a token that is being moved by hand is in force in one and on the disk in the other.
func (g *Gateway) Conflicts(b profile.Base, name string, chats *config.Chats) (found []Conflict) {
	if chats.Bots == nil {
		return nil
	}
	for other, theirs := range g.Owners() {
		if other != name && Shared(name, chats, other, theirs) != nil {
			found = append(found, Shared(name, chats, other, g.chatsOnDisk(b, other, &diag.Report{}))...)
		}
	}
	slices.SortFunc(found, func(a, b Conflict) int { return cmp.Compare(a.Error(), b.Error()) })
	return found
}

// checkBase reports the faults of compliance that a new base would bring to the default
// profile, which has the server-wide bots, and to the owners of others.
func (g *Gateway) checkBase(old, next profile.Base, report *diag.Report) {
	names := g.Owners()
	names["default"] = nil
	for _, name := range slices.Sorted(maps.Keys(names)) {
		after := g.complianceFaults(next, name)
		if after != nil && len(after) > len(g.complianceFaults(old, name)) {
			report.Add(diag.Report{Errors: after})
		}
	}
}

func (g *Gateway) complianceFaults(b profile.Base, name string) []string {
	var report diag.Report
	for _, r := range g.Conflicts(b, name, g.chatsOnDisk(b, name, &report)) {
		report.Errors = append(report.Errors, r.Error())
	}
	return report.Errors
}

// Yield takes out of a copy's files what would make it a second owner of a bot, so that a clone
// does not keep hermesd from starting. It returns the files, and what it took out.
func (g *Gateway) Yield(name string, f store.Files) (store.Files, []Conflict, error) {
	b := g.profiles.Base()
	conflicts := g.Conflicts(b, name, g.ChatsOf(b, name, f, &diag.Report{}))
	for _, c := range conflicts {
		var err error
		platform, _ := tobot.PlatformNamed(c.Platform)
		if c.Variable == platform.Account && store.EnvValues(f.Env)[c.Variable] != "" {
			err = f.EditEnv(func(env *dotenv.File) error {
				env.Delete(c.Variable)
				return nil
			})
		} else {
			f.Config, err = config.Set(f.Config, "platforms."+c.Platform+".enabled", "false")
		}
		if err != nil {
			return f, conflicts, err
		}
	}
	return f, conflicts, nil
}

// YieldStaged is Yield for a directory that is about to become a profile.
func (g *Gateway) YieldStaged(dir, name string) (warnings []string, err error) {
	f, err := g.profiles.ReadFiles(dir)
	if err != nil {
		return nil, nil // the profile is made, and says why it cannot start
	}
	f, conflicts, err := g.Yield(name, f)
	if conflicts == nil || err != nil {
		return nil, err
	}
	for _, c := range conflicts {
		warnings = append(warnings,
			fmt.Sprintf("the %s bot stays with %s, which has the same %s", c.Platform, c.Other, c.Variable))
	}
	return warnings, g.profiles.CommitFiles(dir, f)
}

// ClaimBot compares the tokens that no file has, since a source fetches them. The first to log
// in keeps the bot. Nobody can claim another's without its token.
func (g *Gateway) ClaimBot(worker *privsep.Chan, m tocontrol.ClaimBot) (proto.OK, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	bots := g.reporting(worker, m.Platform)
	if bots == nil || m.Account == "" {
		return proto.OK{}, errGatewayClosed
	}
	delete(bots.accounts, m.Platform)
	for _, other := range g.profiles.All() {
		theirs := botsOf(other)
		if theirs.accounts[m.Platform] == m.Account && theirs.has(m.Platform) && !theirs.reporter.Gone() {
			platform, _ := tobot.PlatformNamed(m.Platform)
			return proto.OK{}, Conflict{worker.Profile, other.Name, m.Platform, platform.Account}
		}
	}
	bots.accounts[m.Platform] = fmt.Sprintf("%.64s", m.Account)
	return proto.OK{}, nil
}
