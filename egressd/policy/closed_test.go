package policy

import (
	"net/netip"
	"testing"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
)

func TestClosedRanges(t *testing.T) {
	p := &Policy{Egress: toegressd.Egress{
		Open:             anyHost,
		Allow:            patterns(t, "listed.test"),
		ClosedRanges:     prefixes("11.1.0.0/16", "11.1.2.1/32", "10.244.0.0/16", "2600:1::/56"),
		AllowPrivate:     prefixes("10.0.0.0/8", "11.1.2.0/24", "11.1.2.1/32"),
		FakeRanges:       prefixes("10.0.0.0/8"),
		AllowPrivateURLs: true,
	}}
	for _, c := range []struct{ addr, listed, unlisted string }{
		{"11.2.0.1", proto.Allow, proto.Allow},
		{"11.1.0.1", proto.Deny, proto.Deny},
		{"::ffff:11.1.0.1", proto.Deny, proto.Deny},
		{"64:ff9b::b01:1", proto.Deny, proto.Deny},
		{"2600:1::5", proto.Deny, proto.Deny},
		{"10.244.0.1", proto.Deny, proto.Deny}, // a wider entry opens nothing
		{"11.1.2.2", proto.Allow, proto.Deny},
		{"11.1.2.1", proto.Deny, proto.Deny}, // nothing is narrower than one address
	} {
		addrs := []netip.Addr{netip.MustParseAddr(c.addr)}
		for host, want := range map[string]string{"listed.test": c.listed, "unlisted.test": c.unlisted} {
			if v := p.Addresses(Target{host, 443}, addrs, nil); v.Verdict != want {
				t.Errorf("%s at %s gets %+v", host, c.addr, v)
			}
		}
	}
}
