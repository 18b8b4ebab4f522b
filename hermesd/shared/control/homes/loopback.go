package homes

import (
	"net/netip"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/proto/tohelper"
)

// loopback returns the addresses of a host that is this machine's loopback, and nil for any other.
func loopback(host string) []netip.Addr {
	if host == "localhost" {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.IsLoopback() {
		return []netip.Addr{addr}
	}
	return nil
}

// noteLoopback says what is still to be allowed for a server on this machine. Such a server stays out of
// the report's list of hosts, which an administrator may allow without reading it.
func (m *migration) noteLoopback(pol *profile.Policy, host string, p hostpattern.Pattern, addrs []netip.Addr) {
	var commands, closed []string
	if _, listed := hostpattern.Match(pol.Egress.Allow, p.Host, p.Ports()[0]); !listed {
		commands = append(commands, "hermesctl config add egress.allow "+shellword.Quote(host))
	}
	for _, addr := range addrs {
		if !slices.ContainsFunc(pol.Egress.AllowPrivate, func(r netip.Prefix) bool { return r.Contains(addr) }) {
			closed = append(closed, addr.String())
		}
	}
	if closed != nil {
		commands = append(commands, "hermesctl config add egress.allow_private "+strings.Join(closed, " "))
	}
	if commands != nil {
		m.note(tohelper.Noted, host, "it is on this machine; to allow it, run %s", strings.Join(commands, "; "))
	}
}
