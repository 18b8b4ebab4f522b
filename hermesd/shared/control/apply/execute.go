package apply

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/bots"
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/staging"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// orderBots reports each bot that would have two owners once every step is done. A step keeps only its
// conflicts with profiles that give the bot up, and waits for those.
func (p *plan) orderBots() {
	changing := map[string]*step{}
	var owners []*step
	for _, s := range p.steps {
		if s.policy != nil || s.role == pruned {
			changing[s.Name] = s
		}
		if s.policy != nil && s.chats().Bots != nil {
			owners = append(owners, s)
		}
	}
	for i, s := range owners {
		clashes := slices.DeleteFunc(slices.Clone(s.conflicts), func(c bots.Conflict) bool {
			return changing[c.Other] != nil
		})
		for _, other := range owners[:i] {
			clashes = append(clashes, bots.Shared(s.Name, s.chats(), other.Name, other.chats())...)
			if len(clashes) > 0 {
				break // a template's bot would give each of a thousand profiles a thousand faults
			}
		}
		for _, c := range clashes {
			s.fail(s.Line, "%v", c)
		}
		if len(clashes) > 0 {
			s.conflicts = nil
		}
	}
	_, stuck := p.rounds()
	for _, s := range stuck {
		s.fail(s.Line, "the profile exchanges bots with %s; take one of the bots away, apply, and then give it back",
			s.conflicts[0].Other)
	}
}

func (s *step) chats() *config.Chats { return s.policy.Gateway.Chats }

// rounds orders the steps, so that a bot is given up before it is taken. Those in a circle are stuck.
func (p *plan) rounds() (rounds [][]*step, stuck []*step) {
	done := map[string]bool{}
	mustWait := func(s *step) bool {
		return slices.ContainsFunc(s.conflicts, func(c bots.Conflict) bool { return !done[c.Other] })
	}
	for left := p.steps; len(left) > 0; {
		ready := slices.DeleteFunc(slices.Clone(left), mustWait)
		if len(ready) == 0 {
			return rounds, left
		}
		for _, s := range ready {
			done[s.Name] = true
		}
		rounds = append(rounds, ready)
		left = slices.DeleteFunc(slices.Clone(left), func(s *step) bool { return done[s.Name] })
	}
	return rounds, nil
}

// execute does every step. One that fails does not hold up the others, which may take rights away.
func (p *plan) execute(a profile.Admin) {
	rounds, _ := p.rounds()
	for _, round := range rounds {
		var existing, fresh []*step
		for _, s := range round {
			s.report.Warnings = nil
			if s.exists || s.trashed != nil {
				existing = append(existing, s)
			} else {
				fresh = append(fresh, s)
			}
		}
		inParallel(existing, func(s *step) { s.failure = s.execute(a) })
		for batch := range slices.Chunk(fresh, slots) {
			p.create(a, batch)
		}
	}
	for _, s := range p.steps {
		p.warnings.add(s.Name, s.report.Warnings...)
		if s.policy != nil {
			p.warnings.add("", p.bots.DeadRoutes(s.Name, s.policy)...)
			p.warnings.add("", p.bots.MissingTemplate(s.Name, s.policy)...)
		}
	}
}

func (s *step) execute(a profile.Admin) error {
	switch {
	case s.role == pruned:
		return s.prune(a)
	case s.trashed != nil:
		return s.undelete(a)
	case s.policy != nil:
		return s.update(a)
	case s.was.equal(s.will):
		return nil
	}
	if err := a.Audit(s.Name, s.event(), nil); err != nil {
		return err
	}
	return s.will.commit(a.Set, s.Name)
}

// create makes profiles, each of which appears with its settings, its secrets and its record, or not at all.
// They are published side by side, so that the parent records their uids together.
func (p *plan) create(a profile.Admin, batch []*step) {
	inParallel(batch, func(s *step) { s.failure = s.stage(a) })
	a.Changing.Lock()
	inParallel(batch, func(s *step) {
		if s.failure == nil {
			var changed tocontrol.Changed
			changed, s.failure = p.staging.PublishLocked(s.staged, s.Name)
			s.noteOutcome(changed)
		}
	})
	a.Changing.Unlock()
	for _, s := range batch {
		if s.failure != nil && s.staged != "" {
			s.failure = errors.Join(s.failure, p.staging.Discard(s.staged))
		}
	}
}

// daemonEvent is event for the daemon's log, since the profile's own is not open yet.
func (s *step) daemonEvent(action string) toaudit.Event {
	own := s.event()
	e := profile.Event(action, s.Name, "apply: "+own.Value)
	e.Credentials = own.Credentials
	return e
}

func (s *step) stage(a profile.Admin) error {
	if err := a.Audit("", s.daemonEvent("create"), a.Vacant(s.Name)); err != nil {
		return err
	}
	s.staged = staging.NewName()
	if err := s.plan.staging.Begin(s.staged); err != nil {
		return err
	}
	if err := a.CommitFiles(s.staged, s.next); err != nil {
		return err
	}
	return s.will.commit(a.Set, s.staged)
}

// update edits the files again under the profile's lock, so it keeps what was set by hand since the plan.
func (s *step) update(a profile.Admin) error {
	edit := func(_ profile.Base, f *store.Files) error {
		_, err := s.edit(f)
		return err
	}
	during := s.was.joined(s.will)
	announce := func() error {
		s.stored = true
		if during.equal(s.was) {
			return nil
		}
		return during.commit(a.Set, s.Name)
	}
	_, changed, err := a.Change(s.Name, s.event(), edit, announce)
	s.noteOutcome(changed)
	if err != nil || during.equal(s.will) {
		return err
	}
	return s.will.commit(a.Set, s.Name)
}

// noteOutcome keeps what a change says of running work. What it says of the files, the plan has said.
func (s *step) noteOutcome(changed tocontrol.Changed) {
	s.report.Warnings = slices.DeleteFunc(changed.Warnings, func(w string) bool {
		return strings.Contains(w, ": warning: ")
	})
}

// maxLogged caps the differences in a record of the audit log.
const maxLogged = 4000

func (s *step) event() toaudit.Event {
	e := toaudit.Event{Kind: "config", Reason: "apply"}
	var parts []string
	for _, d := range s.differences {
		if d.Secret != "" {
			e.Credentials = append(e.Credentials, d.Secret)
		}
		if d.Op == tocontrol.DiffChange && d.New != "" {
			d.New = "-> " + d.New
		}
		if d.Op != tocontrol.DiffKeep {
			parts = append(parts, strings.Join(strings.Fields(fmt.Sprintln(d.Op, d.Key, d.Secret, d.Old, d.New)), " "))
		}
	}
	e.Value = display.Clip(strings.Join(parts, "; "), maxLogged)
	return e
}
