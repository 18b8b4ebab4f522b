// Package diskspace measures a disk and the files on it, and keeps hermesd's own writers
// above the floor, which is the free space that daemon.min_free asks for. All sizes are in bytes.
//
// It runs under the uid of the program that links it, which is never the parent.
package diskspace

import (
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
)

// margin covers what a file system spends on a write besides its data.
const margin = 1 << 20

// Room is what a disk has left.
type Room struct {
	Free, Floor int64
	PerFile     int64 // the share of the disk that an inode stands for

	inBlocks, inInodes int64 // Free is the lesser
}

// RoomAt returns the room on the disk that holds f.
func RoomAt(f *os.File, minFree int64) (Room, error) {
	var st unix.Statfs_t
	if err := unix.Fstatfs(privsep.Fd(f), &st); err != nil {
		return Room{}, fmt.Errorf("cannot tell how full the disk is: %w", err)
	}
	return roomOf(st, minFree), nil
}

// roomOf counts free inodes as their share of the disk, if they are scarcer than its blocks.
func roomOf(st unix.Statfs_t, minFree int64) Room {
	total := int64(st.Blocks) * st.Bsize
	r := Room{Floor: min(minFree, total/4), inBlocks: int64(st.Bavail) * st.Bsize, inInodes: math.MaxInt64}
	if st.Files > 0 {
		r.PerFile = max(total/int64(st.Files), 1)
		r.inInodes = int64(st.Ffree) * r.PerFile
	}
	r.Free = min(r.inBlocks, r.inInodes)
	return r
}

// Short reports whether the room is less than the floor.
func (r Room) Short() bool { return r.Free < r.Floor }

// Admit returns an error unless so many more bytes and files would leave the disk its floor.
func (r Room) Admit(size, files int64) error {
	if r.Floor == 0 || min(r.inBlocks-size, r.inInodes-files*r.PerFile)-margin >= r.Floor {
		return nil
	}
	return proto.Limit.Hinted("free some space on the state directory's disk, or lower daemon.min_free, and try again",
		"it does not fit: the disk would have less than the %d MB that daemon.min_free keeps free", r.Floor>>20)
}

// A Guard stops a writer at the floor. It looks at the disk before every write, since others
// write there too. The zero Guard admits everything.
type Guard struct {
	Disk    *os.File // any file on it
	MinFree int64
}

// Admit returns an error unless size more bytes would leave the disk its floor.
func (g *Guard) Admit(size int64) error {
	if g.MinFree == 0 {
		return nil
	}
	room, err := RoomAt(g.Disk, g.MinFree)
	if err != nil {
		return err
	}
	return room.Admit(size, 0)
}

// Reader returns a reader of r that fails rather than give out bytes for which there is no room.
func (g *Guard) Reader(r io.Reader) io.Reader { return guardedReader{r, g} }

type guardedReader struct {
	source io.Reader
	guard  *Guard
}

func (r guardedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if refusal := r.guard.Admit(int64(n)); refusal != nil {
		return 0, refusal
	}
	return n, err
}
