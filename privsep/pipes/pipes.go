// Package pipes reads what a sandboxed program prints, in bounded memory.
package pipes

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"hermesd/privsep/msg"
)

// Exchange writes input to a program, reads its streams to their end, and closes them.
// Each may hold limit bytes.
func Exchange(streams msg.Streams, input []byte, limit int) (stdout, stderr []byte, err error) {
	defer streams.Close()
	go func() {
		_, _ = streams.Stdin.Write(input) // it need not read all
		streams.Stdin.Close()
	}()
	read := func(pipe *os.File, to *[]byte) {
		if *to, _ = io.ReadAll(io.LimitReader(pipe, int64(limit)+1)); len(*to) > limit {
			streams.Close()
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { read(streams.Stderr, &stderr) })
	read(streams.Stdout, &stdout)
	if wg.Wait(); max(len(stdout), len(stderr)) > limit {
		err = fmt.Errorf("it printed more than the limit of %d KB", limit>>10)
	}
	return stdout, stderr, err
}

// Drain copies what is waiting in a pipe or pty that does not block. It stops at a megabyte,
// the most that a pipe holds, since a background process may be writing still.
func Drain(to io.Writer, from *os.File) error {
	held, size := make([]byte, 1<<20), 0
	if raw, err := from.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // one that is closed holds nothing
			for n := 1; n > 0 && size < len(held); size += max(n, 0) {
				n, _ = unix.Read(int(fd), held[size:])
			}
		})
	}
	if size == 0 {
		return nil
	}
	_, err := to.Write(held[:size])
	return err
}

// Tail reads a stream to its end, and returns its last lines, of at most limit bytes. It keeps
// only whole ones, since the rest of a secret would not be recognised.
func Tail(stream io.Reader, limit int) string {
	var kept []byte
	buf, cut := make([]byte, 32<<10), false
	for err := error(nil); err == nil; {
		var n int
		n, err = stream.Read(buf)
		if kept = append(kept, buf[:n]...); len(kept) > limit {
			kept, cut = slices.Delete(kept, 0, len(kept)-limit), true
		}
	}
	if _, whole, _ := strings.Cut(string(kept), "\n"); cut {
		return whole
	}
	return string(kept)
}
