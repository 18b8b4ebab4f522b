package regress

import (
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto/toboard"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
	"hermesd/regress/platforms"
)

// heldTurn is a step that makes a file of the given name, and then waits for one called go.
func heldTurn(name string) string {
	return "sh touch /workspace/" + name + "; until test -e /workspace/go; do sleep 0.05; done; echo fini''shed"
}

func patientDaemon(t *testing.T) *daemon {
	t.Parallel()
	return newDaemon(t, "daemon: {drain_timeout: 1h}\ncron: {min_interval: 1}\n").start()
}

func (d *daemon) awaitDrain(turns int) {
	d.t.Helper()
	eventually(d.t, "the daemon drains", func() bool {
		drain := decode[toparent.Daemon](d.ctl("-j", "status")).Drain
		return drain != nil && drain.Turns == turns
	})
}

// awaitEnd waits for a daemon that has had its signal.
func (d *daemon) awaitEnd() {
	d.t.Helper()
	if status := d.signal(0); status != 0 {
		d.t.Errorf("hermesd's exit status after a drain is %d", status)
	}
}

func TestStopLetsTurnsFinish(t *testing.T) {
	d := patientDaemon(t)
	p := d.profile("coder").scripted()
	bot := p.ownBot(platforms.Telegram(), "TELEGRAM_ALLOWED_USERS=7,8")
	const delegate = `tool delegate_task {"goal": "say from the child"}`
	turn := p.ctl("chat", "--detach", "-q", heldTurn("chat")+"\n"+delegate).text()
	bot.Say(platforms.Message{From: "7", Text: heldTurn("bot")})
	p.awaitFile("chat")
	p.awaitFile("bot")

	check(t, d.cmd.Process.Signal(unix.SIGTERM))
	d.awaitDrain(2)
	d.ctl("status").ok().says("draining, and then stopping", "for 2 that run")
	d.ctl("drain", "--cancel").fails().says("cannot be called off")
	p.chat("say no").fails().says("hermesd is stopping", "no new turns")
	d.profile("late").scripted().chat("say no").fails().says("no new turns")
	bot.asks("8", "say later", "Your message is kept")
	p.ctl("cron", "add", "every 1s", "--name", "tick", "--command", "touch ticked").ok()
	p.ctl("cron", "run", "tick").fails().says("no new turns")
	p.sh("test ! -e ticked").ok()
	writeFile(t, p.path("workspace/go"), "")
	d.awaitEnd()

	d.start()
	p.ctl("attach", turn).ok().says("finished", "from the child")
	bot.hears("7", "finished")
	bot.hears("8", "^later$")
	p.awaitFile("ticked")
}

func TestStopKeepsTheReplyForASlowClient(t *testing.T) {
	d := patientDaemon(t)
	p := d.profile("coder").scripted()
	client := d.dial("profiles/coder.sock") // which never reads what its turn says
	_, err := privsep.CallContext(t.Context(), client, toworker.OpenChat{})
	check(t, err)
	turn, err := privsep.CallContext(t.Context(), client, toworker.StartTurn{Prompt: heldTurn("chat")})
	check(t, err)
	p.awaitFile("chat")
	check(t, d.cmd.Process.Signal(unix.SIGTERM))
	d.awaitDrain(1)
	writeFile(t, p.path("workspace/go"), "")
	d.awaitEnd()
	d.start()
	p.ctl("attach", strconv.Itoa(turn.ID)).ok().says("finished")
}

func TestSecondSignalEndsTheDrain(t *testing.T) {
	d := patientDaemon(t)
	p := d.profile("coder").scripted()
	turn := p.ctl("chat", "--detach", "-q", heldTurn("chat")).text()
	p.awaitFile("chat")
	check(t, d.cmd.Process.Signal(unix.SIGTERM))
	d.awaitDrain(1)
	d.stop()
	d.start()
	p.ctl("attach", turn).exits(1).says("hermesd is stopping")
}

func TestStopEndsTurnsWhenTheTimeIsUp(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "daemon: {drain_timeout: 1s}\n").start()
	p := d.profile("coder").scripted()
	chat := p.command("chat", "-q", "sh touch chat\nsleep 600")
	var said strings.Builder
	chat.Stderr = &said
	check(t, chat.Start())
	p.awaitFile("chat")
	d.signal(unix.SIGTERM)
	const want = "hermesd is stopping, and has ended this turn after waiting 1s"
	if !endsBadly(chat) || !strings.Contains(said.String(), want) {
		t.Errorf("the caller has status %d, and was told %q", chat.ProcessState.ExitCode(), said.String())
	}
}

func TestDrainByHand(t *testing.T) {
	d := patientDaemon(t)
	p := profile{d, "default"}.scripted()
	d.ctl("drain", "--timeout", "2h").fails().says("at most 60 minutes")
	turn := p.ctl("chat", "--detach", "-q", "sh touch chat\nsleep 600").text()
	d.ctl("kanban", "boards", "create", "default").ok()
	d.ctl("kanban", "members", "add", p.name).ok()
	card := d.newCard("--assignee", p.name, "--body", heldTurn("card"), "work")
	p.awaitFile("chat")
	p.awaitFile("card")

	waiting := d.command("drain")
	check(t, waiting.Start())
	d.awaitDrain(2)
	p.chat("say no").fails().says("an administrator is draining hermesd")
	d.ctl("drain", "--cancel").ok()
	if !endsBadly(waiting) {
		t.Error("a drain that was called off has succeeded")
	}
	p.chat("say yes").prints("yes")

	// A turn is counted until just after its caller has the answer.
	waiting = d.command("drain")
	check(t, waiting.Start())
	d.awaitDrain(2)
	d.ctl("drain", "--timeout", "0").ok().says("2 were ended")
	check(t, waiting.Wait())
	p.ctl("attach", turn).exits(1).says("draining hermesd for maintenance, and has ended this turn")
	d.ctl("status").ok().says("drained")
	p.sh("touch go").ok()
	d.ctl("drain", "--cancel").ok()
	d.awaitCard(card, toboard.CardDone)
	d.ctl("status").ok().neverSays("drain")
}

func TestDrainOutlastsControl(t *testing.T) {
	d := patientDaemon(t)
	p := d.profile("coder").scripted()
	turn := p.ctl("chat", "--detach", "-q", heldTurn("chat")).text()
	p.awaitFile("chat")
	waiting := d.command("drain")
	check(t, waiting.Start())
	d.awaitDrain(1)

	killRole(profile{d, ""}, "control")
	_ = waiting.Wait() // it has lost its connection
	p.chat("say no").fails().says("an administrator is draining hermesd")
	d.awaitDrain(1)
	writeFile(t, p.path("workspace/go"), "")
	p.ctl("attach", turn).ok().says("finished")
	d.awaitDrain(0)

	d.ctl("drain", "--cancel").ok()
	killRole(profile{d, ""}, "control")
	p.chat("say called off").prints("called off")

	d.ctl("drain").ok()
	d.stop()
	d.start()
	p.chat("say restarted").prints("restarted")
}
