package tenant

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// These are for each profile, so that no profile's tenants can keep control from the others'.
const (
	maxRequests = 4 // answered at once; more wait
	maxLogins   = 8 // which wait for people; more are refused
	// maxPending counts those that wait too; more are refused. Without it they could fill the worker's channel,
	// which also carries a stop and the worker's own calls.
	maxPending = 256
)

// slots counts what one profile's tenants have under way.
type slots struct {
	open                      atomic.Bool // the profile has an access.group
	once                      sync.Once
	pending, requests, logins *semaphore.Weighted
}

func (l *slots) init() {
	l.pending = semaphore.NewWeighted(maxPending)
	l.requests = semaphore.NewWeighted(maxRequests)
	l.logins = semaphore.NewWeighted(maxLogins)
}

// take waits for a request's turn.
func (l *slots) take(ctx context.Context) (release func(), err error) {
	if !l.pending.TryAcquire(1) {
		return nil, proto.Limit.Errorf(
			"%d requests of the profile's tenants are waiting, which is the limit; try again shortly", maxPending)
	}
	if err := l.requests.Acquire(ctx, 1); err != nil {
		l.pending.Release(1)
		return nil, err
	}
	return func() {
		l.requests.Release(1)
		l.pending.Release(1)
	}, nil
}

func noteGroup(p *profile.Profile, pol *profile.Policy, _ *toworker.ConfigureWorker) {
	profile.Local[slots](p).open.Store(pol.AccessGroup != 0)
}

// slotsOf refuses the worker of a profile that has no tenants, which has nobody to ask for.
func (s *Service) slotsOf(worker *privsep.Chan) (*slots, error) {
	p := s.profiles.Find(worker.Profile)
	if p == nil {
		return nil, proto.NoProfile(worker.Profile)
	}
	l := profile.Local[slots](p)
	if !l.open.Load() {
		return nil, proto.Denied.Errorf("%s has no tenants; an administrator can name them in access.group", p.Name)
	}
	l.once.Do(l.init)
	return l, nil
}

// inTurn calls answer once the worker's profile has a free slot.
func inTurn[R any](s *Service, worker *privsep.Chan, answer func() (R, error)) (reply R, err error) {
	l, err := s.slotsOf(worker)
	if err != nil {
		return reply, err
	}
	release, err := l.take(worker.Context())
	if err != nil {
		return reply, err
	}
	defer release()
	return answer()
}
