package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// show prints the differences on standard output, and all that is wrong on standard error.
// Under -j, report gets each error.
func show(c *cli.Client, applied tocontrol.Applied, report func(error)) error {
	err := cli.Show(c, applied, func(t *cli.Table) {
		for _, g := range groups(applied) {
			t.Row(g.heading())
			for _, line := range g.lines {
				t.Row("  " + line)
			}
		}
		if len(applied.Faults) == 0 {
			t.Row(summary(applied))
		}
	})
	if c.JSON {
		for _, failure := range failures(applied) {
			report(failure)
		}
		return err
	}
	for _, line := range complaints(applied) {
		cli.Inform(line)
	}
	return err
}

func complaints(applied tocontrol.Applied) []string {
	lines := slices.Concat(applied.Warnings, applied.Faults)
	if len(applied.Faults) > 0 {
		lines = append(lines, "hermesctl: nothing is changed")
	}
	for _, failure := range profileFailures(applied) {
		lines = append(lines, "hermesctl: "+failure.Error())
	}
	return lines
}

// failures returns the errors that follow the result under -j.
func failures(applied tocontrol.Applied) (all []error) {
	for _, fault := range applied.Faults {
		all = append(all, proto.Invalid.Errorf("%s", fault))
	}
	return append(all, profileFailures(applied)...)
}

// profileFailures returns an error for each profile that could not be changed.
func profileFailures(applied tocontrol.Applied) (all []error) {
	for _, p := range applied.Profiles {
		if p.Error != "" {
			all = append(all, fmt.Errorf("cannot %s %s: %s", p.Action, p.Name, p.Error))
		}
	}
	return all
}

// A group is the profiles that differ in the same way, as a template's do.
type group struct {
	action   tocontrol.ApplyAction
	profiles []string
	lines    []string
}

// groups leaves out the profiles that failed. What an unchanged one has from a person, only a dry run shows.
func groups(applied tocontrol.Applied) (all []*group) {
	byText := map[string]*group{}
	for _, p := range applied.Profiles {
		if p.Error != "" || p.Action == tocontrol.ActionNone && (!applied.DryRun || p.Differences == nil) {
			continue
		}
		var lines []string
		for _, d := range p.Differences {
			lines = append(lines, describe(d))
		}
		text := fmt.Sprintf("%s %q", p.Action, lines)
		if byText[text] == nil {
			byText[text] = &group{action: p.Action, lines: lines}
			all = append(all, byText[text])
		}
		byText[text].profiles = append(byText[text].profiles, p.Name)
	}
	return all
}

func (g *group) heading() string {
	const most = 8
	names := strings.Join(g.profiles, ", ")
	if more := len(g.profiles) - most; more > 0 && g.action != tocontrol.ActionDelete {
		names = fmt.Sprintf("%s and %d more", strings.Join(g.profiles[:most], ", "), more)
	}
	switch g.action {
	case tocontrol.ActionNone:
		return "leave " + names
	case tocontrol.ActionDelete:
		return "delete " + names + " (to the trash)"
	}
	return string(g.action) + " " + names
}

func describe(d tocontrol.Difference) string {
	const hidden = "(not shown)"
	old, now := cmp.Or(d.Old, hidden), cmp.Or(d.New, hidden)
	mark := map[tocontrol.DiffOp]string{tocontrol.DiffAdd: "+", tocontrol.DiffRemove: "-"}[d.Op]
	switch {
	case d.Secret != "":
		return cmp.Or(mark, "~") + " secret " + d.Secret
	case d.Op == tocontrol.DiffAdd:
		return fmt.Sprintf("+ %s: %s", d.Key, now)
	case d.Op == tocontrol.DiffRemove:
		return fmt.Sprintf("- %s: %s", d.Key, old)
	case d.Op == tocontrol.DiffKeep:
		return fmt.Sprintf("  %s: %s (set by hand, and kept)", d.Key, now)
	case d.Op == tocontrol.DiffReorder:
		return fmt.Sprintf("~ %s: in another order", d.Key)
	}
	return fmt.Sprintf("~ %s: %s -> %s", d.Key, old, now)
}

func summary(applied tocontrol.Applied) string {
	counts := map[string]int{}
	for _, p := range applied.Profiles {
		if p.Error != "" {
			counts["failed"]++
		} else {
			counts[string(p.Action)]++
		}
	}
	var parts []string
	for _, row := range [][2]string{
		{"create", "created"}, {"adopt", "adopted"}, {"update", "updated"}, {"delete", "deleted"},
		{"undelete", "undeleted"}, {"none", "unchanged"}, {"failed", "failed"},
	} {
		action, outcome := row[0], row[1]
		if applied.DryRun && action != "none" && action != "failed" {
			outcome = "to " + action
		}
		if n := counts[action]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", outcome))
		}
	}
	switch {
	case !applied.Changed && succeeded(applied):
		return "nothing to change"
	case applied.DryRun:
		return "dry run: " + strings.Join(parts, ", ")
	}
	return strings.Join(parts, ", ")
}
