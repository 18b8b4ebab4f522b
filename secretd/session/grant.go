package session

import (
	"cmp"
	"fmt"

	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/secretd/store"
)

// grant adds the token endpoints and the session tokens that concern a request's host.
func (ss *Tokens) grant(r store.Request, granted *tosecretd.Granted) {
	for i := range r.Config.Bindings {
		b := &r.Config.Bindings[i] // to copy each would slow every request
		if b.Exchange.Host == "" {
			continue
		}
		if _, bound := hostpattern.Match(b.Hosts, r.Host, r.Port); bound {
			granted.TokenEndpoints = append(granted.TokenEndpoints, endpointAt(*b, r.Host))
		}
	}
	for _, t := range ss.live() {
		granted.Credentials = append(granted.Credentials, t.uses(r)...)
	}
}

// endpointAt returns a credential's token endpoint at one of its hosts. Any of them may be the declared one
// by another name. One that is the root takes in every path of the declared host, and no more of the others.
func endpointAt(b tosecretd.Binding, host string) tosecretd.TokenEndpoint {
	e := tosecretd.TokenEndpoint{Name: b.Name, Exchange: b.Exchange}
	e.Path = declaredPath(b)
	if e.Path == "/" && host == e.Host {
		e.Path = tosecretd.AnyPath
	}
	return e
}

func declaredPath(b tosecretd.Binding) string { return cmp.Or(b.Exchange.Path, "/") }

// uses returns the token once for each set of slots in which a request may have it. At a host that has
// only the credential, it is refused and scrubbed. egressd tries them in order, so a refusal comes first.
func (t token) uses(r store.Request) (uses []tosecretd.Credential) {
	b := r.Config.Binding(t.Name)
	_, works := hostpattern.Match(b.Exchange.Hosts, r.Host, r.Port)
	_, hasCredential := hostpattern.Match(b.Hosts, r.Host, r.Port)
	switch {
	case works && b.IsUsual():
		uses = append(uses, t.Credential)
	case works:
		uses = append(uses, t.Credential, t.in(b.Slots))
	case hasCredential:
		refused := t.Credential
		refused.Refusal = fmt.Sprintf("a token that was issued for %s is not sent to %s; "+
			"add that to credentials.%[1]s.exchange.hosts", t.Name, r.Host)
		uses = append(uses, refused)
	}
	if hasCredential && r.Host == b.Exchange.Host && r.Path == declaredPath(b) { // any other path may store a body
		uses = append(uses, t.in(tosecretd.Slots{Body: tosecretd.RefreshField}))
	}
	return uses
}

func (t token) in(slots tosecretd.Slots) tosecretd.Credential {
	t.Slots = slots
	return t.Credential
}
