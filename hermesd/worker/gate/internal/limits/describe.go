package limits

import (
	"fmt"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toinit"
)

// These begin the notes on what happened before a command began.
const (
	inBackground = "earlier, in the background: "
	fromBefore   = "since before this command: "
)

// statusKilled marks the note of a limit that kills.
const statusKilled = 128 + int(unix.SIGKILL)

// Killer returns the note of a limit that has killed a process, or nil.
func Killer(met []proto.Error) *proto.Error {
	for _, note := range met {
		if note.Status == statusKilled {
			return &note
		}
	}
	return nil
}

// prefixed takes the code away, since it was not this command that met the limit.
func prefixed(prefix string, note proto.Error) proto.Error {
	note.Code = ""
	note.Text = prefix + note.Text
	return note
}

// describe names a limit that was met, and says what to do about it.
func (l *Ledger) describe(m toinit.LimitMet) proto.Error {
	limits := l.limits.Load()
	raise := "an administrator can raise it with hermesctl -p " + l.profile + " config set "
	killed := fmt.Sprintf("out of memory: a process was killed at %d MB, the limit of terminal.container_memory",
		limits.MemoryMB)
	const summed = "the limit is on all of the profile's commands together; "
	full := fmt.Sprintf("%.100s is full at %d MB", m.Full.Path, m.Full.Size>>20)
	switch {
	case m.Limit == toaudit.MemoryLimit && m.Files.Size>>20 > limits.MemoryMB/4:
		return proto.Error{
			Code:   proto.Limit,
			Status: statusKilled,
			Text: fmt.Sprintf("%s; files count as memory and take %d MB, the most in %.100s",
				killed, m.Files.Size>>20, m.Files.Fullest),
			Hint: "remove them, or if that is killed too, discard them with hermesctl profile stop " + l.profile +
				"; if the limit is too low, " + raise + "terminal.container_memory SIZE",
		}
	case m.Limit == toaudit.MemoryLimit:
		return proto.Error{
			Code:   proto.Limit,
			Status: statusKilled,
			Text:   killed,
			Hint:   summed + raise + "terminal.container_memory SIZE",
		}
	case m.Limit == toaudit.ProcessLimit:
		return proto.Error{
			Code: proto.Limit,
			Text: fmt.Sprintf("too many processes: a process or thread could not start at %d, "+
				"the limit of terminal.container_pids", limits.Pids),
			Hint: summed + raise + "terminal.container_pids NUMBER",
		}
	case m.Limit == toaudit.DiskLimit:
		return proto.Error{
			Code: proto.Limit,
			Text: "out of disk space: " + full + ", the limit of terminal.container_disk or of the disk itself",
			Hint: "remove files, or " + raise + "terminal.container_disk SIZE",
		}
	case m.Full.Path == "/tmp" || m.Full.Path == "/var/tmp":
		return proto.Error{
			Code: proto.Limit,
			Text: "out of space: " + full + ", the limit of terminal.tmp_size",
			Hint: "remove files there, or " + raise + "terminal.tmp_size SIZE",
		}
	}
	return proto.Error{
		Code: proto.Limit,
		Text: "out of space: " + full + ", which is its fixed size",
		Hint: "remove files there, or use /tmp, whose size is terminal.tmp_size",
	}
}
