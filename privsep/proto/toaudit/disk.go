package toaudit

import "hermesd/privsep/proto"

// CountStored, from control, asks audit for the sum of Event.Stored in what it has recorded for a profile.
type CountStored struct {
	proto.Returns[int64]
	Profile string
}

// HoldLogs, from control, tells audit which profiles are held for the disk. It replaces the last list.
type HoldLogs struct {
	proto.Returns[proto.OK]
	Profiles []string
}

// ShortOfDisk is why a profile that is held for the disk is refused, or why its command may have failed.
func ShortOfDisk(profile string) proto.Error {
	ctl := "hermesctl -p " + profile
	return proto.Error{
		Code: proto.Limit,
		Text: "the disk has less room than daemon.min_free, and this profile was growing: " +
			"until there is room, its files can be read and removed, and it can do nothing else",
		Hint: "remove files with " + ctl + " exec -- rm -r PATH; if its audit log is what grew, an administrator " +
			"can run hermesctl config set --root audit.keep_size 10M and then " + ctl + " audit rotate",
	}
}
