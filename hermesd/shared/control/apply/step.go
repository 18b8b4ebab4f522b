package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/apply/manifest"
	"hermesd/hermesd/shared/control/bots"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/secrets"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// A role is what a manifest has to do with a profile.
type role int

const (
	foreign  role = iota // nothing: it was made by hand, or another owner declares it
	declared             // the manifest has it
	dropped              // the manifest had it; its settings stay, and its secrets follow their files
	released             // it is pruned, but is not apply's to delete: it only loses what was declared
	pruned               // it goes to the trash
)

// A step is one profile's part in a plan.
type step struct {
	manifest.Profile
	plan   *plan
	role   role
	exists bool

	// prepare sets these.
	was, will   record
	next        store.Files
	policy      *profile.Policy // of next; nil if the files do not change
	conflicts   []bots.Conflict // with the bots that other profiles have now
	action      tocontrol.ApplyAction
	differences []tocontrol.Difference
	report      diag.Report

	staged  string // the name under which it is made
	stored  bool   // its files have changed
	failure error  // of its execution, or to read a foreign one's record
}

func (s *step) fail(line int, format string, args ...any) {
	s.report.Errorf("%s:%d: %s", s.plan.request.Name, line, fmt.Sprintf(format, args...))
}

// prepare works out the step, and checks it.
func (s *step) prepare() {
	s.action = tocontrol.ActionNone
	old, err := s.read()
	switch {
	case s.role == foreign:
		s.failure = err
		return
	case err != nil:
		s.fail(s.Line, "%v", err)
		return
	case s.role == pruned:
		s.action = tocontrol.ActionDelete
		return
	}
	s.checkManaged()
	s.next = old
	if s.will, err = s.nextRecord(); err == nil {
		s.differences, err = s.edit(&s.next)
	}
	if err != nil {
		s.fail(s.Line, "the profile's own files cannot be changed: %v", err)
		return
	}
	switch {
	case !s.exists:
		s.action = tocontrol.ActionCreate
	case s.role == declared && (!s.was.hasOwner() || s.was.Owner != s.will.Owner):
		s.action = tocontrol.ActionAdopt
	case !old.Equal(s.next):
		s.action = tocontrol.ActionUpdate
	}
	if s.action == tocontrol.ActionAdopt && s.was.hasOwner() {
		s.report.Warnf(s.plan.request.Name, "this file takes a profile over from the owner %q", s.was.Owner)
	}
	if !s.exists || !old.Equal(s.next) {
		s.preview(old)
	}
}

// read returns the profile's files, and learns the role of one that is not declared.
func (s *step) read() (f store.Files, err error) {
	profiles := s.plan.profiles
	if !s.exists {
		return f, profiles.Vacant(s.Name)
	}
	if s.was, err = readRecord(profiles, s.Name); err != nil {
		return f, err
	}
	if s.role != declared {
		if s.role, err = s.undeclaredRole(); err != nil {
			return f, err
		}
	}
	if s.role == dropped {
		s.report.Warnf(s.plan.request.Name, "a profile that the file no longer declares stays; --prune removes it")
	}
	if s.role == foreign || s.role == pruned {
		return f, nil
	}
	return profiles.ReadFiles(s.Name)
}

func (s *step) undeclaredRole() (role, error) {
	switch {
	case !s.was.hasOwner() || s.was.Owner != s.plan.owner:
		return foreign, nil
	case !s.plan.request.Prune:
		return dropped, nil
	}
	person, err := s.plan.profiles.Read(s.Name, proto.Person)
	if len(person) > 0 || s.Name == "default" {
		return released, err
	}
	return pruned, err
}

// checkManaged refuses a value that the managed file would override without a word.
func (s *step) checkManaged() {
	managed := s.plan.base.Managed
	for _, l := range s.Settings {
		for _, held := range managed.Leaves {
			agrees := held.Name == l.Name && (held.Amends() || yamlnode.Same(held.Node, l.Node))
			if held.Touches(l.Name) && !agrees {
				s.fail(l.Node.Line, "%s is managed: it is set in %s:%d, and can be changed only there",
					held.Name, managed.File, held.Node.Line)
			}
		}
	}
}

func (s *step) nextRecord() (record, error) {
	if s.role == released {
		return record{}, nil
	}
	next := record{Version: recordVersion, Owner: s.plan.owner, Settings: s.was.Settings, Secrets: s.was.Secrets}
	if s.plan.secrets != nil {
		next.Secrets = slices.Sorted(maps.Keys(s.plan.secrets[s.Name]))
	}
	if s.role == dropped {
		return next, nil
	}
	text, err := manifest.Render(s.Settings)
	next.Settings = []string{string(text)}
	return next, err
}

// edit makes a profile's files match the declaration, and returns what differed.
func (s *step) edit(f *store.Files) (diffs []tocontrol.Difference, err error) {
	if s.role != dropped {
		if f.Config, diffs, err = manifest.Merge(f.Config, s.Settings, s.was.leaves()); err != nil {
			return nil, err
		}
	}
	changed, err := s.editSecrets(f)
	return append(diffs, changed...), err
}

// preview compiles the next files together with the shared ones, and reports at the manifest's lines.
func (s *step) preview(old store.Files) {
	p := s.plan
	pol, report := p.profiles.Preview(p.base, s.Name, old, s.next)
	s.policy = pol
	// Another step may take the bot from its present owner, which orderBots knows.
	s.conflicts = p.bots.Conflicts(p.base, s.Name, pol.Gateway.Chats)
	for _, fault := range report.Errors {
		if !slices.ContainsFunc(s.conflicts, func(c bots.Conflict) bool { return c.Error() == fault }) {
			s.report.Errors = append(s.report.Errors, s.locate(fault))
		}
	}
	for _, warning := range report.Warnings {
		if !slices.ContainsFunc(s.Needless, func(text string) bool { return strings.HasSuffix(warning, text) }) {
			s.report.Warnings = append(s.report.Warnings, s.locate(warning))
		}
	}
	for _, d := range s.differences {
		s.checkDifference(d)
	}
}

func (s *step) checkDifference(d tocontrol.Difference) {
	if d.Secret != "" && d.Op != tocontrol.DiffRemove {
		for _, advice := range secrets.Advise(s.policy, d.Secret) {
			advice = strings.Replace(advice, "give --host", "declare credentials."+d.Secret+".hosts", 1)
			s.report.Warnf(s.plan.request.Name, "%s", advice)
		}
	}
	// A binding that goes must not let its value into the sandbox.
	key := strings.TrimSuffix(d.Key, ".add")
	if d.Op == tocontrol.DiffRemove && strings.HasPrefix(key, "credentials.") {
		if err := s.policy.CheckEmptied(key); err != nil && s.policy.Env.Values()[strings.Split(key, ".")[1]] != "" {
			s.fail(s.Line, "%v; %s", err, proto.ErrorFrom(err).Hint)
		}
	}
}

// locate gives a message the manifest's line that has caused it, or else that of the profile's name.
func (s *step) locate(message string) string {
	stored := s.plan.profiles.Path(s.Name, proto.Config)
	line, rest := cutPlace(message, stored)
	if line == 0 {
		return fmt.Sprintf("%s:%d: %s", s.plan.request.Name, s.Line, message)
	}
	if declaredAt := s.Trace(s.next.Config, line, strings.TrimPrefix(rest, "warning: ")); declaredAt != 0 {
		return fmt.Sprintf("%s:%d: %s", s.plan.request.Name, declaredAt, rest)
	}
	return fmt.Sprintf("%s:%d: %s; that was set by hand, in %s", s.plan.request.Name, s.Line, rest, stored)
}
