package people

import (
	"maps"
	"strings"
	"testing"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toworker"
)

// No honest job asks these things, so no test through the daemon can.
func TestOnlyAPersonalMessageLeadsToAProfile(t *testing.T) {
	routes := []tobot.Route{{Platform: "signal", User: "boss", Profile: "office"}}
	bot := config.Bot{Bot: toworker.Bot{Platform: "signal", Routes: routes}}
	for _, c := range []struct {
		user string
		m    tobot.Inbound
		ok   bool
	}{
		{"ann", tobot.Inbound{Sender: "ann"}, true},
		{"bo", tobot.Inbound{Sender: "ann"}, false},
		{"ann", tobot.Inbound{Sender: "ann", Group: true}, false},
		{"ann", tobot.Inbound{Sender: "ann", Bot: true}, false},
		{"", tobot.Inbound{}, false},
		{"boss", tobot.Inbound{Sender: "boss"}, false},
	} {
		if err := checkMessage(bot, c.user, c.m); (err == nil) != c.ok {
			t.Errorf("%+v for %q: %v", c.m, c.user, err)
		}
	}
}

func TestAnIDLeadsToOneProfile(t *testing.T) {
	r := &Registry{profiles: profile.NewSet(nil)}
	r.profiles.Track("member")
	settings := config.People{Template: "member", MaxProfiles: 10}
	on := func(platform, user string, aliases ...string) person {
		return person{Platform: platform, Person: toworker.Person{User: user, Aliases: aliases}}
	}
	others := []person{on("signal", "ann", "+1555")}
	borrowers := []person{on("signal", "made-up", "+1555"), on("signal", "made-up", "ann"), on("signal", "+1555")}
	for _, who := range borrowers {
		if err := r.room(who, others, settings); !isRefusal(err) {
			t.Errorf("%+v: %v", who.Person, err)
		}
	}
	for _, who := range []person{on("signal", "bo", "+1666"), on("relay", "ann")} {
		if err := r.room(who, others, settings); err != nil {
			t.Errorf("%+v: %v", who.Person, err)
		}
	}
}

func TestANamesakeIsNotAPersonsProfile(t *testing.T) {
	r := &Registry{profiles: profile.NewSet(nil)}
	of := func(ownerID, user string) person {
		return person{Version: recordVersion, OwnerID: ownerID, Person: toworker.Person{User: user}, profile: "one"}
	}
	ann := of("team", "ann")
	if r.stillHas(ann) {
		t.Error("she has a profile that does not exist")
	}
	l := profile.Local[local](r.profiles.Track(ann.profile))
	l.read = true
	for name, record := range map[string]person{
		"hers": ann, "nobody's": {}, "bo's": of("team", "bo"), "another owner's": of("other", "ann"),
	} {
		l.person = record
		if got := r.stillHas(ann); got != (name == "hers") {
			t.Errorf("a profile that is %s counts as hers: %v", name, got)
		}
	}
}

func TestCloneLosesTheGateway(t *testing.T) {
	const token = "123456:made-up-token-of-a-bot"
	template := store.Files{
		Config: []byte(`access: {group: team}
budget: {usd_per_day: 5}
profile_routes: [{platform: telegram, profile: payroll}]
telegram: {enabled: true}
gateway:
  max_attachment_size: 1
  per_person: {template: member}
credentials:
  DISCORD_BOT_TOKEN: {command: {run: [cat, token]}}
  API_KEY: {hosts: [api.example.com]}
`),
		Env: []byte("TELEGRAM_BOT_TOKEN=" + token + "\nHOOK=https://example.com/bot" + token +
			"\nGATEWAY_ALLOW_ALL_USERS=true\nRELAY_PORT=9\nRELAY_TOKEN=key\nAPI_KEY=the-key\n"),
	}
	clone, err := withoutGateway(template, tokensIn(store.EnvValues(template.Env)))
	if err != nil {
		t.Fatal(err)
	}
	if env := store.EnvValues(clone.Env); !maps.Equal(env, map[string]string{"API_KEY": "the-key"}) {
		t.Errorf(".env has %v", env)
	}
	var keys []string
	for _, l := range config.ProfileLeaves(clone.Config) {
		keys = append(keys, l.Name)
	}
	const want = "budget.usd_per_day gateway.max_attachment_size credentials.API_KEY.hosts"
	if strings.Join(keys, " ") != want {
		t.Errorf("config.yaml is:\n%s", clone.Config)
	}
}
