package pool

import (
	"slices"

	"hermesd/privsep"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosandboxd"
)

// FollowMounts returns once the policy has what is now at the sources of a job's mounts, or with no job
// of the profile's own. It asks nobody if there are no such mounts.
func (p *Pool) FollowMounts(job string) error {
	p.mu.Lock()
	hasMounts := slices.Contains(p.policy.WithMounts, job)
	p.mu.Unlock()
	if !hasMounts {
		return nil
	}
	_, err := privsep.Call(p.proc.Peer("control"), tocontrol.FollowMounts{Job: job})
	return err
}

// followFor is FollowMounts for a request that may need a new sandbox on this host. It returns the grants.
func (p *Pool) followFor(want Request) (granted []tosandboxd.Mount, err error) {
	p.mu.Lock()
	spec, _, _ := resolve(p.policy, want)
	p.mu.Unlock()
	if spec.IsRemote() || want.Beside != nil && spec.Machine.Backend == "" {
		return nil, nil
	}
	err = p.FollowMounts("")
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.policy.Grants, err
}
