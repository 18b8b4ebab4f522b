package config

import (
	"slices"
	"testing"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
)

func FuzzEntryThatIsAddedCanBeRemoved(f *testing.F) {
	f.Add("git push*", true)
	f.Add("[ -e a, b ]", false)
	f.Add(`["a: b", '# c']`, true)
	f.Add("null", false)
	f.Fuzz(func(t *testing.T, operand string, amending bool) {
		const kept = "kept*"
		server := Parse(layered.Root, "root", []byte("approvals: {deny: ['kept*']}\n"), &diag.Report{})
		denied := func(file []byte) (*Config, error) {
			var report diag.Report
			c := Compile(numberedGroups, &report, server, Parse(layered.Profile, "f", file, &report))
			return c, report.Err()
		}
		file := []byte("approvals:\n  deny:\n    - kept*\n")
		if amending {
			file = nil
		}
		edit := ListEdit{Key: "approvals.deny", Values: []string{operand}}
		added, err := edit.Apply(file, numberedGroups, server)
		if err != nil {
			return
		}
		c, err := denied(added)
		if err != nil { // and so the change is refused
			return
		}
		if c.Lacking(edit) != nil || !slices.Contains(c.Guard.Deny, kept) {
			t.Fatalf("with %q added, %q denies %q", operand, added, c.Guard.Deny)
		}
		edit.Remove = true
		removed, err := edit.Apply(added, numberedGroups, server)
		if c, _ = denied(removed); err != nil || len(slices.DeleteFunc(c.Guard.Deny, func(entry string) bool {
			return entry == kept
		})) > 0 {
			t.Errorf("with %q removed again, the file is %q: %v", operand, removed, err)
		}
	})
}
