package tenant

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/redact"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// shownKeys are the keys, with those below them, whose values a tenant sees. Any other may hold a secret,
// a path on the host or the ids of people, so a new key is withheld until it is listed.
var shownKeys = strings.Fields(`
	access agent approvals audit budget checkpoints command_allowlist cron delegation kanban model plugins timezone
	auxiliary.approval.model auxiliary.approval.timeout gateway.max_attachment_size

	egress.allow egress.allow_private egress.ask_timeout egress.closed_ranges egress.deny
	egress.rules egress.tunnel egress.unlisted
	security.allow_private_urls security.redact_secrets
	security.tirith_enabled security.tirith_fail_open security.tirith_timeout

	terminal.backend terminal.container_* terminal.env terminal.env_passthrough terminal.image terminal.max_sandboxes
	terminal.remote_* terminal.stop_grace terminal.tasks terminal.timeout terminal.tmp_size

	credentials.*.allow_new_keys credentials.*.body credentials.*.cleartext credentials.*.expose credentials.*.from
	credentials.*.header credentials.*.host_keys credentials.*.hosts credentials.*.kind credentials.*.path
	credentials.*.query credentials.*.sign_commits credentials.*.user
	credentials.*.oauth.issuer credentials.*.oauth.scope

	mcp_servers.*.allow mcp_servers.*.auth mcp_servers.*.connect_timeout mcp_servers.*.enabled mcp_servers.*.timeout
	mcp_servers.*.tools mcp_servers.*.transport mcp_servers.*.trust
`)

// isShown reports whether a tenant may see a key with this value.
func isShown(key, text string) bool {
	parts := strings.Split(key, ".")
	covers := func(pattern string) bool {
		n := min(strings.Count(pattern, ".")+1, len(parts))
		matched, _ := path.Match(pattern, strings.Join(parts[:n], ".")) // no pattern is malformed
		return matched
	}
	return slices.ContainsFunc(shownKeys, covers) && config.ForLog(key, text) == text && redact.Text(text) == text
}

// visibleSettings leaves out the daemon's own keys, and those that are only the agent's. A ${VAR} stays
// as it was written, since the daemon's environment is no tenant's.
func visibleSettings(pol *profile.Policy) (visible []tocontrol.Setting) {
	all, _ := pol.Unexpanded().Settings("") // some keys are built in
	withheld, _ := json.Marshal(tocontrol.NotShown)
	for _, s := range all {
		if s.Agent || layered.Within(s.Key, "daemon") {
			continue
		}
		if !isShown(s.Key, s.Text) {
			s = tocontrol.Setting{Key: s.Key, Layer: s.Layer, Value: withheld, Text: tocontrol.NotShown}
		}
		visible = append(visible, s)
	}
	return visible
}

// OwnKeys returns the settings at and below a key.
func (s *Service) OwnKeys(worker *privsep.Chan, m tocontrol.OwnKeys) ([]tocontrol.Setting, error) {
	return inTurn(s, worker, func() ([]tocontrol.Setting, error) {
		pol, err := s.policy(worker)
		if err != nil {
			return nil, err
		}
		found := slices.DeleteFunc(visibleSettings(pol), func(s tocontrol.Setting) bool {
			return m.Key != "" && !layered.Within(s.Key, m.Key)
		})
		if len(found) == 0 {
			return nil, proto.NotFound.Errorf(
				"%.200s is not set, or only an administrator sees it; config show lists the rest", m.Key)
		}
		return found, nil
	})
}
