// Package fill gives one request its credentials, of every kind that travels in HTTP, and takes them out of
// its response. It runs in egressd, under that program's uid.
//
// [Request.Fill] checks a stand-in's signature, and then replaces placeholders. The request is recorded
// after that. [Request.Send] signs it as it leaves, and [Request.Scrub] comes before anything reads the answer.
package fill

import (
	"net/http"

	"hermesd/egressd/credential"
	"hermesd/egressd/policy"
	"hermesd/egressd/refusal"
	"hermesd/egressd/sigv4"
	"hermesd/egressd/unfilled"
	"hermesd/privsep"
	"hermesd/privsep/lib/credkind/aws"
	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

// A Request is one that a sandbox sends, and what secretd has granted for it.
type Request struct {
	tosecretd.Granted
	Secretd *privsep.Chan
	Policy  *policy.Policy
	Target  policy.Target
	In      *http.Request // as the client sent it
	Sent    string        // its path, still encoded
	// Unfilled is told of a placeholder that leaves unreplaced.
	Unfilled func(*refusal.Refusal)

	tokens tokenpack.Pack // Pack, opened
	used   []string
	signed *sigv4.Request  // nil unless it was signed with a stand-in
	watch  *unfilled.Watch // nil if its host has no credential
}

// Fill gives out its credentials, and returns the names of those that it used.
// If it fails, the request must not be sent.
func (r *Request) Fill(out *http.Request) (used []string, err error) {
	if len(r.Pack) == 0 && len(r.Credentials) == 0 && len(r.AWS) == 0 {
		return nil, nil
	}
	if r.tokens, err = tokenpack.Open(r.Pack); err != nil {
		return nil, err
	}
	var hidden, standIns []tosecretd.Credential
	for _, key := range r.AWS {
		hidden = append(hidden, key.ID, key.Token)
		standIns = append(standIns, key.ID, tosecretd.Credential{Name: key.Name, Placeholder: key.StandIn})
	}
	if r.AWS != nil {
		if r.signed, err = r.checkAWS(out); err != nil {
			return nil, err
		}
	}
	if r.Sealed(out) {
		used, err = credential.Inject(out, r.tokens, r.Credentials, nil)
	} else {
		used, err = credential.Inject(out, r.tokens, r.Credentials, hidden)
	}
	if err == nil {
		r.signed, err = r.signed.Rehashed(out)
	}
	if err != nil {
		return nil, err
	}
	if r.signed != nil {
		used = append(used, r.signed.Names()...)
		standIns = nil
	}
	r.lookFor(standIns, used != nil || out.Header.Get("Authorization") != "")
	r.Credentials = append(r.Credentials, hidden...)
	r.used = used
	return used, nil
}

// Sealed reports whether out is signed with a key of the sandbox's own, so that it must not change.
func (r *Request) Sealed(out *http.Request) bool { return r.signed == nil && sigv4.IsSigned(out) }

// checkAWS judges a request to a host that has AWS keys. It returns nil if the request uses none of them.
func (r *Request) checkAWS(out *http.Request) (*sigv4.Request, error) {
	host := sigv4.Host{Name: r.Target.Host, Port: r.Target.Port, Profile: r.Policy.Profile, Keys: r.AWS}
	signed, err := host.Check(r.In, out)
	if signed == nil || err != nil {
		return nil, err
	}
	for _, b := range r.Policy.Signers {
		if b.Name == signed.Key.Name { // secretd checks this too, but only after the request is recorded
			err = aws.CheckScope(b, host.Name, signed.Scope)
		}
	}
	return signed, err
}

// Send signs a request that has been filled and recorded, and hands it to send.
func (r *Request) Send(out *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	if r.watch == nil {
		return send(out)
	}
	signed, err := r.signed.Rehashed(out)
	if err != nil {
		return nil, err
	}
	r.watch.Begin(out, r.Path)
	if signed != nil {
		if out, err = signed.Sign(out, r.signWithSecretd); err != nil {
			return nil, err
		}
	}
	resp, err := send(out)
	if err == nil {
		r.watch.Answered(resp.StatusCode)
	}
	return resp, err
}

func (r *Request) signWithSecretd(m tosecretd.AWSSign) ([]byte, error) {
	ask := tosecretd.Sign{Name: r.signed.Key.Name, Host: r.Target.Host, Port: r.Target.Port, AWS: &m}
	signed, err := privsep.Call(r.Secretd, ask)
	return signed.Signature, err
}
