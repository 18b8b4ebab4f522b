package doctor

import "hermesd/privsep/userns"

// appArmor says whether AppArmor is in the way of a daemon that runs. One that could not start has said so itself.
func (e *examination) appArmor(daemon userns.AppArmor) {
	const check = "apparmor"
	switch obstacle := daemon.Obstacle(); {
	case obstacle != nil:
		e.warning(check, "if the self-test fails, "+obstacle.Fix, "%s", obstacle.Cause)
	case daemon.Label == "":
	case daemon.Restricted:
		e.sound(check, "it restricts user namespaces, but not those of hermesd, whose label is %q", daemon.Label)
	default:
		e.sound(check, "it does not restrict hermesd, whose label is %q", daemon.Label)
	}
}
