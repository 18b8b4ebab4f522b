package main

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"hermesd/etc/presets/agentfiles"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
	"hermesd/sandboxd/internal/truststore"
)

// imageCerts is where an image finds the CA bundle, since its own /etc is its own to change.
const imageCerts = truststore.Dir

// A layout is the files of one sandbox. Working it out changes nothing; prepare does.
type layout struct {
	root       string
	image      *image
	places     []place
	grants     []tosandboxd.Mount
	removeOnly bool
}

// A place is one mount.
type place struct {
	tosandboxd.Mount
	from    string // for a bind mount, in sandboxd's root
	file    bool
	options string // for any other
	tried   bool   // an overlay takes what is written
}

// layOut returns the layout that a sandbox's shape calls for.
func (f *provisions) layOut(s *sandbox) (*layout, error) {
	l := &layout{root: rootfs, removeOnly: s.shape.RemoveOnly}
	if f == nil {
		return l, errors.New("the profile has no policy yet")
	}
	l.addSystemDirs(s.shape)
	l.addTmp(s, f.tmpOf(s.job))
	if s.job != "" {
		l.addJobFiles(f, s.job)
		return l, nil
	}
	if s.shape.Image != "" {
		at := slices.IndexFunc(f.images, func(im image) bool { return im.id == s.shape.Image })
		if at < 0 {
			return l, fmt.Errorf("the profile has no image %.80q", s.shape.Image)
		}
		l.useImage(&f.images[at])
	}
	l.addAgents()
	l.addProfileFiles(s, f.of(""))
	return l, nil
}

// addVirtual adds a new file system of the kernel's.
func (l *layout) addVirtual(kind, target, options string) {
	mount := tosandboxd.Mount{Target: target, Kind: kind, Source: options, Writable: true}
	l.places = append(l.places, place{Mount: mount, options: options})
}

// addBind adds a directory of sandboxd's root. The result is good until the next place is added.
func (l *layout) addBind(kind, target, from string, writable bool) *place {
	mount := tosandboxd.Mount{Target: target, Kind: kind, Writable: writable}
	l.places = append(l.places, place{Mount: mount, from: from})
	return &l.places[len(l.places)-1]
}

// addGrant adds one of the host's files or directories. The result is good until the next place is added.
func (l *layout) addGrant(g grant) *place {
	l.grants = append(l.grants, g.Mount)
	l.places = append(l.places, place{Mount: g.Mount, from: g.path, file: !g.dir})
	return &l.places[len(l.places)-1]
}

// addSystemDirs adds what every sandbox has.
func (l *layout) addSystemDirs(shape tosandboxd.Shape) {
	l.addVirtual("proc", "/proc", "")
	if shape.Image != "" { // whose root may add to it
		l.addVirtual("tmpfs", "/dev", "mode=755,size=64k")
	} else {
		l.addBind("hermesd", "/dev", "/dev", true)
	}
	l.addVirtual("devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=0620,max=64")
	l.addVirtual("tmpfs", "/dev/shm", "mode=1777,size=1g")
	l.addVirtual("tmpfs", "/run", "mode=1777,size=64m")
}

// addJobFiles gives a job an empty workspace and home, and only the files that are named for it.
func (l *layout) addJobFiles(f *provisions, name string) {
	l.addVirtual("tmpfs", proto.WorkspaceDir, "mode=700,size=64m,uid=1000,gid=1000")
	l.addVirtual("tmpfs", proto.HomeDir, "mode=700,size=512m,uid=1000,gid=1000") // npx and uvx unpack here
	for _, job := range f.jobs {
		if job.Name != name {
			continue
		}
		for _, shown := range job.Shown {
			l.addBind("profile", shown.Target, path.Join("/state", path.Join("/", shown.Path)), false)
		}
	}
	for _, g := range f.of(name) {
		l.addGrant(g)
	}
}

// useImage makes an image the root, and adds what it needs of the usual one.
func (l *layout) useImage(im *image) {
	l.image = im
	l.addBind("hermesd", imageCerts, rootfs+"/etc/ssl/certs", false)
	l.addBind("hermesd", settingsDir, rootfs+settingsDir, false)
	l.addBind("hermesd", agentfiles.Dir, rootfs+agentfiles.Dir, false)
	programs := []string{tosandboxd.Tool, toworker.Bridge, toworker.Fetch}
	for _, file := range append(programs, "/etc/hostname", "/etc/hosts", "/etc/resolv.conf") {
		l.addBind("hermesd", file, rootfs+file, false).file = true
	}
	l.addBind("hermesd", "/sys", rootfs+"/sys", false)
}

// addProfileFiles adds the workspace, the home and the host's files.
func (l *layout) addProfileFiles(s *sandbox, grants []grant) {
	kind := "profile"
	state := "/state"
	if s.shape.Scratch {
		kind = "scratch"
		state = s.scratch()
	}
	trying := s.shape.Try == toinit.TryRun
	writable := s.shape.Try != toinit.TryReview
	l.addBind(kind, proto.WorkspaceDir, state+"/workspace", writable).tried = trying
	l.addBind(kind, proto.HomeDir, state+"/home", writable)
	l.addBind("profile", proto.HomeDir+"/.hermes/memories", "/state/memories", writable)
	l.addBind("profile", proto.HomeDir+"/.hermes/skills", "/state/skills", false)
	for _, g := range grants {
		p := l.addGrant(g)
		p.tried = trying && g.Writable && g.dir
		p.Writable = p.Writable && writable && (p.tried || !trying) // a lone file can have no overlay
	}
	if s.shape.Try == toinit.TryReview || s.shape.Try == toinit.TryKeep {
		l.addBind("hermesd", tosandboxd.TryDir, tryDir, false)
	}
}

// list is the layout as hermesctl mounts shows it.
func (l *layout) list() []tosandboxd.Mount {
	list := []tosandboxd.Mount{{Target: "/", Kind: "hermesd"}, {Target: "/usr", Kind: "host", Source: "/usr"}}
	if l.image != nil {
		list = []tosandboxd.Mount{{Target: "/", Kind: "image", Source: l.image.name, Writable: true}}
	}
	for _, p := range l.places {
		p.Found = tosandboxd.Found{}
		if p.tried {
			p.Kind = "try"
		}
		list = append(list, p.Mount)
	}
	return list
}

// mounts is the layout as libcontainer takes it.
func (l *layout) mounts() (mounts []*configs.Mount) {
	for _, p := range l.places {
		m := &configs.Mount{Source: p.Kind, Device: p.Kind, Destination: p.Target, Flags: plain, Data: p.options}
		if p.from != "" {
			m.Source = p.from
			m.Device = "bind"
			m.Flags = plain | unix.MS_BIND
		} else if p.Target == "/dev" || p.Target == "/dev/pts" {
			m.Flags = unix.MS_NOSUID
		}
		if p.from == "/dev" || p.Target == "/sys" { // the devices in the first can still be written
			m.Flags |= unix.MS_REC | unix.MS_RDONLY
		} else if !p.Writable {
			m.Flags |= unix.MS_RDONLY
		}
		mounts = append(mounts, m)
	}
	return mounts
}

// setup is the layout as init takes it.
func (l *layout) setup(s *sandbox) toinit.InitSetup {
	setup := toinit.InitSetup{
		Profile:  s.profile,
		Cgroups:  fmt.Sprint(s.id, ".", s.inits),
		Root:     l.image != nil,
		ReadOnly: []string{"/usr", "/etc", "/sys", privsep.Libexec},
	}
	if setup.Root && l.removeOnly {
		setup.RemoveOnly = []string{"/"}
	} else if setup.Root {
		setup.Writable = []string{"/"}
	}
	for _, p := range l.places {
		switch {
		case !p.Writable:
			setup.ReadOnly = append(setup.ReadOnly, p.Target)
		case l.removeOnly && p.fillsStateDisk():
			setup.RemoveOnly = append(setup.RemoveOnly, p.Target)
		default:
			setup.Writable = append(setup.Writable, p.Target)
		}
		if p.Target == tobot.BotSocketDir {
			setup.Sockets = append(setup.Sockets, p.Target)
		}
	}
	return setup
}

// fillsStateDisk reports whether what is written there takes room on the profile's disk.
func (p place) fillsStateDisk() bool {
	return p.Kind == "profile" || p.Kind == "scratch" || p.tried || onStateDisk(p.from)
}
