package gate

import (
	"context"
	"strings"
	"sync"
	"time"

	"hermesd/hermesd/worker/gate/internal/pool"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// commands holds every command from its request until its end is on record.
type commands struct {
	mu        sync.Mutex
	lastID    int
	all       map[int]*Command
	stopGrace time.Duration
	stopping  error // why none may start: the profile is about to be stopped
}

// configure also calls off a stop, since the control that began it has gone.
func (cs *commands) configure(policy toworker.ConfigureWorker) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.stopGrace = policy.StopGrace
	cs.stopping = nil
}

func (cs *commands) grace() time.Duration {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.stopGrace
}

// refuseAll lets no more commands start.
func (cs *commands) refuseAll(m toworker.Drain) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.stopping = proto.Unavailable.Errorf("nothing was run, because %s", m.Reason)
	if m.AtOnce {
		cs.stopGrace = 0
	}
}

// refusal is not nil from refuseAll on.
func (cs *commands) refusal() error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.stopping
}

func (g *Gate) newCommand(ctx context.Context, id int) (*Command, error) {
	cs := &g.commands
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.stopping != nil {
		return nil, cs.stopping
	}
	if id == 0 {
		cs.lastID++
		id = cs.lastID
	}
	cmd := &Command{gate: g, ID: id, caller: ctx, began: time.Now(), done: make(chan struct{})}
	cmd.ctx, cmd.cancel = context.WithCancelCause(ctx)
	cs.all[cmd.ID] = cmd
	return cmd, nil
}

// maxListed caps what is remembered of a command's arguments.
const maxListed = 1 << 10

// place notes where a command is about to run. argv is masked.
func (cs *commands) place(cmd *Command, o ExecRequest, argv []string) {
	if o.Script != "" && len(argv) == len(o.Argv) { // its wrapper is of no interest
		argv = argv[len(argv)-1:]
	}
	if o.Title != "" {
		argv = []string{o.Title}
	}
	listing := toworker.CommandInfo{ID: cmd.ID, State: toworker.CommandRunning, Began: cmd.began, UID: o.UID, By: o.By}
	room := maxListed
	for _, arg := range argv {
		if room <= 0 {
			break
		}
		listing.Argv = append(listing.Argv, strings.Clone(display.Clip(arg, room)))
		room -= len(arg) + 1
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cmd.listing = listing
	cmd.placed = cmd.box
}

func (cs *commands) remove(cmd *Command) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.all, cmd.ID)
	cmd.cancel(nil)
	close(cmd.done)
}

func (cs *commands) selected(holds pool.Selection) (found []*Command) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, cmd := range cs.all {
		if holds(cmd.ID, cmd.placed) {
			found = append(found, cmd)
		}
	}
	return found
}

// running lists the commands whose first process runs.
func (cs *commands) running() (list []toworker.CommandInfo) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, cmd := range cs.all {
		if cmd.placed != nil {
			list = append(list, cmd.listing)
		}
	}
	return list
}
