package profile

import (
	"slices"
	"strings"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// reservedNames would be confused with an account or with one of Hermes Agent's commands.
var reservedNames = strings.Fields(`hermes default test tmp root sudo
	chat model gateway setup whatsapp login logout status cron doctor dump config pairing skills tools
	mcp sessions insights version update uninstall profile plugins honcho acp`)

// Vacant returns an error unless a new profile may have the name.
func (s *Set) Vacant(name string) error {
	exists := s.Find(name) != nil
	// hermesd makes default when it starts; once deleted, it may be made or restored sooner.
	if slices.Contains(reservedNames, name) && (name != "default" || exists) {
		return proto.Invalid.Errorf("the name %s is reserved", name)
	}
	if exists {
		return s.Taken(name)
	}
	return proto.CheckName(name)
}

// Taken is the error for a name that a profile has.
func (s *Set) Taken(name string) error {
	if state, _ := s.Lookup(name); state.State == toparent.Missing {
		return proto.Exists.Errorf("profile %s already exists, and %s", name, state.Error)
	}
	return proto.Exists.Errorf("profile %s already exists", name)
}
