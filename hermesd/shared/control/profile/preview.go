package profile

import (
	"strings"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/store"
)

// Preview compiles the files that are to follow old, and reports each fault for which [Admin.Change] could
// refuse them. It stores nothing, and the profile need not exist.
func (s *Set) Preview(b Base, name string, old, next store.Files) (*Policy, diag.Report) {
	var d pendingChange
	pol := s.Compile(b, name, next, &d.after)
	was := s.Compile(b, name, old, &d.before)
	faults := append(d.after.NewErrors(&d.before), pol.Terminal.Missing(was.Terminal)...)
	if err := pol.newCredentialFaults(b, was); err != nil {
		faults = append(faults, strings.Split(err.Error(), "\n")...)
	}
	if len(faults) > 0 {
		d.after.Errors = nil // or a warning would say that the change is made
	}
	return pol, diag.Report{Errors: faults, Warnings: d.warnings()}
}
