// Package tenant answers what a profile's tenants ask by way of its worker, and runs under control's uid.
//
// The profile is always the channel's. The worker is not trusted, so all that is refused or withheld from
// a tenant is refused or withheld here.
package tenant

import (
	"fmt"

	"hermesd/hermesd/shared/control/approval"
	"hermesd/hermesd/shared/control/auditlog"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/settings"
	"hermesd/hermesd/shared/control/usage"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toparent"
)

// A Service answers the tenants of every profile.
type Service struct {
	profiles *profile.Set
	logs     *auditlog.Logs
	ledgers  *usage.Ledgers
}

// New subscribes the service to the profiles.
func New(profiles *profile.Set, logs *auditlog.Logs, ledgers *usage.Ledgers) *Service {
	profiles.Subscribe(profile.Hooks{Worker: noteGroup})
	return &Service{profiles: profiles, logs: logs, ledgers: ledgers}
}

// actor is a tenant as the features know whoever asks.
func (s *Service) actor(worker *privsep.Chan, uid int) profile.Admin {
	return profile.Admin{Set: s.profiles, UID: uid, Client: worker, Tenant: true}
}

// reader is an actor for what leaves no record.
func (s *Service) reader(worker *privsep.Chan) profile.Admin { return s.actor(worker, -1) }

// errFault stands for any fault in the files, whose own words may quote them.
var errFault = proto.Invalid.Errorf("the profile's configuration has a fault, which an administrator must mend")

func (s *Service) policy(worker *privsep.Chan) (*profile.Policy, error) {
	pol, err := s.profiles.View(worker.Profile)
	if err != nil {
		return nil, errFault
	}
	return pol, nil
}

// OwnWhy explains a verdict.
func (s *Service) OwnWhy(worker *privsep.Chan, m tocontrol.OwnWhy) (toegressd.Explained, error) {
	return inTurn(s, worker, func() (toegressd.Explained, error) {
		e, err := approval.Why(s.reader(worker), toegressd.Why{Profile: worker.Profile, Method: m.Method, URL: m.URL})
		if e.Proxy != "" {
			e.Proxy = tocontrol.NotShown // as egress.proxy is
		}
		return e, err
	})
}

// OwnZone returns the profile's timezone.
func (s *Service) OwnZone(worker *privsep.Chan, _ tocontrol.OwnZone) (string, error) {
	return inTurn(s, worker, func() (string, error) {
		return s.ledgers.GetZone(tocontrol.GetZone{Profile: worker.Profile})
	})
}

// OwnProfile describes the profile, but not where its files are.
func (s *Service) OwnProfile(worker *privsep.Chan, _ tocontrol.OwnProfile) (tocontrol.ProfileDetail, error) {
	return inTurn(s, worker, func() (tocontrol.ProfileDetail, error) {
		whole, err := settings.ShowProfile(s.reader(worker), tocontrol.ShowProfile{Profile: worker.Profile})
		if err != nil {
			return tocontrol.ProfileDetail{}, err
		}
		detail := tocontrol.ProfileDetail{Profile: whole.Profile, UIDs: whole.UIDs, Secrets: whole.Secrets}
		if detail.Error != "" {
			detail.Error = "it has a fault, which an administrator can see with hermesctl status"
		}
		pol, _ := s.profiles.View(worker.Profile) // whose fault is in Error
		for _, setting := range visibleSettings(pol) {
			if setting.Layer != "built-in" && detail.Error == "" {
				detail.Set = append(detail.Set, setting)
			}
		}
		return detail, nil
	})
}

// OwnStop stops the profile. It waits for no slot, so that nothing that is under way can put it off.
func (s *Service) OwnStop(worker *privsep.Chan, m tocontrol.OwnStop) (proto.OK, error) {
	defer m.Done.Close()
	if _, err := s.slotsOf(worker); err != nil {
		return proto.OK{}, err
	}
	reason := fmt.Sprintf("a tenant, uid %d, stopped the profile", m.UID)
	return s.actor(worker, m.UID).StopBecause(toparent.Stop{Profile: worker.Profile}, reason)
}

// OwnVerify checks the hash chain of the profile's log.
func (s *Service) OwnVerify(worker *privsep.Chan, _ tocontrol.OwnVerify) (toaudit.Verified, error) {
	return inTurn(s, worker, func() (toaudit.Verified, error) {
		return s.logs.VerifyChain(worker.Context(), worker.Profile)
	})
}
