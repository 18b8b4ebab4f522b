// Package backup keeps a directory up to date with all of the server. It runs as whoever runs hermesctl,
// and so can write wherever that user can. It stores what the daemon sends, and never looks inside.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/pod"
	"hermesd/ctl/cli/spool"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/lib/packfile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
)

// Commands is the row of backup.
var Commands = []cli.Command{{Words: "backup", Usage: "[-q] [--force] dir", Run: backup}}

// A report is what backup prints.
type report struct {
	Dir     string       `json:"dir"`
	Time    time.Time    `json:"time"`
	Files   int          `json:"files"`
	Bytes   int64        `json:"bytes"`
	Written int64        `json:"written_bytes"`
	Parts   []partReport `json:"parts"`
}

type partReport struct {
	Name     toparent.Part `json:"name"`
	Files    int           `json:"files"`
	Bytes    int64         `json:"bytes"`
	Written  int64         `json:"written_bytes"`
	Warnings []string      `json:"warnings,omitempty"`
	Error    string        `json:"error,omitempty"` // why the part is still as an earlier run left it

	index uint32 // the run whose index describes it; 0 for none
}

func backup(c *cli.Client, args cli.Args) error {
	if args.At(0) == "" {
		return proto.Invalid.Errorf("the directory's name is empty")
	}
	if args.At(0) == spool.Stream {
		return backupToOutput(c, args)
	}
	if err := pod.CheckLasting(args.At(0), "backup - > backup.tar"); err != nil {
		return err
	}
	path, err := filepath.Abs(args.At(0))
	if err != nil {
		return err
	}
	done, err := update(c, args, path)
	if err != nil {
		return err
	}
	return show(c, done, args.Has("-q"))
}

// update brings the backup in a directory up to date.
func update(c *cli.Client, args cli.Args, path string) (report, error) {
	steps.Begin("backing up")
	plan, err := cli.Ask(c, tocontrol.PlanBackup{})
	if err != nil {
		return report{}, err
	}
	dir, err := openDir(path, plan.Root)
	if err != nil {
		return report{}, err
	}
	if !args.Has("--force") {
		if err := dir.checkSameServer(plan); err != nil {
			return report{}, err
		}
	}
	r := &run{client: c, dir: dir, plan: plan}
	done, err := r.all()
	dir.sweep() // whichever backup counts now, what is not of it goes
	if err != nil {
		return done, fmt.Errorf("%w; what %s held before is unchanged", err, path)
	}
	return done, nil
}

func show(c *cli.Client, done report, quiet bool) error {
	err := cli.Show(c, done, func(t *cli.Table) {
		if !quiet {
			const format = "%s holds %d files, %s; %s were written"
			t.Row(fmt.Sprintf(format, done.Dir, done.Files, steps.Size(done.Bytes), steps.Size(done.Written)))
		}
	})
	for _, part := range done.Parts {
		for _, warning := range part.Warnings {
			cli.Complain(proto.Error{Text: fmt.Sprintf("%s: %s", part.Name, warning)})
		}
		if part.Error != "" {
			cli.Fail(fmt.Errorf("%s is not backed up anew: %s", part.Name, part.Error))
			err = cli.ExitStatus(1)
		}
	}
	return err
}

// A run is one bringing up to date.
type run struct {
	client *cli.Client
	dir    *directory
	plan   tocontrol.BackupPlan
	begun  atomic.Int64 // how many parts, for the line of progress
}

// stoppedAtOnce is how many stopped profiles are taken side by side. A small one mostly waits for the disk.
const stoppedAtOnce = 4

// A refusal is a failure of the daemon's with one part. The other parts are taken all the same.
type refusal struct{ error }

func (r *run) all() (report, error) {
	done := report{Dir: r.dir.root.Name(), Time: time.Now().UTC().Truncate(time.Second)}
	next := toparent.BackupManifest{
		Run: r.dir.nextRun(), Time: done.Time, Server: r.plan.Server, Parts: map[toparent.Part]uint32{},
	}
	done.Parts = make([]partReport, len(r.plan.Parts))
	var stopped, others []*partReport
	for i, part := range r.plan.Parts {
		done.Parts[i].Name = part
		if part.Profile() == "" || slices.Contains(r.plan.Running, part) {
			others = append(others, &done.Parts[i])
		} else {
			stopped = append(stopped, &done.Parts[i])
		}
	}
	if err := r.takeEach(stopped, stoppedAtOnce); err != nil {
		return done, err
	}
	// A profile that runs may be frozen, and nothing is to prolong that. The shared parts keep their order.
	if err := r.takeEach(others, 1); err != nil {
		return done, err
	}
	for _, taken := range done.Parts {
		if taken.index != 0 {
			next.Parts[taken.Name] = taken.index
		}
		done.Files += taken.Files
		done.Bytes += taken.Bytes
		done.Written += taken.Written
	}
	if len(next.Parts) == 0 {
		return done, errors.New(done.Parts[0].Error)
	}
	return done, r.dir.commit(next, r.plan.Managed)
}

// takeEach begins no further part after a failure that is not a refusal.
func (r *run) takeEach(parts []*partReport, atOnce int) error {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for _, taken := range parts {
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return nil
			}
			taken.index, err = r.take(taken.Name, taken)
			if _, refused := errors.AsType[refusal](err); refused {
				taken.Error = err.Error()
				taken.index = r.dir.manifest.Parts[taken.Name]
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// take stores what is new in a part, and returns the run whose index then describes it.
func (r *run) take(part toparent.Part, taken *partReport) (index uint32, err error) {
	previous := r.dir.soundMembers(part)
	members, err := r.receive(part, previous, taken)
	if err != nil {
		return 0, err
	}
	taken.Files = len(members)
	for _, m := range members {
		taken.Bytes += m.Length
	}
	if stored, err := r.dir.members(part); err == nil && slices.Equal(members, stored) {
		return r.dir.manifest.Parts[part], nil
	}
	return r.dir.nextRun(), r.dir.writeIndex(part, members)
}

// receive trades the members that the backup has for the new ones, and for the index of all.
func (r *run) receive(part toparent.Part, previous []packfile.Member, taken *partReport) ([]packfile.Member, error) {
	step := fmt.Sprintf("backing up %s (%d of %d)", part, r.begun.Add(1), len(r.plan.Parts))
	steps.Say(step)
	ours, theirs, err := openStreams(r.dir.nextRun())
	if err != nil {
		return nil, err
	}
	var members []packfile.Member
	var unstored, unindexed error
	received := make(chan struct{})
	go func() {
		defer close(received)
		defer ours.Close()
		_, _ = ours.Previous.Write(packfile.EncodeIndex(previous)) // if it is not read, the reply says why
		ours.Previous.Close()
		taken.Written, unstored = r.dir.writePack(part, steps.Reader(ours.Pack, step, 0))
		if unstored == nil {
			members, unindexed = packfile.ReadIndex(io.LimitReader(ours.Index, maxIndex))
		}
	}()
	reply, err := cli.Ask(r.client, tocontrol.BackUpPart{Part: part, Dir: r.dir.root.Name(), Streams: theirs})
	theirs.Close()
	<-received
	taken.Warnings = reply.Warnings
	if unstored != nil || errors.Is(err, privsep.ErrGone) {
		return nil, cmp.Or(unstored, err)
	}
	if err = cmp.Or(err, unindexed); err != nil {
		return nil, refusal{err}
	}
	return members, nil
}

// maxIndex is far more than the helper has memory for.
const maxIndex = 1 << 30

// openStreams makes pipes, so that no child of hermesd holds a descriptor of the caller's files.
func openStreams(run uint32) (ours, theirs tohelper.BackupStreams, err error) {
	theirs.Run = run
	if theirs.Previous, ours.Previous, err = os.Pipe(); err != nil {
		return ours, theirs, err
	}
	if ours.Pack, theirs.Pack, err = os.Pipe(); err != nil {
		return ours, theirs, err
	}
	ours.Index, theirs.Index, err = os.Pipe()
	return ours, theirs, err
}
