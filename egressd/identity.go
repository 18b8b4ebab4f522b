package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"hermesd/egressd/clientcert"
	"hermesd/privsep"
	"hermesd/privsep/proto/tosecretd"
)

// An identity is a credential that a whole connection has the use of: a client certificate or a
// database's password. So such a connection ends when its identity is taken away.

// identities asks secretd for those that are bound to the route's host.
func (r *route) identities(cached bool) ([]tosecretd.Identity, error) {
	return privsep.Call(r.Peer("secretd"), tosecretd.Identities{Host: r.Host, Port: r.Port, Cached: cached})
}

// useCertificate has the route show the first certificate among bound, and returns that, or nil.
// Connections that have shown another serve no more requests.
func (r *route) useCertificate(bound []tosecretd.Identity) (cert *tosecretd.Identity, err error) {
	at := slices.IndexFunc(bound, func(id tosecretd.Identity) bool { return id.Kind == tosecretd.Certificate })
	if at >= 0 {
		cert = &bound[at]
	}
	if cert != nil && cert.Refusal != "" {
		return nil, errors.New(cert.Refusal)
	}
	if cert != nil {
		r.personal.Store(true)
	}
	r.link.mu.Lock()
	defer r.link.mu.Unlock()
	if reflect.DeepEqual(r.certificate.Swap(cert), cert) {
		return cert, nil
	}
	for d, t := range r.transports {
		if t != nil {
			t.CloseIdleConnections()
			r.transports[d] = nil
		}
	}
	return cert, nil
}

// showCertificate answers a server that asks for one.
func (r *route) showCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	r.certificateAsked.Store(true)
	if id := r.certificate.Load(); id != nil {
		return clientcert.New(r.Peer("secretd"), id, r.Host, r.Port)
	}
	return &tls.Certificate{}, nil // many that ask go on without one
}

// identify gives a request the certificate that is bound to its host now, and names that in its record.
func (x *exchange) identify() error {
	r := x.route
	if !x.secure || !r.policy.HasCertificate(r.Target) {
		return nil
	}
	bound, err := r.identities(false)
	if err != nil {
		return err
	}
	cert, err := r.useCertificate(bound)
	if err != nil || cert == nil {
		return err
	}
	x.event.Credentials = append(x.event.Credentials, cert.Name)
	x.c.mu.Lock()
	x.certificate = cert
	x.c.mu.Unlock()
	return r.checkSinceReload(*cert)
}

// logInAs puts the identity of a database session where a reload will see it.
func (c *client) logInAs(id tosecretd.Identity) error {
	c.mu.Lock()
	c.logins = append(c.logins, id)
	r := c.route
	c.mu.Unlock()
	return r.checkSinceReload(id)
}

// checkSinceReload catches a reload that came too early to see the identity in use.
func (r *route) checkSinceReload(id tosecretd.Identity) error {
	if r.config == r.server.config.Load() {
		return nil
	}
	return r.checkIdentity(id)
}

// checkIdentity says why an identity may no longer be used at the route's host.
func (r *route) checkIdentity(id tosecretd.Identity) error {
	bound, err := r.identities(true)
	isSame := func(now tosecretd.Identity) bool { return reflect.DeepEqual(now, id) }
	if err == nil && !slices.ContainsFunc(bound, isSame) {
		err = fmt.Errorf("%s has been changed, or is no longer bound to %s", id.Name, r.Target)
	}
	return err
}

// applyIdentities closes the client if it is using an identity that a reload has taken away.
// Its idle connections to a server end in any case, if they may have shown a certificate.
func (c *client) applyIdentities() {
	type use struct {
		*route
		id tosecretd.Identity
	}
	var uses []use
	c.mu.Lock()
	latest := c.route
	for _, id := range c.logins {
		uses = append(uses, use{latest, id})
	}
	for x := range c.exchanges {
		if x.certificate != nil {
			uses = append(uses, use{x.route, *x.certificate})
		}
	}
	c.mu.Unlock()
	if latest != nil && latest.certificate.Load() != nil {
		latest.release()
	}
	for _, u := range uses {
		if err := u.checkIdentity(u.id); err != nil {
			c.cut(u.route, err)
			return
		}
	}
}
