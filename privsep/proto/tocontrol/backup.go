package tocontrol

import (
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
)

// PlanBackup asks what a backup is made of.
type PlanBackup struct{ proto.Returns[BackupPlan] }

// A BackupPlan has the parts in the order in which to take them.
type BackupPlan struct {
	Root    string // the state directory
	Server  string // tells this server from any that was not restored from it
	Managed []byte // the managed file that is in force
	Parts   []toparent.Part
	Running []toparent.Part // those of the profiles that have processes
}

// BackUpPart sends what has changed in one part.
type BackUpPart struct {
	proto.Returns[tohelper.BackedUp]
	Part    toparent.Part
	Dir     string // where it is going, for the record
	Streams tohelper.BackupStreams
}
