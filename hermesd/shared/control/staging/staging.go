// Package staging makes a profile appear or vanish in one step, and runs under control's uid. A profile is built,
// and taken apart, under a name that begins with a dot; not even a crash leaves anything of such a name.
package staging

import (
	"crypto/rand"
	"fmt"
	"log"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
)

// Bots keeps a new profile from being a second owner of a bot.
type Bots interface {
	YieldStaged(dir, name string) (warnings []string, err error)
}

// An Area is where profiles are staged.
type Area struct {
	profiles *profile.Set
	bots     Bots
}

// New returns the area. It takes no part in a reconcile.
func New(profiles *profile.Set, bots Bots) *Area { return &Area{profiles: profiles, bots: bots} }

// NewName returns a name for a staged profile.
func NewName() string { return "." + strings.ToLower(rand.Text()) }

// Assemble makes a profile as one transaction. fill fills a staged one, and says what it is to
// be called. Whatever a failure leaves is removed now, and after a crash by Sweep.
func (s *Area) Assemble(fill func(staged string) (name string, err error)) (tocontrol.Changed, error) {
	staged := NewName()
	changed, err := s.build(staged, fill)
	if err != nil {
		if err := s.Discard(staged); err != nil {
			log.Print(err)
		}
	}
	return changed, err
}

// Begin makes an empty staged profile. The caller publishes or discards it, even after an error.
func (s *Area) Begin(staged string) error {
	parent := s.profiles.Proc.Parent
	if _, err := privsep.Call(parent, toparent.Create{Profile: staged}); err != nil {
		return err
	}
	// Its project may have a deleted profile's quota.
	_, err := privsep.Call(parent, toparent.SetQuota{Profile: staged})
	return err
}

func (s *Area) build(staged string, fill func(staged string) (name string, err error)) (tocontrol.Changed, error) {
	if err := s.Begin(staged); err != nil {
		return tocontrol.Changed{}, err
	}
	name, err := fill(staged)
	if err != nil {
		return tocontrol.Changed{}, err
	}
	s.profiles.Changing.Lock()
	defer s.profiles.Changing.Unlock()
	return s.PublishLocked(staged, name)
}

// PublishLocked makes a profile of a staged one, or of a directory in the trash.
// The caller holds Set.Changing.
func (s *Area) PublishLocked(staged, name string) (tocontrol.Changed, error) {
	warnings, err := s.bots.YieldStaged(staged, name)
	if err != nil {
		return tocontrol.Changed{}, err
	}
	if _, err := privsep.Call(s.profiles.Proc.Parent, toparent.Rename{From: staged, To: name}); err != nil {
		return tocontrol.Changed{}, err
	}
	p := s.profiles.Track(name)
	p.Lock()
	defer p.Unlock()
	report := diag.Report{Warnings: warnings}
	if err := p.Reconcile(&report); err != nil {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s cannot start until this is mended: %v", name, err))
	}
	return tocontrol.Changed{Warnings: report.Warnings}, nil
}

// MakeDefault makes the profile default if there is none, before any policy is in force.
func (s *Area) MakeDefault() error {
	daemon, err := privsep.Call(s.profiles.Proc.Parent, toparent.Status{})
	isDefault := func(p toparent.Profile) bool { return p.Name == "default" }
	if err != nil || slices.ContainsFunc(daemon.Profiles, isDefault) {
		return err
	}
	err = s.createDefault()
	trash, _ := privsep.Call(s.profiles.Proc.Parent, toparent.ListTrash{})
	if err != nil && len(daemon.Profiles)+len(trash) > 0 {
		// The others must be served, and only a daemon that runs can make room in a full pool.
		log.Printf("the profile default cannot be made: %v", err)
		return nil
	}
	return err
}

func (s *Area) createDefault() error {
	staged := NewName()
	if _, err := privsep.Call(s.profiles.Proc.Parent, toparent.Create{Profile: staged}); err != nil {
		return err
	}
	if err := s.profiles.CommitFiles(staged, store.Files{}); err != nil {
		return err
	}
	_, err := privsep.Call(s.profiles.Proc.Parent, toparent.Rename{From: staged, To: "default"})
	return err
}

// Discard removes a staged profile, if it is there.
func (s *Area) Discard(staged string) error {
	all, err := privsep.Call(s.profiles.Proc.Parent, toparent.ListDrafts{})
	if err != nil || !slices.Contains(all, staged) {
		return err
	}
	tree, err := helper.StartTree(s.profiles.Proc.Parent, staged, helper.WriteAll)
	if err == nil {
		defer tree.Close()
		_, err = helper.Await(tree, tohelper.Clear{})
	}
	if err == nil {
		_, err = helper.Await(s.profiles.Proc.Parent, toparent.Discard{Draft: staged})
	}
	if err != nil {
		return fmt.Errorf("%s remains until hermesd next starts: %w", s.profiles.Path(staged, ""), err)
	}
	return nil
}

// Sweep removes, in the background, the staged profiles that a crash left.
// Call it before any client can make one.
func (s *Area) Sweep() error {
	all, err := privsep.Call(s.profiles.Proc.Parent, toparent.ListDrafts{})
	go func() {
		for _, staged := range all {
			if err := s.Discard(staged); err != nil {
				log.Print(err)
			}
		}
	}()
	return err
}
