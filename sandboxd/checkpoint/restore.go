package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/checkpoint"
	"hermesd/privsep/lib/dirtree"
	"hermesd/privsep/lib/snapshot"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/sandboxd/checkpoint/gitdir"
	"hermesd/sandboxd/internal/checkpointer"
)

// A restore has four steps. It scans the trees, works out what they are to become, records the scan as
// a checkpoint and both versions in the journal, and then changes the trees. Whoever opens the store and
// finds a journal does the last step again.

// A journal is a restore that has begun.
type journal struct {
	Version int              `json:"version"`
	From    checkpoint.Trees `json:"from"`
	To      checkpoint.Trees `json:"to"`
	Undoes  string           `json:"undoes,omitempty"` // the checkpoint of a turn
}

func (p *program) restore(m tocheckpoint.Restore) (tocheckpoint.Restored, error) {
	r, err := p.open(m.Terms)
	if err != nil {
		return tocheckpoint.Restored{}, err
	}
	defer r.Close()
	record, err := r.findStored(m.Checkpoint)
	if err != nil {
		return tocheckpoint.Restored{}, err
	}
	now, err := r.scanBeforeRestore()
	if err != nil {
		return tocheckpoint.Restored{}, err
	}
	wanted := record.Trees
	if len(m.Paths) > 0 {
		if wanted, err = r.graft(now, record, m.Paths); err != nil {
			return tocheckpoint.Restored{}, explain(err)
		}
	}
	j := journal{From: now, To: wanted}
	if len(m.Paths) == 0 && record.State == tocheckpoint.TurnUnfinished { // so that undo goes on to the turn before
		j.Undoes = record.ID
	}
	return r.change(record, j)
}

func (r *request) scanBeforeRestore() (checkpoint.Trees, error) {
	now, err := r.scanWhatFits(r.shareForRestore)
	if err != nil {
		return nil, fmt.Errorf("nothing was changed, since the present files cannot be saved: %w", explain(err))
	}
	return now, nil
}

// graft returns the trees as they are now, but for some paths, which are as in a checkpoint.
func (r *request) graft(now checkpoint.Trees, record *checkpoint.Record, paths [][]byte) (checkpoint.Trees, error) {
	wanted := slices.Clone(now)
	for _, given := range paths {
		t, name, err := r.locate(string(given))
		if err != nil {
			return nil, err
		}
		old, ok := t.in(record.Trees)
		t = t.across(record.Trees)
		if !ok || t.hides(name) {
			return nil, fmt.Errorf("checkpoint %s did not cover %s", record.ID, listPaths([]string{t.shown(name)}))
		}
		at := slices.IndexFunc(now, func(other checkpoint.Tree) bool { return other.Target == t.Target })
		was, wasErr := r.Store.Lookup(old, name)
		is, err := r.Store.Lookup(now[at].Snapshot, name)
		if err := errors.Join(wasErr, err); err != nil {
			return nil, err
		}
		if !was.Exists() && !is.Exists() {
			return nil, proto.NotFound.Errorf("nothing was changed: there is no %s, now or in checkpoint %s",
				listPaths([]string{t.shown(name)}), record.ID)
		}
		grafted, err := r.Graft(wanted[at].Snapshot, old, name)
		if err != nil {
			return nil, err
		}
		wanted[at] = t.as(grafted)
	}
	return wanted, r.protectRepositories(record, now, wanted)
}

// protectRepositories changes wanted, which takes some paths from a checkpoint, so that it breaks none.
func (r *request) protectRepositories(record *checkpoint.Record, now, wanted checkpoint.Trees) error {
	for i, t := range r.trees {
		old, ok := t.in(record.Trees)
		if !ok || now[i].Root == wanted[i].Root {
			continue
		}
		plan := gitdir.Plan{Store: r.Store, Top: t.Target, Old: old, Now: now[i].Snapshot, Wanted: wanted[i].Snapshot}
		if err := plan.Protect(); err != nil {
			return err
		}
		if len(plan.Held) > 0 {
			return proto.Hinted("name all of the repository, and any that borrows its objects",
				"nothing was changed, since what stays needs the git repository %s, which checkpoint %s lacks",
				listPaths([]string{t.shown(plan.Held[0])}), record.ID)
		}
		wanted[i].Snapshot = plan.Wanted
	}
	return nil
}

// change does the last two steps of a restore to what came from a checkpoint.
func (r *request) change(record *checkpoint.Record, j journal) (done tocheckpoint.Restored, err error) {
	done.Checkpoint = record.ID
	saved, err := r.begin(j)
	if err != nil {
		return done, explain(err)
	}
	result, err := r.finish(j)
	if err == nil {
		done.Changes, err = r.summarize(j.From, j.To, func(name string) bool { return result.done[name] })
	}
	if err != nil {
		return done, proto.Hinted(fmt.Sprintf("try again, or go back with hermesctl checkpoint restore %s", saved.ID),
			"the restore has stopped partway: %v", err)
	}
	if left := append(result.left, r.uncovered(record, j)...); len(left) > 0 {
		done.Incomplete = "these were left as they are, since they were not saved, have just changed, " +
			"or cannot be written: " + listPaths(left)
	}
	if !result.replaced && done.Changes.Files+done.Changes.InGit == 0 {
		return done, r.Remove(saved)
	}
	done.Saved = saved.ID
	r.prune(saved, record)
	return done, nil
}

// uncovered lists the trees that were to be restored, and are no longer covered.
func (r *request) uncovered(record *checkpoint.Record, j journal) (targets []string) {
	wanted := j.To
	if j.Undoes != "" {
		wanted = slices.DeleteFunc(slices.Clone(record.Trees), func(t checkpoint.Tree) bool {
			after, _ := record.After.Find(t.Target, t.Source)
			return after.Root == t.Root
		})
	}
	for _, t := range wanted {
		if _, ok := j.From.Find(t.Target, t.Source); !ok {
			targets = append(targets, t.Target)
		}
	}
	return targets
}

// begin saves what a restore is about to replace, and opens its journal.
func (r *request) begin(j journal) (*checkpoint.Record, error) {
	for _, t := range r.trees {
		if err := r.checkRoomFor(t, j); err != nil {
			return nil, err
		}
	}
	saved, err := r.add(tocheckpoint.Info{Kind: tocheckpoint.KindRestore}, j.From)
	if err != nil {
		return nil, err
	}
	if err := r.markShared(j.From, j.To, []string{otherWork}); err != nil {
		return nil, err
	}
	j.Version = checkpoint.Version
	text, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	return saved, r.WriteFile(checkpointer.Journal, text)
}

func (r *request) checkRoomFor(t tree, j journal) error {
	from, _ := t.in(j.From)
	to, ok := t.in(j.To)
	if !ok {
		return nil
	}
	var growth int64
	err := r.Diff(from, to, func(c snapshot.Change) error {
		freed, _ := r.DataSize(c.Old) // a file that was not stored frees nothing
		taken, err := r.DataSize(c.New)
		growth += taken - freed
		return err
	})
	if err != nil {
		return err
	}
	return r.checkRoomIn(t, growth)
}

// An outcome is what a restore has done, with paths as they are shown.
type outcome struct {
	done     map[string]bool
	left     []string
	replaced bool // something but a directory has changed, if only in its time
}

// finish changes the trees. It closes the journal even after a failure, which would only come again.
func (r *request) finish(j journal) (result outcome, err error) {
	result.done = map[string]bool{}
	for _, t := range r.trees {
		if err = r.restoreTree(t, j, &result); err != nil {
			break
		}
	}
	if record := r.Lookup(j.Undoes); record != nil && err == nil {
		record.State = tocheckpoint.TurnUndone
		err = r.Save(record)
	}
	return result, errors.Join(err, r.closeJournal())
}

func (r *request) closeJournal() error {
	if err := r.store.Remove(checkpointer.Journal); err != nil {
		return err
	}
	return r.SyncDir(".")
}

func (r *request) restoreTree(t tree, j journal, result *outcome) error {
	from, inFrom := t.in(j.From)
	to, inTo := t.in(j.To)
	if !inFrom || !inTo || from.Root == to.Root {
		return nil
	}
	options := snapshot.RestoreOptions{Spare: t.across(j.To).spares, Adjust: func(e *snapshot.Entry) {
		checkpoint.GiveStrays(e)
		if t.Source != "" { // no command may leave such a file on the host, either
			checkpoint.DropSetuid(e)
		}
	}}
	options.Done = func(c snapshot.Change) {
		result.done[t.shown(c.Path)] = true
		result.replaced = result.replaced || !c.Old.IsDir() || !c.New.IsDir()
	}
	left, err := r.Restore(t.dir, from, to, options)
	if err != nil {
		return err
	}
	result.done[t.shown(".")] = true
	for _, name := range left {
		result.left = append(result.left, t.shown(name))
	}
	dir, err := dirtree.OpenIn(t.dir, ".", os.O_RDONLY)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(privsep.Fd(dir))
}

// spares keeps a restore from a mount point, and from removing a directory that leads to one.
func (t tree) spares(name string, wanted snapshot.Entry) bool {
	leadsToMount := slices.ContainsFunc(t.Hidden, func(hidden string) bool { return proto.Below(hidden, name) })
	return t.hides(name) || leadsToMount && !wanted.IsDir()
}

// resumeRestore finishes a restore that was cut short, if there is one.
func (r *request) resumeRestore() error {
	text, err := r.store.ReadFile(checkpointer.Journal)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !r.mayRestore:
		return proto.Hinted("try again", "a restore that was cut short is being finished")
	}
	var j journal
	if json.Unmarshal(text, &j) != nil || j.Version != checkpoint.Version {
		log.Print("a restore that was cut short cannot be finished: its journal cannot be read")
		return r.closeJournal()
	}
	result, err := r.finish(j)
	if err != nil {
		return fmt.Errorf("a restore that was cut short cannot be finished: %w", err)
	}
	log.Printf("a restore that was cut short is finished, with %d paths left as they were", len(result.left))
	return nil
}
