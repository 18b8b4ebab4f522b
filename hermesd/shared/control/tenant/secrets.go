package tenant

import (
	"fmt"
	"slices"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/logins"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/secrets"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
)

// OwnSecrets lists the profile's credentials, and the names that wait for a tenant's value.
func (s *Service) OwnSecrets(worker *privsep.Chan, _ tocontrol.OwnSecrets) ([]tosecretd.Secret, error) {
	return inTurn(s, worker, func() ([]tosecretd.Secret, error) {
		pol, err := s.policy(worker)
		if err != nil {
			return nil, err
		}
		all, err := secrets.List(s.reader(worker), tocontrol.ListSecrets{Profile: worker.Profile})
		if err != nil {
			return nil, err
		}
		return visibleSecrets(pol, worker.Profile, all), nil
	})
}

func visibleSecrets(pol *profile.Policy, owner string, all []tosecretd.Secret) []tosecretd.Secret {
	// The names that only the server-wide .env has, or a vault that others share, are not the profile's.
	list := slices.DeleteFunc(all, func(s tosecretd.Secret) bool {
		isUsed := pol.Secrets.Mentions(s.Name) || len(s.Hosts) > 0 || pol.Secrets.HasSource(s.Name)
		return s.From == secrets.Nowhere || s.From != ".env" && !isUsed
	})
	list = secrets.WithUnset(pol, list)
	for i, secret := range list {
		if secret.Error != "" && secret.From != string(tosecretd.OAuth) { // it has what a source's program printed
			list[i].Error = fmt.Sprintf("a value cannot be had from %s; an administrator's secret list says why",
				secret.From)
		}
		if maySet(pol, owner, secret.Name) == nil {
			list[i].TenantMay = "set"
		} else if mayLogIn(pol, owner, secret.Name) == nil {
			list[i].TenantMay = "login"
		}
	}
	return list
}

// OwnSetSecret stores a value. It is judged by the files that it changes, while they are locked.
func (s *Service) OwnSetSecret(worker *privsep.Chan, m tocontrol.OwnSetSecret) (tocontrol.Changed, error) {
	defer m.Value.Close()
	if !privsep.Sealed(m.Value) { // any other file could keep its reader waiting
		return tocontrol.Changed{}, proto.Invalid.Errorf("the value is not in a sealed file")
	}
	owner := worker.Profile
	check := func(b profile.Base, before, after store.Files) error {
		var report diag.Report
		pol := s.profiles.Compile(b, owner, before, &report)
		if report.Err() != nil {
			return errFault
		}
		if err := maySet(pol, owner, m.Name); err != nil {
			return err
		}
		return changesOnly(m.Name, before.Env, after.Env)
	}
	return inTurn(s, worker, func() (tocontrol.Changed, error) {
		value, err := privsep.ReadAll(m.Value, tosecretd.MaxEncodedSecret)
		if err != nil {
			return tocontrol.Changed{}, proto.Limit.Errorf("the value is %w", err)
		}
		set := tocontrol.SetSecret{Profile: owner, Name: m.Name, Value: value}
		return secrets.SetChecked(s.actor(worker, m.UID), set, check)
	})
}

// OwnLogin logs the profile in.
func (s *Service) OwnLogin(worker *privsep.Chan, m tocontrol.OwnLogin) (tocontrol.Changed, error) {
	defer m.User.Close()
	l, err := s.slotsOf(worker)
	if err != nil {
		return tocontrol.Changed{}, err
	}
	if !l.logins.TryAcquire(1) {
		return tocontrol.Changed{}, proto.Limit.Errorf(
			"%d logins are under way, which is the limit; finish one", maxLogins)
	}
	defer l.logins.Release(1)
	pol, err := s.policy(worker)
	if err != nil {
		return tocontrol.Changed{}, err
	}
	a := s.actor(worker, m.UID)
	if err := mayLogIn(pol, worker.Profile, m.Name); err != nil {
		return tocontrol.Changed{}, a.Audit(worker.Profile, logins.Event(fmt.Sprintf("%.128s", m.Name)), err)
	}
	return logins.Login(a, tocontrol.Login{Profile: worker.Profile, Name: m.Name, Flow: m.Flow, User: m.User})
}
