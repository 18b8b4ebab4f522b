package cgroup

import (
	"os"
	"syscall"

	"hermesd/privsep/proto"
)

// Moving a whole process between cgroups takes a lock that stalls every fork on the
// host and costs milliseconds. So on v2 a process is born in its cgroup, and on v1 a
// single thread moves itself before it forks or execs.

// CloneInto makes a process that is started with attr begin in g, on v2. Call release
// once it has started.
func (g *Group) CloneInto(attr *syscall.SysProcAttr) (release func(), err error) {
	if !g.v2 {
		return func() {}, nil
	}
	dir, err := os.Open(g.Dirs[Memory])
	if err != nil {
		return nil, err
	}
	attr.UseCgroupFD = true
	attr.CgroupFD = int(dir.Fd())
	return func() { dir.Close() }, nil
}

// OpenEntries opens the files through which a new child enters g: root before it makes its
// cgroup namespace, and leaf after. The caller closes them, even after an error.
func (g *Group) OpenEntries() (root, leaf []proto.File, err error) {
	file := "cgroup.procs"
	if !g.v2 {
		file = "tasks"
		root, err = g.open(file)
	}
	if err == nil && g.delegated {
		leaf, err = g.Self().open(file)
	}
	return root, leaf, err
}

func (g *Group) open(file string) (files []proto.File, err error) {
	for _, dir := range g.distinct() {
		f, err := openForWriting(dir, file)
		if err != nil {
			return files, err
		}
		files = append(files, proto.File{File: f})
	}
	return files, nil
}

// Self is the part of a delegated group in which its daemon runs.
func (g *Group) Self() *Group { return g.Child("self") }

// Limited is the part of a delegated group in which commands run.
func (g *Group) Limited() *Group { return g.Child("limit") }

// Delegate splits g into Self and Limited, and lets uid start commands below Limited.
// The files that hold the limits stay root's.
func (g *Group) Delegate(uid int) error {
	g.delegated = true
	for _, name := range []string{"self", "limit"} {
		if _, err := g.Make(name); err != nil {
			return err
		}
	}
	limited := g.Limited()
	paths := []string{limited.Dirs[Pids]}
	if g.v2 {
		paths = append(paths, g.Dirs[Pids]+"/cgroup.procs")
	} else {
		for i := range Controllers {
			paths = append(paths, limited.Dirs[i]+"/tasks", g.Self().Dirs[i]+"/tasks")
		}
	}
	for _, path := range paths {
		if err := os.Chown(path, uid, uid); err != nil {
			return err
		}
	}
	return nil
}
