package main

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/sandboxd/init/internal/cmdgroup"
)

// A table holds the commands that have a process.
type table struct {
	owner  *privsep.Chan
	groups *cmdgroup.Set
	forker *forker
	born   chan struct{} // wakes reap

	mu       sync.Mutex
	commands map[int]*command // those whose first process is alive, by its pid
	left     []*command       // those that ended and left processes behind
	dying    map[int]*command // those that were killed and are not yet reported, by that pid
	limits   limitWatch
}

type command struct {
	id       int
	pid      int // of its first process
	group    string
	terminal bool
	killed   chan struct{} // nil unless it is being killed; closed once its processes have gone

	// These are of its processes that have been collected.
	cpu        time.Duration
	peakMemory int64
}

func newTable(owner *privsep.Chan, forker *forker, groups *cmdgroup.Set) *table {
	t := &table{
		owner:    owner,
		groups:   groups,
		forker:   forker,
		born:     make(chan struct{}, 1),
		commands: map[int]*command{},
		dying:    map[int]*command{},
	}
	go t.reap()
	return t
}

func (t *table) run(m toinit.Run) (streams toinit.Streams, err error) {
	c := &command{id: m.Command, terminal: m.Exec.Terminal != nil}
	// Held across the fork, so that reap cannot see the process before the table does.
	t.mu.Lock()
	defer t.mu.Unlock()
	t.look()
	var pid int
	t.forker.do(func() { pid, c.group, streams, err = t.forker.start(m, t.groups) })
	if err != nil {
		t.look(c)
		return streams, err
	}
	c.pid = pid
	t.commands[pid] = c
	t.limits.started()
	select {
	case t.born <- struct{}{}:
	default:
	}
	return streams, nil
}

func (t *table) signal(_ *privsep.Chan, m toinit.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for pid, c := range t.commands {
		if c.id == m.Command {
			_ = unix.Kill(-pid, unix.Signal(m.Number))
		}
	}
}

func (t *table) kill(m toinit.Kill) (proto.OK, error) {
	var dying []*command
	t.mu.Lock()
	for _, c := range t.all() {
		if !slices.Contains(m.Commands, c.id) {
			continue
		}
		dying = append(dying, c)
		if c.killed == nil {
			t.look(c)
			c.killed = make(chan struct{})
			go t.end(c, m.Grace)
		}
	}
	t.mu.Unlock()
	for _, c := range dying {
		if m.Grace == 0 { // which cuts short the grace of an earlier request
			t.groups.Kill(c.group)
		}
		<-c.killed
	}
	return proto.OK{}, nil
}

// hangUpAfter is how long a handler of SIGTERM has before the hang-up, which might cut it short.
const hangUpAfter = time.Second

// end sends a command's processes SIGTERM, and those that outlast grace SIGKILL. If it has a terminal
// they get SIGHUP in between, since a shell at its prompt ignores SIGTERM.
func (t *table) end(c *command, grace time.Duration) {
	defer close(c.killed)
	switch {
	case grace > 0 && c.terminal:
		first := min(hangUpAfter, grace/2)
		t.groups.Terminate(c.group, unix.SIGTERM, first)
		t.groups.Terminate(c.group, unix.SIGHUP, grace-first)
	case grace > 0:
		t.groups.Terminate(c.group, unix.SIGTERM, grace)
	}
	t.groups.Kill(c.group)
}

func (t *table) busy(toinit.Busy) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeEnded()
	return len(t.commands)+len(t.left) > 0, nil
}

func (t *table) lingering(toinit.Lingering) (ids []int, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeEnded()
	for _, c := range t.left {
		ids = append(ids, c.id)
	}
	return ids, nil
}

// removeEnded forgets the commands whose last process has gone. The caller holds t.mu.
func (t *table) removeEnded() {
	if len(t.left) == 0 {
		return
	}
	before := slices.Clone(t.left)
	t.look(before...)
	t.left = slices.DeleteFunc(t.left, func(c *command) bool { return t.groups.Remove(c.group) })
	if len(t.left) < len(before) {
		t.look(before...) // one may have been killed for memory since
	}
}

// finish reports the end of a command's first process. The caller holds t.mu.
func (t *table) finish(c *command, status unix.WaitStatus) {
	exit := toinit.Exited{Command: c.id, Status: status.ExitStatus(), CPU: c.cpu, PeakMemory: c.peakMemory}
	if status.Signaled() {
		exit.Signal = int(status.Signal())
		exit.Status = 128 + exit.Signal
	}
	t.look(c)
	if exit.Status != 0 {
		exit.Full = t.limits.fullDirs()
	}
	if c.killed != nil {
		t.left = append(t.left, c)
		t.dying[c.pid] = c
		go t.finishKilled(c, exit)
		return
	}
	exit.Left = !t.groups.Empty(c.group)
	_ = privsep.Send(t.owner, exit)
	if exit.Left || !t.groups.Reuse(c.group) {
		t.left = append(t.left, c)
	}
	t.removeEnded()
	_ = t.groups.Prepare() // Start tries again, and reports
}

// finishKilled reports an end once the whole tree has gone, so that whoever hears of a kill finds it so.
func (t *table) finishKilled(c *command, exit toinit.Exited) {
	<-c.killed
	awaitOrphans(c.pid)
	t.mu.Lock()
	delete(t.dying, c.pid)
	exit.CPU = c.cpu
	exit.PeakMemory = c.peakMemory
	t.mu.Unlock()
	_ = privsep.Send(t.owner, exit)
}
