package policy

import (
	"net/netip"
	"testing"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
)

func TestNoSettingOpensTheMetricsListener(t *testing.T) {
	for _, c := range []struct{ listener, target, want string }{
		{"127.0.0.1:9464", "127.0.0.1:9464", proto.Deny},
		{"127.0.0.1:9464", "[::ffff:127.0.0.1]:9464", proto.Deny},
		{"127.0.0.1:9464", "127.0.0.1:9465", proto.Allow},
		{"127.0.0.1:9464", "10.9.9.9:9464", proto.Allow},
		{"0.0.0.0:9464", "127.0.0.2:9464", proto.Deny},
		{"0.0.0.0:9464", "[::1]:9464", proto.Deny},
		{"0.0.0.0:9464", "11.0.0.1:9464", proto.Deny}, // the host's own
		{"0.0.0.0:9464", "10.9.9.9:9464", proto.Deny}, // which may be forwarded
		{"0.0.0.0:9464", "10.9.9.9:443", proto.Allow},
		{"0.0.0.0:9464", "11.0.0.2:9464", proto.Allow},
	} {
		p := Policy{Egress: toegressd.Egress{AllowPrivate: everything, Metrics: netip.MustParseAddrPort(c.listener)}}
		at := netip.MustParseAddrPort(c.target)
		if v := p.Addresses(Target{"a.test", at.Port()}, []netip.Addr{at.Addr()}, own); v.Verdict != c.want {
			t.Errorf("with a listener at %s, %s: %+v", c.listener, c.target, v)
		}
	}
}
