package toworker

import (
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
)

// CheckTask returns an error unless id can name a task, and its overlay.
func CheckTask(id string) error {
	ok := id != "" && len(id) <= 64
	for _, c := range id {
		ok = ok && (c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-')
	}
	if !ok {
		return proto.Invalid.Errorf("that is not a task's id: use 1 to 64 letters, digits, _ and -")
	}
	return nil
}

// CloseOutput says that a client that follows can take no more output, so that the command's writes fail.
type CloseOutput struct{}

// Detach says that a client has read all the output that it will. It is answered once a
// sandbox that was the command's alone has ended.
type Detach struct{ proto.Returns[proto.OK] }

// ListMounts asks what a command would have mounted.
type ListMounts struct {
	proto.Returns[[]tosandboxd.Mount]
	Where toinit.Where
}

// MaxArgv caps the bytes in a command's arguments.
const MaxArgv = 512 << 10

// SessionExec is Exec in a new sandbox that has the home of a session's agent.
type SessionExec struct {
	proto.Returns[toinit.Streams]
	Session string
	Exec    toinit.Exec
}
