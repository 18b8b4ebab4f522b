// Package quiet reads and writes a socket without telling Go's scheduler of the system call, which never blocks.
// Telling it wakes the runtime's monitor thread, and that costs an idle process more than a small request does.
//
// It runs in egressd, under that program's uid.
package quiet

import (
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// spell is how long calls are quiet, after one that is not.
const spell = 10 * time.Millisecond

var inSpell atomic.Bool

// mayBeQuiet keeps the monitor from sleeping long, since only it can preempt a busy goroutine. A spell
// begins with an ordinary call, which wakes the monitor. That then sleeps no longer than the spell's timer.
func mayBeQuiet() bool {
	if inSpell.Swap(true) {
		return true
	}
	time.AfterFunc(spell, func() { inSpell.Store(false) })
	return false
}

// A Conn is a TCP connection.
type Conn struct {
	net.Conn
	raw syscall.RawConn
}

// New returns conn with quiet reads and writes. A connection that is not bare TCP is returned as it is.
func New(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, _ := tcp.SyscallConn() // fails only for a nil connection
	return &Conn{Conn: tcp, raw: raw}
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 || !mayBeQuiet() {
		return c.Conn.Read(p)
	}
	var n uintptr
	var errno unix.Errno
	err := c.raw.Read(func(fd uintptr) (done bool) {
		n, _, errno = unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
		return errno != unix.EAGAIN
	})
	switch {
	case err == nil && errno != 0: // the kernel tells of a reset only once
		return 0, c.failure("read", errno)
	case err != nil || n == 0: // a deadline, a close or the end, which package net will meet again and name
		return c.Conn.Read(p)
	}
	return int(n), nil
}

func (c *Conn) Write(p []byte) (int, error) {
	if len(p) == 0 || !mayBeQuiet() {
		return c.Conn.Write(p)
	}
	sent := 0
	var errno unix.Errno
	err := c.raw.Write(func(fd uintptr) (done bool) {
		for errno = 0; sent < len(p) && errno == 0; {
			var n uintptr
			n, _, errno = unix.RawSyscall(unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(&p[sent])), uintptr(len(p)-sent))
			if errno == 0 {
				sent += int(n)
			}
		}
		return errno != unix.EAGAIN
	})
	if err == nil && errno != 0 {
		err = c.failure("write", errno)
	}
	return sent, err
}

// failure is the error that package net would return.
func (c *Conn) failure(op string, errno unix.Errno) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}

// CloseWrite passes on a half-close.
func (c *Conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
