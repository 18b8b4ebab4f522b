package disk

import (
	"time"

	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
)

// Stored measures a profile's files and logs, whether or not it runs. It fails rather than wait for a busy one.
func (g *Guard) Stored(p *profile.Profile) (bytes int64, err error) {
	tree, err := g.startWeighing(p)
	if err != nil {
		return 0, err
	}
	defer tree.Close()
	files, err := helper.Await(tree, tohelper.Weigh{})
	if err != nil {
		return 0, err
	}
	logs, err := g.logs.Usage(p.Name, time.Time{})
	return files.Total + logs.Total, err
}

// startWeighing locks the profile only until the helper has its directories.
func (g *Guard) startWeighing(p *profile.Profile) (*privsep.Chan, error) {
	if !p.TryLock() {
		return nil, profile.ErrBusy
	}
	defer p.Unlock()
	if p.Deleted() {
		return nil, proto.NoProfile(p.Name)
	}
	return helper.StartTree(g.profiles.Proc.Parent, p.Name, readGrowing)
}

// Limit returns the quota that the file system enforces on a profile, or 0.
func (g *Guard) Limit(name string) (bytes int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if q := g.quotas[name]; q.enforced {
		return q.mb << 20
	}
	return 0
}
