package policy

import (
	"cmp"
	"net/netip"
	"slices"

	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosandboxd"
)

// A class is what it takes to reach an address.
type class int

const (
	public   class = iota // nothing
	private               // egress.allow_private or security.allow_private_urls
	reserved              // egress.allow_private, or security.fake_ip_ranges
	local                 // egress.allow_private
	never
)

// metadataNames are refused before any look-up.
var metadataNames = []string{
	"metadata", "metadata.google.internal", "metadata.goog", "metadata.tencentyun.com",
	"instance-data", "instance-data.ec2.internal",
}

// A block is address ranges of one kind.
type block struct {
	class  class
	what   string
	ranges []netip.Prefix
}

// blocks is searched in order.
var blocks = []block{
	{never, "a cloud metadata address", prefixes(
		"169.254.169.254/32", "169.254.169.253/32", "169.254.170.2/32",
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32",
		"fd00:ec2::/112", "fd20:ce::254/128", "fd00:c1::a9fe:a9fe/128", "fd00:42::42/128", "fd00:a9fe:a9fe::1/128")},
	{never, "a link-local address", prefixes("169.254.0.0/16", "fe80::/10")},
	{never, "an unspecified address", prefixes("0.0.0.0/8", "::/128")},
	{never, "a multicast or broadcast address", prefixes("224.0.0.0/4", "255.255.255.255/32", "ff00::/8")},
	{never, "an address that hides an IPv4 address", prefixes("64:ff9b:1::/48", "2001::/32")},
	{local, "a loopback address", prefixes("127.0.0.0/8", "::1/128")},
	{private, "a private address", prefixes(
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10",
		"fc00::/7", "fec0::/10")},
	{public, "an anycast address", prefixes("192.0.0.9/32", "192.0.0.10/32")},
	{reserved, "a reserved address", prefixes(
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"2001::/23", "2001:db8::/32", "3fff::/20")},
	{reserved, "an address of the range that the resolver makes up", []netip.Prefix{tosandboxd.SyntheticRange}},
	{public, "a public address", prefixes("0.0.0.0/0", "2000::/3")},
	{reserved, "a reserved address", prefixes("::/0")},
}

var (
	// These end in an IPv4 address: the compatible, translated and NAT64 forms.
	wrappers  = prefixes("::/96", "::ffff:0:0:0/96", "64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

// unwrap returns the IPv4 address that addr leads to, or else addr.
func unwrap(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	switch b := addr.As16(); {
	case addr.IsLoopback() || addr.IsUnspecified():
	case within(wrappers, addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

func classify(addr netip.Addr, own []netip.Addr) (class, string) {
	inner := unwrap(addr)
	i := slices.IndexFunc(blocks, func(b block) bool { return within(b.ranges, inner) })
	switch {
	case i < 0:
		return never, "not an address"
	case blocks[i].class < local && (slices.Contains(own, inner) || slices.Contains(own, addr)):
		return local, "an address of this host"
	}
	return blocks[i].class, blocks[i].what
}

// Addresses judges what t resolved to, given the host's own addresses. One bad address
// refuses the name: whoever mixes them is probing, or has a fault that should be seen.
func (p *Policy) Addresses(t Target, addrs, own []netip.Addr) toegressd.Verdict {
	for _, addr := range addrs {
		if v := p.address(t, addr, own); v.Verdict != proto.Allow {
			return v
		}
	}
	return allow("every address may be reached")
}

// mayReachMetrics reports whether a connection may end at the metrics listener, which names every profile.
// Unless that listens on loopback, any address of the site may be forwarded to it, as a cluster's service is.
func (p *Policy) mayReachMetrics(addr netip.Addr, port uint16, c class) bool {
	switch {
	case !p.Metrics.IsValid() || port != p.Metrics.Port():
		return false
	case p.Metrics.Addr().IsLoopback():
		return addr.IsLoopback()
	}
	return c != public || addr == p.Metrics.Addr()
}

func (p *Policy) address(t Target, addr netip.Addr, own []netip.Addr) toegressd.Verdict {
	inner := unwrap(addr)
	named := t.Host != addr.String()
	subject := addr.String() + " is"
	if named {
		subject = t.Host + " resolves to " + addr.String() + ","
	}
	class, what := classify(addr, own)
	if class == reserved && !named && p.realInSyntheticRange(addr) {
		class = public
	}
	if class == never {
		return Deny("", "%s %s, which no setting opens", subject, what)
	}
	if p.mayReachMetrics(inner, t.Port, class) {
		return Deny("", "%s %s, where port %d is kept for hermesd's metrics, which no setting opens to a sandbox; "+
			"if another server has that port, an administrator can move daemon.metrics_listen", subject, what, t.Port)
	}
	for _, spelling := range []netip.Addr{addr, inner} {
		if entry, ok := covers(p.Deny, Target{spelling.String(), t.Port}); ok {
			return Deny(p.removing(entry), "%s refused: egress.deny has %s", subject, entry)
		}
	}
	if closed, ok := p.closing(t, addr); ok {
		return Deny("only a narrower entry in egress.allow_private opens it, to a host that egress.allow names",
			"%s in %s, which egress.closed_ranges has", subject, closed)
	}
	// A fake address means something only as a resolver's answer.
	fakeable := named && (class == private || class == reserved)
	fix := p.adding("egress.allow_private", inner.String())
	switch {
	case class == public, fakeable && within(p.FakeRanges, inner):
		return allow("%s %s", subject, what)
	case p.OpenWeb(t):
		list := cmp.Or(p.discovery, "egress.allow")
		return Deny(p.adding(list, hostpattern.Shortest(t.Host, t.Port).String()),
			"%s %s, which egress.allow_private opens only to a host that %s names", subject, what, list)
	case within(p.AllowPrivate, inner), class == private && p.AllowPrivateURLs:
		return allow("%s %s", subject, what)
	case fakeable && class == reserved:
		return Deny("if the resolver makes addresses up, add their range to security.fake_ip_ranges",
			"%s %s that is not in security.fake_ip_ranges", subject, what)
	case class == private:
		fix += " (or set security.allow_private_urls)"
	}
	return Deny(fix, "%s %s that is not in egress.allow_private", subject, what)
}

// closing returns the entry of egress.closed_ranges that keeps t from addr, if one does.
func (p *Policy) closing(t Target, addr netip.Addr) (netip.Prefix, bool) {
	for _, spelling := range []netip.Addr{addr.WithZone(""), unwrap(addr)} {
		for _, closed := range p.ClosedRanges {
			opens := func(open netip.Prefix) bool { return open.Contains(spelling) && open.Bits() > closed.Bits() }
			if closed.Contains(spelling) && (p.OpenWeb(t) || !slices.ContainsFunc(p.AllowPrivate, opens)) {
				return closed, true
			}
		}
	}
	return netip.Prefix{}, false
}
