package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/privsep/lib/dotenv"
)

func chatsOf(t *testing.T, root, own, env string) (*Chats, diag.Report) {
	t.Helper()
	var report diag.Report
	host := Host{Group: func(string) (int, error) { return 0, errors.New("none") }}
	c := Compile(host, &report, Parse(layered.Root, "root", []byte(root), &report),
		Parse(layered.Profile, "own", []byte(own), &report))
	file, err := dotenv.Parse([]byte(env))
	if err != nil {
		t.Fatal(err)
	}
	mount := func(string, string) (string, error) { return "", nil }
	return c.Chats(ChatEnv{File: ".env", Own: file.Values(), Provisions: Provisions{Mount: mount}}, &report), report
}

func TestCompliance(t *testing.T) {
	const open = "platforms: {wecom: {dm_policy: open}}"
	for _, c := range []struct{ root, own, env, fault string }{
		{"", open, "", "own:1: platforms.wecom.dm_policy: open would admit"},
		{"", open, "WECOM_ALLOWED_USERS=1\nWEIXIN_ALLOW_ALL_USERS=true\nWECOM_ALLOW_ALL_USERS=ture",
			"open would admit"},
		{"", open, "WECOM_ALLOW_ALL_USERS=TRUE", ""},
		{"", "gateway: {platforms: {QQ: {extra: {group_policy: Open}}}}", "", "QQ_ALLOW_ALL_USERS"},
		{"", "wecom: {dm_policy: open, enabled: false}", "", ""},
		{open, "", "", ""},
		{open, "", "WECOM_BOT_ID=1\nWECOM_SECRET=s", "root:1"},
		{"wecom: {dm_policy: open}", "platforms: {wecom: {dm_policy: pairing}}", "WECOM_BOT_ID=1", ""},
		{"", open + "\nwecom: {dm_policy: disabled}", "WECOM_ALLOW_ALL_USERS=1", "says otherwise"},
		{"", "telegram: {dm_policy: opne}", "", "is not one of"},
		{"", "platforms: {feishu: {extra: {group_policy: blacklist}}}", "AWS_SECURITY_GROUP_POLICY=open", ""},
		{"", "platforms: {slack: {trusted: true}}", "", "only the relay"},
		{"", "", "WHATSAPP_CLOUD_PHONE_NUMBER_ID=1\nWHATSAPP_CLOUD_ACCESS_TOKEN=t",
			"first set WHATSAPP_CLOUD_APP_SECRET"},
		{"", "", "RELAY_TOKEN=t\nRELAY_PORT=70000", "not a port"},
		{"", "credentials: {RELAY_TOKEN: {command: {run: echo}}}", "RELAY_PORT=8000\nRELAY_HOST=[::1]", ""},
		{"", "credentials: {RELAY_TOKEN: {from: root}}", "RELAY_PORT=8000\nRELAY_TOKEN=unused", "no credential"},
		{"", "", "SIGNAL_ACCOUNT=+1\nSIGNAL_SOCKET=/srv/../run/signal/socket", "daemon.mount_roots"},
		{"", "gateway: {profile_routes: [{platform: discord, guild_id: 1.2E+17, profile: a}]}", "", "lost digits"},
		{"", "gateway: {profile_routes: [{platform: discord, chat_id: '', profile: a}]}",
			"", "would take every message"},
		{"", "profile_routes: [{platform: discord, chat_id: 1, thread_id: null, profile: a}]", "", ""},
	} {
		_, report := chatsOf(t, c.root, c.own, c.env)
		if got := strings.Join(report.Errors, "\n"); !strings.Contains(got, c.fault) || c.fault == "" && got != "" {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestJobHasOnlyItsOwn(t *testing.T) {
	chats, _ := chatsOf(t, "", "egress: {allow: [example.com]}", "TELEGRAM_BOT_TOKEN=a\nDISCORD_BOT_TOKEN=b\n"+
		"DISCORD_BASE_URL=https://chat.example.org:8443/api\nOPENAI_API_KEY=c")
	var got []string
	for _, b := range chats.Bots {
		got = append(got, fmt.Sprint(len(b.Declaration.Inputs), " ", b.Declaration.Inputs[0].Name, b.Declaration.Allow))
	}
	want := "[1 TELEGRAM_BOT_TOKEN[api.telegram.org:443] 1 DISCORD_BOT_TOKEN[chat.example.org:8443]]"
	if fmt.Sprint(got) != want {
		t.Errorf("the jobs have %v", got)
	}
}

func TestOwnersListsApplyOnlyWithoutOwn(t *testing.T) {
	owner, _ := chatsOf(t, "", "", "TELEGRAM_ALLOWED_USERS=1")
	for _, c := range []struct {
		root, own, env string
		inherits       bool
	}{
		{"", "", "DISCORD_ALLOWED_USERS=2\nTELEGRAM_ALLOWED_USERS=", true},
		{"telegram: {allow_from: [2]}", "", "", true},
		{"", "telegram: {allow_from: []}", "", false},
		{"", "", "TELEGRAM_ALLOWED_USERS=-", false},
		{"", "", "TELEGRAM_GROUP_ALLOWED_CHATS=-5", false},
		{"", "", "GATEWAY_ALLOWED_USERS=2", false},
	} {
		chats, _ := chatsOf(t, c.root, c.own, c.env)
		a, inherited := chats.Access("telegram", owner)
		if inherited != c.inherits || (fmt.Sprint(a.Users) == "[1]") != c.inherits {
			t.Errorf("%+v: %+v", c, a)
		}
	}
}

func TestOwnFalseBeatsOwnersTrue(t *testing.T) {
	for _, c := range [][2]string{
		{"RELAY_ALLOW_ALL_USERS", "RELAY_ALLOW_ALL_USERS"}, {"GATEWAY_ALLOW_ALL_USERS", "RELAY_ALLOW_ALL_USERS"},
		{"GATEWAY_ALLOW_ALL_USERS", "GATEWAY_ALLOW_ALL_USERS"}, {"RELAY_TRUSTED", "RELAY_TRUSTED"},
	} {
		owner, _ := chatsOf(t, "", "", c[0]+"=true\nRELAY_ALLOWED_USERS=1")
		for env, want := range map[string]bool{"": true, c[1] + "=false": false} {
			chats, _ := chatsOf(t, "", "", env)
			a, _ := chats.Access("relay", owner)
			if (a.AllowAll || a.GlobalAllowAll || a.Trusted) != want || len(a.Users) != 1 {
				t.Errorf("the owner has %s, the profile %q: %+v", c[0], env, a)
			}
		}
	}
}

func TestUsualServerKeepsTheHostOfFiles(t *testing.T) {
	chats, _ := chatsOf(t, "", "", "WEIXIN_TOKEN=a\nWEIXIN_BASE_URL=https://ilinkai.weixin.qq.com/")
	if got := fmt.Sprint(chats.Bots[0].Declaration.Allow); !strings.Contains(got, "novac2c.cdn.weixin.qq.com") {
		t.Errorf("the job reaches %s", got)
	}
}
