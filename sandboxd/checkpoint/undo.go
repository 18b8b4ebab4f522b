package main

import (
	"fmt"
	"slices"

	"hermesd/privsep/lib/checkpoint"
	"hermesd/privsep/lib/snapshot"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/sandboxd/checkpoint/gitdir"
)

func (p *program) undo(m tocheckpoint.Undo) (tocheckpoint.Restored, error) {
	r, err := p.open(m.Terms)
	if err != nil {
		return tocheckpoint.Restored{}, err
	}
	defer r.Close()
	turn := r.lastTurn(m.Session)
	if err := checkUndoable(turn); err != nil {
		return tocheckpoint.Restored{}, err
	}
	now, err := r.scanBeforeRestore()
	if err != nil {
		return tocheckpoint.Restored{}, err
	}
	back, err := r.revert(turn, now)
	if err != nil {
		return tocheckpoint.Restored{}, explain(err)
	}
	if len(back.conflicts) > 0 && !m.KeepChanged {
		hint := fmt.Sprintf("hermesctl undo --%s %s leaves those, and takes back the rest; or else %s",
			tocheckpoint.KeepChanged, turn.Session, byHand(turn))
		return tocheckpoint.Restored{}, proto.Hinted(hint,
			"nothing was undone, since these have changed again after the turn: %s", listPaths(back.conflicts))
	}
	if err := r.checkOwn(turn, now, back.wanted); err != nil {
		return tocheckpoint.Restored{}, err
	}
	done, err := r.change(turn, journal{From: now, To: back.wanted, Undoes: turn.ID})
	done.Session = turn.Session
	done.Kept = listPaths(back.kept)
	return done, err
}

// lastTurn returns the last turn that has, or may have, changes to take back. It may be nil.
func (r *request) lastTurn(session string) *checkpoint.Record {
	for _, record := range slices.Backward(r.Records) {
		changedNothing := record.State == tocheckpoint.TurnEnded && record.Changes == nil
		if record.Kind != tocheckpoint.KindTurn || record.State == tocheckpoint.TurnUndone || changedNothing {
			continue
		}
		if session == "" || record.Session == session {
			return record
		}
	}
	return nil
}

func byHand(turn *checkpoint.Record) string {
	return fmt.Sprintf("hermesctl checkpoint diff %s, and then checkpoint restore %[1]s PATH ...; "+
		"after checkpoint delete %[1]s, undo takes the turn before it", turn.ID)
}

func checkUndoable(turn *checkpoint.Record) error {
	switch {
	case turn == nil:
		return proto.NotFound.Hinted("hermesctl checkpoint list",
			"nothing to undo: no turn that is kept has changed a file")
	case turn.State == tocheckpoint.TurnRunning:
		return proto.Hinted("wait for it, or end it with hermesctl kill",
			"nothing was undone, since the last turn still runs, in session %s", turn.Session)
	case turn.State == tocheckpoint.TurnMissed:
		return proto.Hinted("to undo the turn before it, first run hermesctl checkpoint delete "+turn.ID,
			"the last turn cannot be undone, since no checkpoint could be taken before it")
	case turn.State == tocheckpoint.TurnUnfinished:
		hint := "hermesctl checkpoint restore " + turn.ID + " takes back all since its start; or else " + byHand(turn)
		return proto.Hinted(hint, "the last turn cannot be undone, since what it left was not recorded")
	}
	return nil
}

// A reversal is how a turn is to be taken back.
type reversal struct {
	wanted    checkpoint.Trees // as they are now, without the turn's changes
	conflicts []string         // the paths that have changed again
	kept      []string         // what wanted leaves for those
}

func (r *request) revert(turn *checkpoint.Record, now checkpoint.Trees) (back reversal, err error) {
	for _, t := range r.trees {
		before, inBefore := t.in(turn.Trees)
		after, inAfter := t.in(turn.After)
		if !inBefore || !inAfter {
			continue
		}
		plan := &gitdir.Plan{Store: r.Store, Top: t.Target, Old: before}
		plan.Now, _ = t.in(now)
		if err := planUndo(plan, after); err != nil {
			return reversal{}, err
		}
		back.wanted = append(back.wanted, t.across(turn.Trees, turn.After).as(plan.Wanted))
		for _, dir := range plan.Held {
			back.kept = append(back.kept, t.shown(dir))
		}
		for _, name := range plan.Conflicts {
			back.conflicts = append(back.conflicts, t.shown(name))
			holds := func(dir string) bool { return name == dir || gitdir.Inside(name, dir) }
			if !slices.ContainsFunc(plan.Held, holds) {
				back.kept = append(back.kept, t.shown(name))
			}
		}
	}
	return back, nil
}

// planUndo works out p.Wanted, for a turn that ended with after.
func planUndo(p *gitdir.Plan, after snapshot.Snapshot) error {
	before, after, err := gitdir.Align(p.Store, p.Old, after, p.Now)
	if err != nil {
		return err
	}
	if p.Wanted, p.Conflicts, err = p.Store.Revert(before, after, p.Now); err != nil {
		return err
	}
	if err := holdDatabases(p, after); err != nil {
		return err
	}
	return p.Protect()
}
