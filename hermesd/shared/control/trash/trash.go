// Package trash deletes profiles, brings them back, and purges them. It runs under control's uid.
// Whatever moves a profile into the trash or out of it holds [profile.Set.Changing].
package trash

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/staging"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// Boards are the kanban boards, which a profile leaves as it goes.
type Boards interface {
	Leave(p toparent.Profile) error
	Rejoin() error
	Forget(uid int) error
	FallBehind()
	Behind() bool
	Ping() error
}

// Cron is the clock of a profile's cron jobs.
type Cron interface {
	Resume(profile string) (warnings []string)
}

// Disk keeps the holds on profiles that were stopped for growing. Deleting one must not release it.
type Disk interface {
	CopyHold(from, to string)
	DropHold(dir string)
}

// A Bin is the trash.
type Bin struct {
	profiles *profile.Set
	staging  *staging.Area
	boards   Boards
	cron     Cron
	disk     Disk
}

// New returns the trash. It takes no part in a reconcile.
func New(profiles *profile.Set, area *staging.Area, boards Boards, cron Cron, disk Disk) *Bin {
	return &Bin{profiles: profiles, staging: area, boards: boards, cron: cron, disk: disk}
}

// List returns what the trash has.
func (b *Bin) List(m toparent.ListTrash) ([]toparent.Trashed, error) {
	trash, err := privsep.Call(b.profiles.Proc.Parent, m)
	for i := range trash {
		trash[i].Expires = b.expiry(trash[i])
	}
	return trash, err
}

// expiry is zero if the trash is kept for ever.
func (b *Bin) expiry(t toparent.Trashed) time.Time {
	keep := b.profiles.Base().Config.KeepDeleted
	if keep == 0 {
		return time.Time{}
	}
	return t.Deleted.Add(keep)
}

// findTrash returns those in the trash that have a name or an ID, the oldest first.
func (b *Bin) findTrash(name string) ([]toparent.Trashed, error) {
	trash, err := b.List(toparent.ListTrash{})
	return tocontrol.Named(trash, name), err
}

// Delete moves a profile to the trash, or purges it.
func (b *Bin) Delete(a profile.Admin, m tocontrol.DeleteProfile) (tocontrol.Changed, error) {
	if m.Purge {
		return b.purge(a, m.Profile)
	}
	a.Changing.Lock()
	defer a.Changing.Unlock()
	t, err := b.moveToTrash(a, m.Profile)
	if err != nil {
		return tocontrol.Changed{}, err
	}
	until := "it is purged"
	if expires := b.expiry(t); !expires.IsZero() {
		until = expires.UTC().Format("2006-01-02 15:04 MST")
	}
	note := fmt.Sprintf("%s is in the trash until %s; hermesctl profile undelete %[1]s brings it back", t.Name, until)
	return tocontrol.Changed{Warnings: []string{note}}, nil
}

func (b *Bin) moveToTrash(a profile.Admin, name string) (toparent.Trashed, error) {
	t := toparent.NewTrashed(name, time.Now())
	state, err := a.LookupPresent(name)
	if err != nil {
		return t, a.Audit("", profile.Event("delete", name, ""), err)
	}
	t.UID = state.UID
	return t, b.retire(a, state, "delete", func() error {
		b.disk.CopyHold(name, t.Dir())
		_, err := privsep.Call(a.Proc.Parent, toparent.Rename{From: name, To: t.Dir()})
		return err
	})
}

// retire takes a profile out of service, and calls remove, which is the moment at which it is deleted.
func (b *Bin) retire(a profile.Admin, state toparent.Profile, action string, remove func() error) error {
	name := state.Name
	p, err := a.Acquire(name)
	if err == nil {
		defer p.Unlock()
		err = p.CheckNoCopy()
	}
	if err := a.Audit("", profile.Event(action, name, ""), err); err != nil {
		return err
	}
	// The daemon's log has it, so a profile whose own cannot be written can still be deleted.
	_ = a.Audit(name, toaudit.Event{Kind: "profile", Reason: action}, nil)
	defer func() {
		if !p.Deleted() { // it stays after all
			b.boards.FallBehind()
		}
	}()
	if err := p.Suspend("the profile was deleted"); err != nil {
		return err
	}
	if err := b.boards.Leave(state); err != nil {
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	p.Delete()
	return nil
}

// Undelete brings back the profile of that name that was deleted last.
func (b *Bin) Undelete(a profile.Admin, m tocontrol.UndeleteProfile) (tocontrol.Changed, error) {
	a.Changing.Lock()
	defer a.Changing.Unlock()
	found, err := b.findTrash(m.Profile)
	if err == nil && found == nil {
		err = proto.NotFound.Hinted("hermesctl profile trash lists what it has",
			"the trash has no profile %.100q", m.Profile)
	}
	if err != nil {
		return tocontrol.Changed{}, a.Audit("", profile.Event("undelete", m.Profile, ""), err)
	}
	t := found[len(found)-1]
	name := cmp.Or(m.As, t.Name)
	if err := a.Audit("", profile.Event("undelete", name, t.ID), b.makeWay(a, t, name)); err != nil {
		return tocontrol.Changed{}, err
	}
	b.disk.CopyHold(t.Dir(), name)
	changed, err := b.staging.PublishLocked(t.Dir(), name)
	if err != nil {
		b.disk.DropHold(name)
		return changed, err
	}
	b.disk.DropHold(t.Dir())
	if err := a.Audit(name, profile.Event("undelete", name, t.ID), nil); err != nil {
		changed.Warnings = append(changed.Warnings, err.Error())
	}
	changed.Warnings = append(changed.Warnings, b.cron.Resume(name)...)
	if err := b.boards.Rejoin(); err != nil {
		changed.Warnings = append(changed.Warnings,
			fmt.Sprintf("%s rejoins its boards once this is mended: %v", name, err))
	}
	if len(found) > 1 {
		changed.Warnings = append(changed.Warnings,
			fmt.Sprintf("this is the %s that was deleted last; hermesctl profile trash lists the others", t.Name))
	}
	return changed, nil
}

// makeWay returns an error unless a profile can come back under a name.
func (b *Bin) makeWay(a profile.Admin, t toparent.Trashed, name string) error {
	switch {
	case t.Missing:
		return proto.Unavailable.Errorf("%s is not there; mount its disk, or put it back", a.Path(t.Dir(), ""))
	case a.Find(name) == nil:
		return a.Vacant(name)
	case name == "default" && b.unused(name): // hermesd has made it since
		_, err := b.moveToTrash(a, name)
		return err
	}
	return proto.Exists.Hinted("bring it back under another name: hermesctl profile undelete "+t.ID+" NAME",
		"profile %s already exists", name)
}

// unused reports whether nothing was ever set or run in a profile.
func (b *Bin) unused(name string) bool {
	written := func(file proto.Stored) bool {
		size, _ := b.profiles.Stat(name, file)
		return size > 0
	}
	return !slices.ContainsFunc([]proto.Stored{proto.Config, proto.Env, proto.AuditLog}, written)
}
