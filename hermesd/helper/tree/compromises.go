package main

import (
	"strings"

	"hermesd/etc/advisories"
	"hermesd/privsep/lib/pythonenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toworker"
)

// findCompromises names each place as a sandbox would see it.
func (t *tree) findCompromises(m tohelper.FindCompromises) (toworker.Compromises, error) {
	workspace, home := t.dir+"/workspace", t.dir+"/home"
	inside := strings.NewReplacer(workspace, proto.WorkspaceDir, home, proto.HomeDir)
	inventory := pythonenv.List("full", []string{workspace, home})
	for i, p := range inventory.Packages {
		inventory.Packages[i].Where = inside.Replace(p.Where)
	}
	for i, o := range inventory.Unknown {
		inventory.Unknown[i].What = inside.Replace(o.What)
		inventory.Unknown[i].Why = inside.Replace(o.Why)
	}
	inventory.Add(m.Policy.Servers)
	return advisories.Check(inventory, m.Policy.Acked), nil
}
