package profile

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/proto"
)

// sharedValueFaults says why the server-wide values and bindings that differ from those of was cannot
// work: by themselves, or else together with a profile's files.
func (s *Set) sharedValueFaults(b, was Base) error {
	pol := &Policy{Config: b.Config, own: b.Env, serverWide: true}
	old := &Policy{Config: was.Config, own: was.Env, serverWide: true}
	var changed []string
	faults := map[string]error{} // the first of each name
	for _, name := range pol.credentialNames() {
		now, before := pol.stored(b, name), old.stored(was, name)
		if b.Env[name] == was.Env[name] && reflect.DeepEqual(now, before) {
			continue
		}
		changed = append(changed, name)
		if now.Value != "" { // or the profiles' own values tell its kind
			faults[name] = pol.changeFault(now, old, before)
		}
	}
	if changed == nil {
		return nil
	}
	for _, profile := range s.Names() {
		s.addProfileFaults(b, was, profile, changed, faults)
	}
	var inOrder []error
	for _, name := range changed {
		inOrder = append(inOrder, faults[name])
	}
	return errors.Join(inOrder...)
}

// addProfileFaults says why a server-wide change would break the credentials that a profile's own files have a
// part in.
func (s *Set) addProfileFaults(b, was Base, profile string, changed []string, faults map[string]error) {
	text, _ := s.Read(profile, proto.Config) // one that is missing has no part
	env, _ := s.Read(profile, proto.Env)
	names := slices.DeleteFunc(slices.Clone(changed), func(name string) bool {
		return faults[name] != nil || !bytes.Contains(text, []byte(name)) && !bytes.Contains(env, []byte(name))
	})
	if len(names) == 0 {
		return
	}
	var ignored diag.Report
	layer := config.Parse(layered.Profile, s.Path(profile, proto.Config), text, &ignored)
	own := store.EnvValues(env)
	pol := &Policy{Config: config.Compile(s.Host, &ignored, b.Root, layer, b.Managed), own: own}
	old := &Policy{Config: config.Compile(s.Host, &ignored, was.Root, layer, was.Managed), own: own}
	for _, name := range names {
		now, before := pol.stored(b, name), old.stored(was, name)
		fault := now.SettingFault(before) // and no other, or a profile could keep a right from being taken away
		if pol.Secrets.Origin(name) == "root" && b.Env[name] != was.Env[name] {
			fault = pol.changeFault(now, old, before)
		}
		if fault != nil {
			faults[name] = fmt.Errorf("in profile %s, %w", profile, fault)
		}
	}
}
