package layered

import (
	"net/netip"
	"strings"
)

// ListenAddress reads ADDRESS:PORT, where the address is a number, localhost, or nothing for all of the host's.
// An empty value gives the zero address.
func (v Value) ListenAddress() netip.AddrPort {
	text := v.Text()
	if text == "" {
		return netip.AddrPort{}
	}
	if port, ok := strings.CutPrefix(text, "localhost:"); ok {
		text = "127.0.0.1:" + port
	} else if strings.HasPrefix(text, ":") {
		text = "0.0.0.0" + text
	}
	at, err := netip.ParseAddrPort(text)
	if err != nil || at.Port() == 0 || at.Addr().Zone() != "" || at.Addr().IsMulticast() {
		v.Fail(`%.80q is not a numeric address and a port, such as 127.0.0.1:9464 or "[::1]:9464"; "" is off`, v.Text())
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}
