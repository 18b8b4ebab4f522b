// Package apply makes the profiles match a file that declares them, and runs under control's uid.
//
// It plans every profile first (plan.go), and changes none unless all are sound. Then each changes by itself, in
// one step (execute.go). So a crash leaves some profiles old and some new, and the same apply does the rest.
// Each profile remembers what was declared for it (record.go), which is how a right is taken away again.
package apply

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"hermesd/hermesd/shared/control/bots"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/staging"
	"hermesd/hermesd/shared/control/trash"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// An Applier answers hermesctl apply.
type Applier struct {
	profiles *profile.Set
	staging  *staging.Area
	trash    *trash.Bin
	bots     *bots.Gateway

	applying sync.Mutex // held from the plan to the last change, and taken before every other lock
	refusals refusals
}

// New returns the applier. It takes no part in a reconcile.
func New(profiles *profile.Set, area *staging.Area, bin *trash.Bin, gateway *bots.Gateway) *Applier {
	return &Applier{profiles: profiles, staging: area, trash: bin, bots: gateway}
}

// Apply plans what a file asks for and, unless that has a fault or is a dry run, does it.
func (r *Applier) Apply(a profile.Admin, m tocontrol.Apply) (proto.File, error) {
	defer m.Manifest.Close()
	defer m.Secrets.Close()
	r.applying.Lock()
	defer r.applying.Unlock()
	if a.Client.Gone() { // it was interrupted while it waited for its turn
		return proto.File{}, privsep.ErrGone
	}
	daemon, err := privsep.Call(a.Proc.Parent, toparent.Status{})
	if err != nil {
		return proto.File{}, err
	}
	deleted, err := r.trash.List(toparent.ListTrash{})
	if err != nil {
		return proto.File{}, err
	}
	p := r.newPlan(a.Base(), m, pool{room: daemon.Room}, deleted)
	p.warnOfTrash()
	if faults := len(p.faults.order); !m.DryRun && faults > 0 {
		// A fault may quote a secret that was typed in the wrong place, so only their number is recorded.
		refusal := fmt.Errorf("%.200s has %d faults", m.Name, faults)
		_ = a.Audit("", toaudit.Event{Kind: "config", Reason: "apply"}, refusal)
	} else if !m.DryRun {
		p.execute(a)
	}
	result := p.result()
	if !m.DryRun {
		r.refusals.note(a.Client, m.Name, result)
	}
	data, err := json.Marshal(result)
	if err != nil {
		return proto.File{}, err
	}
	reply, err := privsep.Seal(data)
	return proto.File{File: reply}, err
}

// Check reports what a dry run would, for hermesd -n. With no daemon, the pool is the one that b names.
func (r *Applier) Check(b profile.Base, name string, manifest *os.File) diag.Report {
	uids := pool{room: b.Config.Pool.Count/proto.BlockSize - 1 - len(r.profiles.Names())}
	if r.profiles.Find("default") == nil { // hermesd makes it before any client is served
		uids.room--
		uids.reserved = "default"
	}
	uids.room = max(uids.room, 0)
	p := r.newPlan(b, tocontrol.Apply{Name: name, Manifest: manifest, DryRun: true}, uids, nil)
	return diag.Report{Errors: p.faults.lines(), Warnings: p.warnings.lines()}
}

// slots is how many profiles are planned or changed at once. Each mostly waits for the parent and the disk.
const slots = 64

func inParallel(steps []*step, do func(*step)) {
	var group errgroup.Group
	group.SetLimit(slots)
	for _, s := range steps {
		group.Go(func() error {
			do(s)
			return nil
		})
	}
	_ = group.Wait() // none fails
}
