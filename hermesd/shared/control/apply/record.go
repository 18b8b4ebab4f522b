package apply

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/proto"
)

const recordVersion = 1

// A record is a profile's file proto.Applied. Its Version is 0 if the profile has none.
//
// Whatever apply has put in a profile's files is in the record, even after a crash. So the record takes
// on a new declaration before the files change, and drops the old one only afterwards.
type record struct {
	Version  int      `json:"version"`
	Owner    string   `json:"owner,omitempty"`
	Restored bool     `json:"restored,omitempty"` // it came in an archive, and no file has declared the profile since
	Pruned   bool     `json:"pruned,omitempty"`   // its owner has moved it to the trash, and not declared it since
	Settings []string `json:"settings,omitempty"` // each as a config.yaml; several while a change is under way
	Secrets  []string `json:"secrets,omitempty"`  // names, in order
}

func readRecord(profiles *profile.Set, name string) (r record, err error) {
	err = profiles.ReadJSON(name, proto.Applied, recordVersion, &r)
	if errors.As(err, new(store.FormatError)) {
		return record{}, fmt.Errorf("%w; remove it, and apply again: "+
			"all that the profile has then counts as set by hand", err)
	}
	return r, err
}

func (r record) commit(profiles *profile.Set, name string) error {
	if r.Version == 0 {
		return profiles.Commit(name, proto.Applied, nil)
	}
	data, _ := json.MarshalIndent(r, "", "\t") // strings always encode
	return profiles.Commit(name, proto.Applied, append(data, '\n'))
}

// hasOwner reports whether a file on this server has declared the profile.
func (r record) hasOwner() bool { return r.Version != 0 && !r.Restored }

func (r record) equal(other record) bool {
	return r.Version == other.Version && r.Owner == other.Owner && r.Restored == other.Restored &&
		r.Pruned == other.Pruned && slices.Equal(r.Settings, other.Settings) && slices.Equal(r.Secrets, other.Secrets)
}

// joined returns the record that holds while the files change from r's declaration to next's.
func (r record) joined(next record) record {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	if next.Version != 0 {
		r.Version = next.Version
		r.Owner = next.Owner
		r.Restored = next.Restored
	}
	r.Settings = union(r.Settings, next.Settings)
	r.Secrets = union(r.Secrets, next.Secrets)
	return r
}

// leaves returns all that the record declares. A key may be there more than once.
func (r record) leaves() (leaves []layered.Leaf) {
	for _, text := range r.Settings {
		leaves = append(leaves, config.ProfileLeaves([]byte(text))...)
	}
	return leaves
}
