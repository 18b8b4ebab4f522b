package regress

import (
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
	"hermesd/regress/models"
	"hermesd/regress/platforms"
)

// laterStores are those that came after 0.1.0. Each has a profile of its own.
//
// A check must pass whatever the clock says. So no client verifies a profile's stored authority, which has dates.
var laterStores = []struct {
	profile      string
	store, check func(profile)
}{
	{"deleted", storeTrash, checkTrash},
	{"work", storeWork, checkWork},
	{"turns", storeTurns, checkTurns},
	{"tried", storeTry, checkTry},
	{"spender", storeUsage, checkUsage},
	{"keys", storeKeys, checkKeys},
	{"logins", storeLogins, checkLogins},
	{"vault", storeVault, checkVault},
	{"declared", storeApplied, checkApplied},
	{"extended", storeInstalled, checkInstalled},
	{"team", storePeople, checkPeople},
}

// beside names a file that the archive has outside the state directory.
func (d *daemon) beside(name string) string { return d.dir + "/beside/" + name }

const unverifiedCurl = "echo insecure >~/.curlrc"

func storeTrash(p profile) {
	p.sh("echo kept >file").ok()
	p.daemon.ctl("kanban", "boards", "create", "left", "--member", p.name).ok()
	p.daemon.ctl("kanban", "create", "--board", "left", "--triage", "--assignee", p.name, "an orphan").ok()
	p.ctl("profile", "delete", p.name).ok()
}

func checkTrash(p profile) {
	p.ctl("profile", "trash").ok().says(p.name)
	p.ctl("profile", "undelete", p.name).ok()
	p.sh("cat file").prints("kept")
	p.ctl("kanban", "list", "--board", "left", "--mine").ok().says("an orphan")
	p.ctl("audit", "verify").ok()
}

func storeWork(p profile) {
	p.awaitWork(p.detach("echo one; echo two >&2; exit 3"), toworker.WorkEnded)
	p.awaitWork(p.scripted().ctl("chat", "--detach", "-q", "say answered later").text(), toworker.WorkEnded)
}

func checkWork(p profile) {
	work := p.listWork()
	if len(work) != 2 {
		p.t.Fatalf("the results are %+v", work)
	}
	p.ctl("attach", fmt.Sprint(work[0].ID)).exits(3).says("one\ntwo\n")
	p.ctl("attach", fmt.Sprint(work[1].ID)).ok().says("answered later")
}

// storeTurns fills the checkpoints, and the home of an agent.
func storeTurns(p profile) {
	p.scripted().set("checkpoints.keep_for", "0")
	p.sh(`mkdir dir; seq 2000 >dir/long; ln -s dir/long link; echo first >file; chmod 751 file
		echo shared | tee ~/changed >~/removed`).ok()
	p.checkpoint("named")
	p.sh("echo second >file").ok()
	p.chat("sh echo third >file; touch made; echo own | tee ~/private ~/changed >~/removed").ok()
	p.chatOn("say which notes what the home hides").ok()
}

func checkTurns(p profile) {
	p.sh("test ! -e ~/private && cat ~/changed && rm ~/removed").prints("shared")
	p.ctl("undo").ok()
	p.sh("test ! -e made && cat file").prints("second")
	p.sh("find . -mindepth 1 -delete").ok()
	p.ctl("checkpoint", "restore", "named").ok()
	p.sh("seq 2000 | cmp - link && stat -c %a file && cat file").prints("751\nfirst")
	p.chatOn("sh cd; test ! -e removed && cat private changed removed.replaced").ok().says("own\nown\nown")
}

func storeTry(p profile) {
	p.sh("mkdir gone new; echo old | tee file other gone/file >new/old").ok()
	p.ctl("exec", "--try", "--", "sh", "-c",
		"echo tried >file; rm -r gone new; mkdir new; echo closed >new/file; chmod 200 new/file").ok()
	p.ctl("try", "diff").ok() // which notes the mode of the closed file
}

// Unpacking has replaced every file, which only the stored baseline can tell.
func checkTry(p profile) {
	p.ctl("try", "diff").ok().says("+tried", "+closed", "gone/file")
	p.ctl("try", "keep").fails().says("/workspace/file has also changed outside the try: it was replaced",
		"all of /workspace was replaced, as by a restore or a copy of the state directory", "try keep --force")
	p.ctl("try", "keep", "--force").ok()
	p.sh("cat file other; stat -c '%n %a' new/*; ls").prints("tried\nold\nnew/file 200\nfile\nnew\nother")
}

func storeUsage(p profile) {
	model := &models.Mock{Key: presetKey}
	p.internet().site("model.test", model.ServeHTTP)
	p.set("model.base_url", "https://model.test/v1", "egress.allow", "[model.test]",
		"budget.prices.acme/m-1.5", modelPrice, "budget.usd_per_month", "7")
	p.secret("MODEL_KEY", presetKey, "model.test")
	p.sh(unverifiedCurl + "; " + modelCalls(2)).prints("200 200")
	p.scripted().chat("sh " + modelCalls(1)).ok()
	p.awaitMetered(model)
}

func checkUsage(p profile) {
	spent := func(calls int64, usd string) {
		eventually(p.t, "the ledger has all calls", func() bool {
			got := p.metered()
			return got.Calls == calls && got.USD.String() == usd && got.Input == calls*models.PerCall.Input
		})
	}
	spent(3, "0.3")
	p.ctl("usage").ok().says("acme/m-1.5", "budget.usd_per_month")
	p.ctl("usage", "--by", "session").ok().says(p.sessionWith("curl"))
	p.ctl("-j", "audit", "show", "--kind", "egress").ok().says(`"http_status":200`, `"usd":0.1`)
	p.internet().site("model.test", (&models.Mock{Key: presetKey}).ServeHTTP)
	p.set("timezone", middayZone().String()).sh(modelCalls(1)).prints("200")
	spent(4, "0.4")
	p.set("budget.usd_per_month", "0.1").sh(modelCalls(1)).prints("402")
}

const signedCommit = "git commit -qS --allow-empty -m signed"

func storeKeys(p profile) {
	p.set("egress.allow", "[git.test:22, db.test:5432, bank.test, store.test]",
		"credentials.KEY.sign_commits", "true")
	key := p.newSSHKey("id", "-t ed25519 -C stored")
	p.set("credentials.KEY.host_keys", readFile(p.t, p.dir+"/id.pub")).secret("KEY", key, "git.test:22")
	p.secret("PGPASSWORD", "made-up-password", "db.test:5432")
	p.storeAWSKey("store.test")
	p.secret("BANK", lastingCertificate(p), "bank.test")
	p.sh("git init -q --template= && " + signedCommit + ` && ` + unverifiedCurl + `
		echo "$PGPASSWORD $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY" >placeholders`).ok()
}

func lastingCertificate(p profile) string {
	key := newECDSAKey(p.t)
	template := &x509.Certificate{NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(200, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(p.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(p.t, err)
	return pemOf("CERTIFICATE", certificate) + pemOf("PRIVATE KEY", private)
}

func checkKeys(p profile) {
	listed := p.ctl("secret", "list").ok().says("ssh", "postgres", "aws", "certificate")
	listed.require(listed.stderr == "", "want credentials that work")
	p.sh(`test "$(cat placeholders)" = "$PGPASSWORD $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY"`).ok()
	p.sh(signedCommit + " && git verify-commit HEAD HEAD^").ok()
	p.internet().site("store.test", checkingSignatures("s3"))
	p.sh(curlSigning + "signed s3 https://store.test/bucket/file").ok().says("signed 0 bytes")
}

const storedSeed = "made-up-seed"

// storeLogins has one grant from a login. Another comes from a seed, which a second profile has too.
func storeLogins(p profile) {
	a := newAuthServer(p.daemon)
	a.with(func() { a.refresh[storedSeed] = &authGrant{refresh: storedSeed} })
	p.internet().site(secretHost, a.api)
	for _, p := range []profile{p, p.profile("rival")} {
		p.set("egress.allow", secretHost, "egress.tunnel", authHost, "credentials.CAL", loginEntry)
		p.sh(unverifiedCurl).ok()
		p.secret("CAL_REFRESH_TOKEN", storedSeed)
	}
	a.logIn(p.set("credentials.MAIL", loginEntry), "MAIL").ok()
	a.renews(p)
	var current []string
	a.with(func() {
		for token, g := range a.refresh {
			if token == g.refresh {
				current = append(current, token)
			}
		}
	})
	writeFile(p.t, p.beside("refresh-tokens"), strings.Join(current, "\n"))
}

func checkLogins(p profile) {
	a := newAuthServer(p.daemon)
	p.internet().site(secretHost, a.api)
	a.with(func() {
		for _, token := range append(strings.Fields(readFile(p.t, p.beside("refresh-tokens"))), storedSeed) {
			a.refresh[token] = &authGrant{refresh: token}
		}
	})
	needsLogin(profile{p.daemon, "rival"})
	a.renews(p)
	secretUse(p, "MAIL").ok()
	a.with(func() {
		if a.refresh[storedSeed].refresh != storedSeed {
			p.t.Error("the seed was used in place of the stored grant")
		}
	})
}

func serveStoredVault(p profile) *site {
	check(p.t, secretPrograms())
	return p.internet().site("my.1password.com", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "made-up-vault-value")
	})
}

func storeVault(p profile) {
	serveStoredVault(p)
	p.secret("OP_SERVICE_ACCOUNT_TOKEN", "ops_made-up-token")
	p.set("egress.tunnel", "my.1password.com", "credentials.A.expose", "true",
		"secrets.onepassword", "{enabled: true, env: {A: 'op://v/a/f'}, cache_ttl_seconds: 876000h}")
	p.sh(`test "$A" = made-up-vault-"value"`).ok()
}

func checkVault(p profile) {
	cache, err := os.Stat(p.path("secretd/vaults.json"))
	check(p.t, err)
	isCurrent := time.Since(cache.ModTime()) > 0 // an answer from the future is not used
	vault := serveStoredVault(p)
	p.sh(`echo "$A"`).prints("made-up-vault-value")
	if isCurrent && len(vault.received()) > 0 {
		p.t.Error("the vault is asked for a value that was stored")
	}
}

func storeApplied(p profile) {
	writeFile(p.t, p.dir+"/secrets/declared/GIVEN", "made-up-given-value")
	p.set("terminal.timeout", "70")
	p.apply("profiles: {declared: {timezone: Europe/Berlin}, surplus: {}}", "--secrets", p.dir+"/secrets").ok()
}

// Only the stored record tells what the file has declared from what was set by hand.
func checkApplied(p profile) {
	check(p.t, os.Mkdir(p.dir+"/secrets", 0o700))
	p.ctl("secret", "list").ok().says("GIVEN")
	p.apply("profiles: {declared: {}}", "--prune", "--secrets", p.dir+"/secrets").ok().says("delete surplus")
	p.ctl("profile", "show").ok().says("terminal.timeout").neverSays("Europe/Berlin", "GIVEN")
}

func storeInstalled(p profile) {
	m := startNpmMirror(p.t)
	m.publish("opencode-ai", "1.0.0", `"bin": {"opencode": "cli"}`, "cli", "#!/bin/sh\necho stored agent\n")
	p.installFrom(m, "opencode").ok()
	run(p.t, exec.Command("cp", "-r", p.prefix+"/share/hermesd/plugins/example", p.dir)).ok()
	p.ctl("plugins", "install", "-y", p.dir+"/example").ok()
}

func checkInstalled(p profile) {
	p.ctl("agent", "list").ok().says("opencode-ai@1.0.0")
	p.ctl("exec", "opencode").prints("stored agent")
	p.ctl("tools", "call", "word_count", `{"text": "one two"}`).prints("2")
}

// storePeople leaves a person with a cron job, a task and a report that waits, and a stranger with a request.
func storePeople(p profile) {
	p.template().set("gateway.per_person.template", p.name, "gateway.unauthorized_dm_behavior", "pair")
	b := p.ownBot(platforms.Telegram(), "TELEGRAM_ALLOWED_USERS=1")
	b.asks("2", "hello", "pairing code")
	b.asks("1", "sh echo two >~/dose.txt; echo written", "written")
	person := p.profileOf("1", tocontrol.PersonAdmitted)
	p.daemon.ctl("kanban", "boards", "create", "chats", "--member", person.name).ok()
	task := b.asks("1", toolStep("kanban_create", "title", "Write it"), `(t_\w{8})`)
	writeFile(p.t, p.beside("task"), task)
	b.asks("1", toolStep("cronjob", "action", "create", "schedule", "2100-01-01T00:00", "name", "pills",
		"prompt", "say Take **them**. MEDIA:/home/agent/dose.txt"), "pills")
	b.Throttle("1", time.Hour)
	person.ctl("cron", "run", "--wait", "pills").ok()
	person.awaitGatewayRecord(proto.Allow, "SHA-256")
	p.ctl("secret", "delete", "TELEGRAM_BOT_TOKEN").ok() // or the bot would start with no mock to reach
}

func checkPeople(p profile) {
	b, env := p.serveBot(platforms.Telegram())
	// Otherwise the bot would verify the stored authority, which is valid only for a time.
	p.set("egress.tunnel", "api.telegram.org")
	b.Say(slices.Repeat([]platforms.Message{{From: "9", Text: "hello"}}, 10)...) // the bot remembers its offset
	p.loadEnv(env...).ok()
	b.awaitState(tobot.BotConnected)
	person := p.profileOf("1", tocontrol.PersonAdmitted)
	person.ctl("cron", "run", "--wait", "pills").ok()
	for range 2 { // the report that waited, and the new one
		b.hears("1", `^Take them\..*\(pills\)$`)
		if got := b.lastUpload("1", "dose.txt"); string(got.Data) != "two\n" {
			p.t.Errorf("the file is %+v", got)
		}
	}
	p.daemon.ctl("kanban", "block", readFile(p.t, p.beside("task")), "no paper").ok()
	b.hears("1", `^no paper.*\(Write it\) is blocked`)
	b.asks("1", "history", "dose.txt")

	p.ctl("pairing", "approve", p.pendingRequest("2")).ok()
	b.hears("2", "approved")
}

// pendingRequest returns the id of a user's request to be let in.
func (p profile) pendingRequest(user string) string {
	p.t.Helper()
	listed := p.ctl("-j", "pairing", "list")
	pending := decode[struct{ Pending []toworker.PairingRequest }](listed).Pending
	at := slices.IndexFunc(pending, func(r toworker.PairingRequest) bool { return r.User == user })
	listed.require(at >= 0, "want a request of %s", user)
	return pending[at].ID
}

// storeCopies adds an export and a backup, which later versions must restore.
func storeCopies(d *daemon) {
	d.ctl("profile", "export", "-o", d.beside("export.tar"), "tried").ok()
	d.backUp(d.beside("backup"))
}

func checkStoredCopies(d *daemon) {
	d.ctl("profile", "restore", "--trust", d.beside("export.tar"), "exported").ok()
	checkTry(profile{d, "exported"})

	restored := restoredFrom(d.t, d.beside("backup"))
	restored.ctl("audit", "verify", "--root").ok()
	restored.ctl("image", "list").ok().says("tiny")
	restored.ctl("kanban", "list").ok().says("a stored task")
	turns := profile{restored, "turns"}
	turns.ctl("checkpoint", "restore", "named").ok()
	turns.sh("seq 2000 | cmp - link && cat file").prints("first")
	restored.stop()

	d.backUp(d.beside("backup")) // which only the server that made it may replace
}
