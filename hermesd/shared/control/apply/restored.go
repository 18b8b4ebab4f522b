package apply

import (
	"slices"

	"hermesd/hermesd/shared/control/apply/manifest"
	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/yamlnode"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
)

// ScreenRecord rewrites the record that an archive has put in a staged profile. A file that declares the profile
// can then take away what it has withdrawn since the export.
//
// The record loses its owner, or a file that never declared this profile could prune it or give it secrets.
func ScreenRecord(profiles *profile.Set, staged string, trusted bool) error {
	found, err := readRecord(profiles, staged)
	if err != nil { // it would be a fault in every apply
		return record{}.commit(profiles, staged)
	}
	if found.Version == 0 {
		return nil
	}
	kept := record{Version: recordVersion, Restored: true, Settings: found.Settings, Secrets: found.Secrets}
	if !trusted {
		files, _ := profiles.ReadFiles(staged) // the screening has read them
		kept = kept.within(files)
	}
	return kept.commit(profiles, staged)
}

// within returns only what the files still have as it was declared. With any more, a stranger's record could
// undo what an administrator sets afterwards.
func (r record) within(f store.Files) record {
	const mostDeclarations = 2 // as during a change; it bounds the parsing
	r.Settings = r.Settings[:min(len(r.Settings), mostDeclarations)]
	declared := map[string][]layered.Leaf{}
	for _, l := range r.leaves() {
		declared[l.Name] = append(declared[l.Name], l)
	}
	present := slices.DeleteFunc(config.ProfileLeaves(f.Config), func(l layered.Leaf) bool {
		isSame := func(other layered.Leaf) bool { return yamlnode.Same(l.Node, other.Node) }
		return !slices.ContainsFunc(declared[l.Name], isSame)
	})
	text, _ := manifest.Render(present) // what cannot be written counts as set by hand
	r.Settings = []string{string(text)}
	stored := store.EnvValues(f.Env)
	r.Secrets = slices.DeleteFunc(r.Secrets, func(name string) bool { return stored[name] == "" })
	return r
}
