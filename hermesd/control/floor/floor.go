// Package floor decides which profiles to stop so that the disk keeps some room.
// All sizes are in bytes.
package floor

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Room is what a disk has left.
type Room struct {
	Free, Floor int64
	PerFile     int64 // the share of the disk that an inode stands for
}

// Of counts free inodes as their share of the disk, if they are scarcer than its blocks.
func Of(st unix.Statfs_t, wanted int64) Room {
	total := int64(st.Blocks) * st.Bsize
	r := Room{Free: int64(st.Bavail) * st.Bsize, Floor: min(wanted, total/4)}
	if st.Files > 0 {
		r.PerFile = max(total/int64(st.Files), 1)
		r.Free = min(r.Free, int64(st.Ffree)*r.PerFile)
	}
	return r
}

// Short reports whether the room is less than the floor.
func (r Room) Short() bool { return r.Free < r.Floor }

// Near reports whether the floor is close enough for growth to be followed.
func (r Room) Near() bool { return r.Free < 2*r.Floor }

// Critical reports whether every profile is about to fail, whichever is at fault.
func (r Room) Critical() bool { return r.Free < r.Floor/4 }

// Step is how much room must be lost before it is asked who took it. It shrinks with the room,
// or the last of that could be taken unasked.
func (r Room) Step() int64 { return min(r.Floor/16, r.Free) }

// Pause is how long a writer of a gigabyte a second would need to reach the floor, within bounds.
func (r Room) Pause() time.Duration {
	return min(max(time.Duration(r.Free-r.Floor), 200*time.Millisecond), 10*time.Second)
}

// A Suspect is a running profile.
type Suspect struct {
	Name   string
	Growth int64
	Memory int64 // which counts what it has lately written
	Hidden bool  // some of its tree could not be weighed
}

// Blame returns the profile that grew most, if the profiles' growth explains at least half of
// the room that was lost, or else the likeliest of those that hide some of their files.
// Otherwise it is another program that writes, or a profile that writes to files with no name;
// then it returns all, the likeliest first, and sure is false.
func Blame(suspects []Suspect, lost int64) (order []Suspect, sure bool) {
	var sum int64
	for _, s := range suspects {
		sum += max(s.Growth, 0)
	}
	if sum > 0 && sum >= lost/2 {
		return []Suspect{slices.MaxFunc(suspects, func(a, b Suspect) int { return cmp.Compare(a.Growth, b.Growth) })}, true
	}
	order = slices.SortedFunc(slices.Values(suspects), func(a, b Suspect) int { return cmp.Compare(b.Memory, a.Memory) })
	if at := slices.IndexFunc(order, func(s Suspect) bool { return s.Hidden }); at >= 0 {
		return order[at : at+1], true
	}
	return order, false
}

// Ahead returns what the one that was blamed for lost has written of late, the further loss while
// it was weighed. Growth well beyond both is a large file that was only touched.
func Ahead(blamed Suspect, lost, late int64) Suspect {
	if whole := lost + late; blamed.Growth > whole+whole/8 {
		return Suspect{}
	}
	return Suspect{Name: blamed.Name, Growth: max(min(blamed.Growth-lost, late), 0)}
}

// BlameAfter is Blame for a loss that began during the last weighing. What a profile wrote then
// is in both of its sizes, and so shows as no growth: ahead has it, and counts if nothing else explains.
func BlameAfter(ahead Suspect, suspects []Suspect, lost int64) (order []Suspect, sure bool) {
	at := slices.IndexFunc(suspects, func(s Suspect) bool { return s.Name == ahead.Name })
	if order, sure = Blame(suspects, lost); sure || at < 0 {
		return order, sure
	}
	suspects = slices.Clone(suspects)
	suspects[at].Growth += ahead.Growth
	return Blame(suspects, lost)
}
