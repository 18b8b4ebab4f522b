package regress

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"hermesd/hermesd/shared/control/config"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
	"hermesd/regress/platforms"
)

// TestGatewayEveryPlatform sends each platform's messages, all at once, to one of two profiles.
func TestGatewayEveryPlatform(t *testing.T) {
	d := startDaemon(t)
	owner, targets := profile{d, "default"}, []profile{d.profile("coder").named(), d.profile("writer").named()}
	var bots []*chatBot
	var env, routes []string
	for i, mock := range platforms.All {
		b, own := owner.serveBot(mock())
		bots, env = append(bots, b), append(append(env, own...), config.ChatPrefix(b.Name)+"_ALLOWED_USERS="+b.User)
		routes = append(routes, fmt.Sprintf("{platform: %s, profile: %s}", b.Name, targets[i%2].name))
	}
	owner.set("gateway.profile_routes", "["+strings.Join(routes, ",")+"]",
		"terminal.container_pids", "1024").loadEnv(env...).ok()
	for _, b := range bots {
		b.awaitState(tobot.BotConnected)
	}
	for _, b := range bots {
		b.Say(platforms.Message{From: b.Stranger, Name: b.User, Text: "sh touch intruded"},
			platforms.Message{From: b.User, Text: whoAnswers})
	}
	for i, b := range bots {
		target := targets[i%2]
		eventually(t, b.Name+" is answered", func() bool { return b.Replies() != nil })
		if got := b.Replies(); len(got) != 1 || got[0].Text != target.name {
			t.Errorf("%s: the replies are %q", b.Name, got)
		}
		isRefusal := func(e toaudit.Entry) bool { return e.Key == "default/"+b.Name && e.Verdict == proto.Deny }
		if !slices.ContainsFunc(target.audit("gateway"), isRefusal) {
			t.Errorf("%s: the stranger's refusal is not recorded", b.Name)
		}
	}
	for _, target := range targets {
		target.sh("ls; env").ok().neverSays("intruded", "TELEGRAM")
	}
	if state := readFile(t, d.root+"/gateway_state.json"); !strings.Contains(state, `"gateway_state": "running"`) {
		t.Errorf("gateway_state.json: %s", state)
	}
	d.stop()
	if state := readFile(t, d.root+"/gateway_state.json"); strings.Count(state, `state": "stopped"`) != 1+len(bots) {
		t.Errorf("gateway_state.json after a stop: %s", state)
	}
}

func TestGatewayTokenIsTheBotsAlone(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder", "egress.allow", "[api.telegram.org]",
		"terminal.env_passthrough", "[TELEGRAM_BOT_TOKEN, COPY]").named()
	b := p.ownBot(platforms.Telegram())
	_, token, _ := strings.Cut(b.Env[0], "=")
	p.loadEnv("COPY=" + token).ok()
	const getMe = `curl -sS "https://api.telegram.org/bot%s/getMe" -d {} -H Content-Type:application/json`
	placeholder := p.sh("echo $TELEGRAM_BOT_TOKEN").text() // a token alone may be for the agent
	p.sh(fmt.Sprintf(getMe, placeholder)).says("is_bot")
	withheld := func() { t.Helper(); p.sh("echo $TELEGRAM_BOT_TOKEN$COPY").prints("") }

	p.loadEnv("TELEGRAM_ALLOWED_USERS=7").ok().says("credentials.TELEGRAM_BOT_TOKEN.hosts")
	withheld()
	b.asks("7", "say "+token, ".")
	p.ctl("secret", "delete", "TELEGRAM_ALLOWED_USERS").ok()
	p.ctl("pairing", "approve", b.asks("8", "hello", `code is (\w{8})`)).ok()
	withheld()
	if got := fmt.Sprint(b.Replies()); strings.Contains(got, token) {
		t.Errorf("a reply holds the token: %s", got)
	}
	p.set("credentials.TELEGRAM_BOT_TOKEN.hosts", "[api.telegram.org]").sh(fmt.Sprintf(getMe, "$TELEGRAM_BOT_TOKEN")).
		says("is_bot")
}

func TestGatewayFetchedTokenHasOneOwner(t *testing.T) {
	d := startDaemon(t)
	a, b := d.profile("a"), d.profile("b")
	first := a.ownBot(platforms.Telegram())
	killRole(profile{d, ""}, "control") // whose successor must learn of the token
	first.awaitState(tobot.BotConnected)
	_, token, _ := strings.Cut(first.Env[0], "=")
	b.set("credentials.TELEGRAM_BOT_TOKEN.command.run", "[echo, '"+token+"']")
	second := &chatBot{Server: first.Server, owner: b}
	second.awaitState(tobot.BotRetrying)
	if d.ctl("gateway", "status").says("profiles a and b have the same TELEGRAM_BOT_TOKEN"); first.Logins() != 1 {
		t.Errorf("%d logins", first.Logins())
	}
	a.set("platforms.telegram.enabled", "false")
	second.awaitState(tobot.BotConnected)
}

func TestGatewayTwoBots(t *testing.T) {
	d := startDaemon(t)
	a, b := d.profile("a").named(), d.profile("b").named()
	first, second := a.ownBot(platforms.Telegram(), "TELEGRAM_ALLOWED_USERS=111,333"), platforms.Telegram()
	second.Hosts = []string{"bots.example.com"}
	other := b.ownBot(second, "TELEGRAM_BASE_URL=https://bots.example.com", "TELEGRAM_ALLOWED_USERS=222,333")

	first.asks("333", whoAnswers, "^a$")
	other.asks("333", "history", `^\[\]$`)
	other.asks("222", whoAnswers, "^b$")
	other.refusedBy(b, platforms.Message{From: "111"}, "not in TELEGRAM_ALLOWED_USERS")
	other.refusedBy(b, platforms.Message{From: "444", Name: "222"}, "not in TELEGRAM_ALLOWED_USERS")
	if first.Logins() != 1 || other.Logins() != 1 || len(other.Replies()) != 2 {
		t.Errorf("%d and %d logins, and the replies %q", first.Logins(), other.Logins(), other.Replies())
	}

	_, token, _ := strings.Cut(first.Env[0], "=")
	b.pipe(token, "secret", "set", "TELEGRAM_BOT_TOKEN").fails().
		says("profiles a and b have the same TELEGRAM_BOT_TOKEN").neverSays(token)
	d.ctl("profile", "create", "copy", "--clone", "a").ok().says("the telegram bot stays with a")
	run(t, d.hermesd("-n")).ok()
	a.ctl("profile", "export", "-o", d.dir+"/a.tar").ok()
	first.asks("111", whoAnswers, "^a$")

	writeFile(t, b.path(".env"), first.Env[0]+"\n")
	run(t, d.hermesd("-n")).fails().says("profiles a and b").neverSays(token)
	d.ctl("reload").fails().says("profiles a and b", "b: it has stopped") // since its old token has been taken away
	first.asks("111", whoAnswers, "^a$")
	d.stop()
	logins := first.Logins()
	run(t, d.hermesd("-d")).fails().says("profiles a and b").neverSays(token)
	if first.Logins() != logins {
		t.Error("a bot ran during a start-up that failed")
	}
}

func TestGatewayRoutes(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "daemon: {idle_timeout: 500ms}\nagent: {idle_timeout: 100ms}\n").start()
	owner, coder, writer := profile{d, "default"}.named(), d.profile("coder").named(), d.profile("writer").named()
	owner.set("gateway.profile_routes", `[{platform: relay, chat_id: dev, profile: coder}, `+
		`{platform: relay, chat_id: dev, thread_id: 7, profile: Writer},
		{platform: relay, chat_id: old, profile: gone}, `+
		`{platform: relay, chat_id: off, profile: coder, enabled: false}]`)
	writer.loadEnv("RELAY_ALLOWED_USERS=bob").ok()
	b, env := owner.serveBot(platforms.Relay())
	owner.pipe(strings.Join(append(env, "RELAY_ALLOWED_USERS=alice"), "\n"), "secret", "load", "--root", "-").ok()
	ask := func(user, group, thread, want string) {
		t.Helper()
		b.Say(platforms.Message{From: user, Group: group, Thread: thread, Text: whoAnswers})
		b.hears(group, "^"+want+"$")
	}
	ask("alice", "dev", "", "coder")
	ask("bob", "dev", "7", "writer")
	ask("alice", "off", "", "default")
	b.refusedBy(writer, platforms.Message{From: "alice", Group: "dev", Thread: "7"}, "not in RELAY_ALLOWED_USERS")
	b.refusedBy(owner, platforms.Message{From: "alice", Group: "old"}, "gone, which does not exist")

	ran := time.Now()
	eventually(t, "coder has stopped, and the bot leaves it so", func() bool {
		if coder.state().State != toparent.Stopped {
			ran = time.Now()
		}
		return time.Since(ran) > time.Second
	})
	asked := coder.audit("gateway")[0].Seq
	stops := slices.DeleteFunc(coder.audit("profile"), func(e toaudit.Entry) bool { return e.Seq < asked })
	if len(stops) != 1 {
		t.Errorf("the bot woke coder with no message: %v", stops)
	}
	if owner.state().State != toparent.Running {
		t.Error("the bot's owner was stopped as idle")
	}
	ask("alice", "dev", "", "coder")
	owner.loadEnv("RELAY_ALLOWED_USERS=carol").ok()
	b.refusedBy(coder, platforms.Message{From: "alice", Group: "dev"}, "by the lists of default")
	if got := b.repliesIn("old"); got != nil {
		t.Errorf("the route to a missing profile fell back: %q", got)
	}
}

func TestGatewayWhy(t *testing.T) {
	d := startDaemon(t)
	root, coder := profile{d, "default"}, d.profile("coder")
	why := func(p profile, args string) result {
		return p.ctl(append([]string{"gateway", "why"}, strings.Fields(args)...)...)
	}
	why(root, "telegram 111").exits(1).says("deny", "TELEGRAM_ALLOWED_USERS is not set", "pairing code")
	root.loadEnv("\ufeffexport TELEGRAM_ALLOWED_USERS=\"111, 112\"\r", "DISCORD_ALLOWED_ROLES=[\"<@&9>\"]",
		"TELEGRAM_ALLOW_BOTS=Mentions", "SLACK_ALLOW_ALL_USERS=YES").ok()
	root.set("gateway.profile_routes", "[{platform: Telegram, chat_id: -100, profile: coder}, "+
		"{name: lost, platform: discord, guild_id: 5, profile: gone}]",
		"platforms.wecom.extra.allow_from", "ann, bo", "wecom.dm_policy", "Allowlist")
	for args, status := range map[string]int{
		"Telegram 112": 0, "telegram 11": 1, "discord 111": 1, "slack u1": 0,
		"slack u1 c1 --unaddressed": 1, "wecom bo": 0, "wecom cy": 1,
		"discord 1 2 --role 9": 0, "telegram 5 -7 --bot": 0, "telegram 5 -7 --bot --unaddressed": 1, "tele/gram 1": 2,
	} {
		why(root, args).exits(status)
	}
	why(root, "telegram 111 -100").ok().says("profile: coder", "by the lists of default")
	why(coder, "telegram 111 -100").ok()
	why(root, "discord 1 2 --role 9 --guild 5").exits(1).says("gone, which does not exist", "route lost")
	coder.loadEnv("TELEGRAM_ALLOWED_USERS=222,@ann").ok().says("a name admits nobody")
	why(root, "telegram 111 -100").exits(1)
	v := decode[toworker.SenderVerdict](why(root, "-j telegram 222 -100"))
	if v.Verdict != proto.Allow || v.Profile != "coder" {
		t.Errorf("-j gives %+v", v)
	}
	run(t, d.hermesd("-n")).ok().says("there is no profile gone")
	coder.pipe("1", "secret", "set", "SLACK_ALLOWED_USERS").ok().neverSays("sandbox")
	coder.pipe("xoxb-made-up", "secret", "set", "SLACK_BOT_TOKEN").ok().
		says("SLACK_APP_TOKEN is not set").neverSays("egress.allow")
	d.ctl("gateway", "status").ok().says("incomplete")
	d.profile("other").pipe("SIGNAL_ALLOWED_USERS=+15550100", "secret", "load", "--root", "-").ok()
	why(root, "signal +15550100").ok()
	why(profile{d, "other"}, "signal +15550100").exits(1).says("SIGNAL_ALLOWED_USERS in the server-wide .env")
	why(root.set("gateway.signal.dm_policy", "disabled"), "signal +15550100").exits(1)
	root.ctl("config", "set", "gateway.profile_routes", "[{platform: telegram, chat: 1, profile: coder}]").fails().
		says(`no "chat"`)
}

func TestGatewayCompliance(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	p.ctl("config", "set", "platforms.wecom.extra.dm_policy", "open").fails().says("WECOM_ALLOW_ALL_USERS")
	d.ctl("config", "set", "--root", "telegram.group_policy", "open").fails().says("TELEGRAM_ALLOW_ALL_USERS")
	p.loadEnv("WEIXIN_DM_POLICY=open").fails().says("WEIXIN_ALLOW_ALL_USERS")
	p.pipe("21999", "secret", "set", "RELAY_PORT").fails().says("no credential", "RELAY_TOKEN")
	p.loadEnv("WECOM_ALLOW_ALL_USERS=true").ok()
	p.set("platforms.wecom.dm_policy", "open").ctl("secret", "delete", "WECOM_ALLOW_ALL_USERS").fails()
	p.ctl("gateway", "why", "wecom", "anyone").ok()

	writeFile(t, p.path(".env"), "")
	run(t, d.hermesd("-n")).fails().says("config.yaml:", "dm_policy: open would admit anyone")
	d.ctl("reload").fails().says("dm_policy")
	p.ctl("gateway", "why", "wecom", "anyone").fails()
	killRole(profile{d, ""}, "control")

	d.stop()
	run(t, d.hermesd("-d")).fails().says("dm_policy")
	state := func() string { return readFile(t, d.root+"/gateway_state.json") }
	if !strings.Contains(state(), `"gateway_state": "startup_failed"`) ||
		!strings.Contains(state(), "dm_policy: open") {
		t.Errorf("gateway_state.json: %s", state())
	}
	writeFile(t, p.path(".env"), "GATEWAY_ALLOW_ALL_USERS=1\n")
	d.start()
	eventually(t, "the failure is gone from gateway_state.json", func() bool {
		return strings.Contains(state(), `"gateway_state": "running"`)
	})

	fresh := newDaemon(t, "platforms: {whatsapp: {extra: {dm_policy: open}}}\n")
	run(t, fresh.hermesd("-n")).fails().says("WHATSAPP_ALLOW_ALL_USERS")
}

func TestGatewayPairing(t *testing.T) {
	d := startDaemon(t)
	p, neighbour := d.profile("coder", "approvals.mode", "manual").named(), d.profile("writer")
	b := p.ownBot(platforms.Relay())
	const offer = `pairing code is (\w{8})`
	ann, bo := b.asks("ann", "hello", offer), b.asks("bo", "hello", offer)
	b.refusedBy(p, platforms.Message{From: "ann"}, "less than 10 minutes ago")
	cy := b.asks("cy", "hello", offer)
	b.refusedBy(p, platforms.Message{From: "di"}, "3 requests are pending")
	p.ctl("pairing", "list").ok().says("ann").neverSays(ann, bo)
	stored := readFile(t, p.path("db/pairing.db-wal")) + readFile(t, p.path("db/gateway.db-wal")) +
		readFile(t, p.path("logs/audit.jsonl"))
	if strings.Contains(stored, ann) {
		t.Error("a code is on the disk")
	}

	neighbour.ctl("pairing", "approve", ann).fails()
	p.ctl("gateway", "pairing", "approve", strings.ToLower(ann)).ok().says("ann")
	b.hears("ann", "pairing is approved")
	b.asks("ann", whoAnswers, "^coder$")
	neighbour.ctl("gateway", "why", "relay", "ann").exits(1)

	// A revoke ends the turn, its prompt and the message behind it.
	b.Say(platforms.Message{From: "ann", Text: "ask rm -rf /workspace/scratch"},
		platforms.Message{From: "ann", Text: "sh touch intruded"})
	b.hears("ann", "Approval needed")
	eventually(t, "both messages are stored", func() bool { return b.Waiting() == 0 })
	p.ctl("pairing", "revoke", "ann").ok()
	eventually(t, "the waiting message is refused", func() bool {
		return strings.Contains(p.ctl("audit", "show").stdout, "while the message waited")
	})
	p.ctl("-j", "approvals").prints("[]")
	p.ctl("pairing", "approve", "relay", ann).fails()
	p.sh("test ! -e intruded").ok()

	for range 4 {
		p.ctl("pairing", "approve", "relay", "AAAAAAAA").fails()
	}
	d.stop()
	d.start()
	p.ctl("pairing", "approve", bo).fails().says("locked")
	list := decode[toworker.PairingList](p.ctl("-j", "pairing", "list"))
	if len(list.Pending) != 2 || list.LockedUntil.IsZero() {
		t.Fatalf("the list is %+v", list)
	}
	p.ctl("pairing", "approve", list.Pending[0].ID).ok()
	b.hears("bo", "pairing is approved") // though it asked before the restart
	b.asks("bo", whoAnswers, "^coder$")
	p.ctl("pairing", "revoke", "relay", "cy").ok()
	p.ctl("pairing", "approve", list.Pending[1].ID).fails()
	p.ctl("audit", "show").ok().neverSays(cy)
}

func TestGatewayImport(t *testing.T) {
	d := startDaemon(t)
	d.profile("payroll")
	home := moveinHome(d, map[string]string{
		".env": "TELEGRAM_ALLOWED_USERS=111\nRELAY_PORT=443\n",
		"config.yaml": "weixin: {dm_policy: open}\ngateway:\n  profile_routes:\n" +
			"  - {platform: telegram, chat_id: -1, profile: coder}\n" +
			"  - {platform: telegram, chat_id: -2, profile: payroll}\n",
		"pairing/telegram-approved.json": `{"111": {"approved_at": 1.5e9}, "222": {"approved_at": 1.5e9}}`,
		"profiles/coder/SOUL.md":         "coder",
	})
	d.ctl("import", "--as", "team", home).ok().says("RELAY_PORT", "weixin.dm_policy", "payroll")
	p := profile{d, "team"}
	p.ctl("gateway", "why", "telegram", "222").ok().says("paired")
	p.ctl("gateway", "why", "telegram", "111", "-1").ok().says("profile: team-coder")
	p.ctl("gateway", "why", "telegram", "111", "-2").exits(1).says("refuses")
	p.ctl("pairing", "revoke", "telegram", "111").ok().says("TELEGRAM_ALLOWED_USERS")
	p.ctl("pairing", "revoke", "222").ok()
	d.ctl("import", "--as", "team", home).ok()
	p.ctl("gateway", "why", "telegram", "111").exits(1)
	p.ctl("gateway", "why", "telegram", "222").exits(1)
}
