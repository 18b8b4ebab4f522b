package main

import (
	"context"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"hermesd/egressd/eyeballs"
	"hermesd/egressd/hostaddr"
	"hermesd/egressd/policy"
	"hermesd/egressd/refusal"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
)

// maxAddresses is how many of a name's addresses are tried. All are vetted.
const maxAddresses = 8

// glanceTimeout bounds a look-up that the connection can do without.
const glanceTimeout = 4 * time.Second

// A route is a target that the policy allows, with the addresses that were vetted for it.
// The name is never looked up again, so a later answer cannot move the connection.
type route struct {
	policy.Target
	*server
	config   *toegressd.ConfigureEgress // under which it was judged
	policy   *policy.Policy
	verdict  toegressd.Verdict
	handling policy.Handling
	approved bool         // by an administrator, while it waited
	addrs    []netip.Addr // none if the upstream proxy resolves
	caller   toaudit.Caller

	recorded atomic.Bool  // the log has it
	reads    atomic.Int64 // its requests that only read

	*link
	inherited bool        // its link has served another client
	retired   atomic.Bool // its link is no longer its own
}

// newRoute judges t by its name.
func (b *sandbox) newRoute(t policy.Target, approved bool) *route {
	r := &route{Target: t, server: b.server, config: b.config.Load(), approved: approved, link: &link{}}
	r.policy = r.under(b.policy(r.config))
	r.verdict = r.policy.Host(t)
	r.handling, _ = r.policy.Handling(t)
	return r
}

// under returns p with any approval that the route has had.
func (r *route) under(p *policy.Policy) *policy.Policy {
	if !r.approved {
		return p
	}
	return p.Approving(r.Target)
}

// resolve looks an allowed name up, and judges its addresses. An error is no refusal:
// the name has no address.
func (r *route) resolve(ctx context.Context) error {
	if _, err := netip.ParseAddr(r.Host); err != nil && r.policy.Proxied(r.Target) && r.policy.Proxy.Resolves {
		if r.policy.OpenWeb(r.Target) || r.Port == r.policy.Metrics.Port() {
			r.vetIfKnown(ctx)
		}
		return nil
	}
	return r.vet(ctx)
}

// vetIfKnown refuses a name that is left to the upstream proxy, if this host knows it for a closed one.
func (r *route) vetIfKnown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	_ = r.vet(ctx)
	r.addrs = nil
}

func (r *route) vet(ctx context.Context) error {
	addrs, err := r.lookup(ctx, r.Host)
	if err != nil {
		return err
	}
	if own, err := hostaddr.List(); err != nil {
		r.verdict = policy.Deny("", "%v", err)
	} else if v := r.policy.Addresses(r.Target, addrs, own); v.Verdict != proto.Allow {
		r.verdict = v
	} else {
		r.addrs = eyeballs.Alternate(addrs)[:min(len(addrs), maxAddresses)]
	}
	return nil
}

// routeTo returns the client's route to t under the policy in force, and makes one if need
// be. While an administrator is asked, watch runs.
func (c *client) routeTo(ctx context.Context, t policy.Target, watch func() (stop func())) (*route, *refusal.Refusal) {
	b := c.box
	old := c.latest()
	same := old != nil && old.Target == t
	if same && old.config == b.config.Load() {
		return old, nil
	}
	r := b.newRoute(t, same && old.approved)
	r.caller = c.caller()
	if r.verdict.Verdict == proto.Ask {
		stop := watch()
		approved, refused := b.ask(ctx, r)
		stop()
		if refused != nil {
			return nil, refused
		}
		r = b.newRoute(t, approved)
		r.caller = c.caller()
	}
	if r.verdict.Verdict == proto.Allow {
		if err := r.resolve(ctx); err != nil {
			return nil, b.fail(r.event(), err)
		}
	}
	if r.verdict.Verdict != proto.Allow {
		return nil, b.refuse(r.event(), r.verdict)
	}
	b.inherit(r)
	c.mu.Lock()
	old = c.route
	c.route = r
	c.mu.Unlock()
	old.release()
	c.retireIfDone()
	// From here on a reload sees the route. One that came earlier must not be missed.
	return c.routeTo(ctx, t, watch)
}

// rejudge judges a route that is in use under a new policy. Unread is set if its connection is relayed.
func (r *route) rejudge(p *policy.Policy, own []netip.Addr, unread bool) toegressd.Verdict {
	p = r.under(p)
	if v := p.Host(r.Target); v.Verdict != proto.Allow {
		return v
	}
	switch how, reason := p.Handling(r.Target); {
	case unread && how > r.handling:
		return policy.Deny("", "%s must now be read, since %s", r.Target, reason)
	case p.Proxied(r.Target) && !r.policy.Proxied(r.Target):
		return policy.Deny("", "%s must now be reached through egress.proxy", r.Target)
	case r.addrs == nil && (!p.Proxy.Resolves || !p.Proxied(r.Target)):
		return policy.Deny("", "the address of %s was left to egress.proxy, and must now be vetted", r.Host)
	}
	return p.Addresses(r.Target, r.addrs, own)
}

// event begins the audit record of anything that takes the route.
func (r *route) event() toaudit.Event {
	var addrs []string
	for _, addr := range r.addrs {
		addrs = append(addrs, addr.String())
	}
	return toaudit.Event{
		Host: r.Host, Port: r.Port, Address: strings.Join(addrs, ","),
		Session: r.caller.Session, Command: r.caller.Command,
	}
}
