// Tree is a one-shot helper that packs, unpacks, fills and clears the directories of one
// profile. A tenant wrote what it reads, so it runs under the first uid of the profile's
// block, as root of a user namespace that has the block and no other uids, and sees only
// the directories that its task needs. It lives for one task of control's.
// For a backup it packs the images and the boards too, each under the uids that own them.
package main

import (
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto/toparent"
)

// A tree is the directories of a profile. Uids in it are counted from the first of its block.
type tree struct {
	dir     string
	control func() *privsep.Chan
	// kept opens, or makes, one of the files that root keeps for the profile.
	kept     func(name string, create bool) (*os.File, error)
	incoming *unpacker
}

func main() {
	proc := child.Begin("tree")
	proc.OneShot = true
	unix.Umask(0o077)
	proc.Unveil(landlock.RWDirs("/state").WithRefer().IgnoreIfMissing())
	proc.Pledge()
	t := &tree{dir: "/state", kept: func(name string, create bool) (*os.File, error) {
		f, err := privsep.Call(proc.Peer("control"), toparent.OpenKept{Name: name, Create: create})
		return f.File, err
	}}
	t.control = func() *privsep.Chan { return proc.Peer("control") }
	proc.Serve(privsep.Peers{"control": {
		privsep.On(t.pack), privsep.On(t.openArchive), privsep.On(t.unpack),
		privsep.On(t.place), privsep.On(t.placeDir), privsep.On(t.sync), privsep.On(t.clear),
		privsep.On(t.backUp), privsep.On(t.restorePart),
		privsep.On(t.diskUsage), privsep.On(t.sendCheckpoint), privsep.On(t.receiveCheckpoint),
		privsep.On(t.replaceDir), privsep.On(t.removeDir), privsep.On(t.listSkills), privsep.On(t.readSkill),
		privsep.On(t.amendSkill), privsep.On(t.findCompromises),
	}})
}
