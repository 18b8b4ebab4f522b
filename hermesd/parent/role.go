package main

import (
	"log"
	"slices"

	"hermesd/hermesd/parent/internal/jail"
	"hermesd/privsep/cgroup"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// A roleKind says whom a child serves, and so how long it lives.
type roleKind int

const (
	sharedRole  roleKind = iota // serves all profiles, for as long as the daemon runs
	profileRole                 // serves one profile, and starts and stops with its unit
	helperRole                  // does one task for control, and ends when control hangs up
)

// A role is a program in libexec, and all that the parent gives it. What a row leaves out, the child
// lacks: it has one uid, no capability, no network, and no file but hermesd's programs.
type role struct {
	name string
	kind roleKind
	// id is the place of its uid in a block: its profile's, or else the pool's first, where checkerID is taken.
	id          int
	hostNetwork bool
	yields      bool // it gets little processor time while others want it
	lasting     bool // it is a helper that control keeps, so the process table lists it
	// links are the roles that it has a channel to. Each pair is listed once, and under the
	// profile's child if only one of the two is that. A helper has a channel to control alone.
	links []string
	// grant adds its files, and the further uids and capabilities that those call for.
	grant grant
}

// boardID is board's place in the pool's first block.
const boardID = 2

// roles lists every child. The shared ones start in this order.
var roles = []role{
	{name: "audit", kind: sharedRole, id: 0},
	{name: "control", kind: sharedRole, id: 1, links: []string{"audit", "board"}},
	{name: "board", kind: sharedRole, id: boardID, grant: grantBoards},

	{
		name: "worker", kind: profileRole, id: proto.WorkerID, grant: grantStateDir("db"),
		links: []string{"audit", "control", "board", "secretd", "egressd", "sandboxd"},
	},
	{
		name: "secretd", kind: profileRole, id: proto.SecretdID, grant: grantStateDir("secretd"),
		links: []string{"audit", "control", "sandboxd"},
	},
	{
		name: "egressd", kind: profileRole, id: proto.EgressdID, grant: grantEtcCopies, hostNetwork: true,
		links: []string{"audit", "control", "secretd", "sandboxd"},
	},
	{
		name: "sandboxd", kind: profileRole, id: proto.SandboxdID, grant: grantSandboxParts,
		links: []string{"control"},
	},

	{name: "tree", kind: helperRole, id: 15, grant: grantProfileTree}, // or the uids of the files that it gets
	{name: "image", kind: helperRole, grant: grantImages},             // it has the uids of the images
	{name: "pull", kind: helperRole, id: 8, grant: grantNetworkFiles, hostNetwork: true},
	{name: "verify", kind: helperRole, id: 9, yields: true},
	{name: "import", kind: helperRole, id: 10},
	{name: "metrics", kind: helperRole, id: 11, lasting: true},
}

// childLimits caps each child, apart from the commands that it runs.
var childLimits = toparent.Limits{MemoryMB: 1024, Pids: 1024}

func rolesOf(kind roleKind) []role {
	return slices.DeleteFunc(slices.Clone(roles), func(r role) bool { return r.kind != kind })
}

func findRole(kind roleKind, name string) (r role, ok bool) {
	at := slices.IndexFunc(roles, func(r role) bool { return r.kind == kind && r.name == name })
	if at < 0 {
		return role{}, false
	}
	return roles[at], true
}

// A task is what a child is started for. A shared child's is empty.
type task struct {
	profile string
	access  toparent.TreeAccess // for the tree helper
}

// emptyJail confines a program that is given nothing.
func (d *daemon) emptyJail(program string, uid int) jail.Config {
	return jail.Config{Libexec: d.libexec, Role: program, UID: uid, Env: []string{"GOMAXPROCS=1", "TZ="}}
}

// jail works out a child's confinement from its role.
func (d *daemon) jail(r role, t task, group *cgroup.Group) (jail.Config, error) {
	conf := d.emptyJail(r.name, d.pool.First+r.id)
	if r.kind == profileRole {
		conf.Profile = t.profile
		conf.UID = d.state.block(t.profile) + r.id
	}
	conf.HostNetwork = r.hostNetwork
	conf.Cgroup = group
	conf.Limits = childLimits
	if r.grant == nil {
		return conf, nil
	}
	err := r.grant(d, t, &conf)
	return conf, err
}

// launch starts a child in a cgroup, which exists for as long as the child does.
func (d *daemon) launch(r role, t task, group *cgroup.Group) (*jail.Process, error) {
	conf, err := d.jail(r, t, group)
	if err != nil {
		return nil, err
	}
	d.alive.RLock()
	c, err := jail.Start(conf, d.tables()[r.name])
	if err != nil {
		d.alive.RUnlock()
		return nil, err
	}
	go func() {
		_ = c.Wait() // whoever supervises it reports why
		d.alive.RUnlock()
	}()
	if d.verbose {
		log.Printf("%s: started, pid %d, uid %d", c.Label(), c.PID, conf.UID)
	}
	if r.yields {
		_ = group.Yield() // without it, it is only as any other busy process
	}
	return c, nil
}
