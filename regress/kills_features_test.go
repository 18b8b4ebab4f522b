package regress

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
	"hermesd/regress/models"
)

// A feature is a kind of work that TestKills does only while it aims a kill at it.
type feature interface {
	// victims are the kinds of process that take part in it.
	victims() []string
	// step does the work once, and reports whether it was acknowledged.
	step(n int) bool
	// verify follows a kill. It holds the daemon to what was acknowledged.
	verify()
}

var featureNames = []string{"trash", "detaching", "signing", "spending", "checkpoints", "applying", "scraping"}

// features sets them up, in the order of featureNames. Those that need a sandbox have it in p.
func features(p profile, metrics string) []feature {
	return []feature{
		newTrashing(p.daemon), &detaching{profile: p, ids: map[string]int{}}, newSigning(p), newSpending(p),
		&checkpointing{profile: p}, newApplying(p.daemon), scraping{p.daemon, metrics},
	}
}

var lastStep atomic.Int64

// killDuring repeats a feature's work. Once a step has been acknowledged, it kills within the time of two more.
func (p profile) killDuring(f feature, r *rand.Rand) {
	var working sync.WaitGroup
	var done atomic.Bool
	var took atomic.Int64
	stop := func() {
		done.Store(true)
		working.Wait()
	}
	defer stop()
	acknowledged := make(chan struct{})
	working.Go(func() {
		for !done.Load() {
			began := time.Now()
			if !f.step(int(lastStep.Add(1))) {
				time.Sleep(40 * time.Millisecond)
			} else if took.CompareAndSwap(0, int64(time.Since(began))) {
				close(acknowledged)
			}
		}
	})
	select {
	case <-acknowledged:
	case <-time.After(patience):
		p.t.Fatalf("%T never works", f)
	}
	victim := f.victims()[r.IntN(len(f.victims()))]
	time.Sleep(time.Duration(r.Float64() * float64(min(2*time.Duration(took.Load()), 500*time.Millisecond))))
	p.killOwn(victim, r.IntN(1000))
	stop()
	failed := p.t.Failed()
	defer func() {
		if p.t.Failed() && !failed {
			p.t.Logf("that was after a kill of %s during %T", victim, f)
		}
	}()
	f.verify()
}

// insist repeats a command until it succeeds, as it must once the daemon has recovered.
func (p profile) insist(args ...string) (r result) {
	p.t.Helper()
	defer func() {
		if r.status != 0 {
			p.t.Logf("it says: %s", r.stderr)
		}
	}()
	eventually(p.t, fmt.Sprintf("%q succeeds", args), func() bool {
		r = p.ctl(args...)
		return r.status == 0
	})
	return r
}

// trashing moves a profile into the trash and out. It is always in one place, and whole.
type trashing struct {
	profile
	deleted, unsure bool
}

func newTrashing(d *daemon) *trashing {
	p := d.profile("binned", "notes.count", "7")
	p.secret("KEPT_TOKEN", "made-up-and-kept", "api.example.com")
	writeFile(d.t, p.path("memories/kept"), "kept")
	return &trashing{profile: p}
}

func (*trashing) victims() []string { return []string{"hermesd", "control", "audit", "board"} }

func (w *trashing) step(int) bool {
	w.deleted = !w.deleted
	verb := map[bool]string{true: "delete", false: "undelete"}[w.deleted]
	w.unsure = w.daemon.ctl("profile", verb, w.name).status != 0
	return !w.unsure
}

func (w *trashing) verify() {
	eventually(w.t, "the profile is out of the trash", func() bool {
		trash := decode[[]toparent.Trashed](profile{w.daemon, "default"}.insist("-j", "profile", "trash"))
		if !w.unsure && w.deleted != (len(trash) == 1) || len(trash) > 1 {
			w.t.Fatalf("deleted is %v, and the trash has %+v", w.deleted, trash)
		}
		w.unsure = true
		_, absent := os.Stat(w.path(""))
		return len(trash) == 0 && absent == nil || w.daemon.ctl("profile", "undelete", w.name).status == 0
	})
	w.deleted = false
	w.insist("config", "get", "notes.count").prints("7")
	w.insist("audit", "verify")
	if readFile(w.t, w.path("memories/kept")) != "kept" ||
		!strings.Contains(readFile(w.t, w.path(".env")), "made-up-and-kept") {
		w.t.Error("the profile has come back without its files")
	}
}

// detaching starts commands with no client. Each keeps an id of its own, ends, and runs at most once.
type detaching struct {
	profile
	ids    map[string]int // to the step
	latest []string
}

func (*detaching) victims() []string {
	return []string{"hermesd", "worker", "sandboxd", "init", "secretd", "audit"}
}

func (w *detaching) step(n int) bool {
	r := w.ctl("exec", "--detach", "--", "sh", "-c", fmt.Sprintf("echo %d >>detached; sleep 0.05", n))
	if r.status != 0 {
		return false
	}
	id := strings.TrimSpace(r.stdout)
	if earlier, taken := w.ids[id]; taken {
		w.t.Errorf("id %s was given to step %d, and again to step %d", id, earlier, n)
	}
	w.ids[id] = n
	w.latest = append(w.latest[max(len(w.latest)-4, 0):], id)
	return true
}

func (w *detaching) verify() {
	var list []toworker.WorkInfo
	eventually(w.t, "all detached work has ended", func() bool {
		list = decode[[]toworker.WorkInfo](w.insist("-j", "attach"))
		return !slices.ContainsFunc(list, func(work toworker.WorkInfo) bool { return work.State != toworker.WorkEnded })
	})
	ran := strings.Fields(w.workspaceFile("detached"))
	for _, id := range w.latest {
		at := slices.IndexFunc(list, func(work toworker.WorkInfo) bool { return strconv.Itoa(work.ID) == id })
		if at < 0 {
			w.t.Errorf("work %s was acknowledged, and is not among %+v", id, list)
		} else if s := list[at].Status; s != nil && *s == 0 && !slices.Contains(ran, fmt.Sprint(w.ids[id])) {
			w.t.Errorf("work %s succeeded, and did nothing", id)
		}
	}
	w.latest = nil
	if len(slices.Compact(slices.Sorted(slices.Values(ran)))) != len(ran) {
		w.t.Errorf("detached work ran twice: %v", ran)
	}
}

// signing sends requests to AWS. None arrives without a right signature, or without a record.
type signing struct {
	profile
	site   *site
	signed atomic.Int64
}

const signedHost = "bedrock-runtime.us-east-1.amazonaws.com"

func newSigning(p profile) *signing {
	w := &signing{profile: p}
	w.site = p.internet().site(signedHost, ifSigned("bedrock", func(http.ResponseWriter, *http.Request, []byte) {
		w.signed.Add(1)
	}))
	p.storeAWSKey(signedHost)
	return w
}

func (*signing) victims() []string { return []string{"secretd", "egressd", "audit", "hermesd"} }

func (w *signing) step(n int) bool {
	return w.sh(fmt.Sprintf("%ssigned bedrock -f -m 20 https://%s/model/%d", curlSigning, signedHost, n)).status == 0
}

func (w *signing) verify() {
	eventually(w.t, "each request that arrived was rightly signed", func() bool {
		return int(w.signed.Load()) == len(w.site.received())
	})
	arrived := w.site.received()
	recorded := map[string]bool{}
	for line := range strings.Lines(w.insist("-j", "audit", "show", "--kind", "egress").stdout) {
		var e toaudit.Entry
		check(w.t, json.Unmarshal([]byte(line), &e))
		recorded[e.Path] = recorded[e.Path] || e.Verdict == proto.Allow && e.Credentials != nil
	}
	for _, r := range arrived {
		if !recorded[r.URL.Path] {
			w.t.Errorf("%s was signed, and has no record", r.URL.Path)
		}
	}
}

// spending calls a model. Each call that the model has seen is counted, in full or as an estimate.
type spending struct {
	profile
	model *models.Mock
}

func newSpending(p profile) *spending {
	w := &spending{p, &models.Mock{Key: presetKey}}
	p.internet().site("model.test", w.model.ServeHTTP)
	p.set("model.base_url", "https://model.test/v1", "budget.prices.acme/m-1.5", modelPrice)
	p.secret("MODEL_KEY", presetKey, "model.test")
	return w
}

func (*spending) victims() []string { return []string{"audit", "egressd", "worker", "hermesd"} }

func (w *spending) step(n int) bool {
	return w.sh(postModel(modelChat, []string{modelPrompt, modelStream}[n%2])+" -f -m 20").status == 0
}

func (w *spending) verify() {
	want := w.model.Total()
	got := decode[struct{ Total toaudit.Total }](w.insist("-j", "usage")).Total
	exact := got.Calls - got.Estimated
	if got.Calls < want.Calls || got.Sum() < exact*(want.Sum()/want.Calls)+got.Estimated || got.Unpriced > 0 {
		w.t.Errorf("the ledger has %+v, and the model has served %+v", got, want)
	}
}

// checkpointing fills files with one number, saves them, and restores the number before. A restore is
// never left half done, and a checkpoint that was reported restores.
type checkpointing struct {
	profile
	saved []savedNumber
	mixed bool // the filling was cut short
}

type savedNumber struct {
	id string
	n  int
}

func (*checkpointing) victims() []string {
	return []string{"checkpoint", "checkpoint", "sandboxd", "worker", "hermesd"}
}

func (w *checkpointing) step(n int) bool {
	w.mixed = w.sh(fmt.Sprintf("mkdir -p saved; for f in $(seq 20); do echo %d >saved/$f; done", n)).status != 0
	if w.mixed {
		return false
	}
	r := w.ctl("checkpoint", "create")
	if r.status != 0 {
		return false
	}
	w.saved = append(w.saved[max(len(w.saved)-1, 0):], savedNumber{strings.TrimSpace(r.stdout), n})
	return w.ctl("checkpoint", "restore", w.saved[0].id, "saved").status == 0
}

func (w *checkpointing) verify() {
	numbers := func() []string {
		return strings.Fields(w.insist("exec", "--", "sh", "-c", "cat saved/* | sort | uniq -c").stdout)
	}
	if got := numbers(); !w.mixed && (len(got) != 2 || got[0] != "20") {
		w.t.Errorf("a restore is half done: the counts and numbers are %v", got)
	}
	for _, saved := range w.saved {
		w.insist("checkpoint", "restore", saved.id, "saved")
		if got := numbers(); !slices.Equal(got, []string{"20", fmt.Sprint(saved.n)}) {
			w.t.Errorf("checkpoint %s was of %d, and restores the counts and numbers %v", saved.id, saved.n, got)
		}
	}
}

// applying changes a template. Each profile has all of one file's settings, and the next apply does the rest.
type applying struct {
	*daemon
	acknowledged int
}

func newApplying(d *daemon) *applying {
	d.apply(numberedFleet(0)).ok()
	return &applying{daemon: d}
}

func numberedFleet(n int) string {
	return strings.Replace(fleet(3, fmt.Sprintf("round-%d.test", n)),
		"container_memory: 512", fmt.Sprintf("env: {ROUND: round-%d}", n), 1)
}

func (*applying) victims() []string { return []string{"control", "hermesd", "audit"} }

func (w *applying) step(n int) bool {
	applied := w.apply(numberedFleet(n)).status == 0
	if applied {
		w.acknowledged = n
	}
	return applied
}

func (w *applying) verify() {
	w.checkRounds()
	w.acknowledged = int(lastStep.Add(1))
	writeFile(w.t, w.dir+"/team.yaml", numberedFleet(w.acknowledged))
	profile{w.daemon, "default"}.insist("apply", w.dir+"/team.yaml")
	w.checkRounds()
}

func (w *applying) checkRounds() {
	for i := range 3 {
		text := readFile(w.t, profile{w.daemon, fmt.Sprint("p", i)}.path("config.yaml"))
		rounds := regexp.MustCompile(`round-\d+`).FindAllString(text, -1)
		if len(rounds) != 2 || rounds[0] != rounds[1] || numberAfter("round-", text) < w.acknowledged {
			w.t.Errorf("round %d was acknowledged, and p%d has\n%s", w.acknowledged, i, text)
		}
	}
}

// scraping asks the metrics listener. It gives a whole answer or an error, and comes back by itself.
type scraping struct {
	*daemon
	address string
}

func (scraping) victims() []string { return []string{"metrics", "metrics", "control", "hermesd"} }

func (w scraping) step(int) bool {
	status, text := askListener("GET", "http://"+w.address+"/metrics")
	if status == http.StatusOK && figureOf(text, `hermesd_profile_running{profile="coder"}`) < 0 {
		w.t.Errorf("a scrape succeeded with\n%s", text)
	}
	return status == http.StatusOK
}

func (w scraping) verify() { eventually(w.t, "a scrape succeeds", func() bool { return w.step(0) }) }
