package toinit

import (
	"time"

	"hermesd/privsep/proto"
)

// Run, from a worker or for a job from secretd, has init start a command.
type Run struct {
	proto.Returns[Streams]
	Command int // chosen by the sender
	Exec    Exec
	Env     []string
	Channel bool // give it a socket on descriptor 3
}

// Kill ends every process that some commands started, whether or not their first still runs.
// Each gets SIGTERM and, after Grace, SIGKILL. It is answered once they have all gone.
type Kill struct {
	proto.Returns[proto.OK]
	Commands []int
	Grace    time.Duration
}

// Exited reports the end of a command's first process.
type Exited struct {
	Command int
	Status  int
	Signal  int       `json:",omitempty"` // that killed it; a remote backend tells only the status
	Left    bool      // other processes of the command's may run on
	Full    []FullDir `json:",omitempty"` // if it failed, the directories that have no room
	Failure string    `json:",omitempty"` // why a remote backend cannot tell how it ended

	// These are of the processes that have ended. A remote backend has neither.
	CPU        time.Duration `json:",omitempty"`
	PeakMemory int64         `json:",omitempty"` // the resident bytes of the largest
}

// Busy asks whether any process that a command started is still alive.
type Busy struct{ proto.Returns[bool] }

// Lingering asks an init which commands have ended, and left a process behind.
type Lingering struct{ proto.Returns[[]int] }
