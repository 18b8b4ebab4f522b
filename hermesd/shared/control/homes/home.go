package homes

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/tocontrol"
)

// An agentHome is a directory of Hermes Agent's, which hermesctl reads for us.
type agentHome struct {
	*privsep.Chan
	dir string
}

// open returns the names in a path if it is a directory, and otherwise what it is.
func (h agentHome) open(name string, follow bool) (s tocontrol.HomeEntry, names []string, err error) {
	s, err = helper.Await(h.Chan, toclient.ReadSource{Path: path.Join(h.dir, name), Follow: follow})
	if s.Names == nil {
		return s, nil, err
	}
	list, err := privsep.ReadAll(s.Names, 64<<20)
	return s, slices.Sorted(strings.FieldsFuncSeq(string(list), func(r rune) bool { return r == 0 })), err
}

func (h agentHome) list(name string) ([]string, error) {
	s, names, err := h.open(name, true)
	s.File.Close()
	return names, err
}

// read returns a small file. One that does not exist is empty.
func (h agentHome) read(name string) (data []byte, err error) {
	s, _, err := h.open(name, true)
	if err == nil && (s.Other || s.Names != nil) {
		err = errors.New("it is not a regular file")
	} else if err == nil {
		data, err = privsep.ReadAll(s.File, config.MaxSize)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

// profiles lists the directories of the home's root and of its profiles.
func (h agentHome) profiles() ([]string, error) {
	names, err := h.list(".")
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(names, proto.LedgerFile):
		return nil, proto.Invalid.Errorf(
			"this is a state directory of hermesd's; its profiles move by profile export and profile restore")
	case slices.Contains(names, ".hermes"):
		return nil, proto.Invalid.Errorf("this is not a Hermes Agent home, but .hermes in it may be")
	case !slices.ContainsFunc(names, func(name string) bool {
		return slices.Contains(signsOfHome, name)
	}):
		return nil, proto.Invalid.Errorf(
			"this is not a Hermes Agent home: it has no config.yaml, .env, SOUL.md, state.db, memories or profiles")
	}
	dirs := []string{"."}
	names, err = h.list("profiles")
	for _, name := range names {
		if inside, err := h.list("profiles/" + name); (err != nil || inside != nil) && name[0] != '.' {
			dirs = append(dirs, "profiles/"+name)
		}
	}
	return dirs, err
}

// signsOfHome are the names of which a home has at least one.
var signsOfHome = []string{"config.yaml", ".env", "SOUL.md", "state.db", "memories", "profiles"}
