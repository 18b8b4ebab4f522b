package apply

import (
	"fmt"

	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/secrets"
)

// bindingOf returns the declaration of a credential's hosts, or nil.
func (s *step) bindingOf(name string) *layered.Leaf {
	for i, l := range s.Settings {
		if l.Name == "credentials."+name+".hosts" {
			return &s.Settings[i]
		}
	}
	return nil
}

// checkBindings warns of each declared host of a credential that the profile may not connect to.
// One of the two lists is then likely to be misspelt.
func (s *step) checkBindings() {
	for _, b := range s.policy.Secrets.Bound() {
		declared := s.bindingOf(b.Name)
		if declared == nil {
			continue
		}
		place := fmt.Sprintf("%s:%d", s.plan.request.Name, declared.Node.Line)
		for _, host := range b.Hosts {
			if !secrets.Reachable(s.policy, host) {
				s.report.Warnf(place, "%s: %s is not in egress.allow, so %s cannot be used there; "+
					"correct the host, or add it to egress.allow", declared.Name, host, b.Name)
			}
		}
	}
}
