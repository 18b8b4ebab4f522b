package main

import (
	"cmp"
	"fmt"
	"log"
	"os"

	"golang.org/x/sys/unix"

	"hermesd/privsep/mounts"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/sandboxd/internal/tmpdir"
)

// addTmp adds the temporary directories.
func (l *layout) addTmp(s *sandbox, tmp tosandboxd.Tmp) {
	if s.job != "" { // what a stranger can send a job is bounded by these
		l.addVirtual("tmpfs", "/tmp", fmt.Sprintf("mode=1777,size=%dm", cmp.Or(tmp.MB, 512)))
		l.addVirtual("tmpfs", "/var/tmp", "mode=1777,size=256m")
		return
	}
	for _, dir := range tmpdir.Paths {
		if s.tmpOnDisk {
			l.addBind("scratch", dir, s.scratch()+dir, true)
		} else {
			l.addVirtual("tmpfs", dir, fmt.Sprintf("mode=1777,size=%dm", tmp.MB))
		}
	}
}

// tmpOf returns what is configured for a job, or with none for the profile's own sandboxes.
func (f *provisions) tmpOf(job string) tosandboxd.Tmp {
	for _, j := range f.jobs {
		if j.Name == job {
			return tosandboxd.Tmp{MB: j.TmpMB}
		}
	}
	return f.tmp
}

// wantsTmpOnDisk reports whether a new sandbox of a shape is to have its temporary directories on disk.
func (f *provisions) wantsTmpOnDisk(shape tosandboxd.Shape) bool {
	return f != nil && f.tmp.OnDisk && !shape.RemoveOnly
}

// makeDiskTmp makes a sandbox's temporary directories on disk. If that is full they stay in memory,
// so that a command can start and make room.
func (s *sandbox) makeDiskTmp() {
	if err := tmpdir.Make(s.scratch()); err != nil {
		log.Printf("sandbox %d has its temporary directories in memory: %v", s.id, err)
		s.makeshift = true
		return
	}
	s.tmpOnDisk = true
}

// resizeTmp gives a running sandbox's temporary directories a new size, if they are in memory.
func (s *sandbox) resizeTmp(mb int64) {
	if s.job != "" || s.tmpOnDisk {
		return
	}
	for _, dir := range tmpdir.Paths {
		if err := resizeTmpfs(s.init, dir, mb<<20); err != nil {
			log.Printf("sandbox %d: %s keeps its size: %v", s.id, dir, err)
		}
	}
}

func resizeTmpfs(init processHandle, dir string, size int64) error {
	top, err := openOf(init, func(proc string) (*os.File, error) {
		top, _, err := mounts.OpenBeneath(proc+"/root", dir[1:], unix.O_PATH|unix.O_DIRECTORY)
		return top, err
	})
	if err != nil {
		return err
	}
	defer top.Close()
	return tmpdir.Resize(top, size)
}
