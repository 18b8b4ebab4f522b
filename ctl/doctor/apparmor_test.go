package doctor

import (
	"strings"
	"testing"

	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/userns"
)

func TestAppArmor(t *testing.T) {
	var without examination
	without.appArmor(userns.AppArmor{Admin: true})
	if len(without.findings) > 0 {
		t.Errorf("a host without AppArmor gives %+v", without.findings)
	}
	for _, c := range []struct {
		daemon            userns.AppArmor
		status, says, fix string
	}{
		{userns.AppArmor{Label: "unconfined", Admin: true}, tocontrol.Sound, "does not restrict", ""},
		{userns.AppArmor{Label: "unconfined", Admin: true, Restricted: true}, tocontrol.Sound, "but not those of", ""},
		{userns.AppArmor{Label: "unconfined", Restricted: true}, tocontrol.Warning, "CAP_SYS_ADMIN", "give that"},
		{userns.AppArmor{Label: "pod (enforce)", Admin: true}, tocontrol.Warning, `"pod"`, "run it unconfined"},
	} {
		var e examination
		e.appArmor(c.daemon)
		f := e.findings[0]
		if f.Status != c.status || !strings.Contains(f.Detail, c.says) || !strings.Contains(f.Fix, c.fix) {
			t.Errorf("%+v gives %+v", c.daemon, f)
		}
	}
}
