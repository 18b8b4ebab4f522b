package fill

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"hermesd/egressd/credential"
	"hermesd/egressd/tokenswap"
	"hermesd/privsep"
	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

// Scrubs reports whether the response may hold a real value.
func (r *Request) Scrubs() bool { return len(r.Pack)+len(r.Credentials)+len(r.TokenEndpoints) > 0 }

// Scrub takes every real value out of a response. If it fails, the response must not be passed on.
func (r *Request) Scrub(resp *http.Response) error {
	if err := r.tendTokens(resp); err != nil {
		return err
	}
	return credential.Scrub(resp, r.tokens, r.Credentials)
}

// tendTokens tells secretd what a response means for the tokens that it holds: that one was refused,
// or that new ones were issued.
func (r *Request) tendTokens(resp *http.Response) error {
	if resp.StatusCode == http.StatusUnauthorized && r.used != nil {
		_, _ = privsep.Call(r.Secretd, tosecretd.TokenRefused{Names: r.used}) // the 401 stands either way
	}
	endpoint, found := r.tokenEndpoint()
	if !found {
		return nil
	}
	issued, err := tokenswap.Swap(resp, endpoint.Fields,
		func(tokens []string, lifetime time.Duration) ([]tosecretd.Credential, error) {
			m := tosecretd.TokensIssued{Name: endpoint.Name, Host: r.Target.Host, Tokens: tokens, Lifetime: lifetime}
			return privsep.Call(r.Secretd, m)
		})
	if err != nil {
		return fmt.Errorf("it is that of credentials.%s.exchange.url, and %w", endpoint.Name, err)
	}
	req := resp.Request
	resp.Request = nil // or Scrub would cut a range from it twice
	defer func() { resp.Request = req }()
	return credential.Scrub(resp, tokenpack.Pack{}, issued)
}

// tokenEndpoint returns the one that the request is for. Of several credentials that are traded there,
// it takes the one that was sent.
func (r *Request) tokenEndpoint() (endpoint tosecretd.TokenEndpoint, found bool) {
	for _, e := range r.TokenEndpoints {
		if r.leadsTo(e.Path) && (!found || slices.Contains(r.used, e.Name)) {
			endpoint = e
			found = true
		}
	}
	return endpoint, found
}

// pathHeaders have some servers take another path than the request's.
var pathHeaders = []string{"X-Original-Url", "X-Original-Uri", "X-Rewrite-Url", "X-Forwarded-Uri"}

// leadsTo reports whether some server would take the request for one to an endpoint's path.
func (r *Request) leadsTo(endpoint string) bool {
	paths := []string{r.Sent}
	for _, name := range pathHeaders {
		for _, value := range r.In.Header.Values(name) {
			paths = append(paths, value)
			if u, err := url.Parse(value); err == nil {
				paths = append(paths, u.Path)
			}
		}
	}
	return slices.ContainsFunc(paths, func(path string) bool { return tokenswap.Leads(path, endpoint) })
}
