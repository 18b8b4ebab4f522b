package apply

import (
	"encoding/json"
	"slices"
	"testing"

	"hermesd/hermesd/shared/control/config/layered"
)

// A restored archive brings a record. Whatever either record declares must be known during a change.
func FuzzJoinedRecordForgetsNothing(f *testing.F) {
	f.Add([]byte(`{"version":1,"owner":"a","settings":["egress: {allow: [a.test]}\n","a: &a [*a]"],"secrets":["B"]}`))
	next := record{Version: recordVersion, Settings: []string{"timezone: UTC\n"}, Secrets: []string{"A"}}
	f.Fuzz(func(t *testing.T, data []byte) {
		var stored record
		if json.Unmarshal(data, &stored) != nil {
			return
		}
		joined := stored.joined(next)
		leaves := joined.leaves()
		for _, leaf := range slices.Concat(stored.leaves(), next.leaves()) {
			if !slices.ContainsFunc(leaves, func(l layered.Leaf) bool { return slices.Equal(l.Path, leaf.Path) }) {
				t.Errorf("%q is forgotten", leaf.Path)
			}
		}
		for _, name := range slices.Concat(stored.Secrets, next.Secrets) {
			if _, found := slices.BinarySearch(joined.Secrets, name); !found {
				t.Errorf("%q is forgotten", name)
			}
		}
	})
}
