package regress

import "testing"

func TestVersion(t *testing.T) {
	d := startDaemon(t)
	v := decode[struct{ Hermesctl, Hermesd string }](d.ctl("-j", "version"))
	if v.Hermesd == "" || v.Hermesd == "unknown" || v.Hermesctl != v.Hermesd {
		t.Errorf("the versions are %+v", v)
	}
	d.ctl("--version").prints("hermesctl " + v.Hermesctl + "\nhermesd " + v.Hermesd)
}
