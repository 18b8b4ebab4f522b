package tochild

import (
	"os"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// Check compiles the configuration without applying it.
type Check struct {
	proto.Returns[Checked]
	Setup    Setup
	Profiles bool // every profile's files too

	Manifest     *os.File `json:"-"` // a file for hermesctl apply, to be checked on top of those
	ManifestName string   `json:",omitempty"`
}

// Lint, as control's first argument, has it check files as whoever runs it, with no parent. The managed
// file, the state directory and the name of a file for hermesctl apply follow; the last two may be
// empty. That file's text is standard input.
const Lint = "-n"

// Checked is what is wrong with the configuration, and what the parent needs from it.
type Checked struct {
	Errors, Warnings []string
	Pool             toparent.Pool
	MountRoots       []string `json:",omitempty"` // daemon.mount_roots, each as CloneHostTree will name it
}

// Setup is what control needs to know of the daemon's command line and environment.
type Setup struct {
	Root, Managed string
	Environ       []string
}
