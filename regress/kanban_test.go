package regress

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/toboard"
	"hermesd/privsep/proto/toworker"
)

// card shows a task to the administrator. It is empty while board or control is away.
func (d *daemon) card(id string) toboard.Card {
	d.t.Helper()
	if r := d.ctl("-j", "kanban", "show", id); r.status == 0 {
		return decode[toboard.Card](r)
	}
	return toboard.Card{}
}

func (d *daemon) newCard(args ...string) string {
	d.t.Helper()
	return decode[toboard.Card](d.ctl(append([]string{"kanban", "create", "--json"}, args...)...)).ID
}

func (d *daemon) awaitCard(id, status string) (c toboard.Card) {
	d.t.Helper()
	eventually(d.t, id+" is "+status, func() bool {
		c = d.card(id)
		if c.Status != status && c.Status == toboard.CardBlocked {
			d.t.Fatalf("%s is blocked: %s", id, c.Reason)
		}
		return c.Status == status
	})
	return c
}

// workspaceFile is empty until the file exists.
func (p profile) workspaceFile(name string) string {
	text, _ := os.ReadFile(p.path("workspace/" + name))
	return string(text)
}

func TestKanbanMembers(t *testing.T) {
	d := startDaemon(t)
	member, stranger := d.profile("member", "access.group", "4242"), d.profile("stranger")
	asks := func() (answers string) {
		for _, args := range []string{
			"list", "list --board team", "boards list", "members list --board team",
			"create --board team x", "show t_00000000",
		} {
			r := stranger.ctl(append([]string{"kanban"}, strings.Fields(args)...)...)
			answers += fmt.Sprintln(r.status, r.stdout, r.stderr)
		}
		return answers
	}
	before := asks()
	d.ctl("kanban", "boards", "create", "team", "--member", "nobody").fails().says("no profile named nobody")
	d.ctl("kanban", "boards", "create", "../team").fails().says("not a board's slug")
	d.ctl("kanban", "boards", "create", "Team", "--member", "member").ok()
	member.secret("DEMO_TOKEN", "a-stored-value-77c1e0", "api.example.com")
	card := decode[toboard.Card](run(t, as(member.command("-j", "kanban", "add", "it's \x1b[2J a-stored-value-77c1e0",
		"--triage", "--assignee", "member", "--tenant", "a-stored-value-77c1e0"), 4242)))
	if !regexp.MustCompile(`^t_[0-9a-f]{8}$`).MatchString(card.ID) || card.CreatedBy != "member" ||
		card.Board != "team" || card.Tenant != "[DEMO_TOKEN]" {
		t.Errorf("created %+v", card)
	}
	d.ctl("kanban", "--board", "team", "list").ok().says(card.ID, "it's").neverSays("\x1b", "a-stored-value")
	if after := asks(); after != before {
		t.Errorf("a stranger was told\n%s\nand now\n%s", before, after)
	}
	stranger.ctl("kanban", "comment", card.ID, "hello").fails().says("no board named default")
	member.ctl("kanban", "assign", card.ID, "stranger").fails().says("not a member")
	run(t, as(member.command("kanban", "members", "add", "--board", "team", "stranger"), 4242)).fails().
		says("admin_group")
	if got := member.audit("kanban"); len(got) != 2 || got[0].Value != "create member" || *got[0].UID != 4242 {
		t.Errorf("recorded %+v", got)
	}

	d.ctl("profile", "delete", "member").ok()
	d.profile("member").ctl("kanban", "show", "--board", "team", card.ID).fails().says("no board named team")
	if got := d.card(card.ID); got.ID == "" || got.Assignee != "" {
		t.Errorf("the deleted profile's task is %+v", got)
	}
	d.ctl("kanban", "boards", "rm", "team").fails().says("--delete")
	d.ctl("kanban", "boards", "rm", "team", "--delete").ok()
	d.ctl("kanban", "boards", "add", "team").ok()
	d.ctl("-j", "kanban", "list").prints("[]")

	// Of those who race for a task one gets it, until the claim expires.
	id := d.newCard("by hand")
	var claims [6]*exec.Cmd
	var printed [6][]byte
	var wg sync.WaitGroup
	for i := range claims {
		claims[i] = d.command("kanban", "claim", id)
		wg.Go(func() { printed[i], _ = claims[i].Output() })
	}
	wg.Wait()
	won := strings.Fields(fmt.Sprintf("%s %s %s %s %s %s",
		printed[0], printed[1], printed[2], printed[3], printed[4], printed[5]))
	if len(won) != 3 {
		t.Fatalf("the claims printed %q", won)
	}
	d.ctl("kanban", "heartbeat", "--claim", won[2], "--ttl", "1", id).ok()
	d.awaitCard(id, toboard.CardReady)
	d.ctl("kanban", "complete", "--claim", won[2], id).fails().says("expired")
}

func TestKanbanTakesNothingUnredacted(t *testing.T) {
	p := startDaemon(t).profile("member")
	p.daemon.ctl("kanban", "init", "--member", "member").ok()
	p.sh("true").ok()
	p.hangUp(p.processes(p.name)["secretd"].PID)
	p.ctl("kanban", "add", "--triage", "a title").fails().says("cannot be redacted")
	p.daemon.ctl("-j", "kanban", "list").prints("[]")
}

func TestKanbanDispatch(t *testing.T) {
	d := startDaemon(t)
	first := d.profile("first").scripted().set("approvals.mode", "manual")
	second := d.profile("second", "kanban.claim_ttl", "16").scripted()
	d.ctl("kanban", "init", "--member", "first,second").ok()
	d.ctl("kanban", "boards", "create", "other", "--member", "first").ok()
	first.sh("mkdir scrap").ok()
	first.ctl("profile", "stop").ok()
	long := d.newCard("outlasts its lease", "--assignee", "second", "--priority", "1", "--body", "sleep 17.5")
	idle := d.newCard("nobody's")
	parent := d.newCard("one", "--assignee", "first", "--workspace", "scratch", "--body", strings.Join([]string{
		`sh env | grep ^HERMES_KANBAN > /workspace/variables; test -d $HERMES_KANBAN_WORKSPACE && ` +
			`echo exists >> /workspace/variables`,
		"ask rm -rf /workspace/scrap",
		`tool kanban_list {"board": "other"}`,
		`tool kanban_complete {"task_id": "` + idle + `"}`,
		`tool kanban_comment {"body": "half way"}`,
		`tool kanban_complete {"summary": "forty-two"}`,
	}, "\n"))
	child := d.newCard("two", "--assignee", "first", "--parent", parent)
	if c := d.awaitCard(child, toboard.CardDone); !strings.Contains(c.Result, "came before: forty-two") {
		t.Errorf("the child's agent echoed %q", c.Result)
	}
	c := d.card(parent)
	if c.Result != "forty-two" || c.Run != 1 || len(c.Comments) != 1 || c.Comments[0].Author != "first" {
		t.Errorf("the parent is %+v", c)
	}
	for _, want := range []string{
		"TASK=" + parent, "BOARD=default", "RUN_ID=1", "CLAIM_LOCK=", "WORKSPACE=/workspace/kanban/" + parent, "exists",
	} {
		if got := first.workspaceFile("variables"); !strings.Contains(got, want) {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
	sessions := decode[[]toworker.SessionInfo](first.ctl("-j", "sessions", "list"))
	first.ctl("sessions", "show", sessions[len(sessions)-1].ID).ok().
		says("rejected", "sees only its board", "cannot complete another")
	first.chat("env").ok().neverSays("HERMES_KANBAN")

	failing := d.newCard("fails", "--assignee", "first", "--body", "fail out of luck")
	if c := d.awaitCard(failing, toboard.CardBlocked); c.Run != 2 || !strings.Contains(c.Reason, "out of luck") {
		t.Errorf("a task that fails is %+v", c)
	}
	slow := d.newCard("slow", "--assignee", "first", "--body", "sleep 600", "--max-runtime", "1", "--max-retries", "1")
	if c := d.awaitCard(slow, toboard.CardBlocked); !strings.Contains(c.Reason, "longer than its limit") {
		t.Errorf("a slow task is %+v", c)
	}
	if c := d.awaitCard(long, toboard.CardDone); c.Run != 1 {
		t.Errorf("a claim was not renewed: %+v", c.Events)
	}
	second.ctl("audit", "show").ok().says("kanban task " + long)
}

// TestKanbanCrash has each turn hold a lock on a file, and go on when it is cancelled.
func TestKanbanCrash(t *testing.T) {
	for _, victim := range []string{"board", "worker", "sandboxd", "hermesd", "nobody"} {
		t.Run(victim, func(t *testing.T) {
			d := startDaemon(t)
			p := d.profile("coder", "kanban.failure_limit", "1").scripted() // a crash is not the task's failure
			d.ctl("kanban", "init", "--member", "coder").ok()
			id := d.newCard("survive", "--assignee", "coder",
				"--body", `sh cd /workspace; exec 9>lock; flock -n 9 || echo overlap >> runs; `+
					`echo $HERMES_KANBAN_CLAIM_LOCK >> runs; test $HERMES_KANBAN_RUN_ID != 1 || sleep 600`)
			eventually(t, "the task runs", func() bool { return p.workspaceFile("runs") != "" })
			stale := strings.TrimSpace(p.workspaceFile("runs"))
			switch victim {
			case "hermesd":
				d.signal(unix.SIGKILL)
				d.start()
			case "nobody":
				d.ctl("kanban", "reclaim", id).ok()
				p.ctl("kanban", "complete", "--claim", stale, id).fails().says("taken back")
			default:
				check(t, unix.Kill(max(d.processes("")[victim].PID, d.processes(p.name)[victim].PID), unix.SIGKILL))
				eventually(t, "commands run", func() bool { return p.sh("true").status == 0 })
			}
			c := d.awaitCard(id, toboard.CardDone)
			if runs := strings.Fields(p.workspaceFile("runs")); len(runs) != 2 || runs[1] == stale {
				t.Errorf("the runs were %q: %+v", runs, c.Events)
			}
		})
	}
}

func TestKanbanPinnedDatabase(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, "")
	writeFile(t, d.dir+"/taken/file", "")
	check(t, os.Symlink(d.dir, d.dir+"/link"))
	for path, why := range map[string]string{
		"kanban.db": "absolute", d.root + "/profiles/default/workspace/k/k.db": "only be a file in",
		d.dir + "/taken/k.db": "must be new", d.dir + "/link/new/k.db": "symbolic link",
	} {
		d.env = []string{"HERMES_KANBAN_DB=" + path}
		run(t, d.hermesd("-d")).fails().says("HERMES_KANBAN_DB="+path, why)
	}
	d.env = []string{"HERMES_KANBAN_DB=" + d.dir + "/boards/mine.db"}
	d.start().ctl("kanban", "init").ok()
	id := d.newCard("pinned here")
	d.stop()
	text := readFile(t, d.dir+"/boards/mine.db") + readFile(t, d.dir+"/boards/mine.db-wal")
	if !strings.Contains(text, "pinned here") {
		t.Error("the task is not in the file")
	}
	d.start().ctl("kanban", "show", id).ok()
}

// TestKanbanBoardsTakeTurns has the profile busy while both boards are filled.
func TestKanbanBoardsTakeTurns(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder").scripted()
	d.ctl("kanban", "init", "--member", "coder").ok()
	d.ctl("kanban", "boards", "create", "quiet", "--member", "coder").ok()
	note := func(board, script string) string {
		return d.newCard("note", "--board", board, "--assignee", "coder",
			"--body", "sh echo "+board+" >> /workspace/order; "+script)
	}
	note("default", "until test -e /workspace/go; do sleep 0.05; done")
	last, other := note("default", "true"), note("quiet", "true")
	p.sh("touch go").ok()
	d.awaitCard(last, toboard.CardDone)
	d.awaitCard(other, toboard.CardDone)
	p.sh("xargs < order").prints("default quiet default")
}

func TestKanbanScratchWithoutPersistence(t *testing.T) {
	d := startDaemon(t)
	agent, _ := json.Marshal([]string{"/usr/bin/python3", "-Sc", scriptedAgent})
	d.profile("coder", "terminal.container_persistent", "false", "agent.command", string(agent))
	d.ctl("kanban", "init", "--member", "coder").ok()
	id := d.newCard("tidy", "--assignee", "coder", "--workspace", "scratch",
		"--body", `sh test "$PWD" = "$HERMES_KANBAN_WORKSPACE" && echo in $PWD`)
	if c := d.awaitCard(id, toboard.CardDone); !strings.Contains(c.Result, "in /workspace") {
		t.Errorf("the result is %q", c.Result)
	}
}
