package work

import (
	"context"
	"strings"
	"testing"
	"time"

	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/internal/fake"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

type fakeHost struct {
	fake.Gate
	lastID int
}

func (h *fakeHost) Context() context.Context { return context.Background() }

func (h *fakeHost) ReserveID() int {
	h.lastID++
	return h.lastID
}

func (h *fakeHost) SkipIDs(last int) { h.lastID = last }

func (h *fakeHost) Start(context.Context, gate.ExecRequest) (*gate.Command, toinit.Streams, error) {
	panic("no command is expected")
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// begin returns lasting work, and the client that started it.
func begin(t *testing.T, r *Registry, kind string, detached bool) (*Item, *Client) {
	c := r.NewClient(fake.Client(t, 1000))
	it := must(r.Begin(t.Context(), c.Origin, toworker.WorkInfo{Kind: kind}))
	must(c.Own(it, detached))
	return it, c
}

func write(it *Item, text string) {
	it.Tell(toworker.Piece{Role: toworker.RoleStdout, Text: []byte(text)})
}

// replay reads work that has ended.
func replay(t *testing.T, r *Registry, id int) (cut int64, text string, outcome *toworker.Outcome) {
	c := r.NewClient(fake.Client(t, 1000))
	must(c.WatchWork(toworker.WatchWork{ID: id}))
	var all strings.Builder
	for outcome == nil {
		news := must(c.ReadWork(toworker.ReadWork{}))
		for _, p := range append([]toworker.Piece{{Role: toworker.RoleStdout, Text: news.Output}}, news.Pieces...) {
			all.Write(p.Text)
		}
		cut += news.Cut
		outcome = news.Outcome
	}
	return cut, all.String(), outcome
}

func TestReaderGoesOnWithinAPiece(t *testing.T) {
	o := output{limit: maxOutput}
	o.add(toworker.Piece{Role: toworker.RoleStdout, Text: []byte("one")})
	_, first, next := o.read(0, readAtOnce)
	o.add(toworker.Piece{Role: toworker.RoleStdout, Text: []byte("two")})
	cut, second, _ := o.read(next, readAtOnce)
	if cut != 0 || string(first[0].Text) != "one" || len(second) != 1 || string(second[0].Text) != "two" {
		t.Errorf("got %+v, then %+v after a cut of %d", first, second, cut)
	}
}

func TestOutputIsBoundedInAll(t *testing.T) {
	r := New(new(fakeHost), t.TempDir())
	line := strings.Repeat("x", maxJoined)
	var items []*Item
	for range 2 * maxAllOutput / maxOutput {
		it := must(r.Begin(t.Context(), gate.Origin{}, toworker.WorkInfo{}))
		items = append(items, it)
		for range 2 * maxOutput / maxJoined {
			write(it, line)
		}
		if it.output.size > maxOutput {
			t.Fatalf("one item holds %d bytes", it.output.size)
		}
	}
	total := 0
	for _, it := range items {
		total += it.output.size
	}
	if total > maxAllOutput || total < maxAllOutput/2 {
		t.Errorf("they hold %d bytes", total)
	}
}

func TestSecretThatIsCutInTwoIsNotKept(t *testing.T) {
	r := New(new(fakeHost), t.TempDir())
	it, _ := begin(t, r, toworker.WorkCommand, true)
	head := strings.Repeat("x", maxJoined) + fake.Secret[:2]
	write(it, head)
	write(it, fake.Secret[2:]+"\nand "+fake.Secret)
	it.output.setLimit(1000)
	it.End(toworker.Outcome{Status: 3})
	cut, text, outcome := replay(t, r, it.id)
	if text != "and ***" || int(cut) != len(head)+len(fake.Secret[2:])+1 || outcome.Status != 3 {
		t.Errorf("got %q after a cut of %d, and %+v", text, cut, outcome)
	}
}

func TestHeldProfileKeepsNoOutput(t *testing.T) {
	host := new(fakeHost)
	host.Settings.RemoveOnly = true
	r := New(host, t.TempDir())
	it, _ := begin(t, r, toworker.WorkCommand, true)
	write(it, "growth")
	it.End(toworker.Outcome{})
	if _, text, outcome := replay(t, r, it.id); text != "" || len(outcome.Notes) != 1 {
		t.Errorf("got %q and %+v", text, outcome)
	}
}

func TestOnlyWorkThatWasLeftIsKept(t *testing.T) {
	host := new(fakeHost)
	r := New(host, t.TempDir())
	seen, stayed := begin(t, r, toworker.WorkTurn, false)
	missed, gone := begin(t, r, toworker.WorkTurn, false)
	seen.End(toworker.Outcome{})
	missed.End(toworker.Outcome{})
	stayed.OutcomeSeen(nil, toworker.OutcomeSeen{})
	gone.watching.Load().end(false)
	list := must(stayed.ListWork(toworker.ListWork{}))
	if len(list) != 1 || list[0].ID != missed.id || len(r.items) != 0 || host.Holds() != 0 {
		t.Errorf("got %+v, with %d in memory and %d holds", list, len(r.items), host.Holds())
	}
}

func TestAbandonedShellsAreBounded(t *testing.T) {
	r := New(new(fakeHost), t.TempDir())
	watched, _ := begin(t, r, toworker.WorkShell, false)
	var shells []*Item
	for range maxAbandoned + 1 {
		it, c := begin(t, r, toworker.WorkShell, false)
		c.watching.Load().end(false)
		shells = append(shells, it)
	}
	if watched.ctx.Err() != nil || shells[0].ctx.Err() == nil || shells[1].ctx.Err() != nil {
		t.Fatal("the shell that was left first is not the only one to end")
	}
	shells[1].abandoned.Reset(0)
	fake.Await(t, "the end of the shell whose time is up", func() bool { return shells[1].ctx.Err() != nil })
	shells[2].join()
	if shells[2].abandoned != nil {
		t.Error("a shell that is watched again still has its timer")
	}
}

func TestResultsArePruned(t *testing.T) {
	dir := t.TempDir()
	s := &store{path: dir + "/work.db"}
	db := must(s.open(true))
	insert := func(count, size int, age time.Duration) {
		must(db.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
			INSERT INTO work (session, stored, size, cut, info, outcome) SELECT '', ?, ?, 0, '{}', '{}' FROM n`,
			count, time.Now().Add(-age).UnixMicro(), size))
	}
	left := func(want int) {
		t.Helper()
		if got := len(must(s.list())); got != want {
			t.Fatalf("%d are left, want %d", got, want)
		}
	}
	insert(3, 1, maxKeptAge+time.Hour)
	left(0)
	if host := new(fakeHost); New(host, dir) != nil && host.ReserveID() != 4 {
		t.Error("an id is given out again")
	}
	insert(maxKept+5, 1, time.Hour)
	left(maxKept)
	insert(3, maxKeptBytes/3+1, 0)
	left(2)
}

func TestShellWaitsOnlyForItsOwnTerminal(t *testing.T) {
	it, c := begin(t, New(new(fakeHost), t.TempDir()), toworker.WorkShell, false)
	it.own = c.watching.Load()
	write(it, strings.Repeat("x", maxLag+1))
	if it.lagging() == nil {
		t.Fatal("it would run away from its terminal")
	}
	it.pace() // which returns, though nothing is read

	must(c.ReadWork(toworker.ReadWork{}))
	write(it, strings.Repeat("x", maxLag+1))
	if it.lagging() == nil {
		t.Error("a terminal that reads again still counts as stuck")
	}
	if it.join(); it.lagging() != nil {
		t.Error("its terminal holds up a second watcher")
	}
}

func TestDetachedWorkIsCapped(t *testing.T) {
	r := New(new(fakeHost), t.TempDir())
	c := r.NewClient(fake.Client(t, 1000))
	for count := 1; count <= maxDetached+1; count++ {
		it := must(r.Begin(t.Context(), c.Origin, toworker.WorkInfo{}))
		if err := c.claim(it, true); (err != nil) != (count > maxDetached) {
			t.Fatalf("number %d: %v", count, err)
		}
	}
}
