package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// ErrNoSecret is for an edit that finds no such value in .env.
var ErrNoSecret = proto.NotFound.Errorf("no secret")

// An EditFunc changes files. Where those on disk have a fault, it is then called on those in force too.
type EditFunc func(b Base, f *store.Files) error

// Change edits the files of a profile, or with none the server-wide ones. It checks the result, records
// it, calls each of prepare, stores it and puts it in force, in that order. A refusal changes nothing.
// A fault that the files have already refuses nothing, or it would keep a right from being taken away.
func (a Admin) Change(
	name string, e toaudit.Event, edit EditFunc, prepare ...func() error,
) (*Policy, tocontrol.Changed, error) {
	d := &pendingChange{Admin: a, profile: name, event: e, edit: edit, prepare: prepare}
	if name != "" {
		return d.changeProfile()
	}
	profiles, err := d.changeBase()
	if err != nil {
		return nil, tocontrol.Changed{}, err
	}
	others := a.reconcileAll(profiles)()
	return nil, tocontrol.Changed{Warnings: slices.Concat(d.warnings(), others.Errors, others.Notices)}, nil
}

// A pendingChange is one call of Change.
type pendingChange struct {
	Admin
	profile string
	event   toaudit.Event
	edit    EditFunc
	prepare []func() error

	old, next     store.Files // on disk
	before, after diag.Report
}

// readAndEdit reads the files, and edits a copy.
func (d *pendingChange) readAndEdit(b Base) (err error) {
	if d.old, err = d.RecoverFiles(d.profile); err != nil {
		return err
	}
	d.next = d.old
	return proto.Invalid.Wrap(d.edit(b, &d.next))
}

// refusal returns the faults that the edit brings. Mending one fault may bring to light another
// that it hid, so an edit that leaves fewer is taken too.
func (d *pendingChange) refusal(was, now *config.Config) error {
	brought := diag.Report{Errors: d.after.NewErrors(&d.before)}
	if len(d.after.Errors) < len(d.before.Errors) {
		brought.Errors = nil
	}
	brought.Errors = append(brought.Errors, now.Terminal.Missing(was.Terminal)...)
	brought.DropLines(d.Path(d.profile, proto.Config))
	return brought.Refusal()
}

// save records the change or its refusal, and stores it.
func (d *pendingChange) save(refusal error) error {
	if err := d.Audit(d.profile, d.event, refusal); err != nil {
		return err
	}
	for _, step := range d.prepare {
		if err := step(); err != nil {
			return err
		}
	}
	return d.StoreFiles(d.profile, d.old, d.next)
}

// warnings returns those that the edit brings, and the fault that the files still have.
func (d *pendingChange) warnings() []string {
	warnings := slices.DeleteFunc(d.after.Warnings, func(w string) bool {
		_, text, _ := strings.Cut(w, "warning: ") // its line may have moved
		isSame := func(old string) bool { return strings.HasSuffix(old, cmp.Or(text, w)) }
		return slices.ContainsFunc(d.before.Warnings, isSame)
	})
	if fault := d.after.Err(); fault != nil {
		warnings = append(warnings, fmt.Sprint("the change is made, but the files still have a fault: ", fault))
	}
	return warnings
}

func (d *pendingChange) changeProfile() (*Policy, tocontrol.Changed, error) {
	p, err := d.Acquire(d.profile)
	if err != nil {
		return nil, tocontrol.Changed{}, err
	}
	defer p.Unlock()
	b := d.Base()
	var pol *Policy
	if err = d.readAndEdit(b); err == nil {
		pol = d.Compile(b, p.Name, d.next, &d.after)
		old := d.Compile(b, p.Name, d.old, &d.before)
		err = cmp.Or(d.refusal(old.Config, pol.Config), pol.newCredentialFaults(b, old))
	}
	if err := d.save(err); err != nil {
		return nil, tocontrol.Changed{}, err
	}
	changed := tocontrol.Changed{Warnings: d.warnings()}
	fault := d.after.Err()
	if fault == nil {
		if err := p.apply(pol, false); err != nil {
			return nil, tocontrol.Changed{}, fmt.Errorf("the change is stored, and the profile has stopped: %w", err)
		}
		changed.Warnings = append(changed.Warnings, p.notices...)
		return pol, changed, nil
	}
	if p.sound != nil {
		if *p.sound, err = replay(b, *p.sound, d.edit); err != nil {
			p.sound = nil
		}
	}
	if err := p.fallBack(b, d.next); err != nil {
		changed.Warnings = append(changed.Warnings, fmt.Sprintf("%s: %v", p.Name, err))
	}
	p.setFault(fault)
	return pol, changed, nil
}

// changeBase returns the profiles that must now be reconciled.
func (d *pendingChange) changeBase() ([]*Profile, error) {
	d.Changing.Lock()
	defer d.Changing.Unlock()
	inForce := d.Base()
	var b Base
	err := d.readAndEdit(inForce)
	if err == nil {
		b, err = d.editedBase(inForce)
	}
	if err := d.save(err); err != nil {
		return nil, err
	}
	b.managedFault = inForce.managedFault
	return d.adopt(b, cmp.Or(d.after.Err(), b.managedFault))
}

// editedBase returns the base that is to follow inForce, or why the edit is refused.
func (d *pendingChange) editedBase(inForce Base) (Base, error) {
	was := d.CompileBase(d.old, inForce.Managed, &d.before)
	b := d.CompileBase(d.next, inForce.Managed, &d.after)
	d.checkBase(inForce, was, &d.before)
	d.checkBase(inForce, b, &d.after)
	if err := d.sharedValueFaults(b, was); err != nil {
		return b, err
	}
	if err := d.refusal(was.Config, b.Config); err != nil || d.after.Errors == nil {
		return b, err
	}
	sound, err := replay(inForce, inForce.Files, d.edit)
	if err != nil {
		return b, err
	}
	var before, after diag.Report
	d.CompileBase(inForce.Files, inForce.Managed, &before)
	b = d.CompileBase(sound, inForce.Managed, &after)
	if brought := after.NewErrors(&before); brought != nil {
		return b, fmt.Errorf("the change does not fit the files that are in force: %s; first mend %w",
			brought[0], d.after.Err())
	}
	return d.fallBackBase(b, d.next, b.Managed), nil
}

// EditList edits a list in the config.yaml of a profile, or with none in the server-wide one.
func (s *Set) EditList(b Base, profile string, f *store.Files, e config.ListEdit) error {
	below := b.Root
	if profile == "" {
		below = nil
	}
	return f.EditKey(b.Managed, e.Key, func(data []byte) ([]byte, error) { return e.Apply(data, s.Host, below) })
}

// AddToList makes a list have one more entry.
func (s *Set) AddToList(b Base, profile string, f *store.Files, key, entry string) error {
	return s.EditList(b, profile, f, config.ListEdit{Key: key, Values: []string{entry}})
}

// ConfigCommand spells the command that changes a profile's configuration, or with none the server-wide one.
func ConfigCommand(profile, verb string) string {
	if profile == "" {
		return "hermesctl config " + verb + " --root"
	}
	return "hermesctl -p " + profile + " config " + verb
}
