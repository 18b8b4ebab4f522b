// Sandboxd builds one profile's sandboxes with libcontainer. It is root only in the
// profile's user namespace. It must mount, which Landlock's file rules forbid, so its
// root is what limits the files that it sees.
//
// It runs no command. It starts an init in each sandbox, and hands the channel to that
// init to whoever asked; the sandbox ends when that channel closes.
package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/opencontainers/runc/libcontainer"
	_ "github.com/opencontainers/runc/libcontainer/nsenter" // makes the namespaces, before Go starts
	"github.com/sirupsen/logrus"

	"hermesd/privsep"
	"hermesd/privsep/child"
)

func init() {
	// The main thread stands for the process in /proc, so it must never be the one that
	// visits a sandbox's namespaces.
	runtime.LockOSThread()
	if os.Getenv("_LIBCONTAINER_INITPIPE") != "" {
		libcontainer.Init() // this is the copy of sandboxd that becomes a sandbox's init
	}
}

func main() {
	proc := child.Begin("sandboxd")
	// Go's first collection takes a megabyte for good. This way, building a few sandboxes brings on none.
	debug.SetGCPercent(100)
	// libcontainer passes this on to the copy that becomes an init, which does one thing at a time.
	_ = os.Setenv("GOMAXPROCS", "1")
	logrus.SetLevel(logrus.ErrorLevel)
	proc.Pledge()
	b := &builder{
		proc:      proc,
		prepared:  inBackground(func() error { return buildRootfs(proc.Profile) }), // while the others start
		sandboxes: map[int]*sandbox{},
		overlays:  overlays{users: map[string]int{}},
	}
	go clearScratch()
	proc.Serve(privsep.Peers{
		"parent":  {privsep.Note(b.hostChanged)},
		"control": {privsep.On(b.configure), privsep.On(b.diskUsage)},
		"worker": {
			privsep.On(b.openSandbox), privsep.On(b.extendSandbox), privsep.Note(b.endSandbox),
			privsep.On(b.claimSandbox), privsep.On(b.describe), privsep.On(b.discardTry), privsep.On(b.resetImages),
			privsep.On(b.openCheckpoints),
			privsep.On(b.refreshHome), privsep.On(b.moveTranscripts), privsep.On(b.removeTranscripts),
		},
		"secretd": {privsep.On(b.openJob), privsep.Note(b.endSandbox)},
		"egressd": {privsep.On(b.dialInside)},
	})
}
