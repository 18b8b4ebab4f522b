package sigv4

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func FuzzNothingHidesACallForNewKeys(f *testing.F) {
	f.Add("Action=GetCallerIdentity", "Version=%zz", "Service.GetUser")
	f.Add("a=%", "\x00;Action=", ",")
	f.Fuzz(func(t *testing.T, before, after, target string) {
		form := before + "&%41ction=CreateAccessKey&" + after
		for _, place := range []struct{ query, body string }{{form, before}, {after, form}} {
			r := &http.Request{
				Method: http.MethodPost, URL: &url.URL{Path: "/", RawQuery: place.query},
				Header: http.Header{"X-Amz-Target": {target}},
				Body:   io.NopCloser(strings.NewReader(place.body)), ContentLength: int64(len(place.body)),
			}
			if name, err := (services{"iam", "iam"}).issuingCall(r.WithContext(t.Context())); name == "" && err == nil {
				t.Errorf("the query %q and the body %q pass", place.query, place.body)
			}
		}
	})
}
