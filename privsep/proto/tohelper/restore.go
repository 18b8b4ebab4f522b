package tohelper

import (
	"slices"

	"hermesd/privsep/proto"
)

// ArchiveManifestName is the first member of an archive.
const ArchiveManifestName = "hermesd-profile"

// An ArchiveManifest is what that member holds.
type ArchiveManifest struct {
	Version int    `json:"version"`
	Profile string `json:"profile"`
}

// CronPauseMark, in a profile's db directory, has the worker pause every cron job before it uses any.
const CronPauseMark = "cron.pause"

// portable lists the files of control's that mean the same on any host.
var portable = []proto.Stored{
	proto.Config, proto.Env, proto.Pairing, proto.Wakeups, proto.ArchivedConfig, proto.WithheldEnv,
	proto.Applied, // which control then screens
}

// Unvouched reports whether a name at the top of a profile holds only on the host that made it:
// results of scans, consent, programs that were verified as they were fetched, and whatever else
// control keeps. An archive can claim anything, so none is taken from one.
func Unvouched(name string) bool {
	file := proto.Stored(name)
	return name == "bin" || slices.Contains(proto.Committed, file) && !slices.Contains(portable, file)
}
