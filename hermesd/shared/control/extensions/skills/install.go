package skills

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"hermesd/hermesd/shared/control/extensions/quarantine"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toscan"
	"hermesd/privsep/proto/tosecretd"
)

// An installation takes a skill from quarantine into a profile.
type installation struct {
	*Library
	quarantine.Fetched
	profile, name, trust string
	insist               bool
	amends               bool // name is the path of a skill that is there
	unnamed              bool // no name was asked for, so it may take the place of its earlier self
	dismiss              []string
	event                toaudit.Event // who asks
	outcome              tocontrol.SkillOutcome
}

// run installs the skill, unless fetching it has failed. A refusal by the policy is no
// error, so that the findings come back with it.
func (in *installation) run(fetching error) (tocontrol.SkillOutcome, error) {
	err := fetching
	if err == nil {
		err = in.scan()
	}
	if err == nil {
		err = in.chooseName()
	}
	if err == nil {
		err = in.decide()
	}
	if err != nil {
		_ = in.record(proto.Deny, "install: "+err.Error()) // the refusal stands either way
	}
	return in.outcome, err
}

func (in *installation) record(verdict, reason string) error {
	e := in.event
	e.Kind = "skill"
	e.Verdict = verdict
	e.Reason = fmt.Sprintf("%.2000s", reason)
	e.Key = fmt.Sprintf("%.64s", in.name)
	e.Value = in.outcome.Digest
	e.Path = fmt.Sprintf("%.1024s", in.Source)
	return in.profiles.Record(in.profile, e)
}

// scan has a job scan the very bytes that control holds, unless it has done so before.
func (in *installation) scan() error {
	o := &in.outcome
	digest := in.Files.Digest
	o.Source = in.Source
	o.Trust = in.trust
	if in.trust == Builtin {
		o.SkillReport = toscan.SkillReport{
			Digest:   digest,
			Verdict:  toscan.SkillUnscanned,
			Findings: []toscan.SkillFinding{},
		}
		return nil
	}
	ledger, err := in.readLedger(in.profile)
	if err != nil {
		return err
	}
	o.SkillReport, o.Cached = ledger.Cached(digest, in.Source)
	if o.Cached {
		return nil
	}
	var printed []byte
	sealed, err := in.Files.Open()
	if err == nil {
		job := tosecretd.StartJob{Name: quarantine.Job, Arguments: []string{"scan", fmt.Sprint(toscan.MaxSkill)}}
		printed, err = in.profiles.PipeJob(in.profile, job, sealed, 0)
	}
	if err == nil {
		err = json.Unmarshal(printed, &o.SkillReport)
	}
	if err == nil && (o.Digest != digest || o.Scanner != toscan.SkillScanner) {
		err = errors.New("its report is of other files, or from another version; after an upgrade, restart hermesd")
	}
	if err != nil {
		return fmt.Errorf("nothing is installed, because the scanner failed: %w", err)
	}
	return nil
}

// chooseName takes the name that was asked for, else the manifest's, else the source's.
func (in *installation) chooseName() (err error) {
	if in.outcome.Malformed != "" {
		return proto.Invalid.Errorf("%s: %s", in.Source, in.outcome.Malformed)
	}
	if in.amends {
		return nil
	}
	stem := path.Base(cmp.Or(in.Place.Path, in.Place.Repo, strings.TrimSuffix(in.Source, "/"+toscan.SkillManifest)))
	for _, ending := range []string{".gz", ".tgz", ".tar", ".zip", ".skill", ".git"} {
		stem = strings.TrimSuffix(stem, ending)
	}
	in.name, err = toscan.SkillName(cmp.Or(in.name, in.outcome.Name, stem))
	return err
}

// decide decides, records and installs, in that order, with the profile locked.
func (in *installation) decide() error {
	p, err := in.profiles.Acquire(in.profile)
	if err != nil {
		return err
	}
	defer p.Unlock()
	have, ledger, err := in.onDisk(p)
	if err != nil {
		return err
	}
	if place := in.earlierPlace(have); place != in.name {
		in.name = place
		if have, ledger, err = in.onDisk(p, place); err != nil {
			return err
		}
	}
	if err := in.vacancy(have, ledger); err != nil {
		return err
	}
	if in.trust != Builtin {
		if err := in.review(ledger); err != nil {
			return err
		}
	}
	o := &in.outcome
	o.Name = in.name
	o.Decision, o.Reason, o.Hint = Decide(in.trust, o.Verdict, in.insist)
	if err := in.record(o.Decision, "install: "+o.Reason+in.evidence()); err != nil {
		return err
	}
	if o.Decision == proto.Allow {
		if err := in.quarantine.Install(p.Name, path.Join("skills", in.name), in.Files); err != nil {
			return err
		}
		ledger.Forget(in.name)
		o.Installed = true
		ledger.Skills = append(ledger.Skills, tohelper.Skill{
			Name:      in.name,
			Trust:     in.trust,
			Verdict:   o.Verdict,
			Source:    in.Source,
			Commit:    in.Commit,
			Digest:    o.Digest,
			Installed: time.Now().UTC().Truncate(time.Second),
		})
	}
	return in.saveLedger(p, ledger)
}

// earlierPlace returns the path at which the profile has this skill already, unscanned or from the same source.
// An imported skill may be in a category, or in a directory that differs from its name. Otherwise it is in.name.
func (in *installation) earlierPlace(have []tohelper.Skill) string {
	if !in.unnamed {
		return in.name
	}
	have = slices.DeleteFunc(slices.Clone(have), func(s tohelper.Skill) bool {
		return s.Trust != Unknown && s.Source != in.Source && s.Name != in.name
	})
	for _, s := range have {
		if strings.HasSuffix(in.Source, "/skills/"+s.Name) {
			return s.Name
		}
	}
	if namesakes := tocontrol.MatchSkills(have, in.name); len(namesakes) == 1 {
		return namesakes[0].Name
	}
	return in.name
}

// review caches the scan, and takes what has been dismissed out of its verdict.
func (in *installation) review(ledger *Ledger) error {
	o := &in.outcome
	if !o.Cached {
		ledger.Remember(in.Source, o.SkillReport)
	}
	var reasons []string
	for _, id := range in.dismiss {
		f, err := ledger.Dismiss(o.SkillReport, id)
		if err != nil {
			return err
		}
		reasons = append(reasons, fmt.Sprintf("dismiss %s: %s at %s", f.ID, f.Rule, f.Where()))
	}
	for _, reason := range reasons {
		if err := in.record(proto.Allow, reason); err != nil {
			return err
		}
	}
	o.SkillReport = ledger.Reviewed(o.SkillReport)
	return nil
}

// evidence is the end of a record's reason.
func (in *installation) evidence() (text string) {
	if in.Commit != "" {
		text = "; commit " + in.Commit
	}
	if in.outcome.Cached {
		text += "; cached"
	}
	if grave := in.outcome.Grave(); grave != "" {
		text += "; " + grave
	}
	return text
}

// vacancy returns an error unless the skill may take its name, given those that are there.
func (in *installation) vacancy(have []tohelper.Skill, ledger *Ledger) error {
	submitted := 0
	for _, s := range have {
		switch {
		case strings.HasPrefix(s.Name, in.name+"/"):
			return proto.Exists.Errorf(
				"%s is a directory of other skills, such as %s; choose another name", in.name, s.Name)
		case s.Name != in.name && s.Trust == AgentCreated:
			submitted++
		case s.Name != in.name || s.Source == in.Source:
		case in.amends && !ledger.InstalledByAdministrator(s.Name):
		case in.trust == AgentCreated:
			return proto.Exists.Errorf(
				"there is a skill %s that no agent submitted or imported; choose another name", in.name)
		case !in.insist && s.Digest != in.Files.Digest:
			return proto.Exists.Hinted("remove it first, or give --name or --force",
				"there is a skill %s already, from %s", in.name, cmp.Or(s.Source, "an unknown source"))
		}
	}
	if in.trust == AgentCreated && submitted >= maxSubmitted {
		return proto.Limit.Errorf("agents have submitted %d skills, which is the limit", maxSubmitted)
	}
	return nil
}
