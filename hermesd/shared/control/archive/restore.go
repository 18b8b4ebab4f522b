package archive

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"hermesd/hermesd/shared/control/apply"
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/stranger"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/hermesd/shared/control/withhold"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
)

// maxWithheld caps the list in a reply.
const maxWithheld = 200

// Restore makes a profile of an archive. Unless the archive is trusted, what it would grant is withheld.
func (r *Archiver) Restore(a profile.Admin, m tocontrol.RestoreProfile) (restored tocontrol.Restored, err error) {
	defer m.Archive.Close()
	var unpacked tohelper.Unpacked
	var warnings []string
	changed, err := r.staging.Assemble(func(staged string) (name string, err error) {
		var was string
		how := tohelper.Unpack{Limit: m.Limit, Foreign: true, PauseCron: !m.Trust}
		unpacked, err = r.unpack(staged, helper.WriteAll, m.Archive, how, func(held string) error {
			was = held
			name = cmp.Or(m.Profile, held)
			return r.admitRestore(m, name)
		})
		name = cmp.Or(name, m.Profile)
		restored.Profile = name
		if err == nil { // first, since a source that is withheld may be granted later
			warnings, err = r.yieldSeeds(staged, name)
		}
		if err == nil && !m.Trust {
			restored.Withheld, err = r.screenStaged(staged, name)
		}
		if err == nil {
			err = apply.ScreenRecord(r.profiles, staged, m.Trust)
		}
		return name, a.Audit("", profile.Event(restoreAction(m), name, was), err)
	})
	if err != nil {
		return tocontrol.Restored{}, err
	}
	restored.Path = a.Path(restored.Profile, "")
	restored.CronPaused = unpacked.CronPaused
	restored.Warnings = slices.Concat(changed.Warnings, warnings, r.afterRestore(a, m, restored.Profile))
	if more := len(restored.Withheld) - maxWithheld; more > 0 {
		restored.Withheld = restored.Withheld[:maxWithheld]
		note := fmt.Sprintf("%d more settings are left out than are listed", more)
		restored.Warnings = append(restored.Warnings, note)
	}
	for i, w := range restored.Withheld {
		restored.Withheld[i].Key = display.Clip(w.Key, 300)
		restored.Withheld[i].Reason = display.Clip(w.Reason, 1000)
	}
	return restored, nil
}

func restoreAction(m tocontrol.RestoreProfile) string {
	if m.Trust {
		return "restore --trust"
	}
	return "restore"
}

// admitRestore returns an error unless an archive may become the profile of that name.
func (r *Archiver) admitRestore(m tocontrol.RestoreProfile, name string) error {
	if r.profiles.Find(name) != nil {
		return proto.Exists.Hinted("delete it first, or give another name after the file", "%v", r.profiles.Taken(name))
	}
	if err := r.profiles.Vacant(name); err != nil || m.Trust || m.Profile != "" {
		return err
	}
	// The archive has chosen the name, and must not choose to be sent what is meant for another.
	for owner, chats := range r.bots.Owners() {
		if chats.People.Template == name {
			return proto.Invalid.Hinted("if that is meant, give the name "+name+" after the file; if not, give another",
				"the archive calls itself %s, and a bot of %s clones the profile of that name", name, owner)
		}
		if slices.ContainsFunc(chats.Routes, func(route tobot.Route) bool { return route.Profile == name }) {
			return proto.Invalid.Hinted("if that is meant, give the name "+name+" after the file; if not, give another",
				"the archive calls itself %s, and a bot of %s sends messages to the profile of that name", name, owner)
		}
	}
	return nil
}

// screenStaged leaves out what a staged profile's files would grant it, and keeps that beside them.
func (r *Archiver) screenStaged(staged, name string) (withheld []tocontrol.Withheld, err error) {
	defer func() {
		if err != nil {
			err = proto.Denied.Hinted("if you vouch for the archive, add --trust",
				"the archive is not restored: %v", err)
		}
	}()
	offered, err := r.profiles.ReadFiles(staged)
	if err != nil {
		return nil, err
	}
	s := &withhold.Screening{Profiles: r.profiles, Base: r.profiles.Base(), Name: name}
	screened, err := s.Screen(offered)
	if err != nil {
		return nil, err
	}
	if screened, err = r.disableBots(s, offered, screened); err != nil || s.Withheld == nil {
		return nil, err
	}
	if err := r.profiles.Commit(staged, proto.ArchivedConfig, offered.Config); err != nil {
		return nil, err
	}
	variables, err := s.WithheldEnv()
	if err == nil && len(variables) > 0 {
		err = r.profiles.Commit(staged, proto.WithheldEnv, variables)
	}
	if err != nil {
		return nil, err
	}
	return s.Withheld, r.profiles.CommitFiles(staged, screened)
}

// disableBots keeps the bots from starting, which they would do by themselves, in place of the original's.
func (r *Archiver) disableBots(s *withhold.Screening, offered, f store.Files) (_ store.Files, err error) {
	chats := r.bots.ChatsOf(s.Base, s.Name, f, &diag.Report{})
	platforms, err := stranger.Platforms(chats, offered.Config, offered.Env)
	if err != nil {
		return f, err
	}
	if platforms == nil {
		return f, nil
	}
	switches := slices.DeleteFunc(stranger.Parts(f.Config, &diag.Report{}), func(p stranger.Part) bool {
		return !slices.Contains(platforms, p.Enables())
	})
	if f.Config, err = stranger.WithoutParts(f.Config, switches); err != nil {
		return f, err
	}
	for _, platform := range platforms {
		key := "platforms." + platform + ".enabled"
		if f.Config, err = config.Set(f.Config, key, "false"); err != nil {
			return f, err
		}
		reason := "starts the " + platform + " bot, for the users that the archive lists"
		s.Withheld = append(s.Withheld, tocontrol.Withheld{Key: key, Value: "true", Reason: reason})
	}
	if left := r.bots.ChatsOf(s.Base, s.Name, f, &diag.Report{}).Bots; left != nil {
		return f, fmt.Errorf("its %s bot would start, since %s enables it", left[0].Platform, s.Base.Managed.File)
	}
	return f, s.Verify(f)
}

// afterRestore continues the profile's own log, and says what deserves a look on this host.
func (r *Archiver) afterRestore(a profile.Admin, m tocontrol.RestoreProfile, name string) (warnings []string) {
	// Before the lock, for which a reload would wait.
	if v, err := r.logs.VerifyChain(context.Background(), name); err == nil && !v.OK {
		warnings = append(warnings, "the audit log was broken before it was exported: "+v.Error)
	}
	p, err := a.Acquire(name)
	if err != nil {
		return nil
	}
	defer p.Unlock()
	if err := a.Audit(name, toaudit.Event{Kind: "profile", Reason: restoreAction(m)}, nil); err != nil {
		warnings = append(warnings, err.Error())
	}
	if group := p.Group(); group != 0 {
		warnings = append(warnings, fmt.Sprintf("access.group opens %s to this host's group %d", name, group))
	}
	if m.Trust {
		warnings = append(warnings, r.cron.Resume(name)...)
	}
	return warnings
}
