// Package skills decides whether a skill is installed in a profile, and remembers what was decided.
// It runs under control's uid; a job scans each skill, and the tree helper reads those that are installed.
package skills

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	builtin "hermesd/etc/skills"
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/extensions/quarantine"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/bundle"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toscan"
)

// maxSubmitted caps the skills that a profile's agents have installed.
const maxSubmitted = 100

// A Library is the skills of every profile.
type Library struct {
	profiles   *profile.Set
	quarantine *quarantine.Quarantine
}

// New returns the library. It takes no part in a reconcile.
func New(profiles *profile.Set, q *quarantine.Quarantine) *Library {
	return &Library{profiles: profiles, quarantine: q}
}

// Install installs the skill that an administrator names.
func (l *Library) Install(a profile.Admin, m tocontrol.InstallSkill) (tocontrol.SkillOutcome, error) {
	defer m.Origin.Data.Close()
	if a.Find(m.Profile) == nil {
		return tocontrol.SkillOutcome{}, proto.NoProfile(m.Profile)
	}
	in := installation{
		Library: l,
		profile: m.Profile,
		name:    m.Name,
		insist:  m.Force,
		unnamed: m.Name == "",
		dismiss: m.Dismiss,
		event:   toaudit.Event{UID: &a.UID},
	}
	var err error
	if name, ok := strings.CutPrefix(m.Origin.Name, "builtin:"); ok && m.Origin.Data == nil {
		in.trust = Builtin
		in.unnamed = false
		in.name = cmp.Or(m.Name, name)
		in.Fetched, err = builtinSkill(name)
	} else {
		in.Fetched, err = l.quarantine.Fetch(m.Profile, m.Origin, toscan.MaxSkill)
		in.trust = TrustIn(in.Place)
	}
	defer in.Files.Free()
	return in.run(err)
}

func builtinSkill(name string) (quarantine.Fetched, error) {
	data, err := builtin.Files.ReadFile(name + "/" + toscan.SkillManifest)
	if err != nil {
		all, _ := fs.Glob(builtin.Files, "*")
		err = proto.NotFound.Errorf("there is no built-in skill %.64q; there is %s", name, strings.Join(all, ", "))
		return quarantine.Fetched{}, err
	}
	files, err := quarantine.Own(bundle.Bundle{{Path: toscan.SkillManifest, Kind: bundle.Plain, Data: data}})
	return quarantine.Fetched{Source: "builtin:" + name, Files: files}, err
}

func (l *Library) readLedger(profile string) (*Ledger, error) {
	data, err := l.profiles.Read(profile, proto.SkillLedger)
	if err != nil {
		return nil, err
	}
	ledger, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.profiles.Path(profile, proto.SkillLedger), err)
	}
	return ledger, nil
}

func (l *Library) saveLedger(p *profile.Profile, ledger *Ledger) error {
	return l.profiles.Commit(p.Name, proto.SkillLedger, ledger.Bytes(config.MaxSize))
}

// onDisk lists what is on the disk. The caller has the profile locked.
// A skill in a category has a digest only if it is on record, or is one of digested.
func (l *Library) onDisk(p *profile.Profile, digested ...string) ([]tohelper.Skill, *Ledger, error) {
	ledger, err := l.readLedger(p.Name)
	if err != nil {
		return nil, nil, err
	}
	list := tohelper.ListSkills{Recorded: digested}
	for _, s := range ledger.Skills {
		list.Recorded = append(list.Recorded, s.Name)
	}
	found, err := helper.AskTree(l.profiles.Proc.Parent, p.Name, helper.Reading("skills"), list)
	return ledger.Describe(found), ledger, err
}

// A readerQueue is taken before its profile.
type readerQueue struct{ sync.Mutex }

// lockForSkills is Acquire for a tenant's reading. However many wait, only one is ahead of an administrator.
func (l *Library) lockForSkills(name string) (p *profile.Profile, unlock func(), err error) {
	p = l.profiles.Find(name)
	if p == nil {
		return nil, nil, proto.NoProfile(name)
	}
	queue := profile.Local[readerQueue](p)
	queue.Lock()
	if p, err = l.profiles.Acquire(name); err != nil {
		queue.Unlock()
		return nil, nil, err
	}
	return p, func() {
		p.Unlock()
		queue.Unlock()
	}, nil
}

// ListSkills tells a worker what its profile has.
func (l *Library) ListSkills(worker *privsep.Chan, _ tohelper.ListSkills) ([]tohelper.Skill, error) {
	p, unlock, err := l.lockForSkills(worker.Profile)
	if err != nil {
		return nil, err
	}
	defer unlock()
	have, _, err := l.onDisk(p)
	return have, err
}

// ReadSkill gives a worker a file of one of its profile's skills.
func (l *Library) ReadSkill(worker *privsep.Chan, m tohelper.ReadSkill) (tohelper.SkillText, error) {
	p, unlock, err := l.lockForSkills(worker.Profile)
	if err != nil {
		return tohelper.SkillText{}, err
	}
	defer unlock()
	return helper.AskTree(l.profiles.Proc.Parent, p.Name, helper.Reading("skills"), m)
}

// Remove deletes a skill, and what the ledger has of it.
func (l *Library) Remove(a profile.Admin, m tocontrol.RemoveSkill) (proto.OK, error) {
	p, err := a.Acquire(m.Profile)
	if err != nil {
		return proto.OK{}, err
	}
	defer p.Unlock()
	have, ledger, err := l.onDisk(p)
	if err != nil {
		return proto.OK{}, err
	}
	gone, err := tocontrol.FindSkill(have, m.Name)
	e := toaudit.Event{
		Kind:   "skill",
		Reason: "remove",
		Key:    fmt.Sprintf("%.200s", cmp.Or(gone.Name, m.Name)),
		Value:  gone.Digest,
		Path:   gone.Source,
	}
	if err := a.Audit(p.Name, e, err); err != nil {
		return proto.OK{}, err
	}
	if err := l.quarantine.Remove(p.Name, path.Join("skills", gone.Name)); err != nil {
		return proto.OK{}, err
	}
	if !slices.ContainsFunc(ledger.Skills, func(s tohelper.Skill) bool { return s.Name == gone.Name }) {
		return proto.OK{}, nil
	}
	ledger.Forget(gone.Name)
	return proto.OK{}, l.saveLedger(p, ledger)
}
