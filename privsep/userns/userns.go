// Package userns says what on a host stands in the way of hermesd's user namespaces.
//
// Ubuntu's restriction exempts a process that has no AppArmor profile and has CAP_SYS_ADMIN in its own user
// namespace. Only the parent and sandboxd make user namespaces, and both are such processes. So hermesd has no
// profile: one that allowed user namespaces would pass to every sandbox, and any user could enter it with aa-exec.
package userns

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	restrictKey = "kernel.apparmor_restrict_unprivileged_userns"
	cloneKey    = "kernel.unprivileged_userns_clone"
	// restrictedProfile is where Ubuntu puts whoever makes a user namespace and is not exempt.
	restrictedProfile = "unprivileged_userns"
)

// An Obstacle is a setting of the host's that can keep hermesd from using user namespaces.
type Obstacle struct {
	Cause, Fix string
}

// Explain adds the obstacle to a failure that it may have caused. A nil obstacle adds nothing.
func (o *Obstacle) Explain(failure error) error {
	if o == nil {
		return failure
	}
	return fmt.Errorf("%w; %s: %s", failure, o.Cause, o.Fix)
}

// AppArmor is all that AppArmor considers when a process makes a user namespace.
type AppArmor struct {
	Label      string // "unconfined", or the stacked profiles and their mode; empty without AppArmor
	Admin      bool   // the process has CAP_SYS_ADMIN in its own user namespace
	Restricted bool   // Ubuntu's restriction is on
	Forced     bool   // it also binds profiles that say nothing of user namespaces
}

// ReadAppArmor returns how AppArmor sees a process. What the kernel lacks, or does not show, counts as off.
func ReadAppArmor(pid int) AppArmor {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(pid)}
	var sets [2]unix.CapUserData
	_ = unix.Capget(&header, &sets[0]) // a process that has ended has none
	label, _ := os.ReadFile(fmt.Sprintf("/proc/%d/attr/apparmor/current", pid))
	return AppArmor{
		Label:      strings.TrimSpace(string(label)),
		Admin:      sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0,
		Restricted: sysctl(restrictKey) == "1",
		Forced:     sysctl(restrictKey+"_force") == "1",
	}
}

// Obstacle returns nil if AppArmor lets the process make user namespaces and use them. The rules of a profile
// cannot be read back, so any profile that is enforced counts as an obstacle.
func (a AppArmor) Obstacle() *Obstacle {
	profiles, mode, _ := strings.Cut(strings.TrimSuffix(a.Label, ")"), " (")
	switch {
	case a.Label == "unconfined" && a.Restricted && !a.Admin:
		return &Obstacle{
			Cause: restrictKey + " is 1, and hermesd lacks CAP_SYS_ADMIN, which would exempt it",
			Fix:   "give that capability to its service or container",
		}
	case mode == "", mode == "complain", mode == "unconfined" && (!a.Restricted || !a.Forced):
		return nil
	case slices.Contains(strings.Split(profiles, "//&"), restrictedProfile):
		return &Obstacle{
			Cause: "hermesd was started in an ordinary user's namespace, where " + restrictKey +
				" applies the AppArmor profile " + restrictedProfile + ", which denies every capability",
			Fix: "start hermesd as the host's root, as systemctl start hermesd does",
		}
	}
	return &Obstacle{
		Cause: fmt.Sprintf("hermesd is under the AppArmor profile %q, which may deny user namespaces or mounts",
			profiles),
		Fix: "run it unconfined, or give that profile the rules in hermesd(8)",
	}
}

// Disabled returns nil unless the kernel keeps user namespaces for the host's root, which sandboxd is not.
// The kernels of Debian and Ubuntu have that switch.
func Disabled() *Obstacle {
	if sysctl(cloneKey) != "0" {
		return nil
	}
	return &Obstacle{
		Cause: cloneKey + " is 0, so no sandbox can have a user namespace",
		Fix:   "sysctl -w " + cloneKey + "=1",
	}
}

func sysctl(key string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(key, ".", "/"))
	return strings.TrimSpace(string(value))
}
