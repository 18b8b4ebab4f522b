package toscan

import (
	"fmt"
	"slices"
	"strings"

	"hermesd/privsep/proto"
)

const (
	// SkillManifest is the file that makes a directory a skill.
	SkillManifest = "SKILL.md"
	// MaxSkill caps the bytes of a skill that is scanned at all.
	MaxSkill = 16 << 20
	// MaxSubmittedSkill caps one that an agent submits.
	MaxSubmittedSkill = 1 << 20
	// SkillScanner is the scanner's version: a number for its code, and a digest of its
	// rules. A result of any other version is not used.
	SkillScanner = "3-c4f7a0d0"
)

// A Severity is how much one finding weighs.
type Severity string

// Only High and Critical change a verdict.
const (
	Low      Severity = "low"
	Medium   Severity = "medium"
	High     Severity = "high"
	Critical Severity = "critical"
)

// Rank orders severities, from 0 for none.
func (s Severity) Rank() int { return slices.Index([]Severity{Low, Medium, High, Critical}, s) + 1 }

// The verdicts on a skill.
const (
	SkillSafe      = "safe"
	SkillCaution   = "caution"
	SkillDangerous = "dangerous"
	SkillUnscanned = "unscanned"
)

// A SkillFinding is one thing that the scanner has seen.
type SkillFinding struct {
	ID        string   `json:"id"` // it changes with any byte of the skill
	File      string   `json:"file"`
	Line      int      `json:"line"` // 0 for a whole file
	Rule      string   `json:"rule"`
	Category  string   `json:"category"`
	Severity  Severity `json:"severity"`
	Reason    string   `json:"reason"`
	Dismissed bool     `json:"dismissed,omitempty"`
}

// A SkillReport is the result of a scan.
type SkillReport struct {
	Name      string         `json:"name"`                // from the manifest, if it has one
	Malformed string         `json:"malformed,omitempty"` // why the manifest cannot be read
	Digest    string         `json:"digest"`
	Scanner   string         `json:"scanner"`
	Verdict   string         `json:"verdict"`
	Findings  []SkillFinding `json:"findings"` // the gravest first
}

// Where is file:line, or the file alone.
func (f SkillFinding) Where() string {
	if f.Line == 0 {
		return f.File
	}
	return fmt.Sprint(f.File, ":", f.Line)
}

// Grave names the first few findings that the verdict rests on.
func (r SkillReport) Grave() string {
	var named []string
	for _, f := range r.Findings {
		if f.Severity.Rank() >= High.Rank() && !f.Dismissed && len(named) < 5 {
			named = append(named, fmt.Sprintf("%s: %s: %s", f.Where(), f.Rule, f.Reason))
		}
	}
	return strings.Join(named, "; ")
}

// SkillVerdict weighs the findings that have not been dismissed. A critical one always counts.
func SkillVerdict(findings []SkillFinding) string {
	verdict := SkillSafe
	for _, f := range findings {
		if f.Severity == Critical {
			return SkillDangerous
		}
		if f.Severity == High && !f.Dismissed {
			verdict = SkillCaution
		}
	}
	return verdict
}

// SkillName returns the directory for a skill of the given name.
func SkillName(name string) (string, error) {
	dir := strings.ToLower(strings.Join(strings.Fields(name), "-"))
	plain := strings.Trim(dir, "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
	if dir == "" || len(dir) > 64 || !plain || dir[0] == '.' || dir[0] == '-' {
		return "", proto.Invalid.Errorf("%.80q is not a skill's name: "+
			"1 to 64 letters, digits, dots, _ and -, with no dot or - first", name)
	}
	return dir, nil
}
