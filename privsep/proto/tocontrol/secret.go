package tocontrol

import (
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosecretd"
)

// What an administrator asks of control. An empty Profile is the server-wide .env.

// SetSecret stores a value and, if Hosts are given, binds it to them alone.
type SetSecret struct {
	proto.Returns[Changed]
	Profile, Name string
	Value         []byte // as a file holds it
	Hosts         []string
}

// BindSecret binds a name to Hosts alone or, with none, to those of a well-known name.
type BindSecret struct {
	proto.Returns[Changed]
	Profile, Name string
	Hosts         []string
}

// LoadSecrets stores every value of a file in the .env format.
type LoadSecrets struct {
	proto.Returns[Changed]
	Profile string
	Name    string // of the file, for messages
	Data    []byte
}

// DeleteSecret removes a value and its binding.
type DeleteSecret struct {
	proto.Returns[Changed]
	Profile, Name string
}

// ListSecrets asks for the names of the stored values.
type ListSecrets struct {
	proto.Returns[[]tosecretd.Secret]
	Profile string
	Refresh bool // run the sources, whatever is cached
}
