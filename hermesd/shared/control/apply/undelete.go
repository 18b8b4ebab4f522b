package apply

import (
	"fmt"
	"reflect"
	"slices"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/tocontrol"
)

// A profile that a file has pruned comes back from the trash when that file declares it again. One that a person
// has deleted does not: that is how they give a declared profile a fresh start.

// prune marks the profile as one that its file may bring back, and moves it to the trash.
func (s *step) prune(a profile.Admin) error {
	marked := s.was
	marked.Pruned = true
	// Not even a full disk may keep a profile from losing its rights.
	if err := marked.commit(a.Set, s.Name); err != nil {
		s.report.Warnf(s.plan.request.Name, "only hermesctl profile undelete can bring the profile back: %v", err)
	}
	_, err := s.plan.trash.Delete(a, tocontrol.DeleteProfile{Profile: s.Name})
	return err
}

// findPruned gives a step the last profile of its name that was deleted, if this file's owner pruned it.
func (s *step) findPruned() {
	namesakes := tocontrol.Named(s.plan.deleted, s.Name)
	if namesakes == nil {
		return
	}
	last := namesakes[len(namesakes)-1]
	// One that cannot be read stays where it is, and warnOfTrash tells of it.
	if was, err := readRecord(s.plan.profiles, last.Dir()); err == nil && was.Pruned && was.Owner == s.plan.owner {
		s.trashed = &last
		s.was = was
	}
}

// checkSameUsers refuses to bring a profile back for other people, who may only have been given the same name.
// One that names no users comes back only exactly as it was, as when the file is rolled back.
func (s *step) checkSameUsers(old store.Files) {
	was := s.plan.profiles.Compile(s.plan.base, s.Name, old, &diag.Report{})
	var changed string
	switch {
	case was.AccessGroup != s.policy.AccessGroup:
		changed = "another access.group"
	case !sameChatUsers(was.Gateway.Chats, s.chats()):
		changed = "other bots or chat users"
	case !namesUsers(was) && !old.Equal(s.next):
		changed = "other settings or secrets and no access.group, bot or chat user"
	default:
		return
	}
	s.fail(s.Line, "the trash has the profile that this file pruned, with %s, so its files and tokens may be "+
		"someone else's; run hermesctl profile undelete %s to keep them, or hermesctl profile delete --purge %[2]s "+
		"to start empty", changed, s.trashed.ID)
}

// namesUsers reports whether a policy says whose the profile is.
func namesUsers(pol *profile.Policy) bool {
	return pol.AccessGroup != 0 || slices.ContainsFunc(tobot.Platforms, func(p tobot.Platform) bool {
		bot, _ := pol.Gateway.Chats.Bot(p.Name)
		access, _ := pol.Gateway.Chats.Access(p.Name, nil)
		return bot.Claims != nil || access.Named()
	})
}

// sameChatUsers reports whether each platform has the same bot, and lets the same people in.
func sameChatUsers(a, b *config.Chats) bool {
	return !slices.ContainsFunc(tobot.Platforms, func(p tobot.Platform) bool {
		botA, _ := a.Bot(p.Name)
		botB, _ := b.Bot(p.Name)
		accessA, _ := a.Access(p.Name, nil)
		accessB, _ := b.Access(p.Name, nil)
		return !slices.Equal(botA.Claims, botB.Claims) || !reflect.DeepEqual(accessA.ChatLists, accessB.ChatLists) ||
			accessA.DM != accessB.DM || accessA.Group != accessB.Group
	})
}

// undelete changes the files while they are in the trash, so that no right that was withdrawn is ever in force.
func (s *step) undelete(a profile.Admin) error {
	dir := s.trashed.Dir()
	if err := a.Audit("", s.daemonEvent("apply"), a.Vacant(s.Name)); err != nil {
		return err
	}
	old, err := a.RecoverFiles(dir)
	if err != nil {
		return fmt.Errorf("%s: %w", s.trashed.ID, err)
	}
	if err := s.was.joined(s.will).commit(a.Set, dir); err != nil {
		return err
	}
	if err := a.StoreFiles(dir, old, s.next); err != nil {
		return err
	}
	changed, err := s.plan.trash.Undelete(a, tocontrol.UndeleteProfile{Profile: s.trashed.ID})
	if err != nil {
		return err
	}
	s.stored = true
	s.noteOutcome(changed)
	if err := a.Audit(s.Name, s.event(), nil); err != nil {
		return err
	}
	return s.will.commit(a.Set, s.Name)
}
