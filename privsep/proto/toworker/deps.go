package toworker

import (
	"fmt"
	"os"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/todeps"
)

// DepsPolicy is a worker's share of the settings for the supply chain.
type DepsPolicy struct {
	Acked   []string         // ids in the catalogue
	Servers todeps.Inventory // what mcp_servers runs
	Plugins bool             // PluginDepsJob is declared
}

// TakeInventory, from control, has the worker write an Inventory to a pipe, as JSON.
type TakeInventory struct {
	proto.Returns[proto.OK]
	UID int
	Out *os.File `json:"-"`
}

// CheckAdvisories holds a profile's packages against the catalogue of compromised ones. A
// client gets a quick look from the worker, and an administrator a full one from control.
type CheckAdvisories struct {
	proto.Returns[Compromises]
	Profile string
	NoStart bool // control is to leave a stopped profile so, and read what it can of its files
	UID     int  // set by control
}

// Compromises is the outcome of CheckAdvisories.
type Compromises struct {
	Found   []Compromise
	Unknown []todeps.Omission
	Partial bool // it is stopped, and has images, mounts or plugins, which only its sandboxes can search
}

// A Compromise is a package that is in the catalogue.
type Compromise struct {
	todeps.Package
	ID, Summary, Remedy string
	Acked               bool
}

func (c Compromise) String() string {
	return fmt.Sprintf("%s in %s is compromised (%s)", c.Release, c.Where, c.ID)
}
