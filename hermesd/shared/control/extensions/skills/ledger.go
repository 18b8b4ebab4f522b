package skills

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toscan"
)

const (
	version = 1
	// The oldest go first.
	maxScans     = 100
	maxDismissed = 2000
)

// A Ledger is the contents of proto.SkillLedger.
type Ledger struct {
	Version   int              `json:"version"`
	Skills    []tohelper.Skill `json:"skills"`
	Dismissed []dismissal      `json:"dismissed"`
	Scans     []scan           `json:"scans"`
}

type dismissal struct {
	Digest string `json:"digest"`
	ID     string `json:"id"`
}

type scan struct {
	Source string `json:"source"`
	toscan.SkillReport
}

// Parse reads a ledger. No data is an empty one.
func Parse(data []byte) (*Ledger, error) {
	l := &Ledger{Version: version}
	if len(data) == 0 {
		return l, nil
	}
	if err := json.Unmarshal(data, l); err != nil {
		return nil, err
	}
	if l.Version != version {
		return nil, fmt.Errorf("it has format %d, and this hermesd knows format %d", l.Version, version)
	}
	return l, nil
}

// Bytes forgets scans until the ledger fits in limit bytes, or has none.
func (l *Ledger) Bytes(limit int) []byte {
	l.Scans, l.Dismissed = l.Scans[max(0, len(l.Scans)-maxScans):], l.Dismissed[max(0, len(l.Dismissed)-maxDismissed):]
	for ; ; l.Scans = l.Scans[1:] {
		if data, _ := json.Marshal(l); len(data) <= limit || len(l.Scans) == 0 { // it always encodes
			return data
		}
	}
}

// Cached returns what this version of the scanner has found in the same files from the same source.
func (l *Ledger) Cached(digest, source string) (toscan.SkillReport, bool) {
	for _, s := range l.Scans {
		if s.Digest == digest && s.Source == source && s.Scanner == toscan.SkillScanner {
			return s.SkillReport, true
		}
	}
	return toscan.SkillReport{}, false
}

// Remember adds a scan to the cache.
func (l *Ledger) Remember(source string, r toscan.SkillReport) {
	l.Scans = append(l.Scans, scan{source, r})
}

// Dismiss notes that a finding in a report has been reviewed, and returns it.
func (l *Ledger) Dismiss(r toscan.SkillReport, id string) (f toscan.SkillFinding, err error) {
	at := slices.IndexFunc(r.Findings, func(f toscan.SkillFinding) bool { return strings.EqualFold(f.ID, id) })
	if at < 0 {
		return f, proto.Invalid.Hinted("a finding's id changes with any byte of the skill",
			"there is no finding %.40q in these files", id)
	}
	f = r.Findings[at]
	if f.Severity == toscan.Critical {
		return f, proto.Denied.Errorf("finding %s is critical, and cannot be dismissed", f.ID)
	}
	if d := (dismissal{r.Digest, f.ID}); !slices.Contains(l.Dismissed, d) {
		l.Dismissed = append(l.Dismissed, d)
	}
	return f, nil
}

// Reviewed returns a report with its dismissed findings marked, and the verdict on the rest.
func (l *Ledger) Reviewed(r toscan.SkillReport) toscan.SkillReport {
	r.Findings = slices.Clone(r.Findings)
	for i, f := range r.Findings {
		r.Findings[i].Dismissed = slices.Contains(l.Dismissed, dismissal{r.Digest, f.ID})
	}
	r.Verdict = toscan.SkillVerdict(r.Findings)
	return r
}

// Describe says where skills that are on the disk came from. A record holds only for the
// very bytes that were installed.
func (l *Ledger) Describe(found []tohelper.Skill) []tohelper.Skill {
	for i, s := range found {
		found[i].Trust, found[i].Verdict = Unknown, toscan.SkillUnscanned
		for _, record := range l.Skills {
			if record.Name == s.Name && record.Digest == s.Digest {
				found[i], found[i].Description = record, s.Description
			}
		}
	}
	return found
}

// Forget drops the record of a skill.
func (l *Ledger) Forget(name string) {
	l.Skills = slices.DeleteFunc(l.Skills, func(s tohelper.Skill) bool { return s.Name == name })
}
