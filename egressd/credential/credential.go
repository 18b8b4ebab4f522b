// Package credential puts real values into a request, and takes them out of its response.
//
// Call [Inject] on the request that goes upstream, [Send] to send it, and [Scrub] on the response.
// A request's body is touched only for a credential that names a field of it. It runs in egressd,
// under that program's uid.
package credential

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"hermesd/privsep/lib/placeholder"
	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

// usualHeaders take a credential whose binding names no header. Servers treat them as
// secret, which cannot be said of one such as User-Agent.
var usualHeaders = []string{
	"Authorization", "Api-Key", "Apikey", "Ocp-Apim-Subscription-Key", "Private-Token",
	"X-Api-Key", "X-Api-Token", "X-Auth-Token", "X-Bb-Api-Key", "X-Goog-Api-Key",
	"X-Subscription-Token", "X-Vault-Token", "Xi-Api-Key",
}

// An exchange is what Inject leaves for Scrub, in the request's context.
type exchange struct {
	basic []form     // the Basic credentials and signatures that were sent, and what the client had written
	asked *byteRange // the client's range, if a wider one was sent
	// whole is the length of the compressed body that was fetched in place of a range of it, or 0.
	whole int64
}

type exchangeKey struct{}

// Inject replaces placeholders with values, where each credential's binding allows, and
// returns the names of those that it used. It also limits the request to the encodings
// that Scrub can read. If it fails, the request must not be sent.
// The values of hidden are only kept out of the response.
func Inject(r *http.Request, pack tokenpack.Pack, credentials, hidden []tosecretd.Credential) ([]string, error) {
	var used []string
	x := &exchange{}
	for _, c := range append(InHeader(pack, r.Header), credentials...) {
		inHeader, err := x.injectHeaders(r.Header, c)
		inQuery := injectQuery(r.URL, c)
		inPath := injectPath(r.URL, c)
		inBody, bodyErr := injectBody(r, c)
		if bodyErr != nil {
			return nil, bodyErr
		}
		if !inHeader && !inQuery && !inPath && !inBody {
			continue
		}
		if c.Refusal != "" {
			return nil, errors.New(c.Refusal)
		}
		if err != nil {
			return nil, err
		}
		used = append(used, c.Name)
	}
	longest := pack.Longest()
	for _, c := range slices.Concat(credentials, hidden) {
		for _, text := range tokenpack.Spellings(c.Value) {
			longest = max(longest, len(text))
		}
	}
	if longest > 0 {
		r.Header.Set("Accept-Encoding", "identity")
		r.Header.Del("Grpc-Accept-Encoding")
		r.Header.Del("Sec-Websocket-Extensions")
		x.asked = widenRange(r, int64(longest))
		*r = *r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	}
	return used, nil
}

// InHeader returns the packed tokens whose placeholders are anywhere in a header, in the order of their names.
func InHeader(pack tokenpack.Pack, header http.Header) (named []tosecretd.Credential) {
	for _, values := range header {
		for _, text := range values {
			named = pack.AppendNamed(named, []byte(text))
			named = pack.AppendNamed(named, []byte(BasicLogin(text)))
		}
	}
	slices.SortFunc(named, func(a, b tosecretd.Credential) int { return strings.Compare(a.Name, b.Name) })
	return named
}

// BasicLogin returns the user name and password in a header's value, if it has any.
func BasicLogin(text string) string {
	scheme, encoded, _ := strings.Cut(text, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return ""
	}
	pair, _ := base64.RawStdEncoding.DecodeString(strings.Trim(strings.TrimSpace(encoded), " ="))
	return string(pair)
}

// swap replaces the first placeholder in text.
func swap(text string, c tosecretd.Credential) (string, bool) {
	before, after, found := placeholder.Cut(text, c.Placeholder)
	return before + c.Value + after, found
}

func (x *exchange) injectHeaders(header http.Header, c tosecretd.Credential) (used bool, err error) {
	names := usualHeaders
	if c.Header != "" {
		names = []string{http.CanonicalHeaderKey(c.Header)}
	}
	for _, name := range names {
		for i, text := range header[name] {
			swapped, ok := swap(text, c)
			if !ok {
				swapped, ok = x.swapBasic(text, c)
			}
			if !ok {
				continue
			}
			if !httpguts.ValidHeaderFieldValue(swapped) {
				return true, fmt.Errorf("%s has a line break or a control character, which a header cannot carry",
					c.Name)
			}
			header[name][i] = swapped
			used = true
		}
	}
	return used, nil
}

// swapBasic is swap for a placeholder that is the user name or the password.
func (x *exchange) swapBasic(text string, c tosecretd.Credential) (string, bool) {
	scheme, encoded, _ := strings.Cut(text, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", false
	}
	encoded = strings.TrimSpace(encoded)
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	swapped, ok := swap(string(pair), c)
	if err != nil || !ok {
		return "", false
	}
	// With two credentials in one pair, what is being replaced already holds the first.
	if at := slices.IndexFunc(x.basic, func(f form) bool { return string(f.secret) == encoded }); at >= 0 {
		encoded = string(x.basic[at].standIn)
	}
	sent := base64.StdEncoding.EncodeToString([]byte(swapped))
	x.basic = append(x.basic, form{[]byte(sent), []byte(encoded)})
	return scheme + " " + sent, true
}

// isPlaceholder reports whether a part of a URL is c's placeholder and nothing else.
func isPlaceholder(escaped string, c tosecretd.Credential) bool {
	text, err := url.PathUnescape(escaped)
	return err == nil && isWhole(text, c)
}

func isWhole(text string, c tosecretd.Credential) bool {
	before, after, found := placeholder.Cut(text, c.Placeholder)
	return found && before+after == ""
}

// injectQuery leaves every other byte of the query as it is.
func injectQuery(u *url.URL, c tosecretd.Credential) (used bool) {
	if c.Query == "" {
		return false
	}
	pairs := strings.Split(u.RawQuery, "&")
	for i, pair := range pairs {
		escaped, text, _ := strings.Cut(pair, "=")
		if name, _ := url.QueryUnescape(escaped); name == c.Query && isPlaceholder(text, c) {
			pairs[i] = escaped + "=" + url.QueryEscape(c.Value)
			u.RawQuery = strings.Join(pairs, "&")
			return true
		}
	}
	return false
}

func injectPath(u *url.URL, c tosecretd.Credential) (used bool) {
	for _, slot := range c.Paths {
		rest, ok := strings.CutPrefix(u.EscapedPath(), slot)
		segment, _, _ := strings.Cut(rest, "/")
		if ok && isPlaceholder(segment, c) {
			u.RawPath = slot + url.PathEscape(c.Value) + rest[len(segment):]
			u.Path, _ = url.PathUnescape(u.RawPath) // every part was escaped by package url
			return true
		}
	}
	return false
}
