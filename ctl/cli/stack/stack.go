// Package stack gives a goroutine its stack in one step. Go would double it several times, and each time fill
// a new pool of stacks and read the tables of every function on it. In a program that has just begun, those
// are some twenty page faults. It runs as whoever runs hermesctl.
//
// It imports nothing, so that it is initialised before the packages that need a deep stack.
package stack

// size is more than encoding/json needs for a message.
const size = 20 << 10

func init() { Grow() }

// Grow grows the caller's stack, which should still be shallow.
func Grow() { frame(0) }

// frame has a large frame, for which Go makes room on entry. With 0 it touches none of it.
//
//go:noinline
func frame(at int) byte {
	if at == 0 {
		return 0
	}
	var room [size]byte
	room[at] = 1
	return room[at/2]
}
