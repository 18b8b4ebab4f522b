package main

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"hermesd/privsep"
	"hermesd/privsep/lib/checkpoint"
	"hermesd/privsep/lib/snapshot"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
)

// patience is how long a scan runs before it shows its progress.
const patience = 400 * time.Millisecond

// scan adds every tree to the store. With fits, it leaves out the large files that fits refuses.
func (r *request) scan(fits func(size int64) bool) (trees checkpoint.Trees, err error) {
	began := time.Now()
	for _, t := range r.trees {
		options := snapshot.ScanOptions{Fits: fits, Progress: func(files, bytes int64) {
			if bytes > 0 && !r.late && time.Since(began) > patience {
				_ = privsep.Send(r.worker, tocheckpoint.Progress{Files: files, Bytes: bytes})
			}
		}}
		if len(t.Hidden) > 0 {
			options.Skip = t.hides
		}
		previous, _ := r.Latest(t.Target, t.Source)
		snap, err := r.Scan(r.ctx, t.dir, previous, options)
		if err != nil {
			return nil, errors.Join(err, r.Rollback())
		}
		trees = append(trees, t.as(snap))
	}
	return trees, nil
}

// scanWhatFits scans within a share of the disk. Rather than fail, it leaves out large files.
func (r *request) scanWhatFits(share func(size int64) (int64, error)) (checkpoint.Trees, error) {
	r.limit(share)
	leftOutBefore := slices.ContainsFunc(r.trees, func(t tree) bool {
		previous, _ := r.Latest(t.Target, t.Source)
		return previous.Unfit > 0
	})
	if !leftOutBefore {
		if trees, err := r.scan(nil); !errors.Is(err, errNoRoom) {
			return trees, err
		}
	}
	most, err := share(r.Size())
	if err != nil {
		return nil, err
	}
	var budget atomic.Int64
	budget.Store((most - r.Size()) / 4 * 3) // the rest is for small files
	return r.scan(func(size int64) bool {
		if budget.Add(-size) >= 0 {
			return true
		}
		budget.Add(size)
		return false
	})
}

// add records a checkpoint of trees.
func (r *request) add(info tocheckpoint.Info, trees checkpoint.Trees) (*checkpoint.Record, error) {
	if err := r.noteOverlap(trees); err != nil {
		return nil, err
	}
	return r.Add(info, trees)
}

func (p *program) create(m tocheckpoint.Create) (tocheckpoint.Info, error) {
	r, err := p.open(m.Terms)
	if err != nil {
		return tocheckpoint.Info{}, err
	}
	defer r.Close()
	if err := r.checkName(m.Name); err != nil {
		return tocheckpoint.Info{}, err
	}
	r.limit(r.share)
	trees, err := r.scan(nil)
	var record *checkpoint.Record
	if err == nil {
		record, err = r.add(tocheckpoint.Info{Kind: tocheckpoint.KindManual, Name: m.Name}, trees)
	}
	if err != nil {
		return tocheckpoint.Info{}, fmt.Errorf("no checkpoint was taken: %w", explain(err))
	}
	r.prune(record)
	info := record.Info
	info.LeftOutPaths = listPaths(r.firstLeftOut(trees))
	return info, nil
}

// firstLeftOut returns enough of the paths that a scan has not stored for listPaths.
func (r *request) firstLeftOut(trees checkpoint.Trees) (paths []string) {
	for _, t := range r.trees {
		snap, _ := t.in(trees)
		enough := min(len(paths)+int(snap.Unreadable), maxListed+1)
		_ = r.Walk(snap, func(name string, e snapshot.Entry) error { // the count is told in any case
			if len(paths) == enough {
				return errEnough
			}
			if e.Unreadable {
				paths = append(paths, t.shown(name))
			}
			return nil
		})
	}
	return paths
}

func (r *request) checkName(name string) error {
	const maxName = 100
	named := 0
	for _, record := range r.Records {
		if record.Name != "" {
			named++
		}
	}
	switch {
	case name == "":
		return nil
	case len(name) > maxName || !utf8.ValidString(name) || proto.Printable(name) != name ||
		strings.HasPrefix(name, "-") || name == tocheckpoint.Now:
		return proto.Invalid.Errorf("a name is at most %d bytes of printable text, begins with no dash, and is not %q",
			maxName, tocheckpoint.Now)
	case r.Lookup(name) != nil:
		return proto.Exists.Hinted("choose another name, or delete that one", "there is a checkpoint %q already", name)
	case named >= tocheckpoint.MaxNamed:
		return proto.Hinted("hermesctl checkpoint delete", "%d checkpoints have a name, which is the limit", named)
	}
	return nil
}

func (p *program) beginTurn(m tocheckpoint.BeginTurn) (tocheckpoint.Begun, error) {
	r, err := p.open(m.Terms)
	if err != nil {
		return tocheckpoint.Begun{}, err
	}
	defer r.Close()
	info := tocheckpoint.Info{
		Kind: tocheckpoint.KindTurn, Session: m.Session, Source: m.Source, State: tocheckpoint.TurnRunning,
	}
	trees, err := r.scanWhatFits(r.share)
	var record *checkpoint.Record
	if err == nil {
		record, err = r.add(info, trees)
	}
	if err != nil {
		if r.ctx.Err() == nil { // or else the turn was cancelled, and will not begin
			r.noteMissed(info)
		}
		return tocheckpoint.Begun{}, explain(err)
	}
	if err := r.markOpen(record); err != nil {
		log.Printf("if the turn of checkpoint %s is cut short, it cannot be undone: %v", record.ID, err)
	}
	if err := r.ctx.Err(); err != nil { // the turn was cancelled, and will not begin
		r.unmark(record)
		return tocheckpoint.Begun{}, errors.Join(err, r.Remove(record))
	}
	return tocheckpoint.Begun{ID: record.ID, Warning: unfitWarning(trees)}, nil
}

// noteMissed keeps undo from passing over a turn in silence, if there is room to say so.
func (r *request) noteMissed(info tocheckpoint.Info) {
	info.State = tocheckpoint.TurnMissed
	if r.Rollback() != nil {
		return
	}
	if record, err := r.Add(info, nil); err == nil {
		r.prune(record)
	}
}

func unfitWarning(trees checkpoint.Trees) string {
	unfit := 0
	for _, t := range trees {
		unfit += int(t.Unfit)
	}
	if unfit == 0 {
		return ""
	}
	return fmt.Sprintf("the checkpoint leaves out %s too large for the room on the disk, and undo will too",
		tocheckpoint.CountFiles(unfit))
}

func (p *program) endTurn(m tocheckpoint.EndTurn) (tocheckpoint.Info, error) {
	r, err := p.open(m.Terms)
	if err != nil {
		return tocheckpoint.Info{}, err
	}
	defer r.Close()
	record, err := r.Find(m.ID)
	if err != nil {
		return tocheckpoint.Info{}, err
	}
	if err := r.finishTurn(record, m); err != nil {
		return tocheckpoint.Info{}, explain(err)
	}
	r.unmark(record)
	r.prune(record)
	return record.Info, nil
}

func (r *request) finishTurn(record *checkpoint.Record, m tocheckpoint.EndTurn) error {
	after, err := r.scanWhatFits(r.share)
	if err != nil {
		return err
	}
	if err := r.noteOverlap(after); err != nil {
		return err
	}
	if err := r.endOverlap(record, m.OnlyTalked); err != nil {
		return err
	}
	paths, err := r.firstChanged(record.Trees, r.doubtful(after, m.Shared))
	if err != nil {
		return err
	}
	addShared(record, otherWork, paths)
	if !m.OnlyTalked {
		if record.Changes, err = r.changesOf(record, after); err != nil {
			return err
		}
	}
	record.After = after
	record.State = tocheckpoint.TurnEnded
	return r.Save(record)
}

// changesOf returns nil for a turn that has changed nothing.
func (r *request) changesOf(turn *checkpoint.Record, after checkpoint.Trees) (*tocheckpoint.Changes, error) {
	changes, err := r.summarize(turn.Trees, after, func(string) bool { return true })
	if err != nil || changes.Files+changes.InGit == 0 {
		return nil, err
	}
	changes.Checkpoint = turn.ID
	changes.Shared = len(turn.Shared) > 0
	return &changes, nil
}
