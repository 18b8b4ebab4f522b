package userns

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

func TestObstacle(t *testing.T) {
	const (
		none       = ""
		capability = "apparmor_restrict_unprivileged_userns is 1, and hermesd lacks CAP_SYS_ADMIN"
		rootless   = "denies every capability: start hermesd as the host's root"
	)
	for _, c := range []struct {
		seen AppArmor
		says string
	}{
		{AppArmor{}, none},
		{AppArmor{Restricted: true}, none}, // Ubuntu's kernel, booted without AppArmor
		{AppArmor{Label: "unconfined"}, none},
		{AppArmor{Label: "unconfined", Admin: true, Restricted: true}, none}, // Ubuntu 24.04 as it comes
		{AppArmor{Label: "unconfined", Admin: true, Restricted: true, Forced: true}, none},
		{AppArmor{Label: "unconfined", Restricted: true}, capability},
		{AppArmor{Label: "unprivileged_userns (enforce)", Admin: true, Restricted: true}, rootless},
		{AppArmor{Label: "busybox//&unprivileged_userns (mixed)", Admin: true, Restricted: true}, rootless},
		{AppArmor{Label: "unprivileged_userns (complain)", Admin: true, Restricted: true}, none},
		{AppArmor{Label: "not_unprivileged_userns (enforce)", Admin: true}, `"not_unprivileged_userns"`},
		{AppArmor{Label: "docker-default (enforce)", Admin: true}, `profile "docker-default"`},
		{AppArmor{Label: "strict (kill)", Admin: true}, `profile "strict"`},
		{AppArmor{Label: "runc (unconfined)", Admin: true, Restricted: true}, none},
		{AppArmor{Label: "named (unconfined)", Admin: true, Restricted: true, Forced: true}, `profile "named"`},
	} {
		err := c.seen.Obstacle().Explain(fs.ErrPermission)
		said := err.Error()
		explained := said != fs.ErrPermission.Error()
		if !errors.Is(err, fs.ErrPermission) || explained != (c.says != none) || !strings.Contains(said, c.says) {
			t.Errorf("%+v gives %q, want %q", c.seen, err, c.says)
		}
	}
}

// FuzzObstacle holds that a label, whatever it has in it, leaves the refusal on one line.
func FuzzObstacle(f *testing.F) {
	f.Add("a//&b (mixed)")
	f.Add("two\nlines (enforce)")
	f.Fuzz(func(t *testing.T, label string) {
		if err := (AppArmor{Label: label}).Obstacle().Explain(fs.ErrPermission); strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %q", label, err)
		}
	})
}
