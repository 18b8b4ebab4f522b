package apply

import (
	"fmt"
	"slices"

	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/wellknown"
	"hermesd/hermesd/shared/control/secrets"
	"hermesd/privsep/lib/hostpattern"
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
			if !secrets.Reachable(s.policy, host) && !s.awaitsValue(b.Name, host) {
				s.report.Warnf(place, "%s: %s is not in egress.allow, so %s cannot be used there; "+
					"correct the host, or add it to egress.allow", declared.Name, host, b.Name)
			}
		}
	}
}

// awaitsValue reports whether a credential has no value yet, and its host may be allowed once it has: an agent
// reaches the model for which it has a key. If the host stays out of reach, secret set says so.
func (s *step) awaitsValue(name string, host hostpattern.Pattern) bool {
	if s.policy.Env.Values()[name] != "" {
		return false
	}
	namesModelKey := func(l layered.Leaf) bool { return l.Name == "model.key_env" && l.Node.Value == name }
	return slices.Contains(wellknown.Hosts(name), host.Host) || slices.ContainsFunc(s.Settings, namesModelKey)
}
