package tocontrol

import (
	"os"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// What an administrator asks of control, beside toparent's Status, ListProcesses and Stop.

// Attach starts a profile if need be, and gives its worker one end of a channel. The
// sender can write to the other at once.
type Attach struct {
	proto.Returns[proto.OK]
	Profile string
	Channel *os.File `json:"-"`
}

// CreateProfile makes a profile: an empty one, or one with the settings of another.
type CreateProfile struct {
	proto.Returns[Changed]
	Profile, Clone string
	Checkpoint     string // of Clone's, from which the workspace is filled
}

// DeleteProfile stops a profile, and moves it to the trash.
type DeleteProfile struct {
	proto.Returns[Changed]
	Profile string
	Purge   bool // remove it for good, be it in the trash or missing
}

// ShowProfile describes a profile without starting it.
type ShowProfile struct {
	proto.Returns[ProfileDetail]
	Profile string
}

// A ProfileDetail is a profile's state, and a summary of its policy.
type ProfileDetail struct {
	toparent.Profile
	Path    string    `json:"path,omitempty"` // a tenant is not told
	UIDs    int       `json:"uids"`
	Secrets []string  `json:"secrets"`  // names
	Set     []Setting `json:"settings"` // those of hermesd's keys that some file sets
}

// ExportProfile writes all that a profile has to a pipe.
type ExportProfile struct {
	proto.Returns[Changed]
	Profile string
	Archive *os.File `json:"-"`
}

// RestoreProfile makes a profile of what ExportProfile wrote.
type RestoreProfile struct {
	proto.Returns[Restored]
	Profile string   // empty for the name that it had
	Trust   bool     // its settings are put in force as they are, and its cron jobs run
	Limit   int64    // bytes of data
	Archive *os.File `json:"-"`
}
