package regress

import (
	"fmt"
	"testing"

	"hermesd/hermesd/shared/control/config"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/regress/platforms"
)

func TestGatewayPersonHasEveryFeature(t *testing.T) {
	d := startDaemon(t)
	d.profile("member", "approvals.mode", "manual", "approvals.timeout", "1h").template("seeing")
	owner := d.profile("team", config.TemplateKey, "member")
	b := owner.ownBot(platforms.Telegram())
	say := func(from, text string, file []byte, extras platforms.Extras) {
		b.Say(platforms.Message{From: from, Text: text, File: file, Extras: extras})
	}

	for _, kind := range []platforms.Kind{platforms.Edit, platforms.Reaction, platforms.Unknown} {
		b.refusedBy(owner, platforms.Message{From: "9", Extras: platforms.Extras{Kind: kind}}, "")
	}
	owner.ctl("pairing", "approve", b.asks("1", "hello", `code is (\w{8})`)).ok()
	b.hears("1", "pairing is approved")
	say("1", "", nil, platforms.Extras{Kind: platforms.Reaction})
	owner.awaitGatewayRecord(proto.Deny, "the user has no profile")
	if people := d.people(); len(people) > 0 {
		t.Fatalf("a stranger or a reaction has made %+v", people)
	}

	say("1", "say again", nil, platforms.Extras{Kind: platforms.Edit})
	b.hears("1", "edits are not read")
	say("1", "", nil, platforms.Extras{Kind: platforms.Unknown})
	b.hears("1", "a kind that I cannot read")
	one := d.profileOf("1", tocontrol.PersonAdmitted)

	b.asks("1", "sh echo mine >own.txt\nsay Here. MEDIA:/workspace/own.txt", `^Here\.`)
	if got := b.lastUpload("1", "own.txt"); string(got.Data) != "mine\n" {
		t.Errorf("the file is %+v", got)
	}
	b.asks("1", "/status", `^Session: \S+, since`)
	one.set("budget.usd_per_day", "5")
	b.asks("1", "/usage", `(?s)Today.*budget.usd_per_day: \$5.00 of \$5.00 is left`)
	b.asks("1", "/undo", "^Undone")
	one.sh("test ! -e own.txt").ok()

	// The album waits behind the approval, with an edit and two presses between its pictures.
	note := b.awaitNote(b.asks("1", "ask rm -rf /workspace/scratch", `/deny (\w+)`), hasButtons)
	album := platforms.Extras{Kind: platforms.Photo, Album: "7"}
	say("1", "pictures", smallPicture(t), album)
	say("1", "say again", nil, platforms.Extras{Kind: platforms.Edit})
	b.hears("1", "edits are not read")
	for _, user := range []string{"8", "9"} {
		b.Press(user, note, "Deny")
		b.awaitWhisper(user, "Only the person who asked")
	}
	say("1", "", smallPicture(t), album)
	b.asks("1", "/status", "Messages that wait: 2")
	b.Press("1", note, "Approve once")
	b.hears("1", "^allowed")
	b.hears("1", fmt.Sprintf("image/png:%d.*image/png:%[1]d", len(smallPicture(t))))

	if people := d.people(); len(people) != 1 || b.repliesIn("9") != nil {
		t.Errorf("the profiles are %+v, and a stranger got %q", people, b.repliesIn("9"))
	}
}

func TestGatewayPersonsCronReports(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "daemon: {idle_timeout: 500ms}\nagent: {idle_timeout: 100ms}\n").start()
	d.profile("member").template()
	b := d.profile("team", config.TemplateKey, "member").ownBot(platforms.Telegram(), "TELEGRAM_ALLOWED_USERS=1")
	create := toolStep("cronjob", "action", "create", "schedule", "@yearly", "name", "pills", "command", "echo Take")
	b.asks("1", create, "pills")
	one := d.profileOf("1", tocontrol.PersonAdmitted)
	eventually(t, "the profile rests", func() bool { return one.state().State == toparent.Stopped })
	one.ctl("cron", "run", "--wait", "pills").ok()
	b.hears("1", "^Take")
}
