package profile

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"sync/atomic"

	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosandboxd"
)

// A mount holds a file, not a path. WatchFiles would see a new file at the path a second late, and
// would look while nothing runs, so the sources are stamped when a command or a job is about to start.

// A mountedPolicy is the policy that sandboxd and the worker have. It is kept so that new sources can
// be applied alone, whatever has become of config.yaml.
type mountedPolicy struct {
	pol     *Policy // with its owners set
	needs   secretNeeds
	sources map[string][]*source // by job; the profile's own sandboxes have no name
}

// A source is that of one host mount.
type source struct {
	jobspec.Mount
	found   tosandboxd.Found
	checked atomic.Uint64 // its stamp when it was last seen to be the same; 0 if it has not been
}

func newMountedPolicy(pol *Policy, needs secretNeeds, given provision) *mountedPolicy {
	mounted := &mountedPolicy{needs: needs, sources: map[string][]*source{}}
	owners := map[string]string{}
	for _, job := range append([]jobspec.Job{{Mounts: pol.Terminal.Mounts}}, needs.jobs...) {
		for i, m := range job.Mounts {
			found := given.mounts[job.Name][i].Found // hostFiles keeps their order
			mounted.sources[job.Name] = append(mounted.sources[job.Name], &source{Mount: m, found: found})
			owners[m.Source()] = found.Owner
		}
	}
	if len(owners) == 0 {
		return &mountedPolicy{}
	}
	kept := *pol
	if kept.owners == nil {
		kept.owners = owners
	}
	mounted.pol = &kept
	return mounted
}

// checkOwner keeps whoever can rename a source from getting the rights of another user.
func (pol *Policy) checkOwner(source, owner string) error {
	if pol.owners == nil || owner == "" || owner == pol.owners[source] {
		return nil
	}
	return proto.Conflict.Hinted("give it its former owner, or have an administrator run hermesctl reload",
		"%s now belongs to %s, whose rights the mount was not granted with", source, owner)
}

// A halfConfigured error leaves a child with some of a new policy.
type halfConfigured struct{ error }

func (e halfConfigured) Unwrap() error { return e.error }

// FollowMounts takes the profile's lock only if a source has changed, since commands wait for it.
func (s *Set) FollowMounts(worker *privsep.Chan, m tocontrol.FollowMounts) (proto.OK, error) {
	p := s.Find(worker.Profile)
	if p == nil {
		return proto.OK{}, proto.NoProfile(worker.Profile)
	}
	if !p.sourcesDiffer(m.Job) {
		return proto.OK{}, nil
	}
	p.Lock()
	defer p.Unlock()
	if !p.serving() || !p.sourcesDiffer(m.Job) {
		return proto.OK{}, nil
	}
	return proto.OK{}, p.renewMounts()
}

// sourcesDiffer reports whether a source of a job's is no longer what is mounted, or cannot be had.
func (p *Profile) sourcesDiffer(job string) bool {
	p.looking.Lock()
	defer p.looking.Unlock()
	mounted := p.mounted.Load()
	if mounted == nil {
		return false
	}
	sources := mounted.sources[job]
	var paths []string
	for _, src := range sources {
		paths = append(paths, src.Source())
	}
	stamps, err := privsep.Call(p.set.Proc.Parent, toparent.StampFiles{Paths: paths})
	if err != nil || slices.Contains(stamps, 0) {
		return true
	}
	for i, src := range sources {
		if src.checked.Load() == stamps[i] {
			continue
		}
		// A stamp also changes when a file is written, or a directory gains an entry.
		tree, err := privsep.Call(p.set.Proc.Parent, toparent.CloneHostTree{Root: src.Root, Path: src.Path})
		if err != nil || tree.Identity != src.found.Identity || tree.Owner != src.found.Owner {
			return true
		}
		src.checked.Store(stamps[i])
	}
	return false
}

// renewMounts grants the mounts anew. If a source is refused, the profile and its work stay as they are.
func (p *Profile) renewMounts() error {
	mounted := p.mounted.Load()
	if mounted.pol == nil {
		return nil
	}
	err := p.configureTerminal(mounted.pol, mounted.needs, p.worker)
	if err == nil {
		return nil
	}
	if errors.As(err, new(halfConfigured)) && !errors.Is(err, privsep.ErrGone) { // the parent sees to a child's death
		log.Printf("%s: stopping, because %v", p.Name, err)
		_ = p.Stop("the new source of a mount could not be put in force")
		p.setFault(err)
	}
	refusal := proto.ErrorFrom(fmt.Errorf("the source of a mount has changed: %w", err))
	if refusal.Hint == "" {
		refusal.Hint = "put the source back, or have an administrator change or remove the mount"
	}
	return &refusal
}
