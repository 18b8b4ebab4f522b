package secrets

import (
	"encoding/json"

	"hermesd/hermesd/shared/control/config/wellknown"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// Bind binds a name to hosts, whether or not it has a value yet.
func Bind(a profile.Admin, m tocontrol.BindSecret) (tocontrol.Changed, error) {
	if err := dotenv.CheckName(m.Name); err != nil {
		return tocontrol.Changed{}, err
	}
	if len(m.Hosts) == 0 {
		m.Hosts = wellknown.Hosts(m.Name)
	}
	if len(m.Hosts) == 0 {
		return tocontrol.Changed{}, proto.Invalid.Errorf("%s is no well-known name, so give its hosts after it", m.Name)
	}
	e := secretEvent("bind", m.Name, m.Hosts)
	pol, changed, err := a.Change(m.Profile, e, func(b profile.Base, f *store.Files) error {
		return f.Set(b.Managed, e.Key, e.Value)
	})
	if pol != nil {
		changed.Warnings = append(changed.Warnings, unreachable(pol, pol.Secrets.Binding(m.Name))...)
	}
	return changed, err
}

// secretEvent has in its Key and Value the setting that binds name, if hosts are given.
func secretEvent(action, name string, hosts []string) toaudit.Event {
	e := toaudit.Event{Kind: "secret", Reason: action, Credentials: []string{name}}
	if hosts != nil {
		list, _ := json.Marshal(hosts) // strings always encode
		e.Key = "credentials." + name + ".hosts"
		e.Value = string(list)
	}
	return e
}
