package toegressd

import (
	"net/netip"
	"time"

	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosecretd"
)

// Egress is a profile's network policy.
type Egress struct {
	Allow      []hostpattern.Pattern
	Open       []hostpattern.Pattern // "*": any public host, at the ports of each
	ReadWeb    bool                  // preset:web: GET and HEAD at any public host
	Deny       []hostpattern.Pattern // one with no port covers every port
	Tunnel     []hostpattern.Pattern // relayed unread; one with no port covers every port but 80
	Rules      []Rule
	Ask        bool // an unlisted host waits for an administrator
	AskTimeout time.Duration

	AllowPrivate     []netip.Prefix
	AllowPrivateURLs bool
	FakeRanges       []netip.Prefix
	ClosedRanges     []netip.Prefix // opened only by a narrower entry of AllowPrivate
	Metrics          netip.AddrPort `json:",omitzero"` // daemon.metrics_listen, which no setting opens

	DNS    []netip.AddrPort
	CA     []byte // PEM, trusted upstream beside the system's roots
	CAFile string // where on the host it was read
	Proxy  Proxy
}

// A Rule is one kind of request that a host may be sent. A host that has rules gets no other.
type Rule struct {
	Host    hostpattern.Pattern
	Methods []string // none is all
	Paths   []string // none is all
}

// A Proxy is a company's way out. With no Address, connections are direct.
type Proxy struct {
	Address        string // host:port
	TLS            bool
	User, Password string
	Resolves       bool                  // it is given names, and trusted with their addresses
	Bypass         []hostpattern.Pattern // one with no port covers every port
}

// A JobEgress is the whole allowlist of one job.
type JobEgress struct {
	Name   string
	Allow  []hostpattern.Pattern
	Models []hostpattern.Pattern // those of Allow whose calls are counted
	Bound  []hostpattern.Pattern `json:",omitempty"` // the hosts that get its login
	// Discovery is set for a job that learns its hosts from a server. It may reach any public one at
	// port 443, and this key names those that are not.
	Discovery string `json:",omitempty"`
}

// ConfigureEgress, from control, puts a policy in force.
type ConfigureEgress struct {
	proto.Returns[proto.OK]
	Egress  Egress
	Bound   []hostpattern.Pattern // the web servers that have a credential
	Signers []tosecretd.Binding   // the credentials that are no tokens
	Models  []hostpattern.Pattern // the hosts whose calls are counted
	Jobs    []JobEgress

	Spending Spending
}
