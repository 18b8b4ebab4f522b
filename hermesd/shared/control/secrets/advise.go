package secrets

import "hermesd/hermesd/shared/control/profile"

// Advise says what keeps a value that a policy has from being usable. It starts no process.
func Advise(pol *profile.Policy, name string) []string {
	if usesAsSSHKey(pol, name) {
		return nil
	}
	return append(advice(pol, name, pol.Env.Values()[name]), awsAdvice(pol, name)...)
}
