package signer

import (
	"hermesd/privsep/lib/credkind/aws"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/secretd/store"
)

// grantAWSKeys adds the ids and session tokens of the AWS keys that are bound to a host.
// The secret access keys stay here.
func (s *Signer) grantAWSKeys(r store.Request, granted *tosecretd.Granted) {
	for i := range r.Config.Bindings {
		b := &r.Config.Bindings[i] // to copy each would slow every request
		if b.Kind != tosecretd.AWS || !aws.IsSecret(b.Name) {
			continue
		}
		if _, bound := hostpattern.Match(b.Hosts, r.Host, r.Port); !bound {
			continue
		}
		id, token := aws.Companions(b.Name)
		granted.AWS = append(granted.AWS, tosecretd.AWSKey{
			Name:       b.Name,
			StandIn:    aws.StandIn(b.Name, s.store.Credential(*b, store.Value{}).Placeholder),
			ID:         s.awsCompanion(r, id),
			Token:      s.awsCompanion(r, token),
			AWSBinding: b.AWS,
		})
	}
}

// awsCompanion returns a key's id or its session token, with no value if it has none.
func (s *Signer) awsCompanion(r store.Request, name string) tosecretd.Credential {
	b := r.Config.Binding(name)
	if b.Name == "" {
		b = tosecretd.Binding{Name: name, BuiltIn: true}
	}
	c := s.store.Credential(b, r.Config.LookUp(b, r.Query))
	c.Placeholder = aws.StandIn(name, c.Placeholder)
	_, bound := hostpattern.Match(b.Hosts, r.Host, r.Port)
	switch {
	case c.Value == "":
	case b.Expose:
		c.Placeholder = c.Value
	case !bound:
		c.Value = ""
		c.Refusal = name + " is not bound to " + r.Host + "; add it to credentials." + name + ".hosts"
	}
	return c
}
