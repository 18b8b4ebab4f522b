// Package backup has each part of the server packed for an administrator's backup, and runs under
// control's uid. It sees none of the data: a tree helper sends that to hermesctl, which stores it.
package backup

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
)

// Plan lists the parts. What others refer to comes after them, and the daemon's log last.
func Plan(a profile.Admin, _ tocontrol.PlanBackup) (tocontrol.BackupPlan, error) {
	id, err := serverID(a)
	if err != nil {
		return tocontrol.BackupPlan{}, err
	}
	plan := tocontrol.BackupPlan{Root: a.Setup.Root, Server: id, Managed: a.Base().Managed.Source}
	for _, name := range a.Names() {
		plan.Parts = append(plan.Parts, toparent.ProfilePart(name))
	}
	for _, p := range a.Running() {
		plan.Running = append(plan.Running, toparent.ProfilePart(p.Name))
	}
	plan.Parts = append(plan.Parts, toparent.BoardsPart, toparent.ImagesPart, toparent.ServerPart)
	return plan, nil
}

// naming is held from the read of the server's id to its write.
var naming sync.Mutex

// serverID makes one at the first backup. It is a part of each, so a server that is restored keeps it.
func serverID(a profile.Admin) (string, error) {
	naming.Lock()
	defer naming.Unlock()
	id, err := a.Read("", proto.ServerID)
	if err == nil && len(id) == 0 {
		id = []byte(rand.Text() + "\n")
		err = a.Commit("", proto.ServerID, id)
	}
	return strings.TrimSpace(string(id)), err
}

// Part records that a part is backed up, and has it sent.
func Part(a profile.Admin, m tocontrol.BackUpPart) (tohelper.BackedUp, error) {
	defer m.Streams.Close()
	from, selection, err := sourceOf(m.Part)
	if err == nil && from.Profile != "" {
		var done func()
		if done, err = a.BeginCopy(from.Profile, "backup"); err == nil {
			defer done()
		}
	}
	event := toaudit.Event{
		Kind: "daemon", Reason: "backup", Key: fmt.Sprintf("%.80s", m.Part), Value: fmt.Sprintf("%.1024s", m.Dir),
	}
	if err := a.Audit("", event, err); err != nil {
		return tohelper.BackedUp{}, err
	}
	request := tohelper.BackUp{Selection: selection, Streams: m.Streams}
	return helper.Pack(a.Client.Context(), a.Proc.Parent, from, request)
}

func sourceOf(part toparent.Part) (from helper.Source, selection tohelper.Selection, err error) {
	from = helper.Source{Access: toparent.TreeAccess{Shared: part}, Kept: func(string) bool { return false }}
	switch {
	case part == toparent.ImagesPart:
		selection.Except = []string{"images/stage-*"}
	case part == toparent.BoardsPart:
		selection.Databases = []string{"kanban", "pinned"}
	case part == toparent.ServerPart:
		from.Kept = outlastsTheHost
	case part.Profile() != "":
		from = helper.Source{Profile: part.Profile(), Access: helper.ReadAll, Kept: helper.AllKept}
		selection.Databases = []string{"db"}
	default:
		err = fmt.Errorf("a backup has no part %.80q", part)
	}
	return from, selection, err
}

// outlastsTheHost is false for the files that tell only of this disk, or of this run of the daemon.
func outlastsTheHost(name string) bool {
	passing := []proto.Stored{proto.Reserve, proto.DiskHolds, proto.GatewayStateFile, proto.DrainOrder}
	return !slices.Contains(passing, proto.Stored(name))
}
