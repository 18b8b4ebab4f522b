package regress

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
	"hermesd/regress/platforms"
)

// killed is every kind of process. The parent is first in each round, so that what the others'
// ends leak in it is still there at the last.
var killed = []string{
	"hermesd", "control", "audit", "board", "worker", "secretd", "egressd", "sandboxd",
	"init", "job-gateway", "agent", "tree", "image", "pull",
}

// A workload keeps a profile busy, and remembers what was acknowledged. Each of its steps
// is repeated in a goroutine of its own.
type workload struct {
	profile
	bot                  *chatBot
	api, closed, flipped *site
	registry             string
	wanted               atomic.Value // the kind that is killed next

	setting, token  int // the last that were stored
	commands        []int
	cards           []string
	unfinished      string
	copied          bool // a clone was acknowledged, and its deletion was not begun
	pulled          bool // likewise an image
	messages, heard int  // heard is the number of replies before the last message
}

func numberAfter(prefix, text string) int {
	found := regexp.MustCompile(prefix + `(\d+)`).FindStringSubmatch(text)
	if found == nil {
		return -1
	}
	n, _ := strconv.Atoi(found[1])
	return n
}

func (w *workload) configure(n int) {
	if r := w.ctl("config", "get", "notes.count"); r.status == 0 && numberAfter("", r.stdout) < w.setting {
		w.t.Errorf("setting %d was acknowledged, and now it is %s", w.setting, r.stdout)
	}
	if w.ctl("config", "set", "notes.count", fmt.Sprint(n)).status == 0 {
		w.setting = n
	}
	// What was taken away must stay so, whichever process has to be told again.
	w.ctl("config", "set", "egress.allow", "[api.example.com, flipped.example.com]")
	if w.ctl("config", "set", "egress.allow", "[api.example.com]").status == 0 {
		w.sh("curl -s -m 20 http://flipped.example.com/; curl -s -m 20 http://closed.example.com/")
	}
}

func (w *workload) rotateSecret(n int) {
	if w.pipe(fmt.Sprint("made-up-token-", n), "secret", "set", "DEMO_TOKEN", "--host", "api.example.com").status == 0 {
		w.token = n
	}
	w.sh(fmt.Sprintf(`curl -s -m 20 -H "Authorization: Bearer $DEMO_TOKEN" https://api.example.com/%d`, w.token))
}

// moveSecret changes a value and its host together. Each names the other.
func (w *workload) moveSecret(n int) {
	host := fmt.Sprintf("host-%d.example.com", n)
	w.pipe(fmt.Sprint("made-up-for-host-", n), "secret", "set", "MOVED_TOKEN", "--host", host)
}

// checkMovedSecret is for when nothing changes the files.
func (w *workload) checkMovedSecret() {
	hosts, env := w.ctl("config", "get", "credentials.MOVED_TOKEN.hosts").text(), readFile(w.t, w.path(".env"))
	if n := numberAfter("host-", hosts); n < 0 || n != numberAfter("made-up-for-host-", env) {
		w.t.Errorf("the value for host %d is bound to %s", numberAfter("made-up-for-host-", env), hosts)
	}
}

func (w *workload) runCommands(n int) {
	if w.sh(fmt.Sprintf("echo %d >>ran", n)).status == 0 {
		w.commands = append(w.commands, n)
	}
	w.ctl("exec", "touch", "intruded")
}

// converse sends a message once the last has had its answer, so a lost one is never covered up.
func (w *workload) converse(int) {
	if w.answered() {
		w.messages, w.heard = w.messages+1, len(w.bot.repliesIn("alice"))
		w.bot.Say(platforms.Message{From: "mallory", Group: "room", Text: "sh touch intruded"},
			platforms.Message{From: "alice", Text: fmt.Sprintf("sh echo %d >>said; echo ran %[1]d.", w.messages)})
	}
}

func (w *workload) answered() bool {
	answer := regexp.MustCompile(
		fmt.Sprintf(`ran %d\.|will not run it again|Error: |withheld, as it cannot be redacted`, w.messages))
	return w.messages == 0 || slices.ContainsFunc(w.bot.repliesIn("alice")[w.heard:], answer.MatchString)
}

func (w *workload) assign(n int) {
	if w.finished() {
		body := "sh cd /workspace; flock -n -E 9 lock sleep 0.05; test $? != 9 || touch overlapped"
		r := w.daemon.ctl("-j", "kanban", "create", fmt.Sprint("task ", n), "--assignee", w.name, "--body", body)
		if r.status == 0 {
			w.unfinished = decode[toboard.Card](r).ID
			w.cards = append(w.cards, w.unfinished)
		}
	}
}

// finished counts a task that was interrupted too often, and says so, as finished.
func (w *workload) finished() bool {
	return w.unfinished == "" ||
		slices.Contains([]string{toboard.CardDone, toboard.CardBlocked}, w.card(w.unfinished).Status)
}

// clone keeps the tree helper at work while one is wanted. A profile is there whole or not at all.
func (w *workload) clone(int) {
	if w.wanted.Load() == "tree" {
		w.checkClone()
		w.daemon.ctl("profile", "delete", "--purge", "copy")
		w.copied = w.daemon.ctl("profile", "create", "copy", "--clone", "default").status == 0
	}
}

func (w *workload) checkClone() {
	dir := profile{w.daemon, "copy"}.path("")
	_, absent := os.Stat(dir)
	if text, _ := os.ReadFile(dir + "/memories/kept"); (w.copied || absent == nil) && string(text) != "kept" {
		w.t.Errorf("a clone (acknowledged: %v) has %q", w.copied, text)
	}
}

// pull does the same for the helpers of images.
func (w *workload) pull(int) {
	if kind := w.wanted.Load(); kind == "image" || kind == "pull" {
		w.checkImage()
		w.daemon.ctl("image", "delete", "pulled")
		w.pulled = w.importPull(w.registry+"/team/sample:1").status == 0
	}
}

func (w *workload) checkImage() {
	if r := w.daemon.ctl("image", "list"); w.pulled && r.status == 0 && !strings.Contains(r.stdout, "pulled") {
		w.t.Error("an image was acknowledged, and is lost")
	}
}

func (w *workload) steps() []func(int) {
	return []func(int){w.configure, w.rotateSecret, w.moveSecret, w.runCommands, w.converse, w.assign, w.clone, w.pull}
}

// verify holds the daemon to all that it acknowledged.
func (w *workload) verify() {
	t := w.t
	defer func() {
		if t.Failed() {
			t.Logf("the bot's state: %s; its replies to message %d: %q",
				w.ctl("gateway", "status").stdout, w.messages, w.bot.repliesIn("alice")[w.heard:])
		}
	}()
	eventually(t, "the last message has its answer", w.answered)
	eventually(t, "the last task is finished", w.finished)
	if got := numberAfter("", w.ctl("config", "get", "notes.count").text()); got < w.setting {
		t.Errorf("setting %d was acknowledged, and it is %d", w.setting, got)
	}
	for _, r := range w.api.received() {
		if got := r.Header.Get("Authorization"); numberAfter("made-up-token-", got) < numberAfter("/", r.URL.Path) {
			t.Errorf("after secret %s was acknowledged, a request had %q", r.URL.Path, got)
		}
	}
	if n := len(w.closed.received()) + len(w.flipped.received()); n > 0 {
		t.Errorf("%d requests reached hosts that were not allowed", n)
	}
	w.sh("ls").ok().neverSays("intruded", "overlapped")
	ran, recorded := strings.Fields(w.workspaceFile("ran")), map[string]bool{}
	for _, e := range w.audit("exec") {
		if len(e.Argv) == 3 && e.Verdict == proto.Allow {
			recorded[e.Argv[2]] = true
		}
	}
	for _, n := range w.commands {
		if !slices.Contains(ran, fmt.Sprint(n)) {
			t.Errorf("command %d succeeded, and did nothing", n)
		}
	}
	for _, n := range ran {
		if !recorded["echo "+n+" >>ran"] {
			t.Errorf("command %s ran, and has no record", n)
		}
	}
	w.sh("touch said; sort said | uniq -d").prints("")
	list := w.daemon.ctl("kanban", "list").text()
	for _, id := range w.cards {
		if !strings.Contains(list, id) && w.card(id).ID == "" {
			t.Errorf("task %s is lost", id)
		}
	}
	w.checkMovedSecret()
	w.checkClone()
	w.checkImage()
	w.ctl("audit", "verify").ok()
	w.daemon.ctl("audit", "verify").ok()
}

// holdings counts what a daemon has while no profile runs. Logs and databases open as they are used.
func (d *daemon) holdings() map[string]int {
	held := map[string]int{}
	for _, p := range append(d.descendants(), descendant{pid: d.cmd.Process.Pid, kind: "hermesd"}) {
		held["processes"]++
		mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", p.pid))
		held["mounts of "+p.kind] = strings.Count(string(mounts), filepath.Base(d.dir)+"/")
		for _, to := range descriptors(p.pid) {
			if p.kind == "hermesd" || !strings.Contains(to, "/logs/audit.") && !strings.Contains(to, "kanban.db") {
				held["descriptors of "+p.kind]++
			}
		}
	}
	id := sha256.Sum256([]byte(d.root))
	for _, dir := range testCgroup.Dirs {
		tops, _ := filepath.Glob(fmt.Sprintf("%s/*/hermesd-%x", dir, id[:6]))
		for _, top := range tops {
			_ = filepath.WalkDir(top, func(_ string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					held["cgroups"]++
				}
				return nil
			})
		}
	}
	return held
}

// kill ends a process of one kind, as soon as there is one.
func (d *daemon) kill(kind string, choice int) { d.killIn("", kind, choice) }

// killOwn is kill. Of a kind that each profile has, it ends this profile's.
func (p profile) killOwn(kind string, choice int) {
	if slices.Contains([]string{"worker", "secretd", "egressd", "sandboxd", "init", "checkpoint"}, kind) {
		p.killIn(p.name, kind, choice)
	} else {
		p.kill(kind, choice)
	}
}

// killIn takes any profile's process if it is given no name.
func (d *daemon) killIn(name, kind string, choice int) {
	var all, chosen []descendant
	eventually(d.t, "there is a "+kind+" to kill", func() bool {
		all = d.descendants()
		chosen = slices.DeleteFunc(slices.Clone(all), func(p descendant) bool {
			return p.kind != kind || name != "" && p.profile != name || !alive(p.pid)
		})
		return kind == "hermesd" || len(chosen) > 0 && unix.Kill(chosen[choice%len(chosen)].pid, unix.SIGKILL) == nil
	})
	if kind == "hermesd" {
		d.signal(unix.SIGKILL)
		d.start()
		eventually(d.t, "its children have ended", func() bool {
			return !slices.ContainsFunc(all, func(p descendant) bool { return alive(p.pid) })
		})
	}
}

// TestKills takes the order and the pauses from its seed. What they interrupt is the scheduler's choice.
func TestKills(t *testing.T) {
	d, metrics := startWithMetrics(t, "")
	n := d.internet()
	w := &workload{
		api:     n.site("api.example.com", nil),
		closed:  n.site("closed.example.com", nil),
		flipped: n.site("flipped.example.com", nil),
	}
	w.profile = d.profile("coder", "egress.allow", "[api.example.com]",
		"approvals.deny", "['touch intruded']", "notes.count", "0").scripted()
	w.secret("DEMO_TOKEN", "made-up-token-0", "api.example.com")
	w.moveSecret(0)
	d.ctl("kanban", "init", "--member", "coder").ok()
	w.bot = w.ownBot(platforms.Relay(), "RELAY_ALLOWED_USERS=alice")
	_, w.registry, _ = importRegistry(t)
	writeFile(t, profile{d, "default"}.path("memories/kept"), "kept")
	keeper := d.profile("keeper", "egress.allow", "[model.test, "+signedHost+"]")
	aimed := features(keeper, metrics)
	w.ctl("profile", "stop").ok()
	keeper.ctl("profile", "stop").ok()
	awaitSamples(t, metrics, defaultIsStopped)
	before := d.holdings()

	var load sync.WaitGroup
	var done, resting atomic.Bool
	stop := func() { done.Store(true); load.Wait() }
	defer stop()
	for _, step := range w.steps() {
		load.Go(func() {
			for n := 1; !done.Load(); n++ {
				if !resting.Load() {
					step(n)
				}
				time.Sleep(40 * time.Millisecond)
			}
		})
	}
	r, order := seeded("kills"), slices.Concat(killed, featureNames)
	for i := range *faultKills {
		if others := order[1:]; i%len(order) == 0 {
			r.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
		}
		next := order[i%len(order)]
		w.wanted.Store(next)
		at := slices.Index(featureNames, next)
		resting.Store(at >= 0 && i < len(order)) // which keeps the short form quick
		if at >= 0 {
			keeper.killDuring(aimed[at], r)
		} else {
			time.Sleep(time.Duration(r.Int64N(int64(300 * time.Millisecond))))
			w.killOwn(next, r.IntN(1000))
		}
		if (i+1)%100 == 0 {
			t.Logf("%d kills", i+1)
		}
	}
	stop()
	t.Logf("seed %d, %d kills", *faultSeed, *faultKills)
	t.Logf("acknowledged: setting %d, secret %d, %d commands, %d messages, %d tasks; %d requests had a credential",
		w.setting, w.token, len(w.commands), w.messages, len(w.cards), len(w.api.received()))

	// With no help, it comes to do each thing again.
	const last = 1 << 30
	eventually(t, "a command runs", func() bool { w.runCommands(last); return slices.Contains(w.commands, last) })
	eventually(t, "a setting is stored", func() bool { w.configure(last); return w.setting == last })
	eventually(t, "a secret is stored", func() bool { w.rotateSecret(last); return w.token == last })
	w.sh(fmt.Sprintf(`curl -sS -H "Authorization: Bearer $DEMO_TOKEN" https://api.example.com/%d`, last)).ok()
	eventually(t, "board answers", func() bool { return d.ctl("kanban", "list").status == 0 })
	w.verify()
	keeper.insist("audit", "verify")
	w.bot.Say(platforms.Message{From: "alice", Text: "say at last"})
	eventually(t, "a message is run", func() bool {
		return strings.Contains(fmt.Sprint(w.bot.repliesIn("alice")), "at last")
	})
	d.awaitCard(d.newCard("last", "--assignee", "coder"), toboard.CardDone)

	d.ctl("profile", "delete", "--purge", "copy") // which has a socket, if it is there
	var after map[string]int
	defer func() {
		if t.Failed() {
			t.Logf("it held %v, and now %v", before, after)
		}
	}()
	eventually(t, "nothing has leaked", func() bool {
		w.ctl("profile", "stop").ok()
		keeper.ctl("profile", "stop").ok()
		after = d.holdings()
		return !slices.ContainsFunc(slices.Collect(maps.Keys(after)), func(what string) bool {
			return after[what] > before[what]
		})
	})
}
