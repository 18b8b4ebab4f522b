package tohelper

import (
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// FindCompromises, from control, has the tree helper do the worker's CheckAdvisories for a stopped profile.
// It searches the workspace and the home.
type FindCompromises struct {
	proto.Returns[toworker.Compromises]
	Policy toworker.DepsPolicy
}
