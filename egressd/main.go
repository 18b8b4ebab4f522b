// Egressd is a profile's only way to the network. It serves listeners that sandboxd opened
// inside each sandbox, from the host's network namespace. It holds a credential only for
// the request that uses it. It runs under a uid that it has alone, proto.EgressdID in the
// profile's block.
//
// A connection arrives at the proxy port (proxy.go) or at an address that the resolver made
// up (resolver.go, sandbox.go). It is given a route (route.go), which is the only thing that
// can be dialled (dial.go). Then it is spliced (tunnel.go), or its requests are read
// (intercept.go) and sent on one by one (forward.go). On port 443, its first bytes choose
// between the two (triage.go). A route's connections to its server can pass to the sandbox's next
// client (link.go). Every decision is package policy's. A request is given its credentials by
// package fill, and a call to a model is counted and charged by package meter.
package main

import (
	"github.com/landlock-lsm/go-landlock/landlock"

	"hermesd/privsep"
	"hermesd/privsep/child"
)

func main() {
	proc := child.Begin("egressd")
	proc.Unveil(landlock.RODirs("/etc")) // the parent's copies of hosts, resolv.conf and the CA bundle
	proc.Pledge()
	s := newServer(proc.Profile, proc, handshakeTimeout)
	proc.Serve(privsep.Peers{
		"parent": {privsep.Note(s.hostChanged)},
		"control": {
			privsep.On(s.configure), privsep.On(s.why), privsep.On(s.scanHostKeys),
			privsep.On(s.approvals.List), privsep.On(s.approvals.Answer),
		},
		"sandboxd": {privsep.On(s.listen), privsep.On(s.serveSSHAgent), privsep.Note(s.closed)},
		"worker": {
			privsep.On(s.refusals), privsep.On(s.forgetCaller),
			privsep.On(s.meter.Budgets.Begin), privsep.On(s.meter.Budgets.SetPayers),
			privsep.On(s.meter.Budgets.Spent), privsep.On(s.meter.Budgets.Check),
		},
		"audit":   nil,
		"secretd": nil,
	})
}
