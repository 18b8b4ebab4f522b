package gate

import (
	"context"
	"errors"
	"log"
	"os"
	"slices"
	"time"

	"hermesd/hermesd/worker/gate/internal/pool"
	"hermesd/privsep"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
)

// A Sandbox is a feature's handle on one of the profile's own sandboxes. Commands run in it only
// by way of [ExecRequest.Sandbox].
type Sandbox struct {
	gate *Gate
	box  *pool.Sandbox
}

// OpenSandbox returns a sandbox on this host, whatever terminal.backend says, until Release.
// A home, if one is given, takes the place of the shared one.
func (g *Gate) OpenSandbox(where toinit.Where, home privacy.Home) (*Sandbox, error) {
	box, err := g.pool.Acquire(pool.Request{Where: where, Home: home})
	if err != nil {
		return nil, err
	}
	return &Sandbox{gate: g, box: box}, nil
}

// IsFull reports whether err says that the profile may have no more sandboxes.
func IsFull(err error) bool { return errors.As(err, new(pool.FullError)) }

// IsBadDir reports whether err says that a command's directory could not be entered.
func IsBadDir(err error) bool { return errors.As(err, new(pool.DirError)) }

// DropTask stops keeping the sandbox of a task, if it has one of its own.
func (g *Gate) DropTask(task string) { g.pool.Drop(task) }

// Crowded reports whether building the usual sandbox would leave no room for what is starting.
func (g *Gate) Crowded() bool { return g.pool.Crowded() }

// Busy reports whether a process that some command left behind still runs.
func (g *Gate) Busy() bool { return g.pool.Busy() }

// UpdatePayers follows a turn, so that the processes of people are not left on its budget.
func (g *Gate) UpdatePayers() { g.pool.UpdatePayers() }

// MoveTranscripts has sandboxd move transcripts out of the shared home.
func (g *Gate) MoveTranscripts(m tosandboxd.MoveTranscripts) error { return g.changeHomes(m) }

// RemoveTranscripts has sandboxd remove those of a session.
func (g *Gate) RemoveTranscripts(m tosandboxd.RemoveTranscripts) error { return g.changeHomes(m) }

// changeHomes waits for sandboxd however long it takes, since a home may be large.
func (g *Gate) changeHomes(request proto.Request[proto.OK]) error {
	_, err := privsep.CallContext(g.Context(), g.proc.Peer("sandboxd"), request)
	return err
}

// followMounts is [pool.Pool.FollowMounts] for work that goes on while control is away.
func (g *Gate) followMounts(job string) error {
	if err := g.pool.FollowMounts(job); !errors.Is(err, privsep.ErrGone) {
		return err
	}
	return nil
}

// pooled returns what is behind a handle, which may be nil.
func (s *Sandbox) pooled() *pool.Sandbox {
	if s == nil {
		return nil
	}
	return s.box
}

// Share holds the sandbox once more, until another Release.
func (s *Sandbox) Share() { s.gate.pool.Share(s.box) }

// Release lets go of the sandbox.
func (s *Sandbox) Release() { s.gate.pool.Release(s.box) }

// Context is done once the sandbox has ended.
func (s *Sandbox) Context() context.Context { return s.box.Context() }

// Scratch reports whether its files end with it.
func (s *Sandbox) Scratch() bool { return s.box.Shape.Scratch }

// HasLeftovers reports whether a command that has ended there has left a process running.
func (s *Sandbox) HasLeftovers() bool { return len(s.box.Leftovers()) > 0 }

// Extend gives it the mounts that were granted since it was built.
func (s *Sandbox) Extend(granted []tosandboxd.Mount) error { return s.box.Extend(granted) }

// FollowMounts brings the policy up to date with the sources of the mounts. If one is refused, the
// policy stays as it is, and so does the sandbox.
func (s *Sandbox) FollowMounts() { _ = s.gate.pool.FollowMounts("") }

// ListenForTools returns the listener that bridges in the sandbox connect to.
func (s *Sandbox) ListenForTools() (*os.File, error) { return s.box.ListenForTools() }

// RefreshHome lets the sandbox see what has changed in the shared home since it was built.
func (s *Sandbox) RefreshHome() {
	home := s.box.Shape.Home
	if home == "" {
		return
	}
	err := s.gate.changeHomes(tosandboxd.RefreshHome{Home: home})
	if err != nil && !errors.Is(err, privsep.ErrGone) {
		log.Printf("home %s is not up to date: %v", home, err)
	}
}

// Payer names the sandbox's budget, for commands that run elsewhere on its behalf. It follows SetOwner.
// An agent that takes no turns names none, or the turns beside its commands would spend without limit.
func (s *Sandbox) Payer() toegressd.Payer {
	if s.box.Owner().Turn == "" {
		return toegressd.Payer{}
	}
	return toegressd.Payer{ID: s.box.ID}
}

// SetBudget says how many calls to the model the sandbox may make from now on. It follows SetOwner.
func (s *Sandbox) SetBudget(calls int) error {
	owner := s.box.Owner()
	subagent := owner.RootTurn != owner.Session+"/"+owner.Turn
	budget := toegressd.Budget{Sandbox: s.box.ID, Calls: calls, Turn: owner.RootTurn, Subagent: subagent}
	_, err := privsep.Call(s.gate.proc.Peer("egressd"), budget)
	return err
}

// Spent says what has become of that budget.
func (s *Sandbox) Spent() toegressd.Spent {
	// With egressd gone, so is the profile.
	spent, _ := privsep.Call(s.gate.proc.Peer("egressd"), toegressd.AskSpent{Sandbox: s.box.ID})
	spent.Warnings = slices.DeleteFunc(spent.Warnings, func(warning string) bool {
		return spent.Refusal != nil && toegressd.Supersedes(spent.Refusal.Text, warning)
	})
	return spent
}

// Refusals lists what egressd has refused it since a time.
func (s *Sandbox) Refusals(since time.Time) []proto.Error {
	refusals, _ := privsep.Call(s.gate.proc.Peer("egressd"), toegressd.Refusals{Sandbox: s.box.ID, Since: since})
	return refusals
}

// KillPaidLeftovers kills what the commands on its budget have left running in other sandboxes.
func (s *Sandbox) KillPaidLeftovers(reason string) {
	paid := func(id int, box *pool.Sandbox) bool { return box.PayerOf(id).ID == s.box.ID }
	s.gate.endLeftovers(paid, KilledBecause(reason))
}
