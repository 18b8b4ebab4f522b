package tocontrol

import (
	"os"

	"hermesd/privsep/proto"
)

// The most bytes that the two files of Apply may have.
const (
	MaxManifest    = 4 << 20
	MaxSecretFiles = 64 << 20
)

// Apply makes the profiles match a file that declares them. The reply holds an Applied in JSON, since
// thousands of profiles would not fit a frame.
type Apply struct {
	proto.Returns[proto.File]
	Name       string   // of the file, for messages
	Manifest   *os.File `json:"-"`
	SecretsDir string   // for messages
	Secrets    *os.File `json:"-"` // a list of SecretFile in JSON; with none, secrets stay as they are
	DryRun     bool
	Prune      bool
}

// A SecretFile is the file PROFILE/NAME in a directory of secrets.
type SecretFile struct {
	Profile, Name string
	Data          []byte
}

// Applied is what Apply did, or in a dry run would do.
type Applied struct {
	Changed  bool             `json:"changed"`
	DryRun   bool             `json:"dry_run"`
	Profiles []AppliedProfile `json:"profiles"`
	Warnings []string         `json:"warnings"`
	Faults   []string         `json:"faults"` // if there are any, nothing was changed
}

// An AppliedProfile is one profile's part in Applied.
type AppliedProfile struct {
	Name        string       `json:"name"`
	Action      ApplyAction  `json:"action"`
	Differences []Difference `json:"differences,omitempty"`
	Error       string       `json:"error,omitempty"` // why the action failed
}

// An ApplyAction is what becomes of a profile.
type ApplyAction string

// The actions.
const (
	ActionNone   ApplyAction = "none"
	ActionCreate ApplyAction = "create"
	ActionAdopt  ApplyAction = "adopt" // it was made by hand, or declared by another owner
	ActionUpdate ApplyAction = "update"
	ActionDelete ApplyAction = "delete"

	ActionUndelete ApplyAction = "undelete" // the same owner had pruned it
)

// A Difference is about one key, one entry of a list, or one secret. A value that may be a secret is left out.
type Difference struct {
	Op     DiffOp `json:"op"`
	Key    string `json:"key,omitempty"`
	Secret string `json:"secret,omitempty"`
	Old    string `json:"old,omitempty"`
	New    string `json:"new,omitempty"`
}

// A DiffOp is the kind of a Difference.
type DiffOp string

// The kinds.
const (
	DiffAdd     DiffOp = "add"
	DiffRemove  DiffOp = "remove"
	DiffChange  DiffOp = "change"
	DiffReorder DiffOp = "reorder"
	DiffKeep    DiffOp = "keep" // it was set by hand, and stays
)
