package tocontrol

import (
	"slices"
	"strings"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toscan"
)

// InstallSkill, from an administrator, fetches a skill, scans it, and installs it if policy allows.
type InstallSkill struct {
	proto.Returns[SkillOutcome]
	Profile string
	Origin  toscan.Origin
	Name    string // instead of the manifest's
	Force   bool
	Dismiss []string // ids of findings
}

// SubmitSkill, from a worker, is InstallSkill for what its agent wrote.
type SubmitSkill struct {
	proto.Returns[SkillOutcome]
	Name     string
	Bundle   []byte
	Remove   []string // files that the skill of that name loses; it keeps its others
	Approved string   // the digest of the whole skill, if a person has approved that
	// For the audit log.
	UID                     *int
	Session, Turn, ToolCall string
}

// A SkillOutcome is what became of a skill that was scanned.
type SkillOutcome struct {
	toscan.SkillReport
	Source    string `json:"source"`
	Trust     string `json:"trust"`
	Cached    bool   `json:"cached"`
	Decision  string `json:"decision"` // Allow, Deny or Ask
	Reason    string `json:"reason"`
	Hint      string `json:"hint,omitempty"`
	Installed bool   `json:"installed"`
}

// RemoveSkill is an administrator's.
type RemoveSkill struct {
	proto.Returns[proto.OK]
	Profile, Name string
}

// MatchSkills returns the skill with a path, or else those whose path ends so.
func MatchSkills(have []tohelper.Skill, name string) []tohelper.Skill {
	name = strings.TrimSuffix(name, "/")
	if at := slices.IndexFunc(have, func(s tohelper.Skill) bool { return s.Name == name }); at >= 0 {
		return have[at : at+1]
	}
	ending := strings.ToLower("/" + strings.Join(strings.Fields(name), "-"))
	differs := func(s tohelper.Skill) bool { return !strings.HasSuffix(strings.ToLower("/"+s.Name), ending) }
	return slices.DeleteFunc(slices.Clone(have), differs)
}

// FindSkill picks a skill by its path or, if only one has that, by the last part of it.
func FindSkill(have []tohelper.Skill, name string) (tohelper.Skill, error) {
	have = MatchSkills(have, name)
	if len(have) == 0 {
		return tohelper.Skill{}, proto.NotFound.Hinted("hermesctl skills list", "there is no skill %.80q", name)
	}
	if len(have) > 1 {
		return tohelper.Skill{}, proto.Invalid.Errorf("%.80q could be %s or %s", name, have[0].Name, have[1].Name)
	}
	return have[0], nil
}
